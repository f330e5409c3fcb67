//! Queries: each thread takes tile after tile through its own memory.

use fearless_simd::Simd;
use fearless_simd_macros::simd;

use super::answers::Answers;
use super::{path, readout};
use crate::backend::budget::Budget;
use crate::backend::cpu::lookup::routes::Routes;
use crate::backend::cpu::passes::buffer::StoredBlocks;
use crate::backend::cpu::passes::context::PassContext;
use crate::backend::cpu::passes::tile::{Tile, TileWorkspace};
use crate::backend::cpu::passes::{downward, unobserved, upward};
use crate::backend::cpu::simd::dispatch::dispatch;
use crate::backend::cpu::simd::lanes::{NARROW, WIDE, lanes, lanes_for, with_lanes};
use crate::backend::request::{Quantity, Request};
use crate::base::error::Result;
use crate::base::threads::ThreadPool;
use crate::data::Batch;

#[derive(Default)]
pub(crate) struct Scorer {
    /// One per thread.
    workspaces: Vec<TileWorkspace>,
    /// What the workspaces last grew for.
    tile_bytes_per_lane: usize,
    lanes: usize,
}

impl Scorer {
    pub fn run(
        &mut self,
        routes: Routes,
        budget: Budget,
        batch: &Batch,
        out: &mut [f64],
        pool: &mut ThreadPool,
    ) -> Result<()> {
        let (context, rows) = (routes.usual, batch.len());
        let threads = pool.threads_for(rows.saturating_mul(context.plan.cost));
        // Single rows round differently, and a sample must not depend on the size of its batch.
        let least = if context.request.is_random() && context.request.needs_values() { NARROW } else { 1 };
        let affordable = budget.lanes(TileWorkspace::bytes_per_lane(context), least)?;
        let largest = lanes_for(rows.div_ceil(threads), least);
        let lanes = [WIDE, NARROW]
            .into_iter()
            .find(|&lanes| lanes <= largest.min(affordable / threads))
            .unwrap_or(least);
        let threads = threads.min(rows.div_ceil(lanes)).min(affordable / lanes);

        // Workspaces only grow, so under a limit those that were made for other work must go.
        let tile_bytes = Tile::bytes_per_lane(context);
        if tile_bytes != self.tile_bytes_per_lane || lanes > self.lanes || threads > self.workspaces.len() {
            (self.tile_bytes_per_lane, self.lanes) = (tile_bytes, lanes);
            if let Budget::Limit(_) = budget {
                self.workspaces.clear();
            }
        }
        self.workspaces.resize_with(threads.max(self.workspaces.len()), Default::default);
        for workspace in &mut self.workspaces[..threads] {
            routes.all().try_for_each(|route| workspace.reserve(route, lanes))?;
        }
        let words = out.len() / rows;
        let tasks = batch.pieces(lanes).zip(out.chunks_mut(lanes * words));
        pool.for_each(&mut self.workspaces[..threads], tasks, |workspace, (piece, out)| {
            // The last piece may be short enough for smaller tiles.
            let lanes = lanes_for(piece.len(), least).min(lanes);
            let is_scattered = lanes > 1
                && context.marginal_weights.is_some()
                && unobserved::are_scattered(context.plan, &piece);
            let lanes = if is_scattered { 1 } else { lanes };
            for (piece, out) in piece.pieces(lanes).zip(out.chunks_mut(lanes * words)) {
                let context = routes.for_tile(&piece, lanes);
                dispatch!(context.level, simd => match lanes {
                    1 => answer_tile::<_, 1>(simd, context, &piece, workspace, out),
                    _ => with_lanes!(lanes, L => answer_tile::<_, L>(simd, context, &piece, workspace, out)),
                });
            }
        });
        Ok(())
    }
}

#[simd]
fn answer_tile<S: Simd, const L: usize>(
    simd: S,
    context: PassContext,
    batch: &Batch,
    TileWorkspace { tile, scratch }: &mut TileWorkspace,
    out: &mut [f64],
) {
    let PassContext { request, plan, layout, .. } = context;
    let mut is_invalid = [false; L];
    if request.needs_values() {
        if let Request::Range(_) = request {
            tile.load_ranges::<L>(batch);
        } else {
            is_invalid = tile.load::<S, L>(simd, batch, context.variables);
        }
        upward::run::<S, L>(simd, context, tile, scratch);
    }
    if request.needs_gradients() {
        let values = StoredBlocks::<L>::new(&tile.values, layout);
        downward::start::<S, L>(simd, context, &mut tile.gradients);
        downward::run(simd, context, values, &mut tile.gradients, scratch, |_, _| ());
    }

    let mut answers = Answers { words_per_row: out.len() / batch.len(), words: out };
    let (stored, blocks) = if let Request::Nodes { blocks, quantity, .. } = request {
        (if quantity == Quantity::Gradient { &tile.gradients } else { &tile.values }, blocks.len())
    } else {
        (&tile.values, usize::from(request.needs_values()))
    };
    let mut index = 0;
    for &step in &plan.outputs[..blocks] {
        let block = StoredBlocks::<L>::new(stored, layout).block(step);
        for node in 0..block.slots.len() {
            let logs = block.logs(node);
            answers.write_logs(index, &lanes::<_, L>(|l| if is_invalid[l] { f64::NAN } else { logs[l] }));
            index += 1;
        }
    }
    match request {
        Request::LogLikelihood | Request::Flows | Request::Range(_) | Request::Nodes { .. } => {}
        Request::Conditionals(_) => readout::conditionals::<S, L>(simd, context, tile, scratch, answers),
        Request::Moments(request) => readout::moments::<S, L>(simd, context, request, tile, scratch, answers),
        Request::LeafPosterior(request) => {
            readout::leaf_posterior::<S, L>(simd, context, request, tile, scratch, answers)
        }
        Request::Path(request) => path::trace::<L>(context, request, batch, tile, scratch, answers),
    }
}
