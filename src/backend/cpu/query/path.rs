//! Paths from the root to the leaves, for a tile. Steps are taken in turn, so that the rows which
//! pass through a sum find its weights in cache.

use super::answers::Answers;
use crate::backend::answer::{LeafId, NO_EDGE};
use crate::backend::cpu::passes::buffer::StoredBlocks;
use crate::backend::cpu::passes::context::PassContext;
use crate::backend::cpu::passes::tile::{ChoiceScratch, Scratch, Tile};
use crate::backend::request::{Choice, Path, TypedRequest};
use crate::data::Batch;
use crate::numeric::bounds::PATH_RANGE;
use crate::numeric::math::{larger, power_of_two_f64};
use crate::plan::{Op, Plan, StepId, Summand, Term};

/// In place of a node, for a step that is not on the path.
const OFF_PATH: u32 = u32::MAX;

pub(crate) fn trace<const L: usize>(
    context: PassContext,
    path: Path,
    batch: &Batch,
    tile: &mut Tile,
    scratch: &mut Scratch,
    mut answers: Answers,
) {
    let plan = context.plan;
    let values = context.request.needs_values().then(|| StoredBlocks::<L>::new(&tile.values, context.layout));
    let chosen = &mut tile.readout.slots_mut::<u32, L>()[..plan.steps.len()];
    chosen.fill([OFF_PATH; L]);
    let mut next_edge = [0; L];
    for (lane, answer) in answers.rows().map(|words| path.answer(words)).enumerate() {
        answer.edges.fill(NO_EDGE);
        if values.is_none() {
            *answer.log_root = 0.0;
        }
        chosen[plan.root()][lane] = if answer.log_root.is_finite() { 0 } else { OFF_PATH };
    }

    let mut chooser = Chooser { context, choice: path.choice, values, scratch: &mut scratch.choice };
    for (id, step) in plan.steps.iter().enumerate().rev() {
        let nodes = chosen[id];
        for (lane, &node) in nodes.iter().enumerate().filter(|(_, node)| **node != OFF_PATH) {
            let (answer, mut node) = (answers.of_lane(path, lane), node as usize);
            let mut take = |step: StepId, node: usize| chosen[step][lane] = node as u32;
            match &step.op {
                Op::Ones => {}
                Op::Lookup(_) => unreachable!("paths run on the whole plan"),
                Op::Leaves(factors) => {
                    for factor in factors {
                        answer.leaves[factor.column] =
                            LeafId { block: factor.block as u32, node: node as u32 };
                    }
                }
                Op::Product(term) => descend(plan, *term, node, take),
                Op::Concat(parts) => {
                    for &part in parts {
                        let Some(beyond) = node.checked_sub(plan.steps[part].width) else {
                            take(part, node);
                            break;
                        };
                        node = beyond;
                    }
                }
                Op::Sum { summands, .. } => {
                    let (summand, input) = chooser.choose(id, node, summands, lane, batch.row(lane));
                    descend(plan, summand.term, input, take);
                    if let Some(edge) = answer.edges.get_mut(next_edge[lane]) {
                        *edge = (summand.weights.start + input * step.width + node) as u32;
                        next_edge[lane] += 1;
                    }
                }
            }
        }
    }
}

/// Takes the nodes that one node of a term multiplies.
fn descend(plan: &Plan, term: Term, node: usize, mut take: impl FnMut(StepId, usize)) {
    match term {
        Term::Plain(step) => take(step, node),
        Term::Pairwise(left, right) => [left, right].into_iter().for_each(|step| take(step, node)),
        Term::Outer(left, right) => {
            take(left, node / plan.steps[right].width);
            take(right, node % plan.steps[right].width);
        }
    }
}

/// Picks a sum's input in two stages: a *group*, which is a summand or one left node of an outer product,
/// and then one of the group's inputs.
struct Chooser<'a, const L: usize> {
    context: PassContext<'a>,
    choice: Choice<'a>,
    /// `None` if all are 1.
    values: Option<StoredBlocks<'a, L>>,
    scratch: &'a mut ChoiceScratch,
}

impl<const L: usize> Chooser<'_, L> {
    fn choose<'s>(
        &mut self,
        sum: StepId,
        node: usize,
        summands: &'s [Summand],
        lane: usize,
        row: usize,
    ) -> (&'s Summand, usize) {
        let plan = self.context.plan;
        let (width, maximises) = (plan.steps[sum].width, self.context.request.maximises());
        let weights = |summand: &Summand| &self.context.parameters.weights[summand.weights.clone()];
        let groups_of = |summand: &Summand| match summand.term {
            Term::Outer(left, _) => plan.steps[left].width,
            Term::Plain(_) | Term::Pairwise(..) => 1,
        };
        let (mut summand, mut group) = (&summands[0], 0);
        if summands.len() > 1 || groups_of(summand) > 1 {
            self.scratch.groups.clear();
            for summand in summands {
                let (left, right) = summand.term.operands();
                let exponent = |step| self.values.map_or(0, |values| values.exponent(step, lane));
                let exponent = exponent(left) + right.map_or(0, exponent) - exponent(sum);
                let factor = power_of_two_f64(exponent.clamp(-PATH_RANGE, PATH_RANGE));
                read_inner(plan, self.values, summand.term, lane, &mut self.scratch.inner);
                let ChoiceScratch { groups, inner } = &mut *self.scratch;
                for (group, weights) in weights(summand).chunks_exact(inner.len() * width).enumerate() {
                    let outer = match (summand.term, self.values) {
                        (Term::Outer(..), Some(values)) => values.nodes(left)[group][lane],
                        _ => 1.0,
                    };
                    let masses = masses(inner, weights, width, node);
                    let mass = if maximises { masses.fold(0.0, larger) } else { masses.sum() };
                    groups.push(factor * f64::from(outer) * mass);
                }
            }
            group = self.choice.pick(self.scratch.groups.iter().copied(), row, 2 * sum);
            for next in &summands[1..] {
                let Some(beyond) = group.checked_sub(groups_of(summand)) else { break };
                (summand, group) = (next, beyond);
            }
        }
        read_inner(plan, self.values, summand.term, lane, &mut self.scratch.inner);
        let (inner, first) = (&self.scratch.inner, group * self.scratch.inner.len());
        let masses = masses(inner, &weights(summand)[first * width..], width, node);
        (summand, first + self.choice.pick(masses, row, 2 * sum + 1))
    }
}

/// The mantissas that vary within a term's groups.
fn read_inner<const L: usize>(
    plan: &Plan,
    values: Option<StoredBlocks<L>>,
    term: Term,
    lane: usize,
    out: &mut Vec<f32>,
) {
    let (left, right) = term.operands();
    let last = right.unwrap_or(left);
    out.clear();
    let Some(values) = values else { return out.resize(plan.steps[last].width, 1.0) };
    out.extend(values.nodes(last).iter().map(|slot| slot[lane]));
    if let Term::Pairwise(..) = term {
        out.iter_mut().zip(values.nodes(left)).for_each(|(out, slot)| *out *= slot[lane]);
    }
}

#[inline(always)]
fn masses<'a>(
    inner: &'a [f32],
    weights: &'a [f32],
    width: usize,
    node: usize,
) -> impl Iterator<Item = f64> + Clone + 'a {
    inner.iter().enumerate().map(move |(input, value)| f64::from(value * weights[input * width + node]))
}
