//! The histogram and Gaussian columns in which a trainer has seen at most one value, which says nothing of their scale.
//! It measures such a column again once it sees another value.

use super::column_stats::{BIN_ROWS, ColumnStats, Columns};
use super::init;
use super::row_sample::{self, MIN_ROWS};
use crate::base::error::Result;
use crate::base::memory;
use crate::base::team::Team;
use crate::data::Batch;
use crate::leaf::{Profile, Variable};
use crate::model::{Definition, Model};

#[derive(Default)]
pub(in crate::train) struct Unsettled {
    columns: Vec<UnsettledColumn>,
    /// Whole rows, from the batches that had another value.
    cells: Vec<f64>,
    weights: Vec<f64>,
    /// Whether such a batch has come since the last update.
    has_news: bool,
}

struct UnsettledColumn {
    column: usize,
    value: Option<f64>,
}

impl Unsettled {
    /// `is_unseen` tells the Gaussian columns whose profiles are only those of their random leaves.
    pub fn new(definition: &Definition, is_unseen: impl Fn(usize) -> bool) -> Self {
        let columns = Columns::of(definition);
        let unsettled = |column: usize| {
            let profile = definition.profiles[column];
            let value = if columns.wants_bins(column) {
                columns.bins[column].as_ref().and_then(|bins| bins.only_value()).map(|only| only.value)
            } else if is_unseen(column) {
                None
            } else if columns.variables[column] == Variable::Gaussian && !profile.has_spread() {
                profile.is_known().then_some(profile.mean)
            } else {
                return None;
            };
            Some(UnsettledColumn { column, value })
        };
        Self { columns: (0..columns.variables.len()).filter_map(unsettled).collect(), ..Self::default() }
    }

    /// Keeps a batch's rows, as far as there is room, if one of them has another value.
    pub fn note(&mut self, batch: &Batch) -> Result<()> {
        let is_news = |row: usize| {
            let mut cells = self.columns.iter().map(|own| (batch.data.cell(row, own.column), own.value));
            cells.any(|(cell, value)| !cell.is_nan() && Some(cell) != value) && batch.weight(row) > 0.0
        };
        let Some(first) = (0..batch.len()).find(|&row| is_news(row)) else { return Ok(()) };
        let columns = batch.data.columns();
        let rows = batch.len().min(row_sample::affordable_rows(BIN_ROWS, columns) - self.weights.len());
        memory::grow(&mut self.cells, rows * columns, "a sample of the rows")?;
        memory::grow(&mut self.weights, rows, "a sample of the rows")?;
        for row in (first..batch.len()).chain(0..first).take(rows) {
            self.cells.extend((0..columns).map(|column| batch.data.cell(row, column)));
            self.weights.push(batch.weight(row));
        }
        self.has_news = true;
        Ok(())
    }

    /// If any worker has seen another value, all workers' kept rows, measured.
    pub fn measure(&mut self, definition: &Definition, team: &mut Team) -> Result<Option<ColumnStats>> {
        if self.columns.is_empty() || team.any([self.has_news])? == [false] {
            return Ok(None);
        }
        let rows =
            Batch::of_cells(&self.cells, definition.circuit.variables.len()).with_weights(&self.weights);
        let mut stats = ColumnStats::new(Some(&rows), Columns::of(definition), team)?;
        if stats.sample.rows() >= MIN_ROWS {
            // So many rows are not kept for later, and batches that are each constant would never show two values.
            for own in &self.columns {
                let profile = &mut stats.profiles[own.column];
                if let Some(earlier) = own.value.filter(|_| profile.is_known() && !profile.has_spread()) {
                    *profile = Profile::of_cells(&[earlier, profile.mean]);
                }
            }
        }
        Ok(Some(stats))
    }

    /// `model` with the unsettled columns started again from what [`Self::measure`] found.
    pub fn settle(&mut self, model: &Model, stats: &ColumnStats, seed: u64) -> Result<Model> {
        let mut profiles = model.profiles().to_vec();
        for own in self.columns.iter().filter(|own| stats.profiles[own.column].is_known()) {
            profiles[own.column] = stats.profiles[own.column];
        }
        let has_changed = |column: usize| profiles[column] != model.profiles()[column];
        let model = init::restart(model, stats, seed, |block| block.column().is_some_and(has_changed))?;
        let model = model.with_profiles(profiles.into());

        let mut is_unseen = vec![false; stats.profiles.len()];
        for &UnsettledColumn { column, value } in &self.columns {
            let is_gaussian = model.variables()[column] == Variable::Gaussian;
            is_unseen[column] = is_gaussian && value.is_none() && !stats.profiles[column].is_known();
        }
        let earlier = std::mem::replace(self, Self::new(model.definition(), |column| is_unseen[column]));
        // Where rows come one or two at a time, it takes several updates to see two values side by side.
        if earlier.weights.len() < MIN_ROWS {
            (self.cells, self.weights) = (earlier.cells, earlier.weights);
        }
        Ok(model)
    }
}
