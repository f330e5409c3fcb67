//! Queries: each thread takes tile after tile through its own memory.

use std::f64::consts::LN_2;

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;

use super::scaled::{Block, lanes};
use super::tile::{NARROW, Scratch, Stored, Subject, Tile, WIDE, with_lanes};
use super::{Budget, downward, math, upward};
use crate::Result;
use crate::backend::bounds::TRUSTED;
use crate::backend::{Quantity, Workers};
use crate::data::Batch;

/// Up to this many rows go faster one by one than in a mostly empty tile.
const FEW_ROWS: usize = 3;

#[derive(Default)]
pub(super) struct Scorer {
    /// One per thread.
    desks: Vec<(Tile, Scratch)>,
}

/// Which numbers a query wants of each row.
#[derive(Clone, Copy)]
pub(super) struct Wanted {
    /// How many of the plan's outputs.
    pub blocks: usize,
    pub quantity: Quantity,
}

impl Scorer {
    pub fn run(
        &mut self,
        (level, budget): (Level, Budget),
        subject: Subject,
        wanted: Wanted,
        batch: &Batch,
        out: &mut [f64],
        workers: &mut Workers,
    ) -> Result<()> {
        let has_gradients = wanted.quantity == Quantity::Gradient;
        let rows = batch.len();
        let threads = workers.worth(rows.saturating_mul(subject.plan.cost));
        let bytes_per_lane =
            Tile::bytes_per_lane(subject, has_gradients) + Scratch::bytes_per_lane(subject.plan);
        let least = if has_gradients { NARROW } else { 1 };
        let affordable = budget.lanes(bytes_per_lane, least)?;
        let largest = lanes_for(rows.div_ceil(threads), least);
        let lanes = [WIDE, NARROW]
            .into_iter()
            .find(|&lanes| lanes <= largest.min(affordable / threads))
            .unwrap_or(least);
        let threads = threads.min(rows.div_ceil(lanes)).min(affordable / lanes);

        self.desks.resize_with(threads.max(self.desks.len()), Default::default);
        for (tile, scratch) in &mut self.desks[..threads] {
            tile.reserve(subject, lanes, has_gradients)?;
            scratch.reserve(subject.plan, lanes)?;
        }
        let nodes = out.len() / rows;
        let tasks = batch.pieces(lanes).zip(out.chunks_mut(lanes * nodes));
        workers.for_each(&mut self.desks[..threads], tasks, |desk, (piece, out)| {
            // The last piece may be short enough for smaller tiles.
            let lanes = lanes_for(piece.len(), least).min(lanes);
            for (piece, out) in piece.pieces(lanes).zip(out.chunks_mut(lanes * nodes)) {
                dispatch!(level, simd => match lanes {
                    1 => score::<_, 1>(simd, subject, wanted, &piece, desk, out),
                    _ => with_lanes!(lanes, L => score::<_, L>(simd, subject, wanted, &piece, desk, out)),
                });
            }
        });
        Ok(())
    }
}

/// The tile size that serves so many rows fastest.
pub(super) fn lanes_for(rows: usize, least: usize) -> usize {
    match rows {
        ..=FEW_ROWS => least,
        _ if rows <= 2 * NARROW => NARROW,
        _ => WIDE,
    }
}

#[simd]
fn score<S: Simd, const L: usize>(
    simd: S,
    subject: Subject,
    wanted: Wanted,
    batch: &Batch,
    (tile, scratch): &mut (Tile, Scratch),
    out: &mut [f64],
) {
    let is_invalid = tile.load::<L>(batch, subject.variables);
    upward::run::<S, L>(simd, subject, tile, scratch);
    let mut found = &tile.values;
    if const { L > 1 } && wanted.quantity == Quantity::Gradient {
        let values = Stored::<L>::new(&tile.values, subject.layout);
        downward::run(simd, subject, values, &mut tile.gradients, scratch, |_, _| ());
        found = &tile.gradients;
    }
    let nodes = out.len() / batch.len();
    let mut column = 0;
    for &step in &subject.plan.outputs[..wanted.blocks] {
        let block = Stored::<L>::new(found, subject.layout).block(step);
        for node in 0..block.rows.len() {
            let logs = logs(&block, node);
            for lane in 0..batch.len() {
                out[lane * nodes + column] = if is_invalid[lane] { f64::NAN } else { logs[lane] };
            }
            column += 1;
        }
    }
}

/// A node's logs; NaN where the block's loss could show in them.
#[inline(always)]
pub(super) fn logs<const L: usize>(block: &Block<L>, node: usize) -> [f64; L] {
    let (row, scale) = (&block.rows[node], &block.scale);
    lanes(|l| {
        let log = math::ln(row[l].into()) + f64::from(scale.exponent[l]) * LN_2;
        if row[l] >= scale.loss[l] * TRUSTED { log } else { f64::NAN }
    })
}
