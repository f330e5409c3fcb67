//! Which rows are held out and which form each batch. Only row weights take memory per row.

use std::ops::Range;

use rand::RngExt;

use crate::base::error::Result;
use crate::base::memory;
use crate::base::random::{self, Purpose};
use crate::base::team::{Shard, Team};
use crate::data::{Batch, Rows};

/// Rows listed at a time.
const LIST_ROWS: usize = 1 << 16;

/// A pseudo-random permutation of `0..len`, computed rather than stored.
struct Shuffle {
    len: usize,
    bits: u32,
    keys: [u64; 6],
}

impl Shuffle {
    fn new(len: usize, seed: u64, purpose: Purpose, index: usize) -> Self {
        let bits = len.next_power_of_two().ilog2().max(4);
        Self { len, bits, keys: random::stream(seed, purpose, index).random() }
    }

    fn at(&self, position: usize) -> usize {
        // Each round is a bijection on numbers of `bits` bits. Repeating them until the result is in
        // range is then a bijection on the range.
        let round = |x: u64, key: &u64| {
            let x = x.wrapping_mul(key >> 20 | 1).wrapping_add(*key) & (u64::MAX >> (64 - self.bits));
            x ^ (x >> (self.bits / 2))
        };
        let mut x = position as u64;
        loop {
            x = self.keys.iter().fold(x, round);
            if x < self.len as u64 {
                return x as usize;
            }
        }
    }
}

/// How many rows are held out, and the seed that picks them.
#[derive(Clone, Copy, Default)]
pub(super) struct HoldOut {
    pub rows: usize,
    pub seed: u64,
}

/// Divides a table's rows into a held-out part and batches of the rest, without replacement in an epoch.
/// Workers divide all their rows alike, and each visits those that it has.
pub(super) struct Sampler<'a> {
    table: &'a Batch<'a>,
    shard: Shard,
    seed: u64,
    /// Its first `held_out` positions are the held-out rows.
    split: Shuffle,
    held_out: usize,
    /// Where rows differ in weight.
    intervals: Option<WeightIntervals>,
    /// The rows to train on that have weight.
    pub rows: usize,
    pub batch_rows: usize,
}

/// The training rows end to end, each as long as its weight. An epoch takes those at evenly spaced points.
/// Drawing rows alike and then weighing them would give a batch without heavy rows as much effect as any other.
struct WeightIntervals {
    /// Where each of this worker's rows ends, from the start of its interval.
    ends: Vec<f64>,
    interval: Range<f64>,
    length: f64,
}

impl<'a> Sampler<'a> {
    pub fn new(
        table: &'a Batch<'a>,
        shard: Shard,
        HoldOut { rows: held_out, seed: split_seed }: HoldOut,
        batch_rows: impl FnOnce(usize) -> usize,
        seed: u64,
        team: &mut Team,
    ) -> Result<Self> {
        let (split, rows) =
            (Shuffle::new(shard.total, split_seed, Purpose::HoldOut, 0), shard.total - held_out);
        let mut sampler = Self { table, shard, seed, split, held_out, intervals: None, rows, batch_rows: 0 };
        if team.any([(0..table.len()).any(|row| table.weight(row) != 1.0)])? == [true] {
            sampler.lay_out_weights(team)?;
        }
        Ok(Self { batch_rows: batch_rows(sampler.rows), ..sampler })
    }

    fn lay_out_weights(&mut self, team: &mut Team) -> Result<()> {
        let mut ends: Vec<f64> = team.agree(memory::zeros(self.table.len(), "the rows' weights"))?;
        ends.iter_mut().enumerate().for_each(|(row, weight)| *weight = self.table.weight(row));
        (0..self.held_out)
            .filter_map(|at| self.shard.find(self.split.at(at)))
            .for_each(|row| ends[row] = 0.0);
        let mut rows = [ends.iter().filter(|&&weight| weight > 0.0).count() as f64];
        team.sum(&mut rows)?;
        if rows == [0.0] {
            // All the weight was held out.
            self.held_out = 0;
            return self.lay_out_weights(team);
        }
        let mut own = 0.0;
        for end in &mut ends {
            own += *end;
            *end = own;
        }
        let (interval, length) = team.interval(own)?;
        (self.intervals, self.rows) = (Some(WeightIntervals { ends, interval, length }), rows[0] as usize);
        Ok(())
    }

    pub fn is_full_batch(&self) -> bool {
        self.batch_rows == self.rows
    }

    /// Each epoch leaves out the few rows that would make a short batch, and different ones each time.
    pub fn batches_per_epoch(&self) -> usize {
        self.rows / self.batch_rows
    }

    /// Visits the rows of one batch, in pieces.
    pub fn batch(&self, iteration: usize, mut visit: impl FnMut(&Batch) -> Result<()>) -> Result<()> {
        let row_at = |place| self.shard.find(self.split.at(place));
        if self.is_full_batch() {
            return match self.held_out {
                0 => visit(self.table),
                first => list(self.table, first..self.shard.total, row_at, visit),
            };
        }
        let (epoch, batch) = (iteration / self.batches_per_epoch(), iteration % self.batches_per_epoch());
        let order = Shuffle::new(self.rows, self.seed, Purpose::Epoch, epoch);
        let positions = batch * self.batch_rows..(batch + 1) * self.batch_rows;
        let Some(WeightIntervals { ends, interval, length }) = &self.intervals else {
            return list(self.table, positions, |position| row_at(self.held_out + order.at(position)), visit);
        };
        let spacing = length / self.rows as f64;
        let row_under = |position| {
            let place = order.at(position);
            let point = spacing * (place as f64 + random::uniform(order.keys[0], place as u64, 0));
            let row = ends.partition_point(|&end| end <= point - interval.start);
            (interval.contains(&point) && row < ends.len()).then_some(row)
        };
        list(&self.table.clone().with_common_weight(spacing), positions, row_under, visit)
    }

    /// Visits the held-out rows, in pieces.
    pub fn held_out(&self, visit: impl FnMut(&Batch) -> Result<()>) -> Result<()> {
        list(self.table, 0..self.held_out, |place| self.shard.find(self.split.at(place)), visit)
    }
}

fn list(
    table: &Batch,
    positions: Range<usize>,
    row_at: impl Fn(usize) -> Option<usize>,
    mut visit: impl FnMut(&Batch) -> Result<()>,
) -> Result<()> {
    positions.clone().step_by(LIST_ROWS).try_for_each(|start| {
        let rows = (start..positions.end.min(start + LIST_ROWS)).filter_map(&row_at);
        let rows = memory::collect(rows, "a batch's rows")?;
        visit(&table.with_rows(Rows::List(&rows)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shuffle_is_a_permutation_that_mixes() {
        for len in [1, 2, 3, 16, 17, 1000, 4097] {
            let shuffle = Shuffle::new(len, 7, Purpose::Epoch, len);
            let mut order: Vec<usize> = (0..len).map(|position| shuffle.at(position)).collect();
            if len >= 1000 {
                let low = order[..len / 2].iter().filter(|&&row| row < len / 2).count();
                assert!(low.abs_diff(len / 4) < len / 20, "{low} of {len}");
            }
            order.sort_unstable();
            assert!(order.into_iter().eq(0..len));
        }
    }
}
