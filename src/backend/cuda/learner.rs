//! Statistics and the update, on the device.
//!
//! A chunk's counts are summed in f32. They move to f64 totals only if another chunk follows before the
//! update, so a batch of one chunk never has the larger array.

use bytemuck::{Pod, Zeroable, cast_slice_mut};

use super::kernel::{self, Kernel, Launch};
use super::program::{self, Places};
use super::resources::{Buffer, Stream};
use super::tables::{Factor, LANES, Owner, Pass, Patch, SLICE_TILES, Update, WARP};
use crate::backend::Precision;
use crate::base::error::Result;
use crate::base::memory;
use crate::circuit::{Block, Graph};
use crate::leaf::Moments;
use crate::numeric::bounds::FLOW_SHIFT;
use crate::optim::{Method, Statistics, UpdateRule};
use crate::plan::{self, Op, Plan};

/// Up to this many weights, a summand's flows are summed one by one.
const FEW_WEIGHTS: u32 = 32;

pub(super) struct Learner {
    patches: Buffer<Patch>,
    owners: Buffer<Owner>,
    readers: Buffer<u32>,
    tallies: Vec<Launch>,
    updates: Vec<Launch>,
    recent_counts: Buffer<f32>,
    /// What a unit of `recent_counts` is worth; zero while they hold nothing.
    worth: f64,
    counts: Buffer<f64>,
    has_counts: bool,
    moments: Buffer<Moments>,
    priors: Buffer<f32>,
    /// Of the rows that the engine has redone.
    pub host: Option<Statistics>,
}

impl Learner {
    pub fn new(
        stream: &Stream,
        graph: &Graph,
        plan: &Plan,
        places: usize,
        precision: Precision,
    ) -> Result<Self> {
        let (mut patches, mut owners, mut readers) = (Vec::new(), Vec::new(), Vec::new());
        let tallies = kernel::group(list_patches(plan, precision), &mut patches);
        patches.extend(weightless_patches(plan));
        let updates = kernel::group(list_owners(graph, plan, &mut readers), &mut owners);
        let mut ones = memory::zeros(places, "the priors")?;
        ones.fill(1.0);
        Ok(Self {
            patches: stream.copy_of(&patches, "the plan")?,
            owners: stream.copy_of(&owners, "the plan")?,
            readers: stream.copy_of(&readers, "the plan")?,
            tallies,
            updates,
            recent_counts: stream.zeros(graph.totals.weights, "the statistics")?,
            worth: 0.0,
            counts: Buffer::default(),
            has_counts: false,
            moments: stream.zeros(graph.totals.components, "the statistics")?,
            priors: stream.copy_of(&ones, "the priors")?,
            host: None,
        })
    }

    /// Takes the memory for so many more chunks.
    pub fn reserve(&mut self, stream: &Stream, chunks: usize) -> Result<()> {
        if (chunks > 1 || self.worth != 0.0) && self.counts.len() == 0 {
            self.counts = stream.zeros(self.recent_counts.len(), "the statistics")?;
        }
        Ok(())
    }

    pub fn complete(&self, pass: Pass) -> Pass {
        Pass {
            patches: self.patches.pointer(),
            owners: self.owners.pointer(),
            readers: self.readers.pointer(),
            recent_counts: self.recent_counts.pointer(),
            worth: self.worth,
            counts: if self.has_counts { self.counts.pointer() } else { std::ptr::null_mut() },
            moments: self.moments.pointer(),
            priors: self.priors.pointer(),
            ..pass
        }
    }

    /// After both passes: writes the chunk's log-likelihoods, and decides which rows add statistics.
    pub fn weigh_rows(&self, stream: &Stream, pass: Pass) -> Result<()> {
        let (pass, tiles) = (self.complete(pass), pass.tiles as usize);
        stream.launch(Kernel::CheckFlows, self.patches.len() * tiles, pass, 0)?;
        stream.launch(Kernel::WeighRows, tiles, pass, 0)
    }

    /// Adds the statistics of a chunk whose weights are relative to `unit`.
    pub fn tally(&mut self, stream: &Stream, pass: Pass, unit: f64) -> Result<()> {
        if self.worth != 0.0 {
            self.has_counts = true;
            let blocks = self.counts.len().div_ceil(LANES as usize);
            stream.launch(Kernel::SettleCounts, blocks, self.complete(pass), 0)?;
        }
        self.worth = (unit.abs() * 0.5f64.powi(FLOW_SHIFT)).max(f64::from_bits(1)).copysign(unit);
        let (pass, slices) = (self.complete(pass), pass.tiles.div_ceil(SLICE_TILES) as usize);
        self.tallies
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
            .for_each(|(count, recent)| *count += self.worth * f64::from(recent));
        if self.has_counts {
            add(stream, &self.counts, &mut all.counts)?;
        }
        add(stream, &self.moments, &mut all.moments)?;
        stream.clear(&self.recent_counts, self.recent_counts.len())?;
        stream.clear(&self.counts, self.counts.len())?;
        stream.clear(&self.moments, self.moments.len())?;
        (self.worth, self.has_counts) = (0.0, false);
        Ok(all)
    }

    /// The M step, after the priors if the rule needs them.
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
            blends_moments: rule.method != Method::EmBlend,
            needs_marginal_flows: rule.needs_marginal_flows(),
            is_pseudocount_chosen: rule.is_pseudocount_chosen,
        };
        let pass = Pass { update, ..self.complete(pass) };
        (self.worth, self.has_counts) = (0.0, false);
        self.updates
            .iter()
            .try_for_each(|launch| stream.launch(launch.kernel, launch.count, pass, launch.first))
    }
}

/// Adds the device's statistics, which are all f64s, to the host's.
fn add<T: Pod>(stream: &Stream, buffer: &Buffer<T>, hosts: &mut [T]) -> Result<()> {
    let mut own: Vec<T> = memory::zeros(hosts.len(), "the statistics")?;
    stream.download(buffer, &mut own)?;
    let sums = cast_slice_mut::<T, f64>(hosts).iter_mut();
    sums.zip(cast_slice_mut::<T, f64>(&mut own)).for_each(|(sum, own)| *sum += *own);
    Ok(())
}

fn list_patches(plan: &Plan, precision: Precision) -> Vec<(usize, Kernel, Patch)> {
    let (places, mut patches) = (Places(plan), Vec::new());
    for (id, step) in plan.steps.iter().enumerate() {
        let (gradient, width) = (places.gradient(id), places.width(id));
        let mut cover =
            |term, parameters, inputs: u32, (kernel, most_inputs, most_nodes): (Kernel, u32, u32)| {
                for first_input in (0..inputs).step_by(most_inputs as usize) {
                    for first_node in (0..width).step_by(most_nodes as usize) {
                        patches.push((
                            0,
                            kernel,
                            Patch { term, gradient, width, parameters, first_input, first_node },
                        ));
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
                        tally_for(inputs, width, precision),
                    );
                }
            }
            Op::Leaves(factors) => {
                for own in factors.iter().filter(|own| !own.parameters.is_empty()) {
                    let factor = program::factor(own);
                    cover(places.term(plan::Term::Plain(id)), factor, 1, (Kernel::TallyLeaves, 1, WARP));
                }
            }
            _ => {}
        }
    }
    patches
}

/// Steps that have no flows to sum, but whose gradients may hide some.
fn weightless_patches(plan: &Plan) -> impl Iterator<Item = Patch> {
    let steps =
        plan.steps.iter().enumerate().filter(|(_, step)| matches!(step.op, Op::Product(_) | Op::Concat(_)));
    steps.map(|(id, _)| {
        let places = Places(plan);
        Patch { term: places.term(plan::Term::Plain(id)), gradient: places.gradient(id), ..Patch::zeroed() }
    })
}

/// The kernel for a summand, and the inputs and nodes that one of its thread blocks takes.
fn tally_for(inputs: u32, width: u32, precision: Precision) -> (Kernel, u32, u32) {
    let (tile, nodes) = kernel::tile_for(width);
    if inputs * width <= FEW_WEIGHTS {
        (Kernel::TallyNarrow, inputs, width)
    } else if inputs <= LANES / 2 {
        (Kernel::TallySmall, WARP, WARP)
    } else if precision == Precision::Fast && kernel::suits_tensor_cores(inputs as usize, width) {
        ([Kernel::TallyTensor16, Kernel::TallyTensor32, Kernel::TallyTensor64][tile], LANES, nodes)
    } else {
        ([Kernel::Tally16, Kernel::Tally32, Kernel::Tally64][tile], LANES, nodes)
    }
}

fn list_owners(graph: &Graph, plan: &Plan, readers: &mut Vec<u32>) -> Vec<(usize, Kernel, Owner)> {
    let mut owners = Vec::new();
    for &id in &graph.parameterized {
        let block: &Block = &graph[id];
        let range = block.parameters();
        let whole = Owner {
            parameters: plan::Factor::new(graph, id)
                .as_ref()
                .map_or(weights_from(range.start), program::factor),
            inputs: (range.len() / block.width) as u32,
            width: block.width as u32,
            first_node: 0,
            first_reader: readers.len() as u32,
            readers: plan.readers[id].len() as u32,
        };
        readers.extend(plan.readers[id].iter().map(|&step| Places(plan).gradient(step)));
        let kernel = if block.parametric().is_some() { Kernel::UpdateLeaves } else { Kernel::UpdateWeights };
        let first_nodes = (0..whole.width).step_by(WARP as usize);
        owners.extend(first_nodes.map(|first_node| (0, kernel, Owner { first_node, ..whole })));
    }
    owners
}

fn weights_from(first: usize) -> Factor {
    Factor { first: first as u32, ..Factor::zeroed() }
}
