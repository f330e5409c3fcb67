//! Training's second phase: a chunk's statistics, block by block.

use std::sync::Arc;

use fearless_simd::Level;

use super::counts::{self, Chunk};
use super::flows::FlowTile;
use super::states::StateTiles;
use crate::backend::cpu::lookup::fill;
use crate::backend::cpu::passes::buffer::Buffer;
use crate::backend::cpu::passes::tile::Scratch;
use crate::backend::cpu::simd::dispatch::dispatch;
use crate::backend::cpu::simd::lanes::{WIDE, with_lanes};
use crate::base::error::Result;
use crate::base::threads::ThreadPool;
use crate::circuit::{Block, BlockId, Graph};
use crate::leaf::Moments;
use crate::model::BlockParameters;
use crate::optim::statistics::BlockStatistics;
use crate::plan::{Plan, Tabulation};

/// Groups of blocks per thread in the second phase: enough to even out their costs.
const GROUPS_PER_THREAD: usize = 32;

/// One thread's memory.
#[derive(Default)]
pub(crate) struct ThreadScratch {
    pub passes: Scratch,
    /// For the kernels that add up flows.
    pub flows: Buffer,
    /// One block's statistics, where none are stored.
    pub counts: Vec<f64>,
    pub moments: Vec<Moments>,
    pub blends: Vec<f64>,
    pub node_flows: Vec<f64>,
}

/// The chunk that awaits its second phase.
pub(crate) struct PendingChunk {
    pub tabulation: Arc<Tabulation>,
    pub variables: usize,
    pub tiles: usize,
    pub lanes: usize,
    /// The row weight that the tiles count as 1.
    pub unit: f64,
}

impl PendingChunk {
    pub fn chunk<'a>(&'a self, tiles: &'a [FlowTile]) -> Chunk<'a> {
        Chunk {
            plan: &self.tabulation.top,
            variables: self.variables,
            tiles: &tiles[..self.tiles],
            lanes: self.lanes,
            unit: self.unit,
        }
    }
}

/// What the first phase leaves for the second.
#[derive(Default)]
pub(crate) struct FirstPhaseResults {
    pub tiles: Vec<FlowTile>,
    pub states: StateTiles,
    pub pending: Option<PendingChunk>,
}

pub(crate) fn for_threads(scratches: &mut Vec<ThreadScratch>, count: usize) -> &mut [ThreadScratch] {
    scratches.resize_with(count.max(scratches.len()), Default::default);
    &mut scratches[..count]
}

/// The second phase of one chunk.
pub(crate) struct SecondPhase<'a> {
    level: Level,
    graph: &'a Graph,
    plan: &'a Plan,
    results: &'a FirstPhaseResults,
}

impl<'a> SecondPhase<'a> {
    /// Also readies the scratch memory for each thread that the work is worth.
    pub fn new<'d>(
        level: Level,
        graph: &'a Graph,
        plan: &'a Plan,
        results: &'a FirstPhaseResults,
        all_scratches: &'d mut Vec<ThreadScratch>,
        pool: &ThreadPool,
    ) -> Result<(Self, &'d mut [ThreadScratch])> {
        let (rows, work) =
            results.pending.as_ref().map_or((0, 0), |PendingChunk { tabulation, tiles, lanes, .. }| {
                let most_states =
                    tabulation.tables.iter().map(|table| table.states.next_multiple_of(WIDE)).max();
                let work = tabulation.top.cost.saturating_mul(tiles * lanes) + fill::work(&tabulation.tables);
                (most_states.unwrap_or(0).max(tiles * lanes), work)
            });
        let threads =
            pool.threads_for(work.saturating_add(plan.cost * WIDE)).min(graph.parameterized.len().max(1));
        let scratches = for_threads(all_scratches, threads);
        scratches
            .iter_mut()
            .try_for_each(|own_scratch| own_scratch.flows.reserve(rows * counts::bytes_per_lane(plan)))?;
        Ok((Self { level, graph, plan, results }, scratches))
    }

    /// Runs a task on every block that has parameters, with what `split` has cut off for it in the order
    /// of their storage. They are visited in the plan's order, so a sum finds its leaves still in cache.
    pub fn for_each_block<T: Send>(
        &self,
        pool: &mut ThreadPool,
        scratches: &mut [ThreadScratch],
        mut split: impl FnMut(&Block) -> T,
        task: impl Fn(&mut ThreadScratch, BlockId, &mut T) + Sync,
    ) {
        let graph = self.graph;
        let mut parameterized: Vec<_> =
            graph.parameterized.iter().map(|&id| (id, split(&graph[id]))).collect();
        parameterized.sort_by_cached_key(|(id, _)| self.plan.readers[*id].first());
        let group_len = (parameterized.len() / (scratches.len() * GROUPS_PER_THREAD)).max(1);
        pool.for_each(scratches, parameterized.chunks_mut(group_len), |own_scratch, group| {
            group.iter_mut().for_each(|(id, own)| task(own_scratch, *id, own));
        });
    }

    /// Adds the pending chunk's flows through one block's parameters.
    pub fn add_statistics(
        &self,
        id: BlockId,
        parameters: BlockParameters,
        statistics: &mut BlockStatistics,
        scratch: &mut Buffer,
    ) {
        let FirstPhaseResults { tiles, states, pending: Some(pending) } = self.results else { return };
        let rows = pending.chunk(tiles);
        for &reader in &pending.tabulation.readers[id] {
            let (chunk, block) = (states.chunk(&pending.tabulation, reader.site.part, rows), &self.graph[id]);
            dispatch!(self.level, simd => with_lanes!(chunk.lanes, L => {
                counts::add_block::<_, L>(simd, chunk, block, reader, parameters, statistics, scratch);
            }));
        }
    }
}
