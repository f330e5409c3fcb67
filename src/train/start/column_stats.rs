//! What training first learns of the columns: parametric ones' profiles, and histograms' bins.

use std::ops::RangeInclusive;
use std::sync::Arc;

use bytemuck::cast_slice;

use super::row_sample::RowSample;
use crate::base::error::Result;
use crate::base::memory;
use crate::base::team::Team;
use crate::circuit::ColumnBins;
use crate::data::Batch;
use crate::leaf::histogram::{Bins, WeightedValue};
use crate::leaf::{Profile, RunningMoments, SAMPLE_ROWS, Variable, ordinary_cells};
use crate::model::Definition;

/// Rows from which bins are placed.
pub(in crate::train) const BIN_ROWS: usize = 1 << 16;
/// What placing bins takes for each cell of the sample, generously.
const BYTES_PER_CELL: usize = 128;

/// A model's columns, as far as they are known before training.
#[derive(Clone, Copy)]
pub(in crate::train) struct Columns<'a> {
    pub variables: &'a [Variable],
    pub bins: &'a [ColumnBins],
    pub pixels: &'a [u32],
}

impl<'a> Columns<'a> {
    pub fn of(definition: &'a Definition) -> Self {
        Self {
            variables: &definition.circuit.variables,
            bins: &definition.circuit.bins,
            pixels: &definition.pixels,
        }
    }

    /// Whether a column is a histogram whose bins are still to be placed.
    pub fn wants_bins(self, column: usize) -> bool {
        self.variables[column] == Variable::Histogram
            && !self.bins[column].as_ref().is_some_and(|bins| bins.is_final())
    }

    /// The chosen columns, in the groups that are measured as one: each alone, but the pixels of one family together.
    fn groups(self, is_chosen: impl Fn(usize) -> bool) -> Vec<Vec<usize>> {
        let chosen = (0..self.variables.len()).filter(|&column| is_chosen(column));
        let (mut pixels, others): (Vec<_>, Vec<_>) =
            chosen.partition(|&column| self.pixels.binary_search(&(column as u32)).is_ok());
        pixels.sort_by_key(|&column| self.variables[column].family_name());
        let pooled = pixels.chunk_by(|&a, &b| self.variables[a] == self.variables[b]).map(<[usize]>::to_vec);
        pooled.chain(others.into_iter().map(|column| vec![column])).collect()
    }
}

pub(in crate::train) struct ColumnStats {
    /// Per variable. It is unknown for look-up families and for wholly missing columns.
    pub profiles: Vec<Profile>,
    /// Per variable, the bins that it had, or new ones.
    pub bins: Vec<ColumnBins>,
    /// Of the parametric and histogram columns.
    pub sample: RowSample,
    /// The weight that counts as one row. Weights above 1 are taken as counts, and a mean below 1 as a mere scale.
    pub unit_weight: f64,
}

impl ColumnStats {
    pub fn new(table: Option<&Batch>, columns: Columns, team: &mut Team) -> Result<Self> {
        let variables = columns.variables;
        let mut totals = [0.0; 2];
        if let Some(table) = table {
            let weights = (0..table.len()).map(|row| table.weight(row)).filter(|&weight| weight > 0.0);
            totals = weights.fold(totals, |[weight, rows], own| [weight + own, rows + 1.0]);
        }
        team.sum(&mut totals)?;
        let unit_weight = unit_weight(totals[0], totals[1]);

        let is_parametric = |column: usize| variables[column].leaf().parametric().is_some();
        let (profiled, binned) =
            (columns.groups(is_parametric), columns.groups(|column| columns.wants_bins(column)));
        let sampled = (0..variables.len()).filter(|&column| variables[column].is_number()).collect();
        let wanted = if binned.is_empty() { SAMPLE_ROWS } else { BIN_ROWS };
        let sample = RowSample::new(table, sampled, wanted, unit_weight, team)?;
        let largest = profiled.iter().chain(&binned).map(Vec::len).max().unwrap_or(0);
        let bytes = largest * sample.rows() * BYTES_PER_CELL
            + Bins::bytes(binned.len(), binned.len() * sample.rows().min(1024));
        team.agree(memory::ensure_room(bytes, "measuring the columns"))?;

        let mut stats = Self {
            profiles: vec![Profile::default(); variables.len()],
            bins: columns.bins.to_vec(),
            sample,
            unit_weight,
        };
        stats.measure_profiles(table, variables, &profiled, team)?;
        stats.place_bins(table, &binned, team)?;
        Ok(stats)
    }

    fn measure_profiles(
        &mut self,
        table: Option<&Batch>,
        variables: &[Variable],
        groups: &[Vec<usize>],
        team: &mut Team,
    ) -> Result<()> {
        let cells = |group| self.sample.cells(group, SAMPLE_ROWS).map(|cell| cell.value);
        let fences: Vec<RangeInclusive<f64>> = groups
            .iter()
            .map(|group| {
                if variables[group[0]].domain().whole {
                    variables[group[0]].support()
                } else {
                    ordinary_cells(cells(group))
                }
            })
            .collect();
        let mut moments = vec![RunningMoments::default(); groups.len()];
        for_each_cell(table, groups, |group, cell, weight| {
            if fences[group].contains(&cell) {
                moments[group].add(cell, weight);
            }
        });
        let moments = team.gather(cast_slice(&moments))?;
        for (index, (group, fence)) in groups.iter().zip(fences).enumerate() {
            let parts = cast_slice::<f64, RunningMoments>(&moments)[index..].iter().step_by(groups.len());
            let moments = parts.fold(RunningMoments::default(), RunningMoments::merge);
            let profile = Profile::measure(&moments, cells(group).filter(|cell| fence.contains(cell)));
            group.iter().for_each(|&column| self.profiles[column] = profile);
        }
        Ok(())
    }

    fn place_bins(&mut self, table: Option<&Batch>, groups: &[Vec<usize>], team: &mut Team) -> Result<()> {
        let mut negatives = vec![0.0; groups.len()];
        for_each_cell(table, groups, |group, cell, weight| {
            negatives[group] += f64::from(cell < 0.0 && weight > 0.0)
        });
        team.sum(&mut negatives)?;
        for (group, negatives) in groups.iter().zip(negatives) {
            let earlier = self.bins[group[0]].as_ref().and_then(|bins| bins.only_value());
            let cells = self.sample.cells(group, BIN_ROWS);
            if cells.clone().all(|cell| Some(cell.value) == earlier.map(|own| own.value)) {
                continue;
            }
            let is_non_negative = negatives == 0.0 && earlier.is_none_or(|own| own.value >= 0.0);
            let bins = Bins::place(cells.chain(earlier).collect::<Vec<WeightedValue>>(), is_non_negative)
                .map(Arc::new);
            group.iter().for_each(|&column| self.bins[column].clone_from(&bins));
        }
        Ok(())
    }
}

/// See [`ColumnStats::unit_weight`]. `rows` are those that have weight.
pub(in crate::train) fn unit_weight(weight: f64, rows: f64) -> f64 {
    if weight > 0.0 { (weight / rows).min(1.0) } else { 1.0 }
}

/// Calls `visit` with the group, the value and the weight of each of the groups' cells.
fn for_each_cell(table: Option<&Batch>, groups: &[Vec<usize>], mut visit: impl FnMut(usize, f64, f64)) {
    let Some(table) = table.filter(|_| !groups.is_empty()) else { return };
    for row in 0..table.len() {
        let weight = table.weight(row);
        for (index, group) in groups.iter().enumerate() {
            group.iter().for_each(|&column| visit(index, table.data.cell(row, column), weight));
        }
    }
}
