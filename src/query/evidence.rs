//! The caller's rows, a piece at a time, with cells outside their domains dealt with.

use std::ops::Range;

use crate::base::error::Result;
use crate::base::memory;
use crate::data::{Batch, Data};
use crate::leaf::Variable;
use crate::model::{Model, UNSEEN_PROBABILITY};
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
        let check = |variables: &[Variable]| data.check_cells(variables, predicted.column());
        let with_unseen_numbers = |_| {
            let mut variables = memory::collect(model.variables().iter().copied(), "the variables")?;
            model.zero_or_one().iter().for_each(|&column| variables[column] = Variable::Histogram);
            check(&variables)
        };
        check(model.variables())
            .or_else(with_unseen_numbers)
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

/// A cell that is not one of its variable's values.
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
    /// Those that [`OutOfDomain::Impossible`] has given probability zero, in the order of their rows.
    out_of_domain: Vec<OutOfDomainCell>,
    /// Under the default policy, other numbers where a schema has only 0 and 1. Each is independent of the rest of its
    /// row, and as unlikely as an unseen label.
    unseen: Vec<OutOfDomainCell>,
}

/// One row of [`Evidence`].
#[derive(Clone, Copy)]
pub(super) struct EvidenceRow<'a> {
    pub cells: &'a [f64],
    pub out_of_domain: &'a [OutOfDomainCell],
    pub unseen: &'a [OutOfDomainCell],
}

impl EvidenceRow<'_> {
    /// The log-probability of its unseen numbers.
    pub fn log_unseen(&self) -> f64 {
        self.unseen.len() as f64 * f64::from(UNSEEN_PROBABILITY).ln()
    }

    /// The observed cells that the passes took as missing.
    pub fn set_aside(&self) -> impl Iterator<Item = &OutOfDomainCell> {
        self.out_of_domain.iter().chain(self.unseen)
    }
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
        self.unseen.clear();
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
                for &column in model.zero_or_one() {
                    if !Variable::Categorical(2).domain().admits(cells[column]) {
                        memory::grow(&mut self.unseen, 1, "working memory")?;
                        let value = std::mem::replace(&mut cells[column], f64::NAN);
                        self.unseen.push(OutOfDomainCell { position, column, value });
                    }
                }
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
        fn of_row(cells: &[OutOfDomainCell], position: usize) -> &[OutOfDomainCell] {
            let [start, end] =
                [position, position + 1].map(|row| cells.partition_point(|cell| cell.position < row));
            &cells[start..end]
        }
        EvidenceRow {
            cells: &self.cells[position * self.columns..][..self.columns],
            out_of_domain: of_row(&self.out_of_domain, position),
            unseen: of_row(&self.unseen, position),
        }
    }
}

/// `0..rows` in pieces of `len`.
pub(super) fn pieces(rows: usize, len: usize) -> impl Iterator<Item = Range<usize>> {
    (0..rows).step_by(len).map(move |start| start..rows.min(start + len))
}
