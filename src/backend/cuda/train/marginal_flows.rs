//! Each node's flow with nothing observed, which an update may need.
//!
//! It depends only on the weights, and takes a small launch for each level of the plan. So it is computed on a stream
//! of its own, during the E step.

use crate::backend::cuda::passes::{Passes, Sweep};
use crate::backend::cuda::records::Pass;
use crate::backend::cuda::resources::{DeviceBuffer, Event, Stream};
use crate::base::error::Result;
use crate::base::memory;

pub(in crate::backend::cuda) struct MarginalFlows {
    stream: Stream,
    /// A number for each slot.
    flows: DeviceBuffer<f32>,
    weights_ready: Event,
    done: Event,
    /// Whether they have been started for the current weights.
    is_started: bool,
    /// Whether the last update needed them, as the next one then probably will.
    were_needed: bool,
}

impl MarginalFlows {
    pub fn new(work: &Stream, slots: usize) -> Result<Self> {
        let mut ones = memory::zeros(slots, "the marginal flows")?;
        ones.fill(1.0);
        Ok(Self {
            stream: Stream::new(work.gpu())?,
            flows: work.copy_of(&ones, "the marginal flows")?,
            weights_ready: Event::new(work.gpu())?,
            done: Event::new(work.gpu())?,
            is_started: false,
            were_needed: false,
        })
    }

    pub fn pointer(&self) -> *mut f32 {
        self.flows.pointer()
    }

    /// Starts them, after the work so far, if the next update is likely to need them.
    pub fn anticipate(&mut self, work: &Stream, passes: &mut Passes, pass: Pass) -> Result<()> {
        if self.were_needed && !self.is_started {
            self.weights_ready.record(work)?;
            self.stream.wait_for(&self.weights_ready)?;
            passes.run(
                &self.stream,
                Sweep::MarginalFlows,
                Pass { marginal_flows: self.pointer(), ..pass },
            )?;
            self.done.record(&self.stream)?;
            self.is_started = true;
        }
        Ok(())
    }

    /// Comes before any work that changes the weights. That work may read the flows, if they `are_needed`.
    pub fn finish(&mut self, work: &Stream, passes: &mut Passes, pass: Pass, are_needed: bool) -> Result<()> {
        self.were_needed = are_needed;
        self.anticipate(work, passes, pass)?;
        self.is_started = false;
        work.wait_for(&self.done)
    }
}
