//! Training, in two phases per chunk of rows: both passes in parallel over tiles, then statistics in
//! parallel over blocks. Memory does not grow with the rows or the threads, and sums have a fixed order.
//!
//! A chunk's second phase waits until its memory is needed or the update comes. The update then finds
//! each block's statistics in cache, and a batch of one chunk never stores them at all.

use std::sync::Arc;

use fearless_simd::{Level, Simd};
use fearless_simd_macros::simd;

use super::flows::{self, MAX_ROWS, Normalizer};
use super::marginal_flow::{self, Priors};
use super::phase::{Desk, Passed, Pending, Phase, desks};
use super::states::States;
use super::{counts, update};
use crate::backend::budget::Budget;
use crate::backend::cpu::lookup::routes::Tabulations;
use crate::backend::cpu::passes::tile::{NARROW, Scratch, Subject, Tile, WIDE, with_lanes};
use crate::backend::cpu::passes::upward;
use crate::backend::cpu::query::scorer;
use crate::backend::cpu::simd::dispatch::dispatch;
use crate::base::error::Result;
use crate::base::memory;
use crate::base::threads::ThreadPool;
use crate::circuit::{Block, Circuit, Graph};
use crate::data::Batch;
use crate::model::{BlockParameters, Parameters};
use crate::optim::UpdateRule;
use crate::optim::statistics::{ParameterSlices, Statistics, sizes};
use crate::plan::{Plan, Tabulation};

/// Rows in a chunk for each thread, and for any number of threads: enough to repay a sweep over the
/// statistics, and few enough to stay near the processor.
const CHUNK_ROWS_PER_THREAD: usize = 128;
const MIN_CHUNK_ROWS: usize = 512;
/// Once a table's flows were in doubt they soon will be again, so this many chunks do not try.
const COOLDOWN_CHUNKS: usize = 8;

#[derive(Default)]
pub(crate) struct Learner {
    passed: Passed,
    tabulations: Tabulations,
    /// Chunks that are still to do without tables.
    cooldown: usize,
    desks: Vec<Desk>,
    statistics: Option<Statistics>,
    /// Whether `statistics` holds anything but zeros.
    has_statistics: bool,
    priors: Priors,
}

impl Learner {
    pub fn statistics(&mut self, graph: &Graph) -> Result<&mut Statistics> {
        let statistics = self.statistics.take().map_or_else(|| Statistics::zeros(graph), Ok)?;
        self.has_statistics = true;
        Ok(self.statistics.insert(statistics))
    }

    /// Frees the memory for rows, and keeps their statistics.
    pub fn release(
        &mut self,
        level: Level,
        circuit: &Circuit,
        subject: Subject,
        pool: &mut ThreadPool,
    ) -> Result<()> {
        self.settle(level, circuit, subject, pool)?;
        let (statistics, has_statistics) = (self.statistics.take(), self.has_statistics);
        *self = Self { statistics, has_statistics, ..Self::default() };
        Ok(())
    }

    pub fn take_statistics(
        &mut self,
        level: Level,
        circuit: &Circuit,
        subject: Subject,
        pool: &mut ThreadPool,
    ) -> Result<Statistics> {
        self.settle(level, circuit, subject, pool)?;
        self.has_statistics = false;
        self.statistics.take().map_or_else(|| Statistics::zeros(&circuit.graph), Ok)
    }

    /// Whether so many shares of a batch would each be too short for the tables that save most of its work.
    pub fn needs_whole(&mut self, subject: Subject, batch: &Batch, shares: usize) -> Result<bool> {
        if batch.len() / shares >= MIN_CHUNK_ROWS {
            return Ok(false);
        }
        let tabulation =
            self.tabulations.get(subject, batch.len().min(MIN_CHUNK_ROWS), batch.has_missing())?;
        Ok(2 * tabulation.top.cost < subject.plan.cost)
    }

    pub fn accumulate(
        &mut self,
        (level, budget): (Level, Budget),
        (circuit, subject): (&Circuit, Subject),
        batch: &Batch,
        out: &mut [f64],
        pool: &mut ThreadPool,
    ) -> Result<()> {
        let plan = subject.plan;
        let threads = pool.threads_for(batch.len().saturating_mul(3 * plan.cost));
        let scratch = Scratch::bytes_per_lane(plan) + threads * counts::bytes_per_lane(plan);
        let bytes_per_lane = Tile::bytes_per_lane(subject) + scratch;
        let affordable = budget.lanes(bytes_per_lane, NARROW)?;
        let most_rows = (threads * CHUNK_ROWS_PER_THREAD).clamp(MIN_CHUNK_ROWS, MAX_ROWS).min(affordable);
        let is_wide =
            most_rows >= threads.min(2) * WIDE && scorer::lanes_for(batch.len() / threads, NARROW) == WIDE;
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

        for (chunk, out) in batch.pieces(tiles * lanes).zip(out.chunks_mut(tiles * lanes)) {
            self.settle(level, circuit, subject, pool)?;
            let spare_bytes = budget.spare(tiles * lanes * bytes_per_lane);
            let tabulation = self.tabulations.get(subject, chunk.len(), chunk.has_missing())?;
            let is_tried = self.cooldown == 0 && States::bytes(subject, &tabulation) <= spare_bytes;
            if !(is_tried && self.first_phase(level, (subject, tabulation), (&chunk, lanes), out, pool)?) {
                self.cooldown = if is_tried { COOLDOWN_CHUNKS } else { self.cooldown.saturating_sub(1) };
                let whole = self.tabulations.get(subject, 0, true)?;
                self.first_phase(level, (subject, whole), (&chunk, lanes), out, pool)?;
            }
        }
        Ok(())
    }

    /// Both passes over a chunk. A table's flows cannot be declined row by row, so if any is in doubt this
    /// leaves nothing pending, and returns false.
    fn first_phase(
        &mut self,
        level: Level,
        (subject, tabulation): (Subject, Arc<Tabulation>),
        (chunk, lanes): (&Batch, usize),
        out: &mut [f64],
        pool: &mut ThreadPool,
    ) -> Result<bool> {
        let Passed { tiles, states, pending } = &mut self.passed;
        let own =
            Pending { tabulation, tiles: chunk.len().div_ceil(lanes), lanes, unit: chunk.greatest_weight() };
        states.upward(level, subject, &own.tabulation, pool)?;

        let top = Subject { tables: &states.numbers, ..subject.running(&own.tabulation.top) };
        tiles.resize_with(own.tiles.max(tiles.len()), Default::default);
        tiles[..own.tiles].iter_mut().try_for_each(|(tile, _)| tile.reserve(top, lanes))?;
        let threads = pool.threads_for(chunk.len().saturating_mul(3 * top.plan.cost));
        let desks = desks(&mut self.desks, threads.min(own.tiles));
        desks.iter_mut().try_for_each(|desk| desk.scratch.reserve(top, lanes))?;
        let tasks = chunk.pieces(lanes).zip(out.chunks_mut(lanes)).zip(&mut *tiles);
        pool.for_each(desks, tasks, |desk, ((rows, out), (tile, normalizer))| {
            *normalizer = dispatch!(level, simd => with_lanes!(lanes, L => {
                both_passes::<_, L>(simd, top, (&rows, own.unit), tile, &mut desk.scratch, out)
            }));
        });

        let rows = own.rows(subject.variables.len(), tiles);
        *pending = states.downward(level, (subject, &own.tabulation), rows, pool).then_some(own);
        Ok(pending.is_some())
    }

    /// Moves the pending chunk into the stored statistics.
    fn settle(
        &mut self,
        level: Level,
        circuit: &Circuit,
        subject: Subject,
        pool: &mut ThreadPool,
    ) -> Result<()> {
        if self.passed.pending.is_none() {
            return Ok(());
        }
        let graph = &circuit.graph;
        self.statistics(graph)?;
        let (phase, desks) = Phase::new(level, circuit, subject.plan, &self.passed, &mut self.desks, pool)?;
        let mut all = self.statistics.as_mut().expect("they were just made").slices();
        phase.for_each_owner(
            pool,
            desks,
            |block| all.take(block),
            |desk, id, tally| {
                phase.tally(id, subject.parameters.of(&graph[id]), tally, &mut desk.rows);
            },
        );
        self.passed.pending = None;
        Ok(())
    }

    /// The pending chunk's second phase and the M step, in one sweep over the parameters.
    pub fn update(
        &mut self,
        level: Level,
        (circuit, plan): (&Circuit, &Plan),
        parameters: &mut Parameters,
        rule: &UpdateRule,
        pool: &mut ThreadPool,
    ) -> Result<()> {
        let graph = &circuit.graph;
        if rule.needs_marginal_flows() {
            dispatch!(level, simd => marginal_flow::compute(simd, plan, &parameters.weights, &mut self.priors));
        }
        let (phase, desks) = Phase::new(level, circuit, plan, &self.passed, &mut self.desks, pool)?;
        let mut stored = self.statistics.as_mut().filter(|_| self.has_statistics).map(Statistics::slices);
        if stored.is_none() {
            let larger = |a: (usize, usize), b: (usize, usize)| (a.0.max(b.0), a.1.max(b.1));
            let (counts, moments) =
                graph.parameterized.iter().map(|&id| sizes(&graph[id])).fold((0, 0), larger);
            for desk in &mut *desks {
                memory::reserve(&mut desk.counts, counts, "the statistics")?;
                memory::reserve(&mut desk.moments, moments, "the statistics")?;
            }
        }

        let mut all =
            ParameterSlices { weights: &mut parameters.weights, components: &mut parameters.components };
        let split = |block: &Block| (all.take(block), stored.as_mut().map(|stored| stored.take(block)));
        let priors = &self.priors;
        phase.for_each_owner(pool, desks, split, |desk, id, (own, stored)| {
            let block = &graph[id];
            let mut local = ParameterSlices { weights: &mut desk.counts, components: &mut desk.moments };
            let mut tally = stored.take().unwrap_or_else(|| local.take(block));
            phase.tally(id, BlockParameters { weights: own.weights, components: own.components }, &mut tally, &mut desk.rows);
            let prior = |node| if rule.needs_marginal_flows() { priors.of(plan, id, node) } else { 0.0 };
            if let Some(family) = block.parametric() {
                for (node, (leaf, moments)) in own.components.iter_mut().zip(tally.components).enumerate() {
                    rule.update_leaf(family, leaf, std::mem::take(moments), prior(node));
                }
            } else {
                let rule = &rule.for_block(block);
                let nodes = (block.width, &prior as &dyn Fn(usize) -> f64);
                dispatch!(level, simd => update::weights(simd, rule, nodes, own.weights, tally.weights, &mut desk.blends));
            }
        });
        (self.passed.pending, self.has_statistics) = (None, false);
        Ok(())
    }
}

#[simd]
fn both_passes<S: Simd, const L: usize>(
    simd: S,
    subject: Subject,
    (batch, unit): (&Batch, f64),
    tile: &mut Tile,
    scratch: &mut Scratch,
    out: &mut [f64],
) -> Normalizer {
    tile.load::<S, L>(simd, batch, subject.variables);
    upward::run::<S, L>(simd, subject, tile, scratch);
    flows::differentiate::<S, L>(simd, subject, tile, scratch, (batch, unit), out)
}
