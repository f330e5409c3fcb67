//! From a plan to the records of training: the patches whose flows are summed, and the jobs of the update.

use bytemuck::Zeroable;

use crate::backend::Precision;
use crate::backend::cuda::groups::{self, Group, Staged};
use crate::backend::cuda::kernel::Kernel;
use crate::backend::cuda::program::{self, Places};
use crate::backend::cuda::records::{Factor, NOWHERE, Patch, UpdateJob, WARP};
use crate::backend::cuda::tiles;
use crate::circuit::{Block, Circuit, ColumnBins, Storage};
use crate::leaf::histogram::BellPoint;
use crate::plan::{self, Op, Plan};

/// Up to this many weights, a summand's flows are summed one by one.
const FEW_WEIGHTS: u32 = 32;

/// The patches begin with one for each term whose flows are checked: first those that have flows to sum and so a
/// flow factor, and then steps without weights, whose gradients may still have underflowed.
pub(super) struct Patches {
    pub all: Vec<Patch>,
    pub flow_factors: usize,
    pub checked: usize,
    pub groups: Vec<Group<Kernel>>,
}

impl Patches {
    /// The flow factors take the slots from `first_slot` on.
    pub fn new(plan: &Plan, first_slot: usize, precision: Precision) -> Self {
        let (places, mut all, mut weightless, mut staged) =
            (Places(plan), Vec::new(), Vec::new(), Vec::new());
        for (id, step) in plan.steps.iter().enumerate() {
            let (term, gradient, width) =
                (places.term(plan::Term::Plain(id)), places.gradient(id), places.width(id));
            let of_step = Patch { term, gradient, width, ..Patch::zeroed() };
            let mut with_flow_factor = |patch| {
                let patch = Patch { flow_factor: (first_slot + all.len()) as u32, ..patch };
                all.push(patch);
                patch
            };
            match &step.op {
                Op::Sum { summands, .. } => {
                    for summand in summands {
                        let (term, parameters) =
                            (places.term(summand.term), weights_from(summand.weights.start));
                        let whole = with_flow_factor(Patch { term, parameters, ..of_step });
                        staged.extend(cover_summand(whole, precision));
                    }
                }
                Op::Leaves(factors) if factors.iter().any(|own| !own.parameters.is_empty()) => {
                    let whole = with_flow_factor(of_step);
                    for own in factors.iter().filter(|own| !own.parameters.is_empty()) {
                        staged.extend((0..width).step_by(WARP as usize).map(|first_node| {
                            let record = Patch { parameters: program::factor(own), first_node, ..whole };
                            Staged { stage: 0, kind: Kernel::CountsLeaves, record }
                        }));
                    }
                }
                Op::Product(_) | Op::Concat(_) => weightless.push(of_step),
                Op::Ones | Op::Lookup(_) | Op::Leaves(_) => {}
            }
        }
        let flow_factors = all.len();
        all.append(&mut weightless);
        let checked = all.len();
        let groups = groups::group(staged, &mut all);
        Self { all, flow_factors, checked, groups }
    }
}

fn cover_summand(whole: Patch, precision: Precision) -> Vec<Staged<Kernel, Patch>> {
    let inputs = whole.term.a_count * whole.term.b_count;
    if inputs * whole.width <= FEW_WEIGHTS {
        return vec![Staged { stage: 0, kind: Kernel::CountsNarrow, record: whole }];
    }
    let kernel = tiles::for_counts(inputs, whole.width, precision);
    let patches = (0..inputs).step_by(kernel.shape().lines as usize).flat_map(|first_input| {
        let first_nodes = (0..whole.width).step_by(kernel.shape().nodes as usize);
        first_nodes.map(move |first_node| Patch { first_input, first_node, ..whole })
    });
    patches.map(|record| Staged { stage: 0, kind: kernel, record }).collect()
}

pub(super) fn list_update_jobs(
    circuit: &Circuit,
    plan: &Plan,
    readers: &mut Vec<u32>,
    bell: &mut Vec<BellPoint>,
) -> Vec<Staged<Kernel, UpdateJob>> {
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
            kind: kernel,
            record: UpdateJob { first_node, ..whole },
        }));
    }
    update_jobs
}

fn weights_from(first: usize) -> Factor {
    Factor { first: first as u32, ..Factor::zeroed() }
}
