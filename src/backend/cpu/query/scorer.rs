//! Queries: each thread takes tile after tile through its own memory.

use std::f64::consts::LN_2;

use fearless_simd::{Level, Simd};
use fearless_simd_macros::simd;

use super::{path, readout};
use crate::backend::budget::Budget;
use crate::backend::cpu::lookup::routes::Routes;
use crate::backend::cpu::passes::tile::{NARROW, Scratch, Stored, Subject, Tile, WIDE, with_lanes};
use crate::backend::cpu::passes::{downward, unobserved, upward};
use crate::backend::cpu::simd::dispatch::dispatch;
use crate::backend::cpu::simd::scaled::{Block, lanes};
use crate::backend::{Quantity, Request};
use crate::base::error::Result;
use crate::base::threads::ThreadPool;
use crate::data::Batch;
use crate::numeric::bounds::TRUSTED_RATIO;
use crate::numeric::math;

/// Up to this many rows go faster one by one than in a mostly empty tile.
const FEW_ROWS: usize = 3;

#[derive(Default)]
pub(crate) struct Scorer {
    /// One per thread.
    desks: Vec<(Tile, Scratch)>,
    /// A tile's bytes per lane, and its lanes, when the desks last grew.
    shape: (usize, usize),
}

impl Scorer {
    pub fn bytes_per_lane(subject: Subject) -> usize {
        Tile::bytes_per_lane(subject) + Scratch::bytes_per_lane(subject.plan)
    }

    pub fn run(
        &mut self,
        (level, budget): (Level, Budget),
        routes: Routes,
        batch: &Batch,
        out: &mut [f64],
        pool: &mut ThreadPool,
    ) -> Result<()> {
        let (subject, rows) = (routes.usual, batch.len());
        let threads = pool.threads_for(rows.saturating_mul(subject.plan.cost));
        // Lone observations round differently, and a sample must not depend on the size of its batch.
        let least = if subject.request.is_random() && subject.request.needs_values() { NARROW } else { 1 };
        let affordable = budget.lanes(Self::bytes_per_lane(subject), least)?;
        let largest = lanes_for(rows.div_ceil(threads), least);
        let lanes = [WIDE, NARROW]
            .into_iter()
            .find(|&lanes| lanes <= largest.min(affordable / threads))
            .unwrap_or(least);
        let threads = threads.min(rows.div_ceil(lanes)).min(affordable / lanes);

        // Desks only grow, so under a limit those that were made for other work must go.
        let (shape, held) = ((Tile::bytes_per_lane(subject), lanes), self.shape);
        if shape.0 != held.0 || lanes > held.1 || threads > self.desks.len() {
            self.shape = shape;
            if let Budget::Limit(_) = budget {
                self.desks.clear();
            }
        }
        self.desks.resize_with(threads.max(self.desks.len()), Default::default);
        for (tile, scratch) in &mut self.desks[..threads] {
            routes.all().try_for_each(|route| {
                tile.reserve(route, lanes).and_then(|()| scratch.reserve(route, lanes))
            })?;
        }
        let nodes = out.len() / rows;
        let tasks = batch.pieces(lanes).zip(out.chunks_mut(lanes * nodes));
        pool.for_each(&mut self.desks[..threads], tasks, |desk, (piece, out)| {
            // The last piece may be short enough for smaller tiles.
            let lanes = lanes_for(piece.len(), least).min(lanes);
            let is_scattered =
                lanes > 1 && subject.margins.is_some() && unobserved::are_scattered(subject.plan, &piece);
            let lanes = if is_scattered { 1 } else { lanes };
            for (piece, out) in piece.pieces(lanes).zip(out.chunks_mut(lanes * nodes)) {
                let subject = routes.for_tile(&piece, lanes);
                dispatch!(level, simd => match lanes {
                    1 => score::<_, 1>(simd, subject, &piece, desk, out),
                    _ => with_lanes!(lanes, L => score::<_, L>(simd, subject, &piece, desk, out)),
                });
            }
        });
        Ok(())
    }
}

/// The tile size that serves so many rows fastest.
pub(crate) fn lanes_for(rows: usize, least: usize) -> usize {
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
    batch: &Batch,
    (tile, scratch): &mut (Tile, Scratch),
    out: &mut [f64],
) {
    let Subject { request, plan, layout, .. } = subject;
    let mut is_invalid = [false; L];
    if request.needs_values() {
        match request {
            Request::Range { .. } => tile.load_ranges::<L>(batch),
            _ => is_invalid = tile.load::<S, L>(simd, batch, subject.variables),
        }
        upward::run::<S, L>(simd, subject, tile, scratch);
    }
    if request.needs_gradients() {
        let values = Stored::<L>::new(&tile.values, layout);
        downward::start::<S, L>(simd, subject, &mut tile.gradients);
        downward::run(simd, subject, values, &mut tile.gradients, scratch, |_, _| ());
    }

    let mut answers = Answers { len: out.len() / batch.len(), out };
    let (found, blocks) = match request {
        Request::Nodes { blocks, quantity: Quantity::Gradient, .. } => (&tile.gradients, blocks.len()),
        Request::Nodes { blocks, .. } => (&tile.values, blocks.len()),
        _ => (&tile.values, usize::from(request.needs_values())),
    };
    let mut place = 0;
    for &step in &plan.outputs[..blocks] {
        let block = Stored::<L>::new(found, layout).block(step);
        for node in 0..block.rows.len() {
            let logs = logs(&block, node);
            answers.write(place, &lanes::<_, L>(|l| if is_invalid[l] { f64::NAN } else { logs[l] }));
            place += 1;
        }
    }
    match request {
        Request::Conditionals => readout::conditionals::<S, L>(simd, subject, tile, scratch, answers),
        Request::Moments(summaries) => {
            readout::moments::<S, L>(simd, subject, summaries, tile, scratch, answers)
        }
        Request::LeafPosterior(focus) => {
            readout::shares::<S, L>(simd, subject, focus, tile, scratch, answers)
        }
        Request::Path { choice, .. } => path::trace::<L>(subject, choice, batch, tile, scratch, answers),
        Request::Nodes { .. } | Request::Flows | Request::Range { .. } => {}
    }
}

/// A tile's answers, row after row.
pub(crate) struct Answers<'a> {
    pub out: &'a mut [f64],
    pub len: usize,
}

impl Answers<'_> {
    /// Sets one place of every answer.
    #[inline(always)]
    pub fn write<const L: usize>(&mut self, place: usize, numbers: &[f64; L]) {
        self.out.chunks_mut(self.len).zip(numbers).for_each(|(answer, &number)| answer[place] = number);
    }
}

/// A node's logs; NaN where the block's loss could show in them.
#[inline(always)]
pub(crate) fn logs<const L: usize>(block: &Block<L>, node: usize) -> [f64; L] {
    let (row, scale) = (&block.rows[node], &block.scale);
    lanes(|l| {
        let log = math::ln(row[l].into()) + f64::from(scale.exponent[l]) * LN_2;
        if row[l] >= scale.loss[l] * TRUSTED_RATIO { log } else { f64::NAN }
    })
}
