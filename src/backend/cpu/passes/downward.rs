//! The downward pass over one tile: the derivative of the root by every step's nodes.
//!
//! Gradients have exponents and losses of their own, so a branch that is negligible for a row keeps its
//! precision.

use fearless_simd::Simd;
use fearless_simd_macros::simd;

use super::tile::{Buffer, Scratch, Stored, Subject};
use crate::backend::Request;
use crate::backend::cpu::simd::prefetch::Prefetch;
use crate::backend::cpu::simd::scaled::{self, Block, Row, Scale, lanes};
use crate::backend::cpu::simd::{matrix, single_row};
use crate::numeric::math::mul_add;
use crate::plan::{Layout, Op, StepId, Term};

/// The gradients of a tile, which add up where a step has several readers.
struct Gradients<'a, const L: usize> {
    rows: &'a mut [Row<L>],
    layout: &'a Layout,
    is_reached: &'a mut [bool],
}

impl<const L: usize> Gradients<'_, L> {
    #[inline(always)]
    fn of(&self, step: StepId) -> Block<'_, L> {
        Stored { rows: self.rows, layout: self.layout }.block(step)
    }

    #[inline(always)]
    fn add<S: Simd>(&mut self, simd: S, step: StepId, raw: &Block<L>, spare: &mut [Row<L>]) {
        let place = &mut self.rows[self.layout.places[step].clone()];
        if std::mem::replace(&mut self.is_reached[step], true) {
            scaled::add(simd, raw, place, spare);
        } else {
            scaled::store(simd, raw, place);
        }
    }
}

/// Gives the root a gradient of 1.
#[inline(always)]
pub(crate) fn start<S: Simd, const L: usize>(
    simd: S,
    Subject { plan, layout, .. }: Subject,
    out: &mut Buffer,
) {
    let place = &mut out.rows_mut()[layout.places[plan.root()].clone()];
    scaled::store(simd, &Block { scale: Scale::UNIT, rows: &[[1.0; L]] }, place);
}

/// Needs the root's gradient and the tile's values, in a layout that has kept them all. `visit` is shown
/// each step's gradient, with each of its terms if it is a sum, and otherwise with the step itself.
#[simd]
pub(crate) fn run<S: Simd, const L: usize>(
    simd: S,
    subject: Subject,
    values: Stored<L>,
    out: &mut Buffer,
    scratch: &mut Scratch,
    mut visit: impl FnMut(Term, &Block<L>),
) {
    let Subject { plan, layout, .. } = subject;
    let ([to_left, to_right, spare, staging], _, is_reached) = scratch.split::<L>(plan);
    is_reached[..plan.steps.len()].fill(false);
    is_reached[plan.root()] = true;
    let mut gradients = Gradients { rows: out.rows_mut(), layout, is_reached };

    let keeps_loss = !subject.request.needs_only_flows();
    let passed_on = |scale: Scale<L>| if keeps_loss { scale } else { Scale { loss: [0.0; L], ..scale } };

    for (id, step) in plan.steps.iter().enumerate().rev() {
        if matches!(subject.request, Request::LeafPosterior(focus) if !focus.steps[id]) {
            continue;
        }
        if !gradients.is_reached[id] {
            // A requested block need not lie under the root.
            to_left[..step.width].fill([0.0; L]);
            gradients.add(simd, id, &Block { scale: Scale::UNIT, rows: &to_left[..step.width] }, spare);
        }
        match &step.op {
            Op::Sum { summands, .. } => {
                for summand in summands {
                    visit(summand.term, &gradients.of(id));
                }
            }
            _ => visit(Term::Plain(id), &gradients.of(id)),
        }
        let mut pass_down = |term: Term, weights: Option<&[f32]>| {
            let (left, right) = term.operands();
            let [first, second] =
                plan.operands_before(id).map(|step| step.map_or(0..0, |step| layout.places[step].clone()));
            let next = [
                &values.rows[first.clone()],
                &values.rows[second.clone()],
                &gradients.rows[first],
                &gradients.rows[second],
            ];
            let weights = weights.map(|weights| (weights, Prefetch(&next)));
            let scales =
                differentiate(simd, values, term, &gradients.of(id), weights, [to_left, to_right, staging]);
            let sides = [(Some(left), &*to_left), (right, &*to_right)];
            for ((operand, rows), scale) in sides.into_iter().zip(scales) {
                if let Some(operand) = operand {
                    gradients.add(
                        simd,
                        operand,
                        &Block { scale: passed_on(scale), rows: &rows[..plan.steps[operand].width] },
                        spare,
                    );
                }
            }
        };
        match &step.op {
            Op::Ones | Op::Leaves(_) | Op::Lookup(_) => {}
            Op::Product(term) => pass_down(*term, None),
            Op::Sum { summands, .. } => {
                for summand in summands {
                    pass_down(summand.term, Some(&subject.parameters.weights[summand.weights.clone()]));
                }
            }
            Op::Concat(parts) => {
                let mut first = 0;
                for &part in parts {
                    let (own, rows) = (gradients.of(id), &mut to_left[..plan.steps[part].width]);
                    rows.copy_from_slice(&own.rows[first..first + rows.len()]);
                    first += rows.len();
                    gradients.add(simd, part, &Block { scale: passed_on(own.scale), rows }, spare);
                }
            }
        }
    }
}

/// Writes the raw gradients of a term's operands, and returns their scales. `gradient` is that of a sum
/// with these weights over the term or, without weights, of the term itself.
#[simd]
fn differentiate<S: Simd, const L: usize>(
    simd: S,
    values: Stored<L>,
    term: Term,
    gradient: &Block<L>,
    weights: Option<(&[f32], Prefetch<L>)>,
    [to_left, to_right, spare]: [&mut [Row<L>]; 3],
) -> [Scale<L>; 2] {
    let (left, right) = term.operands();
    let (left, right) = (values.block(left), values.block(right.unwrap_or(left)));
    let (to_left, to_right) = (&mut to_left[..left.rows.len()], &mut to_right[..right.rows.len()]);
    match (term, weights) {
        (Term::Outer(..), _) => {
            to_left.fill([0.0; L]);
            to_right.fill([0.0; L]);
            match weights {
                Some((weights, _)) if L == 1 => single_row::downward_outer(
                    simd,
                    gradient.rows.as_flattened(),
                    weights,
                    (left.rows.as_flattened(), to_left.as_flattened_mut()),
                    (right.rows.as_flattened(), to_right.as_flattened_mut()),
                    spare.as_flattened_mut(),
                ),
                Some((weights, prefetch)) => matrix::downward(
                    simd,
                    gradient.rows,
                    weights,
                    (left.rows, to_left),
                    (right.rows, to_right),
                    prefetch,
                ),
                None => split_outer::<S, L>(gradient.rows, (left.rows, to_left), (right.rows, to_right)),
            }
        }
        (_, Some((weights, _))) if L == 1 => {
            to_left.fill([0.0; L]);
            let gradient = gradient.rows.as_flattened();
            single_row::downward(simd, gradient, (weights, gradient.len()), to_left.as_flattened_mut());
        }
        (_, Some((weights, prefetch))) => {
            to_left.fill([0.0; L]);
            // A plain sum is a sum over an outer product with a single 1, whose gradient goes unused.
            matrix::downward(
                simd,
                gradient.rows,
                weights,
                (&[[1.0; L]], &mut spare[..1]),
                (left.rows, to_left),
                prefetch,
            );
        }
        (_, None) => to_left.copy_from_slice(gradient.rows),
    }

    // At most this many of the gradient's nodes add up in one of an operand's.
    let count =
        gradient.rows.len() / if weights.is_some() { 1 } else { left.rows.len().min(right.rows.len()) };
    let mut scale = gradient.scale;
    if let Term::Pairwise(..) = term {
        // Weights have evened the gradient out, and the other factor is about to spread it again. A loss that
        // is not forgotten here would grow at every level.
        if weights.is_some() && scale.loss.iter().fold(false, |any, &loss| any | (loss > 0.0)) {
            let is_negligible = Block { scale: scale.summed(count), rows: to_left }.is_loss_negligible();
            scale.loss = lanes(|l| if is_negligible[l] { 0.0 } else { scale.loss[l] });
        }
        for ((to_left, to_right), (left, right)) in
            to_left.iter_mut().zip(to_right).zip(left.rows.iter().zip(right.rows))
        {
            *to_right = lanes(|l| to_left[l] * left[l]);
            *to_left = lanes(|l| to_left[l] * right[l]);
        }
    }
    match term {
        Term::Plain(_) => [scale.summed(count); 2],
        _ => [scale.times(&right.scale).summed(count), scale.times(&left.scale).summed(count)],
    }
}

#[inline(always)]
fn split_outer<S: Simd, const L: usize>(
    gradient: &[Row<L>],
    (left, to_left): (&[Row<L>], &mut [Row<L>]),
    (right, to_right): (&[Row<L>], &mut [Row<L>]),
) {
    for ((left, to_left), gradient) in left.iter().zip(to_left).zip(gradient.chunks(right.len())) {
        for ((right, to_right), gradient) in right.iter().zip(&mut *to_right).zip(gradient) {
            *to_left = lanes(|l| mul_add::<S>(gradient[l], right[l], to_left[l]));
            *to_right = lanes(|l| mul_add::<S>(gradient[l], left[l], to_right[l]));
        }
    }
}
