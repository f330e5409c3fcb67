//! Paths from the root to the leaves, for a tile. Steps are taken in turn, so that the observations which
//! pass through a sum find its weights in cache.

use super::scorer::Answers;
use crate::backend::Choice;
use crate::backend::cpu::passes::tile::{Scratch, Stored, Subject, Tile};
use crate::backend::request::leaf_code;
use crate::data::Batch;
use crate::numeric::bounds::PATH_RANGE;
use crate::numeric::math::{larger, power_of_two_f64};
use crate::plan::{Op, Plan, StepId, Summand, Term};

/// In place of a node, for a step that is not on the path.
const OFF_PATH: u32 = u32::MAX;

pub(crate) fn trace<const L: usize>(
    subject: Subject,
    choice: Choice,
    batch: &Batch,
    tile: &mut Tile,
    scratch: &mut Scratch,
    answers: Answers,
) {
    let plan = subject.plan;
    let values = subject.request.needs_values().then(|| Stored::<L>::new(&tile.values, subject.layout));
    let chosen = &mut tile.notes.rows_mut::<u32, L>()[..plan.steps.len()];
    chosen.fill([OFF_PATH; L]);
    let mut next_edge = [1 + subject.variables.len(); L];
    for (lane, answer) in answers.out.chunks_mut(answers.len).enumerate() {
        answer[1..].fill(-1.0);
        if values.is_none() {
            answer[0] = 0.0;
        }
        chosen[plan.root()][lane] = if answer[0].is_finite() { 0 } else { OFF_PATH };
    }

    let mut chooser = Chooser { subject, choice, values, room: &mut scratch.choices };
    for (id, step) in plan.steps.iter().enumerate().rev() {
        let nodes = chosen[id];
        for (lane, &node) in nodes.iter().enumerate().filter(|(_, node)| **node != OFF_PATH) {
            let (answer, mut node) = (&mut answers.out[lane * answers.len..][..answers.len], node as usize);
            let mut take = |step: StepId, node: usize| chosen[step][lane] = node as u32;
            match &step.op {
                Op::Ones => {}
                Op::Lookup(_) => unreachable!("paths run on the whole plan"),
                Op::Leaves(factors) => {
                    factors
                        .iter()
                        .for_each(|factor| answer[1 + factor.column] = leaf_code(factor.block, node));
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
                    let (summand, input) = chooser.choose((id, node), summands, lane, batch.row(lane));
                    descend(plan, summand.term, input, take);
                    if let Some(edge) = answer.get_mut(next_edge[lane]) {
                        *edge = (summand.weights.start + input * step.width + node) as f64;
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

/// Memory for one choice.
#[derive(Default)]
pub(crate) struct Room {
    groups: Vec<f64>,
    inner: Vec<f32>,
}

/// Picks a sum's input in two stages: a *group*, which is a summand or one left node of an outer product,
/// and then one of the group's inputs.
struct Chooser<'a, const L: usize> {
    subject: Subject<'a>,
    choice: Choice<'a>,
    /// `None` if all are 1.
    values: Option<Stored<'a, L>>,
    room: &'a mut Room,
}

impl<const L: usize> Chooser<'_, L> {
    fn choose<'s>(
        &mut self,
        (sum, node): (StepId, usize),
        summands: &'s [Summand],
        lane: usize,
        row: usize,
    ) -> (&'s Summand, usize) {
        let plan = self.subject.plan;
        let (width, maximises) = (plan.steps[sum].width, self.subject.request.maximises());
        let weights = |summand: &Summand| &self.subject.parameters.weights[summand.weights.clone()];
        let groups_of = |summand: &Summand| match summand.term {
            Term::Outer(left, _) => plan.steps[left].width,
            _ => 1,
        };
        let (mut summand, mut group) = (&summands[0], 0);
        if summands.len() > 1 || groups_of(summand) > 1 {
            self.room.groups.clear();
            for summand in summands {
                let (left, right) = summand.term.operands();
                let exponent = |step| self.values.map_or(0, |values| values.exponent(step, lane));
                let exponent = exponent(left) + right.map_or(0, exponent) - exponent(sum);
                let factor = power_of_two_f64(exponent.clamp(-PATH_RANGE, PATH_RANGE));
                read_inner(plan, self.values, summand.term, lane, &mut self.room.inner);
                let Room { groups, inner } = &mut *self.room;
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
            group = self.choice.pick(self.room.groups.iter().copied(), row, 2 * sum);
            for next in &summands[1..] {
                let Some(beyond) = group.checked_sub(groups_of(summand)) else { break };
                (summand, group) = (next, beyond);
            }
        }
        read_inner(plan, self.values, summand.term, lane, &mut self.room.inner);
        let (inner, first) = (&self.room.inner, group * self.room.inner.len());
        let masses = masses(inner, &weights(summand)[first * width..], width, node);
        (summand, first + self.choice.pick(masses, row, 2 * sum + 1))
    }
}

/// The mantissas that vary within a term's groups.
fn read_inner<const L: usize>(
    plan: &Plan,
    values: Option<Stored<L>>,
    term: Term,
    lane: usize,
    out: &mut Vec<f32>,
) {
    let (left, right) = term.operands();
    let last = right.unwrap_or(left);
    out.clear();
    let Some(values) = values else { return out.resize(plan.steps[last].width, 1.0) };
    out.extend(values.nodes(last).iter().map(|row| row[lane]));
    if let Term::Pairwise(..) = term {
        out.iter_mut().zip(values.nodes(left)).for_each(|(out, row)| *out *= row[lane]);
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
