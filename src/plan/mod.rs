//! The plan: the steps that a backend runs for a circuit, decided once.
//!
//! Products are fused into the sums above them and leaves into the products above them, so most blocks
//! never reach memory. Steps are in depth-first order, so a step's inputs are still in cache.

mod fuse;
mod layout;
mod tabulation;

use std::ops::Range;

pub(crate) use layout::{HEADER_SLOTS, Layout};
pub(crate) use tabulation::{Lookup, LookupTable, Reader, Site, Tabulation};

use crate::base::error::Result;
use crate::base::memory;
use crate::circuit::headroom::{BLOCK_BYTES, LINK_BYTES};
use crate::circuit::{BlockId, Graph, Kind};
use crate::leaf::Leaf;

/// The most steps that are fetched into the cache before their turn.
const PREFETCH_STEPS: usize = 4;

/// A step's place in its plan.
pub(crate) type StepId = usize;

/// A vector of nodes, formed on the fly from one or two steps.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Term {
    Plain(StepId),
    Outer(StepId, StepId),
    Pairwise(StepId, StepId),
}

impl Term {
    #[inline]
    pub fn operands(self) -> (StepId, Option<StepId>) {
        match self {
            Self::Plain(step) => (step, None),
            Self::Outer(left, right) | Self::Pairwise(left, right) => (left, Some(right)),
        }
    }

    fn map(self, mut other: impl FnMut(StepId) -> StepId) -> Self {
        match self {
            Self::Plain(step) => Self::Plain(other(step)),
            Self::Outer(left, right) => Self::Outer(other(left), other(right)),
            Self::Pairwise(left, right) => Self::Pairwise(other(left), other(right)),
        }
    }
}

/// One child of a sum, and its rows of the sum's weights.
#[derive(Clone, Debug)]
pub(crate) struct Summand {
    pub term: Term,
    pub weights: Range<usize>,
    /// For an outer product, where its [marginal weights](crate::model::ScoringCache::marginal_weights) start.
    pub marginal_weights: usize,
}

/// A leaf block, as a step reads it.
#[derive(Clone, Debug)]
pub(crate) struct Factor {
    pub block: BlockId,
    pub column: usize,
    pub leaf: Leaf,
    pub first_leaf: usize,
    pub parameters: Range<usize>,
}

impl Factor {
    /// `None` unless the block is a leaf.
    pub fn new(graph: &Graph, id: BlockId) -> Option<Self> {
        let block = &graph[id];
        let Kind::Leaf { column, leaf } = block.kind else { return None };
        Some(Self { block: id, column, leaf, first_leaf: block.first_leaf, parameters: block.parameters() })
    }

    pub fn is_lookup(&self) -> bool {
        self.leaf.is_lookup()
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Op {
    Ones,
    /// The element-wise product of leaf blocks, made in log space so that outliers cannot underflow.
    Leaves(Vec<Factor>),
    /// Only in a [`Tabulation`].
    Lookup(Lookup),
    Product(Term),
    Concat(Vec<StepId>),
    Sum {
        block: BlockId,
        summands: Vec<Summand>,
    },
}

/// One block of values that a pass stores.
#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub op: Op,
    pub width: usize,
}

impl Step {
    pub fn is_sum(&self) -> bool {
        matches!(self.op, Op::Sum { .. })
    }

    fn first_summand(&self) -> Option<&Summand> {
        if let Op::Sum { summands, .. } = &self.op { summands.first() } else { None }
    }

    /// The steps that this one reads.
    pub fn inputs(&self) -> Vec<StepId> {
        let mut inputs = Vec::new();
        self.for_each_input(|input| inputs.push(input));
        inputs
    }

    #[inline(always)]
    pub fn for_each_input(&self, mut visit: impl FnMut(StepId)) {
        let mut of_term = |term: Term| {
            let (left, right) = term.operands();
            visit(left);
            right.map(&mut visit);
        };
        match &self.op {
            Op::Ones | Op::Leaves(_) | Op::Lookup(_) => {}
            Op::Product(term) => of_term(*term),
            Op::Concat(parts) => parts.iter().for_each(|&part| of_term(Term::Plain(part))),
            Op::Sum { summands, .. } => summands.iter().for_each(|summand| of_term(summand.term)),
        }
    }

    /// The same step, reading others in place of its inputs.
    fn reading(&self, mut other: impl FnMut(StepId) -> StepId) -> Self {
        let mut step = self.clone();
        match &mut step.op {
            Op::Ones | Op::Leaves(_) | Op::Lookup(_) => {}
            Op::Product(term) => *term = term.map(other),
            Op::Concat(parts) => parts.iter_mut().for_each(|part| *part = other(*part)),
            Op::Sum { summands, .. } => {
                summands.iter_mut().for_each(|summand| summand.term = summand.term.map(&mut other))
            }
        }
        step
    }
}

#[derive(Debug)]
pub(crate) struct Plan {
    pub steps: Vec<Step>,
    /// The step of each requested block. The last is the root of a downward pass.
    pub outputs: Vec<StepId>,
    /// Per block, the steps that read its parameters. A [`Tabulation`] has one such list for all its plans.
    pub readers: Vec<Vec<StepId>>,
    /// Per step, the longest chain of steps beneath it. Steps of one level can run at once.
    pub levels: Vec<usize>,
    /// Each step with one of its inputs, in order. Column `c` counts as input `steps.len() + c`.
    pub links: Vec<[u32; 2]>,
    /// Every step has a place of its own, as a downward pass needs.
    pub kept: Layout,
    /// A step's place is reused once its last reader has run.
    pub recycled: Layout,
    /// The most nodes in any step.
    pub widest: usize,
    /// Roughly the arithmetic operations of an upward pass, per row.
    pub cost: usize,
    /// How many marginal weights its sums have.
    pub marginal_weights: usize,
}

impl Plan {
    /// The steps that compute `outputs`, none of which is fused away.
    pub fn new(graph: &Graph, outputs: &[BlockId]) -> Self {
        let fuse::Fused { steps, outputs, marginal_weights } = fuse::fuse(graph, outputs);
        let mut readers = vec![Vec::new(); graph.blocks.len()];
        for (id, step) in steps.iter().enumerate() {
            match &step.op {
                Op::Leaves(factors) => factors.iter().for_each(|factor| readers[factor.block].push(id)),
                Op::Sum { block, .. } => readers[*block].push(id),
                Op::Ones | Op::Lookup(_) | Op::Product(_) | Op::Concat(_) => {}
            }
        }
        Self { readers, marginal_weights, ..Self::of_steps(steps, outputs) }
    }

    fn of_steps(steps: Vec<Step>, outputs: Vec<StepId>) -> Self {
        Self {
            readers: Vec::new(),
            marginal_weights: 0,
            levels: levels(&steps),
            links: links(&steps),
            kept: Layout::kept(&steps),
            recycled: Layout::recycled(&steps, &outputs),
            widest: steps.iter().map(|step| step.width).max().unwrap_or(0),
            cost: steps.iter().map(cost).sum(),
            steps,
            outputs,
        }
    }

    pub fn layout(&self, keeps_all: bool) -> &Layout {
        if keeps_all { &self.kept } else { &self.recycled }
    }

    pub fn root(&self) -> StepId {
        self.outputs[self.outputs.len() - 1]
    }

    /// The kept layout's slots from a step's end to the end of the next sum, which are the next to be used.
    pub fn slots_after(&self, step: StepId) -> Range<usize> {
        let mut following = self.steps.iter().enumerate().skip(step + 1).take(PREFETCH_STEPS);
        let last = following.clone().find(|(_, step)| step.is_sum()).or(following.next_back());
        self.kept.places[step].end..self.kept.places[last.map_or(step, |last| last.0)].end
    }

    /// The first weights of the sum after this step.
    pub fn weights_after(&self, step: StepId) -> Range<usize> {
        let weights = self.steps[step + 1..]
            .iter()
            .take(PREFETCH_STEPS)
            .find_map(Step::first_summand)
            .map(|summand| summand.weights.clone());
        weights.unwrap_or_default()
    }

    /// The first steps that the sum before this step reads, which a downward pass is next to use.
    pub fn operands_before(&self, step: StepId) -> [Option<StepId>; 2] {
        let operands = self.steps[..step]
            .iter()
            .rev()
            .take(PREFETCH_STEPS)
            .find_map(Step::first_summand)
            .map(|summand| summand.term.operands());
        operands.map_or([None; 2], |(left, right)| [Some(left), right])
    }

    /// Refuses to derive another plan or program from this one unless there is room for its lists.
    pub fn ensure_room_for_derived(&self) -> Result<()> {
        memory::ensure_room_if_large(
            self.steps.len() * BLOCK_BYTES + self.links.len() * LINK_BYTES,
            "the plan",
        )
    }

    pub fn depth(&self) -> usize {
        self.levels[self.root()] + 1
    }
}

fn levels(steps: &[Step]) -> Vec<usize> {
    let mut levels: Vec<usize> = Vec::with_capacity(steps.len());
    for step in steps {
        levels.push(step.inputs().into_iter().map(|input| levels[input] + 1).max().unwrap_or(0));
    }
    levels
}

fn links(steps: &[Step]) -> Vec<[u32; 2]> {
    let mut links = Vec::new();
    for (id, step) in steps.iter().enumerate() {
        let mut link = |input: usize| links.push([id as u32, input as u32]);
        match &step.op {
            Op::Leaves(factors) => factors.iter().for_each(|factor| link(steps.len() + factor.column)),
            Op::Lookup(lookup) => lookup.digits.iter().for_each(|digit| link(steps.len() + digit.column)),
            Op::Ones | Op::Product(_) | Op::Concat(_) | Op::Sum { .. } => step.for_each_input(link),
        }
    }
    links
}

fn cost(step: &Step) -> usize {
    /// What producing and rescaling a node costs beside a multiply-add.
    const PER_NODE: usize = 12;
    let per_block = PER_NODE * (HEADER_SLOTS + step.width);
    match &step.op {
        Op::Sum { summands, .. } => summands.iter().map(|summand| summand.weights.len() + per_block).sum(),
        Op::Lookup(_) => 4 * per_block,
        Op::Leaves(factors) => per_block * (1 + factors.len()),
        Op::Ones | Op::Product(_) | Op::Concat(_) => per_block,
    }
}
