//! Which rows are held out and which form each batch, in memory that does not grow with the data.

use std::ops::Range;

use rand::RngExt;

use crate::Result;
use crate::data::{Batch, Rows};
use crate::random::{self, Purpose};
use crate::team::Shard;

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

/// Deals a table's rows into a held-out part and batches of the rest, without replacement in an epoch.
/// Workers deal all their rows alike, and each visits those that it has.
pub(super) struct Sampler<'a> {
    table: &'a Batch<'a>,
    shard: Shard,
    seed: u64,
    /// Its first `held_out` positions are the held-out rows.
    split: Shuffle,
    held_out: usize,
    batch_rows: usize,
}

impl<'a> Sampler<'a> {
    pub fn new(
        (table, shard): (&'a Batch<'a>, Shard),
        held_out: usize,
        batch_rows: usize,
        seed: u64,
    ) -> Self {
        Self {
            table,
            seed,
            split: Shuffle::new(shard.total, seed, Purpose::HoldOut, 0),
            shard,
            held_out,
            batch_rows,
        }
    }

    /// Each epoch leaves out the few rows that would make a short batch, and different ones each time.
    pub fn batches_per_epoch(&self) -> usize {
        (self.shard.total - self.held_out) / self.batch_rows
    }

    /// Visits the rows of one batch, in pieces.
    pub fn batch(&self, iteration: usize, mut visit: impl FnMut(&Batch) -> Result<()>) -> Result<()> {
        if self.batch_rows == self.shard.total {
            return visit(self.table);
        }
        let (epoch, batch) = (iteration / self.batches_per_epoch(), iteration % self.batches_per_epoch());
        let order = Shuffle::new(self.shard.total - self.held_out, self.seed, Purpose::Epoch, epoch);
        let positions = batch * self.batch_rows..(batch + 1) * self.batch_rows;
        self.list(positions, |position| self.held_out + order.at(position), visit)
    }

    /// Visits the held-out rows, in pieces.
    pub fn held_out(&self, visit: impl FnMut(&Batch) -> Result<()>) -> Result<()> {
        self.list(0..self.held_out, |position| position, visit)
    }

    fn list(
        &self,
        positions: Range<usize>,
        place: impl Fn(usize) -> usize,
        mut visit: impl FnMut(&Batch) -> Result<()>,
    ) -> Result<()> {
        positions.clone().step_by(LIST_ROWS).try_for_each(|start| {
            let piece = start..positions.end.min(start + LIST_ROWS);
            let rows: Vec<usize> =
                piece.filter_map(|position| self.shard.find(self.split.at(place(position)))).collect();
            visit(&self.table.with_rows(Rows::List(&rows)))
        })
    }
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
