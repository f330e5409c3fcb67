//! What training first learns of the parametric columns. It does not matter which worker has which row.

use bytemuck::cast_slice;
use rand::RngExt;

use crate::base::error::Result;
use crate::base::memory;
use crate::base::random::{self, Rng};
use crate::base::team::{Shard, Team};
use crate::data::Batch;
use crate::leaf::{Profile, RunningMoments, SAMPLE_ROWS, Variable};

/// Cells in the sample, unless that leaves very few rows.
const MAX_CELLS: usize = 4 << 20;
const MIN_ROWS: usize = 64;

pub(super) struct ColumnStats {
    /// Per variable. It is unknown for look-up families and for wholly missing columns.
    pub profiles: Vec<Profile>,
    /// The parametric ones.
    columns: Vec<usize>,
    /// Their cells in rows from all over the table. Those of a row without weight are missing.
    sample: Vec<f64>,
    pub rows: usize,
}

impl ColumnStats {
    pub fn new(table: Option<&Batch>, variables: &[Variable], team: &mut Team) -> Result<Self> {
        let shard = team.shard(table.map_or(0, Batch::len))?;
        let columns: Vec<usize> =
            (0..variables.len()).filter(|&c| variables[c].leaf().parametric().is_some()).collect();
        let rows = shard.total.min((MAX_CELLS / columns.len().max(1)).clamp(MIN_ROWS, SAMPLE_ROWS));
        let mut sample = team.agree(memory::zeros(rows * columns.len(), "a sample of the rows"))?;
        let mut moments = vec![RunningMoments::default(); columns.len()];
        if let Some(table) = table.filter(|_| !columns.is_empty()) {
            for row in 0..table.len() {
                let weight = table.weight(row);
                moments
                    .iter_mut()
                    .zip(&columns)
                    .for_each(|(own, &c)| own.add(table.data.cell(row, c), weight));
            }
            for (index, cells) in sample.chunks_mut(columns.len()).enumerate() {
                let Some(row) = shard.find(sampled_row(index, rows, &shard)) else { continue };
                for (cell, &column) in cells.iter_mut().zip(&columns) {
                    *cell = if table.weight(row) > 0.0 { table.data.cell(row, column) } else { f64::NAN };
                }
            }
        }
        team.sum(&mut sample)?;
        let moments = team.gather(cast_slice(&moments))?;

        let mut profiles = vec![Profile::default(); variables.len()];
        for (index, &column) in columns.iter().enumerate() {
            let parts = cast_slice::<f64, RunningMoments>(&moments)[index..].iter().step_by(columns.len());
            let cells = sample.iter().skip(index).step_by(columns.len()).copied();
            profiles[column] =
                Profile::measure(&parts.fold(RunningMoments::default(), RunningMoments::merge), cells);
        }
        Ok(Self { profiles, columns, sample, rows })
    }

    /// An observed cell from a random row, or else the mean, of a column whose profile is known.
    pub fn typical_cell(&self, column: usize, rng: &mut Rng) -> f64 {
        const TRIES: usize = 100;
        let index = self.columns.partition_point(|&own| own < column);
        let mut cells =
            (0..TRIES).map(|_| self.sample[rng.random_range(0..self.rows) * self.columns.len() + index]);
        cells.find(|cell| !cell.is_nan()).unwrap_or(self.profiles[column].mean)
    }
}

/// A row from the `index`th of `count` equal ranges. Its place there varies, lest it follow a cycle.
fn sampled_row(index: usize, count: usize, shard: &Shard) -> usize {
    let [start, end] =
        [index, index + 1].map(|index| (index as u128 * shard.total as u128 / count as u128) as usize);
    start + random::scramble(index as u64) as usize % (end - start)
}
