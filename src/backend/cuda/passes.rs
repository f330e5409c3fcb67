//! A plan's program on the device, and the graphs that replay it.

use super::kernel::{Kernel, Launch};
use super::program::Program;
use super::records::{Factor, Job, Part, Pass, Summand};
use super::resources::{DeviceBuffer, LaunchGraph, Stream};
use crate::backend::Precision;
use crate::base::error::Result;
use crate::plan::Plan;

/// Graphs that are kept: enough for a batch and a validation set, each with a short last chunk.
const MAX_GRAPHS: usize = 8;
/// Thread blocks that share one sum's marginal flows.
const MARGINAL_FLOW_BLOCKS: u32 = 8;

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
    /// Of the buffers that move when they grow.
    addresses: [usize; 3],
}

pub(super) struct Passes {
    jobs: DeviceBuffer<Job>,
    summands: DeviceBuffer<Summand>,
    parts: DeviceBuffer<Part>,
    factors: DeviceBuffer<Factor>,
    upward: Vec<Launch>,
    downward: Vec<Launch>,
    value_slots: usize,
    all_slots: usize,
    /// Recording takes longer than launching, so a key gets its graph when it comes again.
    graphs: Vec<(Key, Option<LaunchGraph>)>,
}

impl Passes {
    pub fn new(stream: &Stream, plan: &Plan, precision: Precision) -> Result<Self> {
        let Program { jobs, summands, parts, factors, upward, downward, slots } =
            Program::new(plan, precision)?;
        Ok(Self {
            jobs: stream.copy_of(&jobs, "the plan")?,
            summands: stream.copy_of(&summands, "the plan")?,
            parts: stream.copy_of(&parts, "the plan")?,
            factors: stream.copy_of(&factors, "the plan")?,
            upward,
            downward,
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
            return self.launch(stream, sweep, pass);
        }
        let key = Key {
            sweep,
            tiles: pass.tiles,
            addresses: [pass.blocks.addr(), pass.cells.addr(), pass.marginal_flows.addr()],
        };
        let Some(known) = self.graphs.iter().position(|(known, _)| *known == key) else {
            if self.graphs.len() == MAX_GRAPHS {
                self.graphs.remove(0);
            }
            self.graphs.push((key, None));
            return self.launch(stream, sweep, pass);
        };
        let graph = match self.graphs[known].1.take() {
            Some(graph) => graph,
            None => stream.record(|| self.launch(stream, sweep, pass))?,
        };
        stream.replay(self.graphs[known].1.insert(graph))
    }

    fn launch(&self, stream: &Stream, sweep: Sweep, pass: Pass) -> Result<()> {
        let pass = Pass {
            needs_only_flows: sweep == Sweep::Flows,
            jobs: self.jobs.pointer(),
            summands: self.summands.pointer(),
            parts: self.parts.pointer(),
            factors: self.factors.pointer(),
            tiles: if sweep == Sweep::MarginalFlows { MARGINAL_FLOW_BLOCKS } else { pass.tiles },
            ..pass
        };
        let run = |&Launch { kernel, first, count }: &Launch| match sweep.kernel_for(kernel) {
            Some(Kernel::MarginalFlowParts) => stream.launch(Kernel::MarginalFlowParts, count, pass, first),
            Some(kernel) => stream.launch(kernel, count * pass.tiles as usize, pass, first),
            None => Ok(()),
        };
        match sweep {
            Sweep::UpAndDown | Sweep::Flows => self.upward.iter().chain(&self.downward).try_for_each(run),
            Sweep::MarginalFlows => self.downward.iter().try_for_each(run),
            Sweep::Paths => {
                let jobs: usize = self.upward.iter().map(|launch| launch.count).sum();
                stream.launch(Kernel::StartPaths, jobs * pass.tiles as usize, pass, 0)?;
                self.upward.iter().rev().try_for_each(run)
            }
            Sweep::Upward | Sweep::FlowUnderflow | Sweep::Ranges | Sweep::Maxima | Sweep::Conditionals => {
                self.upward.iter().try_for_each(run)
            }
        }
    }
}

impl Sweep {
    /// What takes a pass's kernel's place, on the same jobs.
    fn kernel_for(self, kernel: Kernel) -> Option<Kernel> {
        Some(match (self, kernel) {
            (Self::MarginalFlows, Kernel::Leaves) => return None,
            (Self::MarginalFlows, Kernel::Parts) => Kernel::MarginalFlowParts,
            (Self::MarginalFlows, _) => Kernel::MarginalFlowSums,
            (Self::Ranges, Kernel::Leaves) => Kernel::RangeLeaves,
            (Self::Maxima, Kernel::Leaves | Kernel::Parts) => kernel,
            (Self::Maxima, Kernel::SumsNarrow) => Kernel::MaximaNarrow,
            (Self::Maxima, _) => Kernel::Maxima32,
            (Self::Paths, Kernel::Leaves) => Kernel::TraceLeaves,
            (Self::Paths, Kernel::Parts) => Kernel::TraceParts,
            (Self::Paths, _) => Kernel::TraceSums,
            (Self::FlowUnderflow, _) => Kernel::BoundFlowUnderflow,
            (Self::Conditionals, Kernel::Leaves) => Kernel::ReadConditionals,
            (Self::Conditionals, _) => return None,
            (Self::Upward | Self::UpAndDown | Self::Flows | Self::Ranges, _) => kernel,
        })
    }
}
