//! Statistics and the update, on the device.
//!
//! A chunk's counts are summed in f32. They move to f64 totals only if another chunk follows before the
//! update, so a batch of one chunk never has the larger array.

mod marginal_flows;
mod patches;

use bytemuck::{Pod, cast_slice_mut};

use self::marginal_flows::MarginalFlows;
use self::patches::{Patches, list_update_jobs};
use super::groups::{self, Group};
use super::kernel::Kernel;
use super::records::{LANES, Pass, Patch, Update, UpdateJob};
use super::resources::{DeviceBuffer, Stream};
use crate::backend::Precision;
use crate::base::error::Result;
use crate::base::memory;
use crate::leaf::Moments;
use crate::leaf::histogram::BellPoint;
use crate::model::Definition;
use crate::numeric::bounds::FLOW_SHIFT;
use crate::optim::{Method, Statistics, UpdateRule};

/// The rows are cut into slices until a launch has so many threads for each multiprocessor.
const BUSY_THREADS: usize = 512;
/// The most tiles in a slice where a thread adds their rows one by one, which keeps that sum accurate.
const MAX_SERIAL_TILES: u32 = 8;

pub(super) struct Learner {
    pub marginal_flows: MarginalFlows,
    /// Those of both passes, and then the flow factors.
    pub slots: usize,
    patches: DeviceBuffer<Patch>,
    /// As in [`Patches`].
    flow_factors: usize,
    checked: usize,
    update_jobs: DeviceBuffer<UpdateJob>,
    readers: DeviceBuffer<u32>,
    bell: DeviceBuffer<BellPoint>,
    patch_groups: Vec<Group<Kernel>>,
    update_groups: Vec<Group<Kernel>>,
    recent_counts: DeviceBuffer<f32>,
    /// The row weight that a 1 in `recent_counts` stands for; zero while they hold nothing.
    flow_unit: f64,
    counts: DeviceBuffer<f64>,
    has_counts: bool,
    moments: DeviceBuffer<Moments>,
    /// Of the rows that the engine has redone.
    pub host: Option<Statistics>,
}

impl Learner {
    pub fn new(
        stream: &Stream,
        Definition { circuit, plan, .. }: &Definition,
        slots: usize,
        precision: Precision,
    ) -> Result<Self> {
        let (graph, mut update_jobs, mut readers, mut bell) =
            (&circuit.graph, Vec::new(), Vec::new(), Vec::new());
        let patches = Patches::new(plan, slots, precision);
        let update_groups =
            groups::group(list_update_jobs(circuit, plan, &mut readers, &mut bell), &mut update_jobs);
        Ok(Self {
            marginal_flows: MarginalFlows::new(stream, slots)?,
            slots: slots + patches.flow_factors,
            patches: stream.copy_of(&patches.all, "the plan")?,
            flow_factors: patches.flow_factors,
            checked: patches.checked,
            update_jobs: stream.copy_of(&update_jobs, "the plan")?,
            readers: stream.copy_of(&readers, "the plan")?,
            bell: stream.copy_of(&bell, "the bins")?,
            patch_groups: patches.groups,
            update_groups,
            recent_counts: stream.zeros(graph.totals.weights, "the statistics")?,
            flow_unit: 0.0,
            counts: DeviceBuffer::default(),
            has_counts: false,
            moments: stream.zeros(graph.totals.components, "the statistics")?,
            host: None,
        })
    }

    /// Takes the memory for so many more chunks.
    pub fn reserve(&mut self, stream: &Stream, chunks: usize) -> Result<()> {
        if (chunks > 1 || self.flow_unit != 0.0) && self.counts.len() == 0 {
            self.counts = stream.zeros(self.recent_counts.len(), "the statistics")?;
        }
        Ok(())
    }

    fn complete(&self, pass: Pass) -> Pass {
        Pass {
            patches: self.patches.pointer(),
            update_jobs: self.update_jobs.pointer(),
            readers: self.readers.pointer(),
            bell: self.bell.pointer(),
            recent_counts: self.recent_counts.pointer(),
            flow_unit: self.flow_unit,
            counts: if self.has_counts { self.counts.pointer() } else { std::ptr::null_mut() },
            moments: self.moments.pointer(),
            marginal_flows: self.marginal_flows.pointer(),
            ..pass
        }
    }

    /// After both passes: writes the chunk's log-likelihoods, and decides which rows add statistics.
    pub fn normalize_rows(&self, stream: &Stream, pass: Pass) -> Result<()> {
        let (pass, tiles) = (self.complete(pass), pass.tiles as usize);
        stream.launch(Kernel::CheckFlows, self.checked * tiles, pass, 0)?;
        stream.launch(Kernel::NormalizeRows, tiles, pass, 0)
    }

    /// Adds the statistics of a chunk whose weights are relative to `unit`.
    pub fn add_counts(&mut self, stream: &Stream, pass: Pass, unit: f64) -> Result<()> {
        if self.flow_unit != 0.0 {
            self.has_counts = true;
            let blocks = self.counts.len().div_ceil(LANES as usize);
            stream.launch(Kernel::FlushCounts, blocks, self.complete(pass), 0)?;
        }
        self.flow_unit = (unit.abs() * 0.5f64.powi(FLOW_SHIFT)).max(f64::from_bits(1)).copysign(unit);
        let pass = self.complete(pass);
        stream.launch(Kernel::FindFlowFactors, self.flow_factors * pass.tiles as usize, pass, 0)?;
        self.patch_groups.iter().try_for_each(|&Group { kind: kernel, first, count }| {
            let shape = kernel.shape();
            let wanted =
                (stream.gpu().multiprocessors * BUSY_THREADS).div_ceil(count * shape.threads as usize);
            let most_tiles = if shape.nodes == 0 { MAX_SERIAL_TILES } else { pass.tiles };
            let slice_tiles = pass.tiles.div_ceil(wanted as u32).min(most_tiles);
            let slices = pass.tiles.div_ceil(slice_tiles) as usize;
            stream.launch(kernel, count * slices, Pass { slice_tiles, ..pass }, first)
        })
    }

    /// Moves the device's statistics to the host's, which must exist, and hands those over.
    pub fn take(&mut self, stream: &Stream) -> Result<Statistics> {
        let mut all = self.host.take().expect("the caller has made them");
        let mut recent: Vec<f32> = memory::zeros(all.counts.len(), "the statistics")?;
        stream.download(&self.recent_counts, &mut recent)?;
        all.counts
            .iter_mut()
            .zip(recent)
            .for_each(|(count, recent)| *count += self.flow_unit * f64::from(recent));
        if self.has_counts {
            add(stream, &self.counts, &mut all.counts)?;
        }
        add(stream, &self.moments, &mut all.moments)?;
        stream.clear(&self.recent_counts, self.recent_counts.len())?;
        stream.clear(&self.counts, self.counts.len())?;
        stream.clear(&self.moments, self.moments.len())?;
        (self.flow_unit, self.has_counts) = (0.0, false);
        Ok(all)
    }

    /// The M step, after the marginal flows if the rule needs them.
    pub fn update(&mut self, stream: &Stream, pass: Pass, rule: &UpdateRule) -> Result<()> {
        if self.host.is_some() {
            self.reserve(stream, 2)?;
        }
        if let Some(Statistics { mut counts, mut moments }) = self.host.take() {
            add(stream, &self.counts, &mut counts)?;
            add(stream, &self.moments, &mut moments)?;
            stream.upload(&counts, &self.counts, 0)?;
            stream.upload(&moments, &self.moments, 0)?;
            self.has_counts = true;
        }
        let update = Update {
            step: rule.step,
            pseudocount: rule.pseudocount,
            sparsity: rule.sparsity,
            rows: rule.rows,
            bell_weight: rule.bell_weight,
            blends_moments: rule.method != Method::EmBlend,
            needs_marginal_flows: rule.needs_marginal_flows(),
            is_pseudocount_chosen: rule.is_pseudocount_chosen,
        };
        let pass = Pass { update, ..self.complete(pass) };
        (self.flow_unit, self.has_counts) = (0.0, false);
        self.update_groups
            .iter()
            .try_for_each(|group| stream.launch(group.kind, group.count, pass, group.first))
    }
}

/// Adds the device's statistics, which are all f64s, to the host's.
fn add<T: Pod>(stream: &Stream, buffer: &DeviceBuffer<T>, hosts: &mut [T]) -> Result<()> {
    let mut own: Vec<T> = memory::zeros(hosts.len(), "the statistics")?;
    stream.download(buffer, &mut own)?;
    let sums = cast_slice_mut::<T, f64>(hosts).iter_mut();
    sums.zip(cast_slice_mut::<T, f64>(&mut own)).for_each(|(sum, own)| *sum += *own);
    Ok(())
}
