//! The downward pass over one tile: the derivative of the root by every step's nodes.
//!
//! Gradients have exponents and underflow bounds of their own, so a branch that is negligible for a row keeps its
//! precision.

use fearless_simd::Simd;
use fearless_simd_macros::simd;

use super::buffer::{Buffer, StoredBlocks};
use super::context::PassContext;
use super::tile::{KernelScratch, Scratch, ScratchParts};
use crate::backend::cpu::simd::lanes::{Slot, lanes};
use crate::backend::cpu::simd::matrix::{self, Operand};
use crate::backend::cpu::simd::prefetch::Prefetch;
use crate::backend::cpu::simd::scaled::{self, Scale, ScaledBlock};
use crate::backend::cpu::simd::single_row;
use crate::backend::request::Request;
use crate::numeric::math::mul_add;
use crate::plan::{Layout, Op, StepId, Term};

/// The gradients of a tile, which add up where a step has several readers.
struct Gradients<'a, const L: usize> {
    slots: &'a mut [Slot<L>],
    layout: &'a Layout,
    is_reached: &'a mut [bool],
}

impl<const L: usize> Gradients<'_, L> {
    #[inline(always)]
    fn of(&self, step: StepId) -> ScaledBlock<'_, L> {
        StoredBlocks { slots: self.slots, layout: self.layout }.block(step)
    }

    #[inline(always)]
    fn add<S: Simd>(&mut self, simd: S, step: StepId, raw: &ScaledBlock<L>, temporary: &mut [Slot<L>]) {
        let place = &mut self.slots[self.layout.places[step].clone()];
        if std::mem::replace(&mut self.is_reached[step], true) {
            scaled::add(simd, raw, place, temporary);
        } else {
            scaled::store(simd, raw, place);
        }
    }
}

/// Gives the root a gradient of 1.
#[inline(always)]
pub(crate) fn start<S: Simd, const L: usize>(
    simd: S,
    PassContext { plan, layout, .. }: PassContext,
    out: &mut Buffer,
) {
    let place = &mut out.slots_mut()[layout.places[plan.root()].clone()];
    scaled::store(simd, &ScaledBlock { scale: Scale::UNIT, slots: &[[1.0; L]] }, place);
}

/// Needs the root's gradient and the tile's values, in a layout that has kept them all. `visit` is shown
/// each step's gradient, with each of its terms if it is a sum, and otherwise with the step itself.
#[simd]
pub(crate) fn run<S: Simd, const L: usize>(
    simd: S,
    context: PassContext,
    values: StoredBlocks<L>,
    out: &mut Buffer,
    scratch: &mut Scratch,
    mut visit: impl FnMut(Term, &ScaledBlock<L>),
) {
    let PassContext { plan, layout, .. } = context;
    let ScratchParts {
        raw: to_left,
        other_raw: to_right,
        kernel: KernelScratch { temporary, staging },
        marks: is_reached,
        ..
    } = scratch.split::<L>(plan);
    is_reached[..plan.steps.len()].fill(false);
    is_reached[plan.root()] = true;
    let mut gradients = Gradients { slots: out.slots_mut(), layout, is_reached };

    let passes_bound_down = !context.request.needs_only_flows();
    let passed_on = |scale: Scale<L>| {
        if passes_bound_down { scale } else { Scale { underflow_bound: [0.0; L], ..scale } }
    };

    for (id, step) in plan.steps.iter().enumerate().rev() {
        if matches!(context.request, Request::LeafPosterior(posterior) if !posterior.steps[id]) {
            continue;
        }
        if !gradients.is_reached[id] {
            // A requested block need not lie under the root.
            to_left[..step.width].fill([0.0; L]);
            gradients.add(
                simd,
                id,
                &ScaledBlock { scale: Scale::UNIT, slots: &to_left[..step.width] },
                temporary,
            );
        }
        match &step.op {
            Op::Sum { summands, .. } => {
                for summand in summands {
                    visit(summand.term, &gradients.of(id));
                }
            }
            Op::Ones | Op::Leaves(_) | Op::Lookup(_) | Op::Product(_) | Op::Concat(_) => {
                visit(Term::Plain(id), &gradients.of(id))
            }
        }
        let mut pass_down = |term: Term, weights: Option<&[f32]>| {
            let (left, right) = term.operands();
            let [first, second] =
                plan.operands_before(id).map(|step| step.map_or(0..0, |step| layout.places[step].clone()));
            let next = [
                &values.slots[first.clone()],
                &values.slots[second.clone()],
                &gradients.slots[first],
                &gradients.slots[second],
            ];
            let weights = weights.map(|weights| SumWeights { weights, prefetch: Prefetch(&next) });
            let scales = differentiate(
                simd,
                values,
                term,
                &gradients.of(id),
                weights,
                Targets { to_left, to_right, temporary: staging },
            );
            let sides = [(Some(left), &*to_left), (right, &*to_right)];
            for ((operand, slots), scale) in sides.into_iter().zip(scales) {
                if let Some(operand) = operand {
                    gradients.add(
                        simd,
                        operand,
                        &ScaledBlock { scale: passed_on(scale), slots: &slots[..plan.steps[operand].width] },
                        temporary,
                    );
                }
            }
        };
        match &step.op {
            Op::Ones | Op::Leaves(_) | Op::Lookup(_) => {}
            Op::Product(term) => pass_down(*term, None),
            Op::Sum { summands, .. } => {
                for summand in summands {
                    pass_down(summand.term, Some(&context.parameters.weights[summand.weights.clone()]));
                }
            }
            Op::Concat(parts) => {
                let mut first = 0;
                for &part in parts {
                    let (own, slots) = (gradients.of(id), &mut to_left[..plan.steps[part].width]);
                    slots.copy_from_slice(&own.slots[first..first + slots.len()]);
                    first += slots.len();
                    gradients.add(simd, part, &ScaledBlock { scale: passed_on(own.scale), slots }, temporary);
                }
            }
        }
    }
}

/// One summand's weights, and what to fetch while they are applied.
#[derive(Clone, Copy)]
struct SumWeights<'a, const L: usize> {
    weights: &'a [f32],
    prefetch: Prefetch<'a, L>,
}

/// Where the raw gradients of a term's two operands go.
struct Targets<'a, const L: usize> {
    to_left: &'a mut [Slot<L>],
    to_right: &'a mut [Slot<L>],
    temporary: &'a mut [Slot<L>],
}

/// Writes the raw gradients of a term's operands, and returns their scales. `gradient` is that of a sum
/// with these weights over the term or, without weights, of the term itself.
#[simd]
fn differentiate<S: Simd, const L: usize>(
    simd: S,
    values: StoredBlocks<L>,
    term: Term,
    gradient: &ScaledBlock<L>,
    weights: Option<SumWeights<L>>,
    Targets { to_left, to_right, temporary }: Targets<L>,
) -> [Scale<L>; 2] {
    let (left, right) = term.operands();
    let (left, right) = (values.block(left), values.block(right.unwrap_or(left)));
    let (to_left, to_right) = (&mut to_left[..left.slots.len()], &mut to_right[..right.slots.len()]);
    match (term, weights) {
        (Term::Outer(..), _) => {
            to_left.fill([0.0; L]);
            to_right.fill([0.0; L]);
            match weights {
                Some(SumWeights { weights, .. }) if L == 1 => single_row::downward_outer(
                    simd,
                    gradient.slots.as_flattened(),
                    weights,
                    Operand { values: left.slots.as_flattened(), gradient: to_left.as_flattened_mut() },
                    Operand { values: right.slots.as_flattened(), gradient: to_right.as_flattened_mut() },
                    temporary.as_flattened_mut(),
                ),
                Some(SumWeights { weights, prefetch }) => matrix::downward(
                    simd,
                    gradient.slots,
                    weights,
                    Operand { values: left.slots, gradient: to_left },
                    Operand { values: right.slots, gradient: to_right },
                    prefetch,
                ),
                None => split_outer::<S, L>(
                    gradient.slots,
                    Operand { values: left.slots, gradient: to_left },
                    Operand { values: right.slots, gradient: to_right },
                ),
            }
        }
        (_, Some(SumWeights { weights, .. })) if L == 1 => {
            to_left.fill([0.0; L]);
            let gradient = gradient.slots.as_flattened();
            single_row::downward(simd, gradient, weights, gradient.len(), to_left.as_flattened_mut());
        }
        (_, Some(SumWeights { weights, prefetch })) => {
            to_left.fill([0.0; L]);
            // A plain sum is a sum over an outer product with a single 1, whose gradient goes unused.
            matrix::downward(
                simd,
                gradient.slots,
                weights,
                Operand { values: &[[1.0; L]], gradient: &mut temporary[..1] },
                Operand { values: left.slots, gradient: to_left },
                prefetch,
            );
        }
        (_, None) => to_left.copy_from_slice(gradient.slots),
    }

    // At most this many of the gradient's nodes add up in one of an operand's.
    let count =
        gradient.slots.len() / if weights.is_some() { 1 } else { left.slots.len().min(right.slots.len()) };
    let mut scale = gradient.scale;
    if let Term::Pairwise(..) = term {
        // After the weights, the nodes' gradients lie close together, so the bound may be negligible beside the least
        // of them. After the other factor it would not be, and would then grow at every level.
        if weights.is_some()
            && scale.underflow_bound.iter().fold(false, |any, &underflow_bound| any | (underflow_bound > 0.0))
        {
            let is_negligible =
                ScaledBlock { scale: scale.summed(count), slots: to_left }.is_underflow_negligible();
            scale.underflow_bound = lanes(|l| if is_negligible[l] { 0.0 } else { scale.underflow_bound[l] });
        }
        for ((to_left, to_right), (left, right)) in
            to_left.iter_mut().zip(to_right).zip(left.slots.iter().zip(right.slots))
        {
            *to_right = lanes(|l| to_left[l] * left[l]);
            *to_left = lanes(|l| to_left[l] * right[l]);
        }
    }
    match term {
        Term::Plain(_) => [scale.summed(count); 2],
        Term::Outer(..) | Term::Pairwise(..) => {
            [scale.times(&right.scale).summed(count), scale.times(&left.scale).summed(count)]
        }
    }
}

#[inline(always)]
fn split_outer<S: Simd, const L: usize>(
    gradient: &[Slot<L>],
    Operand { values: left, gradient: to_left }: Operand<Slot<L>>,
    Operand { values: right, gradient: to_right }: Operand<Slot<L>>,
) {
    for ((left, to_left), gradient) in left.iter().zip(to_left).zip(gradient.chunks(right.len())) {
        for ((right, to_right), gradient) in right.iter().zip(&mut *to_right).zip(gradient) {
            *to_left = lanes(|l| mul_add::<S>(gradient[l], right[l], to_left[l]));
            *to_right = lanes(|l| mul_add::<S>(gradient[l], left[l], to_right[l]));
        }
    }
}
