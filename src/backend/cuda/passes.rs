//! A plan's program on the device, and the graphs that replay it.

use super::groups::Group;
use super::kernel::{Kernel, Launch};
use super::program::{JobKind, Program, Work};
use super::records::{Factor, HELD_NODES, Job, LANES, MAX_ROW_THREADS, Part, Pass, Summand, WARP};
use super::resources::{DeviceBuffer, LaunchGraph, Stream};
use super::tiles;
use crate::backend::Precision;
use crate::base::error::Result;
use crate::plan::Plan;

/// Graphs that are kept: enough for a batch and a validation set, each with a short last chunk.
const MAX_GRAPHS: usize = 8;
/// With fewer rows than this in a thread block, a warp would use only part of each 32-byte sector.
const MIN_BLOCK_ROWS: u32 = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sweep {
    Upward,
    UpAndDown,
    /// The same, for gradients that serve only to make flows.
    Flows,
    /// Over all steps, after `Flows`.
    FlowUnderflow,
    MarginalFlows,
    /// Upward, from ranges.
    Ranges,
    /// Upward, with maxima for sums.
    Maxima,
    /// From the root to the leaves, once the root has been reported.
    Paths,
    /// Over the leaves, after `UpAndDown`.
    Conditionals,
}

/// All that can differ between two runs of a sweep's launches.
#[derive(PartialEq)]
struct Key {
    sweep: Sweep,
    tiles: u32,
    slots: u32,
    /// Of the buffers that move when they grow.
    addresses: [usize; 3],
}

pub(super) struct Passes {
    jobs: DeviceBuffer<Job>,
    summands: DeviceBuffer<Summand>,
    parts: DeviceBuffer<Part>,
    factors: DeviceBuffer<Factor>,
    upward: Vec<Group<JobKind>>,
    downward: Vec<Group<JobKind>>,
    precision: Precision,
    multiprocessors: usize,
    /// Sums take this kernel if it suits their width, however few thread blocks that makes.
    pub preferred: Option<Kernel>,
    value_slots: usize,
    all_slots: usize,
    /// Making a graph takes longer than launching, so a key gets its graph when it comes again.
    graphs: Vec<(Key, Option<LaunchGraph>)>,
}

impl Passes {
    pub fn new(stream: &Stream, plan: &Plan, precision: Precision) -> Result<Self> {
        let Program { jobs, summands, parts, factors, upward, downward, slots } = Program::new(plan)?;
        Ok(Self {
            jobs: stream.copy_of(&jobs, "the plan")?,
            summands: stream.copy_of(&summands, "the plan")?,
            parts: stream.copy_of(&parts, "the plan")?,
            factors: stream.copy_of(&factors, "the plan")?,
            upward,
            downward,
            precision,
            multiprocessors: stream.gpu().multiprocessors,
            preferred: None,
            value_slots: plan.kept.slots,
            all_slots: slots,
            graphs: Vec::new(),
        })
    }

    pub fn slots(&self, has_gradients: bool) -> usize {
        if has_gradients { self.all_slots } else { self.value_slots }
    }

    pub fn run(&mut self, stream: &Stream, sweep: Sweep, pass: Pass) -> Result<()> {
        if !matches!(sweep, Sweep::Upward | Sweep::UpAndDown | Sweep::Flows | Sweep::MarginalFlows) {
            // Their kernels read what differs from query to query.
            return stream.launch_all(&self.launches(sweep, pass));
        }
        let key = Key {
            sweep,
            tiles: pass.tiles,
            slots: pass.slots,
            addresses: [pass.blocks.addr(), pass.cells.addr(), pass.marginal_flows.addr()],
        };
        let Some(known) = self.graphs.iter().position(|(known, _)| *known == key) else {
            if self.graphs.len() == MAX_GRAPHS {
                self.graphs.remove(0);
            }
            self.graphs.push((key, None));
            return stream.launch_all(&self.launches(sweep, pass));
        };
        let graph = match self.graphs[known].1.take() {
            Some(graph) => graph,
            None => LaunchGraph::new(stream.gpu(), &self.launches(sweep, pass))?,
        };
        stream.replay(self.graphs[known].1.insert(graph))
    }

    fn launches(&self, sweep: Sweep, pass: Pass) -> Vec<Launch> {
        let pass = Pass {
            needs_only_flows: sweep == Sweep::Flows,
            jobs: self.jobs.pointer(),
            summands: self.summands.pointer(),
            parts: self.parts.pointer(),
            factors: self.factors.pointer(),
            ..pass
        };
        let of_group = |&group| self.launches_of(sweep, Jobs { group, pass });
        match sweep {
            Sweep::UpAndDown | Sweep::Flows => {
                self.upward.iter().chain(&self.downward).flat_map(of_group).collect()
            }
            Sweep::MarginalFlows => self.downward.iter().flat_map(of_group).collect(),
            Sweep::Paths => {
                let jobs: usize = self.upward.iter().map(|group| group.count).sum();
                let start = Launch::new(Kernel::StartPaths, jobs * pass.tiles as usize, pass, 0);
                std::iter::once(start).chain(self.upward.iter().rev().flat_map(of_group)).collect()
            }
            Sweep::Upward | Sweep::FlowUnderflow | Sweep::Ranges | Sweep::Maxima | Sweep::Conditionals => {
                self.upward.iter().flat_map(of_group).collect()
            }
        }
    }

    fn launches_of(&self, sweep: Sweep, jobs: Jobs) -> Vec<Launch> {
        let launch = match (sweep, jobs.group.kind.work) {
            (Sweep::MarginalFlows, Work::Leaves) => return Vec::new(),
            (Sweep::MarginalFlows, Work::Parts) => jobs.with_blocks(Kernel::MarginalFlowParts, 1),
            (Sweep::MarginalFlows, Work::NarrowSum | Work::Sum) => {
                jobs.with_warp_per_node(Kernel::MarginalFlowSums)
            }
            (Sweep::Paths, Work::Leaves) => jobs.with_thread_per_row(Kernel::TraceLeaves),
            (Sweep::Paths, Work::Parts) => jobs.with_thread_per_row(Kernel::TraceParts),
            (Sweep::Paths, Work::NarrowSum | Work::Sum) => jobs.with_thread_per_row(Kernel::TraceSums),
            (Sweep::FlowUnderflow, _) => jobs.with_thread_per_row(Kernel::BoundFlowUnderflow),
            (Sweep::Conditionals, Work::Leaves) => jobs.with_thread_per_row(Kernel::ReadConditionals),
            (Sweep::Conditionals, _) => return Vec::new(),
            (Sweep::Ranges, Work::Leaves) => jobs.with_shared_rows(Kernel::RangeLeaves),
            (Sweep::Maxima, Work::NarrowSum) => jobs.with_thread_per_row(Kernel::MaximaNarrow),
            (Sweep::Maxima, Work::Sum) => jobs.in_tiles(Kernel::Maxima128x32),
            (_, Work::Leaves) => jobs.with_shared_rows(Kernel::Leaves),
            (_, Work::Parts) => jobs.with_shared_rows(Kernel::Parts),
            (_, Work::NarrowSum) => jobs.with_thread_per_row(Kernel::SumsNarrow),
            (_, Work::Sum) => self.sums(jobs),
        };
        if launch.kernel.shape().nodes > 0 && launch.pass.node_tiles > 1 {
            vec![launch, jobs.with_shared_rows(Kernel::RescaleSums)]
        } else {
            vec![launch]
        }
    }

    /// In the largest tiles that keep nine tenths of the multiprocessors busy, or else in the smallest.
    fn sums(&self, jobs: Jobs) -> Launch {
        let launches =
            tiles::for_sums(jobs.group.kind.width, self.precision).iter().map(|&own| jobs.in_tiles(own));
        let suits = |launch: &Launch| match self.preferred {
            Some(kernel) => launch.kernel == kernel,
            None => 10 * launch.blocks >= 9 * self.multiprocessors,
        };
        launches
            .reduce(|larger, smaller| if suits(&larger) { larger } else { smaller })
            .expect("every width has a kernel")
    }
}

/// A group of jobs over a chunk, and the ways to divide it among thread blocks.
#[derive(Clone, Copy)]
struct Jobs {
    group: Group<JobKind>,
    pass: Pass,
}

impl Jobs {
    /// So many for each job.
    fn with_blocks(self, kernel: Kernel, blocks: u32) -> Launch {
        Launch::new(kernel, self.group.count * blocks as usize, self.pass, self.group.first)
    }

    fn with_thread_per_row(self, kernel: Kernel) -> Launch {
        self.with_blocks(kernel, self.pass.tiles)
    }

    fn with_warp_per_node(mut self, kernel: Kernel) -> Launch {
        self.pass.node_tiles = self.group.kind.width.div_ceil(kernel.shape().threads / WARP);
        self.with_blocks(kernel, self.pass.node_tiles)
    }

    /// With enough threads for each row to hold its nodes, if a thread block has room for them.
    fn with_shared_rows(mut self, kernel: Kernel) -> Launch {
        let parts = self.group.kind.width.div_ceil(HELD_NODES).min(MAX_ROW_THREADS / MIN_BLOCK_ROWS);
        let rows = (MAX_ROW_THREADS / parts).min(LANES);
        self.pass.block_rows = rows;
        Launch { threads: rows * parts, ..self.with_blocks(kernel, self.pass.tiles * (LANES / rows)) }
    }

    fn in_tiles(mut self, kernel: Kernel) -> Launch {
        let shape = kernel.shape();
        self.pass.node_tiles = self.group.kind.width.div_ceil(shape.nodes);
        self.with_blocks(kernel, self.pass.tiles * (LANES / shape.lines) * self.pass.node_tiles)
    }
}
