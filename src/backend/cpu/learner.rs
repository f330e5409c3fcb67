//! Training, in two phases per chunk of rows: both passes in parallel over tiles, then statistics in
//! parallel over blocks. Memory does not grow with the rows or the threads, and sums have a fixed order.
//!
//! A chunk's second phase waits until its memory is needed or the update comes. The update then finds
//! each block's statistics in cache, and a batch of one chunk never stores them at all.

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;

use super::flows::{self, MOST_ROWS, Normalizer};
use super::prior::{self, Priors};
use super::tally::{self, Chunk};
use super::tile::{Buffer, NARROW, Scratch, Subject, Tile, WIDE, with_lanes};
use super::{Budget, scorer, update, upward};
use crate::backend::statistics::{Share, Statistics, Tally, sizes};
use crate::backend::{Rule, Workers};
use crate::circuit::{Block, BlockId, Circuit, Graph};
use crate::data::Batch;
use crate::leaf::{Component, Moments};
use crate::model::Parameters;
use crate::plan::Plan;
use crate::{Result, memory};

/// Rows in a chunk for each thread, and for any number of threads: enough to repay a sweep over the
/// statistics, and few enough to stay near the processor.
const CHUNK_ROWS_PER_THREAD: usize = 128;
const LEAST_CHUNK_ROWS: usize = 512;
/// Groups of blocks per thread in the second phase: enough to even out their costs.
const GROUPS_PER_THREAD: usize = 32;

/// One thread's memory.
#[derive(Default)]
struct Desk {
    scratch: Scratch,
    rows: Buffer,
    /// One block's statistics, where none are stored.
    counts: Vec<f64>,
    moments: Vec<Moments>,
    blends: Vec<f64>,
}

/// The chunk that awaits its second phase.
#[derive(Clone, Copy, Default)]
struct Pending {
    tiles: usize,
    lanes: usize,
    unit: f64,
}

#[derive(Default)]
pub(super) struct Learner {
    tiles: Vec<(Tile, Normalizer)>,
    desks: Vec<Desk>,
    pending: Pending,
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
        workers: &mut Workers,
    ) -> Result<()> {
        self.settle(level, circuit, subject, workers)?;
        let (statistics, has_statistics) = (self.statistics.take(), self.has_statistics);
        *self = Self { statistics, has_statistics, ..Self::default() };
        Ok(())
    }

    pub fn take_statistics(
        &mut self,
        level: Level,
        circuit: &Circuit,
        subject: Subject,
        workers: &mut Workers,
    ) -> Result<Statistics> {
        self.settle(level, circuit, subject, workers)?;
        self.has_statistics = false;
        self.statistics.take().map_or_else(|| Statistics::zeros(&circuit.graph), Ok)
    }

    pub fn accumulate(
        &mut self,
        (level, budget): (Level, Budget),
        (circuit, subject): (&Circuit, Subject),
        batch: &Batch,
        out: &mut [f64],
        workers: &mut Workers,
    ) -> Result<()> {
        let plan = subject.plan;
        let threads = workers.worth(batch.len().saturating_mul(3 * plan.cost));
        let scratch = Scratch::bytes_per_lane(plan) + threads * tally::bytes_per_lane(plan);
        let affordable = budget.lanes(Tile::bytes_per_lane(subject) + scratch, NARROW)?;
        let most_rows = (threads * CHUNK_ROWS_PER_THREAD).clamp(LEAST_CHUNK_ROWS, MOST_ROWS).min(affordable);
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
            self.settle(level, circuit, subject, workers)?;
            self.tiles.resize_with(tiles.max(self.tiles.len()), Default::default);
            self.tiles[..tiles].iter_mut().try_for_each(|(tile, _)| tile.reserve(subject, lanes))?;
            let desks = desks(&mut self.desks, threads.min(tiles));
            desks.iter_mut().try_for_each(|desk| desk.scratch.reserve(plan, lanes))?;

            let unit = chunk.greatest_weight();
            let tasks = chunk.pieces(lanes).zip(out.chunks_mut(lanes)).zip(&mut self.tiles);
            workers.for_each(desks, tasks, |desk, ((rows, out), (tile, normalizer))| {
                *normalizer = dispatch!(level, simd => with_lanes!(lanes, L => {
                    both_passes::<_, L>(simd, subject, (&rows, unit), tile, &mut desk.scratch, out)
                }));
            });
            self.pending = Pending { tiles: chunk.len().div_ceil(lanes), lanes, unit };
        }
        Ok(())
    }

    /// Moves the pending chunk into the stored statistics.
    fn settle(
        &mut self,
        level: Level,
        circuit: &Circuit,
        subject: Subject,
        workers: &mut Workers,
    ) -> Result<()> {
        if self.pending.tiles == 0 {
            return Ok(());
        }
        let graph = &circuit.graph;
        self.statistics(graph)?;
        let (phase, desks) =
            Phase::new(level, circuit, subject.plan, &self.tiles, self.pending, &mut self.desks, workers)?;
        let mut all = self.statistics.as_mut().expect("they were just made").share();
        phase.for_each_owner(
            workers,
            desks,
            |block| all.take(block),
            |desk, id, tally| {
                phase.tally(id, subject.parameters.of(&graph[id]), tally, &mut desk.rows);
            },
        );
        self.pending = Pending::default();
        Ok(())
    }

    /// The pending chunk's second phase and the M step, in one sweep over the parameters.
    pub fn update(
        &mut self,
        level: Level,
        (circuit, plan): (&Circuit, &Plan),
        parameters: &mut Parameters,
        rule: &Rule,
        workers: &mut Workers,
    ) -> Result<()> {
        let graph = &circuit.graph;
        if rule.needs_priors() {
            dispatch!(level, simd => prior::compute(simd, plan, &parameters.weights, &mut self.priors));
        }
        let (phase, desks) =
            Phase::new(level, circuit, plan, &self.tiles, self.pending, &mut self.desks, workers)?;
        let mut stored = self.statistics.as_mut().filter(|_| self.has_statistics).map(Statistics::share);
        if stored.is_none() {
            let larger = |a: (usize, usize), b: (usize, usize)| (a.0.max(b.0), a.1.max(b.1));
            let (counts, moments) = graph.owners.iter().map(|&id| sizes(&graph[id])).fold((0, 0), larger);
            for desk in &mut *desks {
                memory::reserve(&mut desk.counts, counts, "the statistics")?;
                memory::reserve(&mut desk.moments, moments, "the statistics")?;
            }
        }

        let mut all = Share { weights: &mut parameters.weights, components: &mut parameters.components };
        let split = |block: &Block| (all.take(block), stored.as_mut().map(|stored| stored.take(block)));
        let priors = &self.priors;
        phase.for_each_owner(workers, desks, split, |desk, id, (own, stored)| {
            let block = &graph[id];
            let mut local = Share { weights: &mut desk.counts, components: &mut desk.moments };
            let mut tally = stored.take().unwrap_or_else(|| local.take(block));
            phase.tally(id, (own.weights, own.components), &mut tally, &mut desk.rows);
            let prior = |node| if rule.needs_priors() { priors.of(plan, id, node) } else { 0.0 };
            if let Some(family) = block.parametric() {
                for (node, (leaf, moments)) in own.components.iter_mut().zip(tally.components).enumerate() {
                    rule.update_leaf(family, leaf, std::mem::take(moments), prior(node));
                }
            } else {
                let nodes = (block.width, &prior as &dyn Fn(usize) -> f64);
                dispatch!(level, simd => update::weights(simd, rule, nodes, own.weights, tally.weights, &mut desk.blends));
            }
        });
        (self.pending, self.has_statistics) = (Pending::default(), false);
        Ok(())
    }
}

fn desks(desks: &mut Vec<Desk>, count: usize) -> &mut [Desk] {
    desks.resize_with(count.max(desks.len()), Default::default);
    &mut desks[..count]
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
    tile.load::<L>(batch, subject.variables);
    upward::run::<S, L>(simd, subject, tile, scratch);
    flows::differentiate::<S, L>(simd, subject, tile, scratch, (batch, unit), out)
}

/// The second phase of one chunk.
struct Phase<'a> {
    level: Level,
    graph: &'a Graph,
    chunk: Chunk<'a>,
    lanes: usize,
}

impl<'a> Phase<'a> {
    /// Also readies a desk for each thread that the work repays.
    fn new<'d>(
        level: Level,
        circuit: &'a Circuit,
        plan: &'a Plan,
        tiles: &'a [(Tile, Normalizer)],
        pending: Pending,
        all_desks: &'d mut Vec<Desk>,
        workers: &Workers,
    ) -> Result<(Self, &'d mut [Desk])> {
        let (graph, rows) = (&circuit.graph, pending.tiles * pending.lanes);
        let threads = workers.worth(plan.cost.saturating_mul(rows + WIDE)).min(graph.owners.len().max(1));
        let desks = desks(all_desks, threads);
        desks.iter_mut().try_for_each(|desk| desk.rows.reserve(rows * tally::bytes_per_lane(plan)))?;
        let chunk = Chunk {
            plan,
            variables: circuit.variables.len(),
            tiles: &tiles[..pending.tiles],
            unit: pending.unit,
        };
        Ok((Self { level, graph, chunk, lanes: pending.lanes }, desks))
    }

    /// Runs a task on every block that has parameters, with what `split` has cut off for it in the order
    /// of their storage. They are visited in the plan's order, so a sum finds its leaves still in cache.
    fn for_each_owner<T: Send>(
        &self,
        workers: &mut Workers,
        desks: &mut [Desk],
        mut split: impl FnMut(&Block) -> T,
        task: impl Fn(&mut Desk, BlockId, &mut T) + Sync,
    ) {
        let mut owners: Vec<_> = self.graph.owners.iter().map(|&id| (id, split(&self.graph[id]))).collect();
        owners.sort_by_cached_key(|(id, _)| self.chunk.plan.readers[*id].first());
        let group_len = (owners.len() / (desks.len() * GROUPS_PER_THREAD)).max(1);
        workers.for_each(desks, owners.chunks_mut(group_len), |desk, group| {
            group.iter_mut().for_each(|(id, share)| task(desk, *id, share));
        });
    }

    fn tally(
        &self,
        id: BlockId,
        parameters: (&[f32], &[Component]),
        tally: &mut Tally,
        scratch: &mut Buffer,
    ) {
        if self.chunk.tiles.is_empty() {
            return;
        }
        let block = (&self.graph[id], &self.chunk.plan.readers[id][..]);
        dispatch!(self.level, simd => with_lanes!(self.lanes, L => {
            tally::block::<_, L>(simd, self.chunk, block, parameters, tally, scratch);
        }));
    }
}
