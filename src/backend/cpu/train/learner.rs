//! Training, in two phases per chunk of rows: both passes in parallel over tiles, then statistics in
//! parallel over blocks. Memory does not grow with the rows or the threads, and sums have a fixed order.
//!
//! A chunk's second phase waits until its memory is needed or the update comes. The update then finds
//! each block's statistics in cache, and a batch of one chunk never stores them at all.

use std::sync::Arc;

use fearless_simd::{Level, Simd};
use fearless_simd_macros::simd;

use super::flows::{self, FlowTile, MAX_ROWS, Normalizer};
use super::marginal_flow::{self, MarginalFlows};
use super::second_phase::{self, FirstPhaseResults, PendingChunk, SecondPhase, ThreadScratch};
use super::states::StateTiles;
use super::{counts, update};
use crate::backend::budget::Budget;
use crate::backend::cpu::lookup::tabulations::Tabulations;
use crate::backend::cpu::passes::context::PassContext;
use crate::backend::cpu::passes::tile::{Scratch, Tile};
use crate::backend::cpu::passes::upward;
use crate::backend::cpu::simd::dispatch::dispatch;
use crate::backend::cpu::simd::lanes::{NARROW, WIDE, lanes_for, with_lanes};
use crate::base::error::Result;
use crate::base::memory;
use crate::base::threads::ThreadPool;
use crate::circuit::{Block, Graph};
use crate::data::Batch;
use crate::model::{BlockParameters, Model};
use crate::optim::statistics::{ParameterCounts, ParameterSlices};
use crate::optim::{Statistics, UpdateRule};
use crate::plan::Tabulation;

/// Rows in a chunk for each thread, and for any number of threads: enough to make up for a sweep over the
/// statistics, and few enough to stay near the processor.
const CHUNK_ROWS_PER_THREAD: usize = 128;
const MIN_CHUNK_ROWS: usize = 512;
/// A look-up table whose flows failed the check will soon fail again, so this many chunks do without.
const COOLDOWN_CHUNKS: usize = 8;

#[derive(Default)]
pub(crate) struct Learner {
    results: FirstPhaseResults,
    tabulations: Tabulations,
    /// Chunks that are still to do without tables.
    cooldown: usize,
    scratches: Vec<ThreadScratch>,
    statistics: Option<Statistics>,
    /// Whether `statistics` holds anything but zeros.
    has_statistics: bool,
    marginal_flows: MarginalFlows,
}

impl Learner {
    pub fn statistics(&mut self, graph: &Graph) -> Result<&mut Statistics> {
        let statistics = self.statistics.take().map_or_else(|| Statistics::zeros(graph), Ok)?;
        self.has_statistics = true;
        Ok(self.statistics.insert(statistics))
    }

    /// Frees the memory for rows, and keeps their statistics.
    pub fn release(&mut self, context: PassContext, pool: &mut ThreadPool) -> Result<()> {
        self.finish_pending(context, pool)?;
        let (statistics, has_statistics) = (self.statistics.take(), self.has_statistics);
        *self = Self { statistics, has_statistics, ..Self::default() };
        Ok(())
    }

    pub fn take_statistics(&mut self, context: PassContext, pool: &mut ThreadPool) -> Result<Statistics> {
        self.finish_pending(context, pool)?;
        self.has_statistics = false;
        self.statistics.take().map_or_else(|| Statistics::zeros(context.graph), Ok)
    }

    /// Whether so many parts of a batch would each be too short for the look-up tables that save most of its work.
    pub fn needs_whole(&mut self, context: PassContext, batch: &Batch, parts: usize) -> Result<bool> {
        if batch.len() / parts >= MIN_CHUNK_ROWS {
            return Ok(false);
        }
        let tabulation =
            self.tabulations.get(context, batch.len().min(MIN_CHUNK_ROWS), batch.has_missing())?;
        Ok(2 * tabulation.top.cost < context.plan.cost)
    }

    pub fn accumulate(
        &mut self,
        context: PassContext,
        budget: Budget,
        batch: &Batch,
        out: &mut [f64],
        pool: &mut ThreadPool,
    ) -> Result<()> {
        let plan = context.plan;
        let threads = pool.threads_for(batch.len().saturating_mul(3 * plan.cost));
        let scratch = Scratch::bytes_per_lane(plan) + threads * counts::bytes_per_lane(plan);
        let bytes_per_lane = Tile::bytes_per_lane(context) + scratch;
        let affordable = budget.lanes(bytes_per_lane, NARROW)?;
        let most_rows = (threads * CHUNK_ROWS_PER_THREAD).clamp(MIN_CHUNK_ROWS, MAX_ROWS).min(affordable);
        let is_wide = most_rows >= threads.min(2) * WIDE && lanes_for(batch.len() / threads, NARROW) == WIDE;
        let lanes = if is_wide { WIDE } else { NARROW };
        // Equal chunks, in which every thread has as many tiles as the others.
        let most_tiles = most_rows / lanes;
        let most_tiles = most_tiles - if most_tiles > threads { most_tiles % threads } else { 0 };
        let all_tiles = batch.len().div_ceil(lanes);
        let tiles = all_tiles
            .div_ceil(all_tiles.div_ceil(most_tiles))
            .next_multiple_of(threads)
            .min(most_tiles)
            .min(all_tiles);

        let bytes_for_tables = budget.remaining(tiles * lanes * bytes_per_lane);
        for (chunk, out) in batch.pieces(tiles * lanes).zip(out.chunks_mut(tiles * lanes)) {
            self.finish_pending(context, pool)?;
            let tabulation = self.tabulations.get(context, chunk.len(), chunk.has_missing())?;
            let is_tried = self.cooldown == 0 && StateTiles::bytes(context, &tabulation) <= bytes_for_tables;
            if !(is_tried && self.first_phase(context, tabulation, &chunk, lanes, out, pool)?) {
                self.cooldown = if is_tried { COOLDOWN_CHUNKS } else { self.cooldown.saturating_sub(1) };
                let without_tables = self.tabulations.get(context, 0, true)?;
                self.first_phase(context, without_tables, &chunk, lanes, out, pool)?;
            }
        }
        Ok(())
    }

    /// Both passes over a chunk. A look-up table's flows cannot be declined row by row, so if any fails the check
    /// this leaves nothing pending, and returns false.
    fn first_phase(
        &mut self,
        context: PassContext,
        tabulation: Arc<Tabulation>,
        chunk: &Batch,
        lanes: usize,
        out: &mut [f64],
        pool: &mut ThreadPool,
    ) -> Result<bool> {
        let FirstPhaseResults { tiles, states, pending } = &mut self.results;
        let own = PendingChunk {
            tabulation,
            variables: context.variables.len(),
            tiles: chunk.len().div_ceil(lanes),
            lanes,
            unit: chunk.greatest_weight(),
        };
        states.upward(context, &own.tabulation, pool)?;

        let top = PassContext { tables: &states.numbers, ..context.running(&own.tabulation.top) };
        tiles.resize_with(own.tiles.max(tiles.len()), Default::default);
        tiles[..own.tiles].iter_mut().try_for_each(|own| own.tile.reserve(top, lanes))?;
        let threads = pool.threads_for(chunk.len().saturating_mul(3 * top.plan.cost));
        let scratches = second_phase::for_threads(&mut self.scratches, threads.min(own.tiles));
        scratches.iter_mut().try_for_each(|scratch| scratch.passes.reserve(top, lanes))?;
        let tasks = chunk.pieces(lanes).zip(out.chunks_mut(lanes)).zip(&mut *tiles);
        pool.for_each(scratches, tasks, |scratch, ((rows, out), FlowTile { tile, normalizer })| {
            *normalizer = dispatch!(top.level, simd => with_lanes!(lanes, L => {
                both_passes::<_, L>(simd, top, &rows, own.unit, tile, &mut scratch.passes, out)
            }));
        });

        *pending = states.downward(context, &own.tabulation, own.chunk(tiles), pool).then_some(own);
        Ok(pending.is_some())
    }

    /// Runs the pending chunk's second phase into the stored statistics.
    fn finish_pending(&mut self, context: PassContext, pool: &mut ThreadPool) -> Result<()> {
        if self.results.pending.is_none() {
            return Ok(());
        }
        let PassContext { level, graph, plan, parameters, .. } = context;
        self.statistics(graph)?;
        let (phase, scratches) =
            SecondPhase::new(level, graph, plan, &self.results, &mut self.scratches, pool)?;
        let mut all = self.statistics.as_mut().expect("they were just made").slices();
        let split = |block: &Block| all.take(block);
        phase.for_each_block(pool, scratches, split, |scratch, id, statistics| {
            phase.add_statistics(id, parameters.of(&graph[id]), statistics, &mut scratch.flows);
        });
        self.results.pending = None;
        Ok(())
    }

    /// The pending chunk's second phase and the M step, in one sweep over the parameters.
    pub fn update(
        &mut self,
        level: Level,
        model: &mut Model,
        rule: &UpdateRule,
        pool: &mut ThreadPool,
    ) -> Result<()> {
        let (definition, parameters) = model.edit()?;
        let (graph, plan) = (&definition.circuit.graph, &*definition.plan);
        if rule.needs_marginal_flows() {
            dispatch!(level, simd => marginal_flow::compute(simd, plan, &parameters.weights, &mut self.marginal_flows));
        }
        let (phase, scratches) =
            SecondPhase::new(level, graph, plan, &self.results, &mut self.scratches, pool)?;
        let mut stored = self.statistics.as_mut().filter(|_| self.has_statistics).map(Statistics::slices);
        if stored.is_none() {
            let counts = || graph.parameterized_blocks().map(ParameterCounts::of);
            let most_weights = counts().map(|count| count.weights).max().unwrap_or(0);
            let most_components = counts().map(|count| count.components).max().unwrap_or(0);
            for scratch in &mut *scratches {
                memory::reserve(&mut scratch.counts, most_weights, "the statistics")?;
                memory::reserve(&mut scratch.moments, most_components, "the statistics")?;
            }
        }

        let mut all =
            ParameterSlices { weights: &mut parameters.weights, components: &mut parameters.components };
        let split = |block: &Block| (all.take(block), stored.as_mut().map(|stored| stored.take(block)));
        let marginal_flows = &self.marginal_flows;
        phase.for_each_block(pool, scratches, split, |scratch, id, (own, stored)| {
            let block = &graph[id];
            let mut local =
                ParameterSlices { weights: &mut scratch.counts, components: &mut scratch.moments };
            let mut statistics = stored.take().unwrap_or_else(|| local.take(block));
            let current = BlockParameters { weights: own.weights, components: own.components };
            phase.add_statistics(id, current, &mut statistics, &mut scratch.flows);
            let marginal_flow =
                |node| if rule.needs_marginal_flows() { marginal_flows.of(plan, id, node) } else { 0.0 };
            if let Some(column) = block.parametric() {
                for (node, (leaf, moments)) in
                    own.components.iter_mut().zip(statistics.components).enumerate()
                {
                    rule.update_leaf(column, leaf, std::mem::take(moments), marginal_flow(node));
                }
            } else {
                let (own_rule, counts, flows) =
                    (&rule.for_block(block), statistics.weights, &mut scratch.node_flows);
                let (width, blends) = (block.width, &mut scratch.blends);
                dispatch!(level, simd => {
                    update::weights(simd, own_rule, width, &marginal_flow, own.weights, counts, blends, flows)
                });
                if let Some(bell) = rule.bell_of(block) {
                    rule.smooth_histograms(bell, flows, &marginal_flow, own.weights);
                }
            }
        });
        (self.results.pending, self.has_statistics) = (None, false);
        Ok(())
    }
}

#[simd]
fn both_passes<S: Simd, const L: usize>(
    simd: S,
    context: PassContext,
    batch: &Batch,
    unit: f64,
    tile: &mut Tile,
    scratch: &mut Scratch,
    out: &mut [f64],
) -> Normalizer {
    tile.load::<S, L>(simd, batch, context.variables);
    upward::run::<S, L>(simd, context, tile, scratch);
    flows::differentiate::<S, L>(simd, context, tile, scratch, batch, unit, out)
}
