//! What can be asked about each row of a batch, and how the answer is laid out.
//!
//! An answer is a row of f64s. A backend declines a row by putting NaN anywhere in it.

use crate::base::random;
use crate::circuit::{BlockId, Circuit, Kind};
use crate::leaf::LeafSummary;
use crate::model::Parameters;
use crate::numeric::bounds::{NODE_BITS, TRUSTED_RATIO};
use crate::plan::{Op, Plan};

/// The most flow that may be missing from a posterior.
const MAX_POSTERIOR_UNDERFLOW: f64 = 1e-7;
/// Beside its mean, the least deviation that the mean's own rounding cannot have made.
const MIN_SPREAD: f64 = 1e-12;

/// Which of a node's two numbers is wanted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Quantity {
    Value,
    /// The derivative of the root's value by the node's.
    Gradient,
}

/// Except for `Nodes`, an answer starts with the log of the root's value. What follows is meaningless if
/// that is `-inf`, unless stated otherwise. A *hidden* number bounds what flushing has cost its neighbours.
#[derive(Clone, Copy)]
pub(crate) enum Request<'a> {
    /// The log of a quantity for each node of some blocks, which are the plan's first outputs.
    Nodes { plan: &'a Plan, blocks: &'a [BlockId], quantity: Quantity },
    /// Nothing more: both passes, as the E step runs them.
    Flows,
    /// The rows hold [ranges](crate::leaf::range), with value weights that start at these places, if any.
    Range { weight_starts: Option<&'a [usize]> },
    /// Per variable, two numbers. A backend writes `p(the other cells) / p(row)` and its hidden part. Once
    /// judged, the first is the cell's log conditional, in an impossible row too.
    Conditionals,
    /// Per variable whose cell is missing, its mean, its variance, and the variance's hidden part.
    Moments(&'a [LeafSummary]),
    /// The hidden flow, then the flow through each leaf of a column whose cell is missing.
    LeafPosterior(&'a ColumnLeaves),
    /// One [leaf](leaf_code) per variable: where a path from the root ends, if it takes all factors of a
    /// product and one input of a sum. Then up to `edges` of the weights on the way, and -1 for the rest.
    Path { choice: Choice<'a>, edges: usize },
}

/// How a path picks a sum's input.
#[derive(Clone, Copy)]
pub(crate) enum Choice<'a> {
    /// By its share of the sum. A row's draws depend on the key and on `first_row` plus its own number.
    Random { key: u64, first_row: u64, has_evidence: bool },
    /// The greatest, and then every sum's value is that of its greatest input.
    Best {
        /// What replaces the model's parameters.
        summed_out: Option<&'a Parameters>,
        /// With these, a missing cell takes each leaf's mode. Without, it is summed out.
        peaks: Option<&'a [LeafSummary]>,
    },
}

/// One column, and the part of a model that lies above it.
pub(crate) struct ColumnLeaves {
    pub column: usize,
    /// Its leaf blocks that are under the root.
    pub blocks: Vec<BlockId>,
    pub nodes: usize,
    /// Per step, whether the column is in its scope.
    pub steps: Vec<bool>,
}

impl ColumnLeaves {
    pub fn new(circuit: &Circuit, plan: &Plan, column: usize) -> Self {
        let graph = &circuit.graph;
        let is_own =
            |&id: &BlockId| matches!(graph[id].kind, Kind::Leaf { column: own, .. } if own == column);
        let blocks: Vec<_> =
            (0..graph.blocks.len()).filter(is_own).filter(|&id| !plan.readers[id].is_empty()).collect();
        let mut steps = vec![false; plan.steps.len()];
        blocks.iter().flat_map(|&id| &plan.readers[id]).for_each(|&step| steps[step] = true);
        for (id, step) in plan.steps.iter().enumerate() {
            steps[id] |= step.inputs().into_iter().any(|input| steps[input]);
        }
        Self { column, nodes: graph.total_width(&blocks), blocks, steps }
    }
}

impl<'a> Request<'a> {
    pub fn log_likelihood(circuit: &'a Circuit, plan: &'a Plan) -> Self {
        Self::Nodes { plan, blocks: std::slice::from_ref(&circuit.root), quantity: Quantity::Value }
    }

    /// How many numbers an answer has.
    pub fn answer_len(self, circuit: &Circuit) -> usize {
        let variables = circuit.variables.len();
        match self {
            Self::Nodes { blocks, .. } => circuit.graph.total_width(blocks),
            Self::Flows | Self::Range { .. } => 1,
            Self::Conditionals => 1 + 2 * variables,
            Self::Moments(_) => 1 + 3 * variables,
            Self::LeafPosterior(focus) => 2 + focus.nodes,
            Self::Path { edges, .. } => 1 + variables + edges,
        }
    }

    /// The plan to run, given the model's own.
    pub(crate) fn plan(self, own: &'a Plan) -> &'a Plan {
        if let Self::Nodes { plan, .. } = self { plan } else { own }
    }

    /// Whether only the root of the model's own plan is wanted.
    pub(crate) fn is_log_likelihood(self, own: &Plan) -> bool {
        matches!(self, Self::Nodes { plan, quantity: Quantity::Value, .. } if std::ptr::eq(plan, own))
    }

    pub(crate) fn needs_values(self) -> bool {
        !matches!(self, Self::Path { choice: Choice::Random { has_evidence: false, .. }, .. })
    }

    pub(crate) fn needs_gradients(self) -> bool {
        match self {
            Self::Nodes { quantity, .. } => quantity == Quantity::Gradient,
            Self::Flows | Self::Conditionals | Self::Moments(_) | Self::LeafPosterior(_) => true,
            Self::Range { .. } | Self::Path { .. } => false,
        }
    }

    /// Whether gradients serve only to make flows. A flow merely divides on its way down, so what a flush hides
    /// can be weighed where it happens, and a gradient's loss need not be passed on, growing at every level.
    pub(crate) fn needs_only_flows(self) -> bool {
        matches!(self, Self::Flows | Self::Moments(_) | Self::LeafPosterior(_))
    }

    pub(crate) fn is_random(self) -> bool {
        matches!(self, Self::Path { choice: Choice::Random { .. }, .. })
    }

    pub(crate) fn maximises(self) -> bool {
        matches!(self, Self::Path { choice: Choice::Best { .. }, .. })
    }

    pub(crate) fn summed_out(self) -> Option<&'a Parameters> {
        if let Self::Path { choice: Choice::Best { summed_out, .. }, .. } = self { summed_out } else { None }
    }

    pub(crate) fn peaks(self) -> Option<&'a [LeafSummary]> {
        if let Self::Path { choice: Choice::Best { peaks, .. }, .. } = self { peaks } else { None }
    }

    /// Finishes a backend's answer, and says whether it can be trusted where rounding may drift so far.
    pub(crate) fn judge(self, answer: &mut [f64], drift: f64) -> bool {
        let is_exact = |log: &f64| tolerance(*log) >= drift;
        if let Self::Nodes { .. } = self {
            return answer.iter().all(is_exact);
        }
        let (root, rest) = answer.split_first_mut().expect("an answer starts with the root");
        let is_sound = |value: f64, hidden: f64| value >= hidden * f64::from(TRUSTED_RATIO);
        match self {
            Self::Conditionals => {
                let is_trusted = |[ratio, hidden]: &mut [f64; 2]| {
                    let is_trusted = (1e-250..1e250).contains(ratio) && is_sound(*ratio, *hidden);
                    *ratio = -crate::numeric::math::ln(*ratio);
                    is_trusted
                };
                root.is_finite() && is_exact(root) && rest.as_chunks_mut().0.iter_mut().all(is_trusted)
            }
            _ if *root == f64::NEG_INFINITY => true,
            Self::Moments(_) => {
                let is_trusted = |&[mean, variance, hidden]: &[f64; 3]| {
                    is_sound(variance, hidden) && (variance == 0.0 || variance >= (MIN_SPREAD * mean).powi(2))
                };
                !root.is_nan() && rest.as_chunks().0.iter().all(is_trusted)
            }
            Self::LeafPosterior(_) => is_exact(root) && rest[0] <= MAX_POSTERIOR_UNDERFLOW,
            Self::Path { .. } => !root.is_nan(),
            Self::Nodes { .. } | Self::Flows | Self::Range { .. } => is_exact(root),
        }
    }
}

impl Choice<'_> {
    /// Picks one of some masses, for the `draw`th time in a row.
    #[inline]
    pub(crate) fn pick(self, masses: impl Iterator<Item = f64> + Clone, row: usize, draw: usize) -> usize {
        match self {
            Self::Random { key, first_row, .. } => {
                random::pick(masses, random::uniform(key, first_row.wrapping_add(row as u64), draw as u64))
            }
            Self::Best { .. } => random::greatest(masses),
        }
    }
}

/// The exactness contract: how far a log-probability may be from its f64 value.
pub(crate) fn tolerance(log_probability: f64) -> f64 {
    1e-4 + 1e-5 * log_probability.abs()
}

/// A leaf as one number.
pub(crate) fn leaf_code(block: BlockId, node: usize) -> f64 {
    ((block as u64) << NODE_BITS | node as u64) as f64
}

/// The block and node of a [`leaf_code`].
pub(crate) fn leaf_of(code: f64) -> (BlockId, usize) {
    ((code as u64 >> NODE_BITS) as usize, (code as u64 % (1 << NODE_BITS)) as usize)
}

/// The most sums on any path.
pub(crate) fn most_edges(plan: &Plan) -> usize {
    let mut edges: Vec<usize> = Vec::with_capacity(plan.steps.len());
    for step in &plan.steps {
        let of_term =
            |(left, right): (usize, Option<usize>)| edges[left] + right.map_or(0, |right| edges[right]);
        let most = match &step.op {
            Op::Ones | Op::Leaves(_) | Op::Lookup(_) => None,
            Op::Product(term) => Some(of_term(term.operands())),
            Op::Concat(parts) => parts.iter().map(|&part| edges[part]).max(),
            Op::Sum { summands, .. } => {
                summands.iter().map(|summand| 1 + of_term(summand.term.operands())).max()
            }
        };
        edges.push(most.unwrap_or(0).min(plan.steps.len()));
    }
    edges[plan.root()]
}
