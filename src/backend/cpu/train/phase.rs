//! Training's second phase: a chunk's statistics, block by block.

use std::sync::Arc;

use fearless_simd::Level;

use super::counts::{self, Chunk};
use super::flows::Normalizer;
use super::states::States;
use crate::backend::cpu::lookup::fill;
use crate::backend::cpu::passes::tile::{Buffer, Scratch, Tile, WIDE, with_lanes};
use crate::backend::cpu::simd::dispatch::dispatch;
use crate::base::error::Result;
use crate::base::threads::ThreadPool;
use crate::circuit::{Block, BlockId, Circuit};
use crate::leaf::Moments;
use crate::model::BlockParameters;
use crate::optim::statistics::BlockStatistics;
use crate::plan::{Plan, Tabulation};

/// Groups of blocks per thread in the second phase: enough to even out their costs.
const GROUPS_PER_THREAD: usize = 32;

/// One thread's memory.
#[derive(Default)]
pub(crate) struct Desk {
    pub scratch: Scratch,
    pub rows: Buffer,
    /// One block's statistics, where none are stored.
    pub counts: Vec<f64>,
    pub moments: Vec<Moments>,
    pub blends: Vec<f64>,
}

/// The chunk that awaits its second phase.
pub(crate) struct Pending {
    pub tabulation: Arc<Tabulation>,
    pub tiles: usize,
    pub lanes: usize,
    pub unit: f64,
}

impl Pending {
    pub fn rows<'a>(&'a self, variables: usize, tiles: &'a [(Tile, Normalizer)]) -> Chunk<'a> {
        Chunk {
            plan: &self.tabulation.top,
            variables,
            tiles: &tiles[..self.tiles],
            lanes: self.lanes,
            unit: self.unit,
        }
    }
}

/// What the first phase leaves for the second.
#[derive(Default)]
pub(crate) struct Passed {
    pub tiles: Vec<(Tile, Normalizer)>,
    pub states: States,
    pub pending: Option<Pending>,
}

pub(crate) fn desks(desks: &mut Vec<Desk>, count: usize) -> &mut [Desk] {
    desks.resize_with(count.max(desks.len()), Default::default);
    &mut desks[..count]
}

/// The second phase of one chunk.
pub(crate) struct Phase<'a> {
    level: Level,
    circuit: &'a Circuit,
    plan: &'a Plan,
    passed: &'a Passed,
}

impl<'a> Phase<'a> {
    /// Also readies a desk for each thread that the work repays.
    pub fn new<'d>(
        level: Level,
        circuit: &'a Circuit,
        plan: &'a Plan,
        passed: &'a Passed,
        all_desks: &'d mut Vec<Desk>,
        pool: &ThreadPool,
    ) -> Result<(Self, &'d mut [Desk])> {
        let (rows, work) =
            passed.pending.as_ref().map_or((0, 0), |Pending { tabulation, tiles, lanes, .. }| {
                let most_states =
                    tabulation.tables.iter().map(|table| table.states.next_multiple_of(WIDE)).max();
                let work = tabulation.top.cost.saturating_mul(tiles * lanes) + fill::work(&tabulation.tables);
                (most_states.unwrap_or(0).max(tiles * lanes), work)
            });
        let threads = pool
            .threads_for(work.saturating_add(plan.cost * WIDE))
            .min(circuit.graph.parameterized.len().max(1));
        let desks = desks(all_desks, threads);
        desks.iter_mut().try_for_each(|desk| desk.rows.reserve(rows * counts::bytes_per_lane(plan)))?;
        Ok((Self { level, circuit, plan, passed }, desks))
    }

    /// Runs a task on every block that has parameters, with what `split` has cut off for it in the order
    /// of their storage. They are visited in the plan's order, so a sum finds its leaves still in cache.
    pub fn for_each_owner<T: Send>(
        &self,
        pool: &mut ThreadPool,
        desks: &mut [Desk],
        mut split: impl FnMut(&Block) -> T,
        task: impl Fn(&mut Desk, BlockId, &mut T) + Sync,
    ) {
        let graph = &self.circuit.graph;
        let mut parameterized: Vec<_> =
            graph.parameterized.iter().map(|&id| (id, split(&graph[id]))).collect();
        parameterized.sort_by_cached_key(|(id, _)| self.plan.readers[*id].first());
        let group_len = (parameterized.len() / (desks.len() * GROUPS_PER_THREAD)).max(1);
        pool.for_each(desks, parameterized.chunks_mut(group_len), |desk, group| {
            group.iter_mut().for_each(|(id, share)| task(desk, *id, share));
        });
    }

    pub fn tally(
        &self,
        id: BlockId,
        parameters: BlockParameters,
        tally: &mut BlockStatistics,
        scratch: &mut Buffer,
    ) {
        let Passed { tiles, states, pending: Some(pending) } = self.passed else { return };
        let rows = pending.rows(self.circuit.variables.len(), tiles);
        for &(site, column) in &pending.tabulation.readers[id] {
            let (chunk, block) =
                (states.chunk(&pending.tabulation, site.part, rows), &self.circuit.graph[id]);
            dispatch!(self.level, simd => with_lanes!(chunk.lanes, L => {
                counts::block::<_, L>(simd, chunk, (block, site.step, column), parameters, tally, scratch);
            }));
        }
    }
}
