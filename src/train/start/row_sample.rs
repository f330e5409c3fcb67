//! Some columns' cells in rows from all over the workers' tables. It does not matter which worker has which row.

use rand::RngExt;

use crate::base::error::Result;
use crate::base::memory;
use crate::base::random::{self, Rng};
use crate::base::team::Team;
use crate::data::Batch;
use crate::leaf::histogram::WeightedValue;

/// Cells in a sample, unless that leaves very few rows.
const MAX_CELLS: usize = 4 << 20;
pub(in crate::train) const MIN_ROWS: usize = 64;

pub(in crate::train) struct RowSample {
    /// Ascending.
    columns: Vec<usize>,
    /// For each row, how many rows it counts as, and then its cells.
    numbers: Vec<f64>,
}

/// How many of the rows that are wanted a sample of so many columns has room for.
pub(in crate::train) fn affordable_rows(wanted: usize, columns: usize) -> usize {
    (MAX_CELLS / columns.max(1)).clamp(MIN_ROWS, wanted)
}

impl RowSample {
    /// All the rows if there is room for them, each counting as its weight over `unit_weight`. Otherwise rows that are
    /// drawn in proportion to their weights.
    pub fn new(
        table: Option<&Batch>,
        columns: Vec<usize>,
        wanted: usize,
        unit_weight: f64,
        team: &mut Team,
    ) -> Result<Self> {
        let (len, width) = (table.map_or(0, Batch::len), 1 + columns.len());
        let weight = |row| table.map_or(0.0, |table| table.weight(row));
        let (shard, (own_weights, total_weight)) =
            (team.shard(len)?, team.interval((0..len).map(weight).sum())?);
        let rows = shard.total.min(affordable_rows(wanted, columns.len()));
        let mut numbers = team.agree(memory::zeros(rows * width, "a sample of the rows"))?;

        let (mut row, mut passed) = (0, own_weights.start);
        for (index, out) in numbers.chunks_mut(width).enumerate() {
            let Some(table) = table else { break };
            let (row, count) = if rows == shard.total {
                let Some(row) = shard.find(index) else { continue };
                (row, weight(row) / unit_weight)
            } else {
                // One draw from each of equal stretches of the weights. Its place there varies, lest it follow a cycle.
                let target =
                    (index as f64 + random::uniform(0, index as u64, 0)) / rows as f64 * total_weight;
                if !own_weights.contains(&target) {
                    continue;
                }
                while row + 1 < len && passed + weight(row) <= target {
                    (passed, row) = (passed + weight(row), row + 1);
                }
                (row, 1.0)
            };
            out[0] = count;
            out[1..]
                .iter_mut()
                .zip(&columns)
                .for_each(|(cell, &column)| *cell = table.data.cell(row, column));
        }
        team.sum(&mut numbers)?;
        Ok(Self { columns, numbers })
    }

    pub fn rows(&self) -> usize {
        self.numbers.len() / (1 + self.columns.len())
    }

    /// A column's cell, unless it is missing or its row has no weight.
    fn cell(&self, row: usize, column: usize) -> Option<WeightedValue> {
        let own = &self.numbers[row * (1 + self.columns.len())..];
        let value = own[1 + self.columns.partition_point(|&own| own < column)];
        (own[0] > 0.0 && !value.is_nan()).then_some(WeightedValue { value, rows: own[0] })
    }

    /// The observed cells of some columns, in at most so many rows.
    pub fn cells(&self, columns: &[usize], rows: usize) -> impl Iterator<Item = WeightedValue> + Clone {
        let rows = (0..self.rows()).step_by(self.rows().div_ceil(rows).max(1));
        rows.flat_map(move |row| columns.iter().filter_map(move |&column| self.cell(row, column)))
    }

    /// An observed cell from a random row, if one is soon found.
    pub fn typical_cell(&self, column: usize, rng: &mut Rng) -> Option<f64> {
        const TRIES: usize = 100;
        let mut rows = (0..if self.rows() > 0 { TRIES } else { 0 }).map(|_| rng.random_range(0..self.rows()));
        rows.find_map(|row| self.cell(row, column)).map(|cell| cell.value)
    }
}
