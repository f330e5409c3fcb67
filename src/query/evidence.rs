//! The caller's rows, a piece at a time, with cells outside their domains dealt with.

use std::ops::Range;

use crate::base::error::Result;
use crate::base::memory;
use crate::data::{Batch, Data};
use crate::model::Model;
use crate::table::GapFlag;

/// What a query makes of a cell that is not one of its variable's values, such as an unseen category.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OutOfDomain {
    /// The call fails, and names the row and column.
    #[default]
    Error,
    /// The cell counts as missing.
    Missing,
    /// The cell has probability zero.
    Impossible,
}

impl OutOfDomain {
    /// The most f64s that [`Evidence`] takes for a cell: an [`OutOfDomainCell`] takes three, in a list that grows by doubling.
    pub(super) fn numbers_per_cell(self) -> usize {
        if self == Self::Impossible { 7 } else { 1 }
    }

    /// Refuses a table before anything is written.
    pub(super) fn check(self, data: Data, model: &Model, predicted: Predicted) -> Result<()> {
        data.check_columns(model.variables())?;
        if self != Self::Error {
            return Ok(());
        }
        data.check_cells(model.variables(), predicted.column())
            .map_err(|error| model.definition().name_in(error))
    }
}

/// The cells that a query predicts. Each is taken to exist, so its gap flag counts as 0.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Predicted {
    Nothing,
    /// One column's, whose cells are not read.
    Column(usize),
    /// All that are missing.
    Gaps,
}

impl Predicted {
    fn column(self) -> Option<usize> {
        if let Self::Column(column) = self { Some(column) } else { None }
    }
}

/// A cell that [`OutOfDomain::Impossible`] has given probability zero.
#[derive(Clone, Copy)]
pub(super) struct OutOfDomainCell {
    /// Its row's place among those read.
    position: usize,
    pub column: usize,
    pub value: f64,
}

/// Some rows as f64s.
#[derive(Default)]
pub(super) struct Evidence {
    columns: usize,
    len: usize,
    /// Valid or missing. Cells outside their domains are missing here.
    cells: Vec<f64>,
    /// In the order of their rows.
    out_of_domain: Vec<OutOfDomainCell>,
}

/// One row of [`Evidence`].
#[derive(Clone, Copy)]
pub(super) struct EvidenceRow<'a> {
    pub cells: &'a [f64],
    pub out_of_domain: &'a [OutOfDomainCell],
}

impl Evidence {
    /// Reads rows that the policy has checked.
    pub fn read(
        &mut self,
        data: Data,
        rows: Range<usize>,
        model: &Model,
        policy: OutOfDomain,
        predicted: Predicted,
    ) -> Result<()> {
        let variables = model.variables();
        (self.columns, self.len) = (variables.len(), rows.len() * variables.len());
        memory::reserve(&mut self.cells, self.len, "working memory")?;
        self.out_of_domain.clear();
        for (position, (row, cells)) in rows.zip(self.cells.chunks_mut(self.columns)).enumerate() {
            data.read_row(row, &mut *cells);
            for &GapFlag { flag, column } in model.gap_flags() {
                let is_predicted = predicted == Predicted::Gaps || predicted == Predicted::Column(column);
                if is_predicted || (cells[flag].is_nan() && !cells[column].is_nan()) {
                    cells[flag] = 0.0;
                }
            }
            if let Some(column) = predicted.column() {
                cells[column] = f64::NAN;
            }
            if policy == OutOfDomain::Error {
                continue;
            }
            for (column, (cell, variable)) in cells.iter_mut().zip(variables).enumerate() {
                if !variable.domain().admits(*cell) {
                    let value = std::mem::replace(cell, f64::NAN);
                    if policy == OutOfDomain::Impossible {
                        memory::grow(&mut self.out_of_domain, 1, "working memory")?;
                        self.out_of_domain.push(OutOfDomainCell { position, column, value });
                    }
                }
            }
        }
        Ok(())
    }

    pub fn batch(&self) -> Batch<'_> {
        Batch::of_cells(&self.cells[..self.len], self.columns)
    }

    pub fn row(&self, position: usize) -> EvidenceRow<'_> {
        let [start, end] = [position, position + 1]
            .map(|row| self.out_of_domain.partition_point(|cell| cell.position < row));
        EvidenceRow {
            cells: &self.cells[position * self.columns..][..self.columns],
            out_of_domain: &self.out_of_domain[start..end],
        }
    }
}

/// `0..rows` in pieces of `len`.
pub(super) fn pieces(rows: usize, len: usize) -> impl Iterator<Item = Range<usize>> {
    (0..rows).step_by(len).map(move |start| start..rows.min(start + len))
}
