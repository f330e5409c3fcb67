//! How much each pair of columns depends on each other, from a resample of the rows.
//!
//! A column is cut into a few bins, each a set of rows, so a pair's joint counts take only `popcnt`s.

use fearless_simd::{Level, dispatch};
use rand::RngExt;

use crate::base::error::Result;
use crate::base::memory;
use crate::base::random::Rng;
use crate::data::Batch;
use crate::leaf::Variable;

/// Bins for a column's observed cells.
const MAX_BINS: usize = 8;
/// Rows for each of a pair's joint counts, below which columns get fewer bins.
const ROWS_PER_COUNT: usize = 16;
/// The rows times the pairs of bins that are counted, unless that leaves fewer rows than the least.
const MAX_WORK: f64 = 2e11;
const MIN_ROWS: usize = 512;
const MAX_ROWS: usize = 1 << 15;

pub(super) struct Dependence {
    columns: Vec<BinnedColumn>,
    /// Each column's bins but its last, which is what they leave.
    sets: Vec<u64>,
    words: usize,
    /// `n ln n` for each count of rows.
    entropies: Vec<f64>,
}

struct BinnedColumn {
    first_set: usize,
    /// The rows in each bin. If cells are missing, the last is theirs.
    counts: Vec<u32>,
    observed_bins: usize,
}

impl Dependence {
    /// With a generator the rows are bootstrapped, and without they are taken evenly. Either follows their weights.
    pub fn new(
        table: &Batch,
        variables: &[Variable],
        listed: &[u32],
        bootstrap: Option<&mut Rng>,
        may_go_on: &mut dyn FnMut() -> bool,
    ) -> Result<Self> {
        let variables: Vec<Variable> = listed.iter().map(|&column| variables[column as usize]).collect();
        let sets = |bins: usize| -> usize {
            variables
                .iter()
                .map(|variable| (variable.num_values().unwrap_or(u32::MAX) as usize).min(bins).max(2) - 1)
                .sum()
        };
        let affordable =
            |bins: usize| ((2.0 * MAX_WORK / (sets(bins) as f64).powi(2)) as usize).clamp(MIN_ROWS, MAX_ROWS);
        let is_filled = |&bins: &usize| bins * bins * ROWS_PER_COUNT <= affordable(bins).min(table.len());
        let bins = (3..=MAX_BINS).rev().find(is_filled).unwrap_or(3);
        let rows = resample(table, affordable(bins).min(table.len()), bootstrap);

        let words = rows.len().div_ceil(64);
        let mut sets = memory::zeros((sets(bins) + variables.len()) * words, "the columns' bins")?;
        let (mut columns, mut first_set) = (Vec::with_capacity(variables.len()), 0);
        for (column, &variable) in variables.iter().enumerate() {
            // Without rows, a column depends on nothing.
            let rows = if may_go_on() { &rows[..] } else { &[] };
            let cells: Vec<f64> =
                rows.iter().map(|&row| table.data.cell(row, listed[column] as usize)).collect();
            let edges = edges(&cells, variable, bins);
            let observed_bins = edges.len() + 1;
            let mut counts = vec![0; observed_bins + usize::from(cells.iter().any(|cell| cell.is_nan()))];
            for (row, &cell) in cells.iter().enumerate() {
                let bin =
                    if cell.is_nan() { observed_bins } else { edges.partition_point(|&edge| edge < cell) };
                counts[bin] += 1;
                if bin + 1 < counts.len() {
                    sets[(first_set + bin) * words + row / 64] |= 1 << (row % 64);
                }
            }
            columns.push(BinnedColumn { first_set, counts, observed_bins });
            first_set += columns[column].counts.len() - 1;
        }
        let entropies = (0..=rows.len()).map(|count| count as f64 * (count.max(1) as f64).ln()).collect();
        Ok(Self { columns, sets, words, entropies })
    }

    /// Roughly the operations that one pair takes.
    pub fn cost(&self) -> usize {
        let sets = self.columns.iter().map(|column| column.counts.len()).sum::<usize>() / self.columns.len();
        16 * sets * sets * (self.words + 16)
    }

    /// The mutual information of two columns times the rows that observe both, less what chance would give.
    pub fn between(&self, a: usize, b: usize) -> f64 {
        let (a, b) = (&self.columns[a], &self.columns[b]);
        let (last_a, last_b) = (a.counts.len() - 1, b.counts.len() - 1);
        let set = |column: &BinnedColumn, bin: usize| {
            &self.sets[(column.first_set + bin) * self.words..][..self.words]
        };
        let mut joint = [[0; MAX_BINS + 1]; MAX_BINS + 1];
        joint[last_a][..=last_b].copy_from_slice(&b.counts);
        for i in 0..last_a {
            joint[i][last_b] = a.counts[i];
            for j in 0..last_b {
                joint[i][j] = common_rows(set(a, i), set(b, j));
                joint[i][last_b] -= joint[i][j];
            }
            (0..=last_b).for_each(|j| joint[last_a][j] -= joint[i][j]);
        }

        let entropy = |count: u32| self.entropies[count as usize];
        let (mut information, mut of_b) = (0.0, [0; MAX_BINS]);
        for counts in joint[..a.observed_bins].iter().map(|counts| &counts[..b.observed_bins]) {
            information +=
                counts.iter().map(|&count| entropy(count)).sum::<f64>() - entropy(counts.iter().sum());
            of_b.iter_mut().zip(counts).for_each(|(total, count)| *total += count);
        }
        information += entropy(of_b.iter().sum()) - of_b.map(entropy).iter().sum::<f64>();
        information - 0.5 * ((a.observed_bins - 1) * (b.observed_bins - 1)) as f64
    }
}

fn common_rows(a: &[u64], b: &[u64]) -> u32 {
    dispatch!(Level::new(), _ => {
        let mut count = 0;
        for (a, b) in a.iter().zip(b) {
            count += (a & b).count_ones();
        }
        count
    })
}

/// So many rows of the table, in order.
pub(super) fn resample(table: &Batch, count: usize, mut bootstrap: Option<&mut Rng>) -> Vec<usize> {
    let total: f64 = (0..table.len()).map(|position| table.weight(position)).sum();
    let quantile = |index| bootstrap.as_mut().map_or((index as f64 + 0.5) / count as f64, |rng| rng.random());
    let mut quantiles: Vec<f64> = (0..count).map(quantile).collect();
    quantiles.sort_unstable_by(f64::total_cmp);
    let (mut position, mut before) = (0, 0.0);
    let row_at = |quantile: f64| {
        while position + 1 < table.len() && before + table.weight(position) <= quantile * total {
            before += table.weight(position);
            position += 1;
        }
        table.row(position)
    };
    quantiles.into_iter().map(row_at).collect()
}

/// The greatest value of each bin but the last. Bins are about equally full, unless each value can have its own.
fn edges(cells: &[f64], variable: Variable, bins: usize) -> Vec<f64> {
    if let Some(values) = variable.num_values().filter(|&values| values as usize <= bins) {
        return (0..values - 1).map(f64::from).collect();
    }
    let mut sorted: Vec<f64> = cells.iter().copied().filter(|cell| !cell.is_nan()).collect();
    sorted.sort_unstable_by(f64::total_cmp);
    let (mut edges, mut rest, mut filled) = (Vec::new(), sorted.len(), 0);
    let mut runs = sorted.chunk_by(|a, b| a == b).peekable();
    while let (Some(run), Some(next)) = (runs.next(), runs.peek()) {
        filled += run.len();
        // A frequent value gets a bin to itself, and what it leaves is divided among the remaining bins.
        if filled.max(next.len()) * (bins - edges.len()) >= rest {
            edges.push(run[0]);
            (rest, filled) = (rest - filled, 0);
        }
    }
    edges
}
