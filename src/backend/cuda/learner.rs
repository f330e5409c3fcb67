//! Statistics and the update, on the device.
//!
//! A chunk's counts are summed in f32. They move to f64 totals only if another chunk follows before the
//! update, so a batch of one chunk never has the larger array.

use bytemuck::{Pod, Zeroable, cast_slice_mut};

use super::kernel::{self, Kernel, Launch, Staged};
use super::program::{self, Places};
use super::records::{Factor, LANES, NOWHERE, Pass, Patch, SLICE_TILES, Update, UpdateJob, WARP};
use super::resources::{DeviceBuffer, Stream};
use crate::backend::Precision;
use crate::base::error::Result;
use crate::base::memory;
use crate::circuit::{Block, Circuit, ColumnBins, Storage};
use crate::leaf::Moments;
use crate::leaf::histogram::BellPoint;
use crate::model::Definition;
use crate::numeric::bounds::FLOW_SHIFT;
use crate::optim::{Method, Statistics, UpdateRule};
use crate::plan::{self, Op, Plan};

/// Up to this many weights, a summand's flows are summed one by one.
const FEW_WEIGHTS: u32 = 32;

pub(super) struct Learner {
    patches: DeviceBuffer<Patch>,
    update_jobs: DeviceBuffer<UpdateJob>,
    readers: DeviceBuffer<u32>,
    bell: DeviceBuffer<BellPoint>,
    count_launches: Vec<Launch>,
    updates: Vec<Launch>,
    recent_counts: DeviceBuffer<f32>,
    /// The row weight that a 1 in `recent_counts` stands for; zero while they hold nothing.
    flow_unit: f64,
    counts: DeviceBuffer<f64>,
    has_counts: bool,
    moments: DeviceBuffer<Moments>,
    marginal_flows: DeviceBuffer<f32>,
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
        let (mut patches, mut update_jobs, mut readers) = (Vec::new(), Vec::new(), Vec::new());
        let (graph, mut bell) = (&circuit.graph, Vec::new());
        let count_launches = kernel::group(list_patches(plan, precision), &mut patches);
        patches.extend(weightless_patches(plan));
        let updates =
            kernel::group(list_update_jobs(circuit, plan, &mut readers, &mut bell), &mut update_jobs);
        let mut ones = memory::zeros(slots, "the marginal flows")?;
        ones.fill(1.0);
        Ok(Self {
            patches: stream.copy_of(&patches, "the plan")?,
            update_jobs: stream.copy_of(&update_jobs, "the plan")?,
            readers: stream.copy_of(&readers, "the plan")?,
            bell: stream.copy_of(&bell, "the bins")?,
            count_launches,
            updates,
            recent_counts: stream.zeros(graph.totals.weights, "the statistics")?,
            flow_unit: 0.0,
            counts: DeviceBuffer::default(),
            has_counts: false,
            moments: stream.zeros(graph.totals.components, "the statistics")?,
            marginal_flows: stream.copy_of(&ones, "the marginal flows")?,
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

    pub fn complete(&self, pass: Pass) -> Pass {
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
        stream.launch(Kernel::CheckFlows, self.patches.len() * tiles, pass, 0)?;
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
        let (pass, slices) = (self.complete(pass), pass.tiles.div_ceil(SLICE_TILES) as usize);
        self.count_launches
            .iter()
            .try_for_each(|launch| stream.launch(launch.kernel, launch.count * slices, pass, launch.first))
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
            weight_per_bin: rule.weight_per_bin,
            blends_moments: rule.method != Method::EmBlend,
            needs_marginal_flows: rule.needs_marginal_flows(),
            is_pseudocount_chosen: rule.is_pseudocount_chosen,
        };
        let pass = Pass { update, ..self.complete(pass) };
        (self.flow_unit, self.has_counts) = (0.0, false);
        self.updates
            .iter()
            .try_for_each(|launch| stream.launch(launch.kernel, launch.count, pass, launch.first))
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

fn list_patches(plan: &Plan, precision: Precision) -> Vec<Staged<Patch>> {
    let (places, mut patches) = (Places(plan), Vec::new());
    for (id, step) in plan.steps.iter().enumerate() {
        let (gradient, width) = (places.gradient(id), places.width(id));
        let mut cover = |term, parameters, inputs: u32, PatchSize { kernel, most_inputs, most_nodes }| {
            for first_input in (0..inputs).step_by(most_inputs as usize) {
                for first_node in (0..width).step_by(most_nodes as usize) {
                    patches.push(Staged {
                        stage: 0,
                        kernel,
                        record: Patch { term, gradient, width, parameters, first_input, first_node },
                    });
                }
            }
        };
        match &step.op {
            Op::Sum { summands, .. } => {
                for summand in summands {
                    let term = places.term(summand.term);
                    let inputs = term.a_count * term.b_count;
                    cover(
                        term,
                        weights_from(summand.weights.start),
                        inputs,
                        PatchSize::of_summand(inputs, width, precision),
                    );
                }
            }
            Op::Leaves(factors) => {
                for own in factors.iter().filter(|own| !own.parameters.is_empty()) {
                    let factor = program::factor(own);
                    cover(
                        places.term(plan::Term::Plain(id)),
                        factor,
                        1,
                        PatchSize { kernel: Kernel::CountsLeaves, most_inputs: 1, most_nodes: WARP },
                    );
                }
            }
            Op::Ones | Op::Lookup(_) | Op::Product(_) | Op::Concat(_) => {}
        }
    }
    patches
}

/// Steps that have no flows to sum, but whose gradients may have underflowed.
fn weightless_patches(plan: &Plan) -> impl Iterator<Item = Patch> {
    let steps =
        plan.steps.iter().enumerate().filter(|(_, step)| matches!(step.op, Op::Product(_) | Op::Concat(_)));
    steps.map(|(id, _)| {
        let places = Places(plan);
        Patch { term: places.term(plan::Term::Plain(id)), gradient: places.gradient(id), ..Patch::zeroed() }
    })
}

/// The kernel that adds up some flows, and the inputs and nodes that one of its thread blocks takes.
struct PatchSize {
    kernel: Kernel,
    most_inputs: u32,
    most_nodes: u32,
}

impl PatchSize {
    fn of_summand(inputs: u32, width: u32, precision: Precision) -> Self {
        let tiled = |kernels| Self {
            kernel: kernel::for_width(kernels, width),
            most_inputs: LANES,
            most_nodes: kernel::tile_nodes(width),
        };
        if inputs * width <= FEW_WEIGHTS {
            Self { kernel: Kernel::CountsNarrow, most_inputs: inputs, most_nodes: width }
        } else if inputs <= LANES / 2 {
            Self { kernel: Kernel::CountsSmall, most_inputs: WARP, most_nodes: WARP }
        } else if precision == Precision::Fast && kernel::suits_tensor_cores(inputs as usize, width) {
            tiled([Kernel::CountsTensor16, Kernel::CountsTensor32, Kernel::CountsTensor64])
        } else {
            tiled([Kernel::Counts16, Kernel::Counts32, Kernel::Counts64])
        }
    }
}

fn list_update_jobs(
    circuit: &Circuit,
    plan: &Plan,
    readers: &mut Vec<u32>,
    bell: &mut Vec<BellPoint>,
) -> Vec<Staged<UpdateJob>> {
    let (graph, mut update_jobs) = (&circuit.graph, Vec::new());
    let add_bell = |bins: &ColumnBins| {
        bins.as_ref().map_or(NOWHERE, |bins| {
            bell.extend(bins.bell());
            (bell.len() - bins.bell().len()) as u32
        })
    };
    let first_bells: Vec<u32> = circuit.bins.iter().map(add_bell).collect();
    for &id in &graph.parameterized {
        let block: &Block = &graph[id];
        let range = block.parameters();
        let whole = UpdateJob {
            parameters: plan::Factor::new(graph, id)
                .as_ref()
                .map_or(weights_from(range.start), program::factor),
            inputs: (range.len() / block.width) as u32,
            width: block.width as u32,
            first_node: 0,
            first_reader: readers.len() as u32,
            readers: plan.readers[id].len() as u32,
            first_bell: block.column().map_or(NOWHERE, |column| first_bells[column]),
        };
        readers.extend(plan.readers[id].iter().map(|&step| Places(plan).gradient(step)));
        let kernel = match block.storage() {
            Storage::Weights(_) => Kernel::UpdateWeights,
            Storage::Components(_) => Kernel::UpdateLeaves,
            Storage::None => unreachable!("the block has parameters"),
        };
        let first_nodes = (0..whole.width).step_by(WARP as usize);
        update_jobs.extend(first_nodes.map(|first_node| Staged {
            stage: 0,
            kernel,
            record: UpdateJob { first_node, ..whole },
        }));
    }
    update_jobs
}

fn weights_from(first: usize) -> Factor {
    Factor { first: first as u32, ..Factor::zeroed() }
}
