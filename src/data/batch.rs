//! Selections of a table's rows.

use std::ops::Range;

use ndarray::{ArrayView2, Axis};

use super::input::with_view;
use super::{Data, Element};
use crate::base::error::{Error, ErrorKind, Result, ensure};
use crate::base::limits::MAX_ROW_WEIGHT;
use crate::leaf::Variable;

/// Which rows of a table, in which order.
#[derive(Clone)]
pub(crate) enum Rows<'a> {
    Range(Range<usize>),
    List(&'a [usize]),
}

/// Whether a table's rows will come again, unchanged, so that a device may keep them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Visits {
    Once,
    Training,
    Validation,
}

/// Some rows of a table, with their weights.
#[derive(Clone)]
pub(crate) struct Batch<'a> {
    pub data: Data<'a>,
    pub visits: Visits,
    /// Indexed like the table's rows.
    weights: Option<&'a [f64]>,
    /// Of every row, if there are no `weights`.
    common_weight: f64,
    rows: Rows<'a>,
}

impl<'a> Batch<'a> {
    /// Every row, with weight 1. The cells are left for the passes to check.
    pub fn new(data: Data<'a>, variables: &[Variable]) -> Result<Self> {
        data.check_columns(variables)?;
        Ok(Self::whole(data))
    }

    pub fn whole(data: Data<'a>) -> Self {
        Self {
            data,
            visits: Visits::Once,
            weights: None,
            common_weight: 1.0,
            rows: Rows::Range(0..data.rows()),
        }
    }

    /// Rows of so many numbers, one after another.
    pub fn of_cells(cells: &'a [f64], columns: usize) -> Self {
        Self::whole(ArrayView2::from_shape((cells.len() / columns, columns), cells).expect("it fits").into())
    }

    /// Every row, with all cells and weights checked, so that training cannot fail half-way.
    pub fn checked(data: Data<'a>, weights: Option<&'a [f64]>, variables: &[Variable]) -> Result<Self> {
        let batch = Self { weights, ..Self::new(data, variables)? };
        batch.check_weights(weights)?;
        data.check_cells(variables, None)?;
        Ok(batch)
    }

    /// Refuses weights that are not one for each row, or are out of range.
    pub fn check_weights(&self, weights: Option<&[f64]>) -> Result<()> {
        let rows = self.len();
        if let Some(weights) = weights {
            ensure!(
                weights.len() == rows,
                Argument,
                "row_weights has {} entries for {rows} rows",
                weights.len()
            );
            if let Some(row) = weights.iter().position(|weight| !(0.0..=MAX_ROW_WEIGHT).contains(weight)) {
                let message = format!(
                    "row_weights holds {:?}, not a number from 0 to {MAX_ROW_WEIGHT:e}",
                    weights[row]
                );
                return Err(Error::new(ErrorKind::Argument, message).at(row, None));
            }
        }
        Ok(())
    }

    pub fn len(&self) -> usize {
        match &self.rows {
            Rows::Range(range) => range.len(),
            Rows::List(list) => list.len(),
        }
    }

    /// The table row at a position of the batch.
    #[inline]
    pub fn row(&self, position: usize) -> usize {
        match &self.rows {
            Rows::Range(range) => range.start + position,
            Rows::List(list) => list[position],
        }
    }

    #[inline]
    pub fn weight(&self, position: usize) -> f64 {
        self.weights.map_or(self.common_weight, |weights| weights[self.row(position)])
    }

    /// Whether any cell is missing.
    pub fn has_missing(&self) -> bool {
        fn any<T: Element>(cells: ArrayView2<T>) -> bool {
            cells.fold(false, |any, cell| any | cell.to_f64().is_nan())
        }
        let among =
            |rows: Range<usize>| with_view!(self.data, view => any(view.slice_axis(Axis(0), rows.into())));
        matches!(self.data, Data::F32(_) | Data::F64(_))
            && match &self.rows {
                Rows::Range(rows) => {
                    rows.clone().step_by(64).any(|first| among(first..rows.end.min(first + 64)))
                }
                Rows::List(rows) => rows.iter().any(|&row| among(row..row + 1)),
            }
    }

    /// The weight of every row, if they all have the same by construction.
    pub fn common_weight(&self) -> Option<f64> {
        self.weights.is_none().then_some(self.common_weight)
    }

    /// The unit that kernels take weights relative to. It is never zero, and has the sign that all weights share.
    pub fn greatest_weight(&self) -> f64 {
        let weights = (0..self.len()).map(|position| self.weight(position));
        weights.fold(f64::MIN_POSITIVE, |most, weight| if weight.abs() >= most.abs() { weight } else { most })
    }

    /// The same rows, with a weight for each row of the table. Negative ones take their flows away.
    pub fn with_weights(self, weights: &'a [f64]) -> Self {
        Self { weights: Some(weights), ..self }
    }

    /// The same rows, all with one weight.
    pub fn with_common_weight(self, common_weight: f64) -> Self {
        Self { weights: None, common_weight, ..self }
    }

    pub fn visited(self, visits: Visits) -> Self {
        Self { visits, ..self }
    }

    /// The same rows under a shorter lifetime.
    pub fn reborrow(&self) -> Batch<'_> {
        self.with_rows(self.rows.clone())
    }

    /// Other rows of the same table.
    pub fn with_rows<'b>(&'b self, rows: Rows<'b>) -> Batch<'b> {
        let Self { visits, weights, common_weight, .. } = *self;
        Batch { data: self.data.reborrow(), visits, weights, common_weight, rows }
    }

    /// The batch in consecutive pieces of at most `len` rows.
    pub fn pieces(&self, len: usize) -> impl ExactSizeIterator<Item = Batch<'_>> + Send {
        (0..self.len()).step_by(len).map(move |start| {
            let end = self.len().min(start + len);
            self.with_rows(match &self.rows {
                Rows::Range(range) => Rows::Range(range.start + start..range.start + end),
                Rows::List(list) => Rows::List(&list[start..end]),
            })
        })
    }
}
