//! What a backend can be asked about each row of a batch.

use std::ops::Range;

use super::answer::{CellAnswers, CellConditional, CellMoments, PathAnswer, PosteriorAnswer};
use crate::base::random;
use crate::circuit::{BlockId, Circuit};
use crate::leaf::LeafSummary;
use crate::leaf::range::RangeLayout;
use crate::model::{Model, Parameters};
use crate::plan::Plan;

/// Which of a node's two numbers is wanted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Quantity {
    Value,
    /// The derivative of the root's value by the node's.
    Gradient,
}

#[derive(Clone, Copy)]
pub(crate) enum Request<'a> {
    /// The log of the root's value.
    LogLikelihood,
    /// The same, from both passes as the E step runs them.
    Flows,
    /// The same, for rows that hold [ranges](crate::leaf::range).
    Range(RangeLayout<'a>),
    /// The log of a quantity for each node of some blocks, which are the plan's first outputs.
    Nodes {
        plan: &'a Plan,
        blocks: &'a [BlockId],
        quantity: Quantity,
    },
    Conditionals(Conditionals),
    Moments(ConditionalMoments<'a>),
    LeafPosterior(&'a LeafPosterior),
    Path(Path<'a>),
}

/// A request whose answer is more than logs.
pub(crate) trait TypedRequest<'a>: Copy + Sync {
    type Answer<'w>;

    fn request(self) -> Request<'a>;

    /// Names the parts of one row's answer.
    fn answer(self, words: &mut [f64]) -> Self::Answer<'_>;
}

/// Each observed cell's probability given the row's others.
#[derive(Clone, Copy)]
pub(crate) struct Conditionals;

impl<'a> TypedRequest<'a> for Conditionals {
    type Answer<'w> = CellAnswers<'w, CellConditional>;

    fn request(self) -> Request<'a> {
        Request::Conditionals(self)
    }

    fn answer(self, words: &mut [f64]) -> Self::Answer<'_> {
        CellAnswers::new(words)
    }
}

/// Each missing cell's mean and variance given the row's observed cells.
#[derive(Clone, Copy)]
pub(crate) struct ConditionalMoments<'a> {
    pub summaries: &'a [LeafSummary],
}

impl<'a> TypedRequest<'a> for ConditionalMoments<'a> {
    type Answer<'w> = CellAnswers<'w, CellMoments>;

    fn request(self) -> Request<'a> {
        Request::Moments(self)
    }

    #[inline(always)]
    fn answer(self, words: &mut [f64]) -> Self::Answer<'_> {
        CellAnswers::new(words)
    }
}

/// The probability that each leaf of some columns made its column's missing cell, given the row's observed cells. The
/// flows of a column whose cell is observed are unspecified.
pub(crate) struct LeafPosterior {
    pub columns: Range<usize>,
    /// Per column.
    of_columns: Vec<ColumnLeaves>,
    /// How many leaves they have together.
    pub leaves: usize,
    /// Per step, whether one of the columns is in its scope. The downward pass skips the others.
    pub steps: Vec<bool>,
}

/// One column's part of a [`LeafPosterior`].
#[derive(Clone, Default)]
pub(crate) struct ColumnLeaves {
    /// Its leaf blocks that are under the root.
    pub blocks: Vec<BlockId>,
    /// Where their leaves are among an answer's flows.
    pub flows: Range<usize>,
}

impl LeafPosterior {
    pub fn new(model: &Model, columns: Range<usize>) -> Self {
        let (graph, plan) = (model.graph(), model.plan());
        let (mut of_columns, mut steps) =
            (vec![ColumnLeaves::default(); columns.len()], vec![false; plan.steps.len()]);
        for (id, readers) in plan.readers.iter().enumerate().filter(|(_, readers)| !readers.is_empty()) {
            if let Some(column) = graph[id].column().filter(|column| columns.contains(column)) {
                of_columns[column - columns.start].blocks.push(id);
                readers.iter().for_each(|&step| steps[step] = true);
            }
        }
        for (id, step) in plan.steps.iter().enumerate() {
            step.for_each_input(|input| steps[id] |= steps[input]);
        }
        let mut leaves = 0;
        for own in &mut of_columns {
            own.flows = leaves..leaves + graph.total_width(&own.blocks);
            leaves = own.flows.end;
        }
        Self { columns, of_columns, leaves, steps }
    }

    pub fn of(&self, column: usize) -> &ColumnLeaves {
        &self.of_columns[column - self.columns.start]
    }
}

impl<'a> TypedRequest<'a> for &'a LeafPosterior {
    type Answer<'w> = PosteriorAnswer<'w>;

    fn request(self) -> Request<'a> {
        Request::LeafPosterior(self)
    }

    #[inline(always)]
    fn answer(self, words: &mut [f64]) -> Self::Answer<'_> {
        PosteriorAnswer::new(words)
    }
}

/// A path from the root to a leaf of each variable.
#[derive(Clone, Copy)]
pub(crate) struct Path<'a> {
    pub choice: Choice<'a>,
    pub variables: usize,
    /// 0, or room for all the weights on any path.
    pub edges: usize,
}

impl<'a> TypedRequest<'a> for Path<'a> {
    type Answer<'w> = PathAnswer<'w>;

    fn request(self) -> Request<'a> {
        Request::Path(self)
    }

    #[inline(always)]
    fn answer(self, words: &mut [f64]) -> Self::Answer<'_> {
        PathAnswer::new(words, self.variables)
    }
}

/// How a path picks a sum's input.
#[derive(Clone, Copy)]
pub(crate) enum Choice<'a> {
    /// With probability `weight × value / sum`. A row's draws depend on the key and on `first_row` plus its number.
    Random { key: u64, first_row: u64, has_evidence: bool },
    /// That of greatest `weight × value`, which is then the sum's value too: max-product.
    Best {
        /// What replaces the model's parameters.
        summed_out: Option<&'a Parameters>,
        /// With these, a missing cell takes each leaf's mode. Without, it is summed out.
        modes: Option<&'a [LeafSummary]>,
    },
}

impl Choice<'_> {
    /// Picks one of some masses, for the `draw`th time in a row.
    #[inline]
    pub fn pick(self, masses: impl Iterator<Item = f64> + Clone, row: usize, draw: usize) -> usize {
        match self {
            Self::Random { key, first_row, .. } => {
                random::pick(masses, random::uniform(key, first_row.wrapping_add(row as u64), draw as u64))
            }
            Self::Best { .. } => random::greatest(masses),
        }
    }
}

impl<'a> Request<'a> {
    /// How many words one row's answer has.
    pub fn answer_len(self, circuit: &Circuit) -> usize {
        let variables = circuit.variables.len();
        match self {
            Self::LogLikelihood | Self::Flows | Self::Range(_) => 1,
            Self::Nodes { blocks, .. } => circuit.graph.total_width(blocks),
            Self::Conditionals(_) => CellAnswers::<CellConditional>::words(variables),
            Self::Moments(_) => CellAnswers::<CellMoments>::words(variables),
            Self::LeafPosterior(posterior) => PosteriorAnswer::words(posterior.leaves),
            Self::Path(path) => PathAnswer::words(variables, path.edges),
        }
    }

    /// The plan to run.
    pub fn plan(self, model: &'a Model) -> &'a Plan {
        if let Self::Nodes { plan, .. } = self { plan } else { model.plan() }
    }

    /// The parameters to run it with.
    pub fn parameters(self, model: &'a Model) -> &'a Parameters {
        self.summed_out().unwrap_or(model.flat_parameters())
    }

    pub fn needs_values(self) -> bool {
        !matches!(self.choice(), Some(Choice::Random { has_evidence: false, .. }))
    }

    pub fn needs_gradients(self) -> bool {
        match self {
            Self::Nodes { quantity, .. } => quantity == Quantity::Gradient,
            Self::Flows | Self::Conditionals(_) | Self::Moments(_) | Self::LeafPosterior(_) => true,
            Self::LogLikelihood | Self::Range(_) | Self::Path(_) => false,
        }
    }

    /// Whether gradients serve only to make flows, `value × gradient / root`. Flow is conserved: what a node's
    /// descendants receive in any one column adds up to the node's own. So the flow that flushing removes at a step
    /// bounds the error everywhere beneath it, and a gradient's underflow bound, which would grow at every level,
    /// is counted at its own step and not passed down.
    pub fn needs_only_flows(self) -> bool {
        matches!(self, Self::Flows | Self::Moments(_) | Self::LeafPosterior(_))
    }

    pub fn is_random(self) -> bool {
        matches!(self.choice(), Some(Choice::Random { .. }))
    }

    pub fn maximises(self) -> bool {
        matches!(self.choice(), Some(Choice::Best { .. }))
    }

    pub fn summed_out(self) -> Option<&'a Parameters> {
        if let Choice::Best { summed_out, .. } = self.choice()? { summed_out } else { None }
    }

    pub fn modes(self) -> Option<&'a [LeafSummary]> {
        if let Choice::Best { modes, .. } = self.choice()? { modes } else { None }
    }

    fn choice(self) -> Option<Choice<'a>> {
        if let Self::Path(path) = self { Some(path.choice) } else { None }
    }
}
