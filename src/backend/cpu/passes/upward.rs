//! The upward pass over one tile: every step's values.

use fearless_simd::Simd;
use fearless_simd_macros::simd;

use super::buffer::StoredBlocks;
use super::context::PassContext;
use super::tile::{KernelScratch, Scratch, ScratchParts, Tile};
use super::{leaves, lookup, unobserved};
use crate::backend::cpu::simd::lanes::{Slot, lanes};
use crate::backend::cpu::simd::prefetch::Prefetch;
use crate::backend::cpu::simd::scaled::{self, Scale, ScaledBlock};
use crate::backend::cpu::simd::{matrix, single_row};
use crate::numeric::bounds::{MANTISSA_LOG2, MIN_EXPONENT, RUN_INPUTS};
use crate::numeric::math::{larger, smaller};
use crate::plan::{Op, StepId, Summand, Term};

/// In a sum this wide, the kernel strides through the weights too far for the processor to fetch them early.
const FAR_STRIDE: usize = 32;

#[inline(always)]
pub(crate) fn run<S: Simd, const L: usize>(
    simd: S,
    context: PassContext,
    tile: &mut Tile,
    scratch: &mut Scratch,
) {
    if context.request.maximises() {
        steps::<S, L, true>(simd, context, tile, scratch);
    } else {
        steps::<S, L, false>(simd, context, tile, scratch);
    }
}

/// With `MAX`, a sum's value is that of its greatest weighted input.
#[simd]
fn steps<S: Simd, const L: usize, const MAX: bool>(
    simd: S,
    context: PassContext,
    tile: &mut Tile,
    scratch: &mut Scratch,
) {
    let ScratchParts { raw, other_raw, mut kernel, logs, marks: is_observed } =
        scratch.split::<L>(context.plan);
    let (cells, values, layout) =
        (tile.cells.slots::<f64, L>(), tile.values.slots_mut::<f32, L>(), context.layout);
    let marginal_weights = context
        .marginal_weights
        .filter(|_| unobserved::mark(context.plan, &cells[..context.variables.len()], is_observed));
    let skipping = marginal_weights.map(|marginal_weights| Skipping { marginal_weights, is_observed });
    for (id, (step, place)) in context.plan.steps.iter().zip(&layout.places).enumerate() {
        if skipping.is_some() && !is_observed[id] {
            if id == context.plan.root() {
                unobserved::store_ones(&mut values[place.clone()]);
            }
            continue;
        } else if skipping.is_some() {
            step.for_each_input(
                #[inline(always)]
                |input| {
                    if !is_observed[input] {
                        unobserved::store_ones(&mut values[layout.places[input].clone()]);
                    }
                },
            );
        }
        let raw = &mut raw[..step.width];
        let scale = match &step.op {
            Op::Leaves(factors) => {
                leaves::store(simd, context, factors, cells, raw, logs, &mut values[place.clone()]);
                continue;
            }
            Op::Lookup(lookup) => {
                lookup::look_up(simd, lookup, context.tables, cells, &mut values[place.clone()]);
                continue;
            }
            Op::Sum { summands, .. } => {
                let next = [
                    if context.keeps_all { &values[context.plan.slots_after(id)] } else { &[] },
                    if L > 1 && step.width >= FAR_STRIDE {
                        context.parameters.weights[context.plan.weights_after(id)].as_chunks().0
                    } else {
                        &[]
                    },
                ];
                let (values, weights) = (
                    StoredBlocks { slots: values, layout },
                    Weights { all: &context.parameters.weights, skipping },
                );
                match &summands[..] {
                    [only] => apply_weights::<S, L, MAX>(
                        simd,
                        values,
                        only,
                        weights,
                        raw,
                        &mut kernel,
                        Prefetch(&next),
                    ),
                    _ => sum_of_summands::<S, L, MAX>(
                        simd,
                        values,
                        summands,
                        weights,
                        raw,
                        other_raw,
                        &mut kernel,
                    ),
                }
            }
            Op::Ones => {
                raw.fill([1.0; L]);
                Scale::UNIT
            }
            Op::Product(term) => multiply(simd, StoredBlocks { slots: values, layout }, *term, raw),
            Op::Concat(parts) => concatenate(simd, StoredBlocks { slots: values, layout }, parts, raw),
        };
        scaled::store(simd, &ScaledBlock { scale, slots: raw }, &mut values[place.clone()]);
    }
}

/// Where sums find their weights.
#[derive(Clone, Copy)]
struct Weights<'a> {
    all: &'a [f32],
    skipping: Option<Skipping<'a>>,
}

/// What lets a sum leave out a factor that has nothing observed under it.
#[derive(Clone, Copy)]
struct Skipping<'a> {
    marginal_weights: &'a [f32],
    /// Per step.
    is_observed: &'a [bool],
}

impl<'a> Weights<'a> {
    /// The cheapest term and weights that give a summand's part of a sum.
    #[inline(always)]
    fn of<const L: usize>(
        self,
        summand: &Summand,
        values: StoredBlocks<L>,
        width: usize,
    ) -> (Term, &'a [f32]) {
        if let (Some(Skipping { marginal_weights, is_observed }), Term::Outer(left, right)) =
            (self.skipping, summand.term)
        {
            let (of_left, rest) =
                marginal_weights[summand.marginal_weights..].split_at(values.nodes(left).len() * width);
            if !is_observed[right] {
                return (Term::Plain(left), of_left);
            } else if !is_observed[left] {
                return (Term::Plain(right), &rest[..values.nodes(right).len() * width]);
            }
        }
        (summand.term, &self.all[summand.weights.clone()])
    }
}

/// Writes a term's nodes.
#[simd]
fn multiply<S: Simd, const L: usize>(
    _: S,
    values: StoredBlocks<L>,
    term: Term,
    out: &mut [Slot<L>],
) -> Scale<L> {
    let (left, right) = term.operands();
    let left = values.block(left);
    let Some(right) = right.map(|right| values.block(right)) else {
        out.copy_from_slice(left.slots);
        return left.scale;
    };
    if let Term::Outer(..) = term {
        for (out, left) in out.chunks_mut(right.slots.len()).zip(left.slots) {
            for (out, right) in out.iter_mut().zip(right.slots) {
                *out = lanes(|l| left[l] * right[l]);
            }
        }
    } else {
        for ((out, left), right) in out.iter_mut().zip(left.slots).zip(right.slots) {
            *out = lanes(|l| left[l] * right[l]);
        }
    }
    left.scale.times(&right.scale)
}

#[simd]
fn concatenate<S: Simd, const L: usize>(
    _: S,
    values: StoredBlocks<L>,
    parts: &[StepId],
    out: &mut [Slot<L>],
) -> Scale<L> {
    let mut scale = Scale { exponent: [MIN_EXPONENT; L], underflow_bound: [0.0; L] };
    for &part in parts {
        let own = values.block(part).scale.exponent;
        scale.exponent = lanes(|l| scale.exponent[l].max(own[l]));
    }
    let mut first = 0;
    for &part in parts {
        let part = values.block(part);
        let underflow_bound = part.rescale(&scale.exponent, |node, slot| out[first + node] = slot);
        scale.underflow_bound = lanes(|l| scale.underflow_bound[l].max(underflow_bound[l]));
        first += part.slots.len();
    }
    scale
}

/// Writes a sum of several summands, under the exponent of the greatest.
#[simd]
fn sum_of_summands<S: Simd, const L: usize, const MAX: bool>(
    simd: S,
    values: StoredBlocks<L>,
    summands: &[Summand],
    weights: Weights,
    out: &mut [Slot<L>],
    part: &mut [Slot<L>],
    scratch: &mut KernelScratch<L>,
) -> Scale<L> {
    let mut exponent = [i32::MIN; L];
    for summand in summands {
        let (left, right) = summand.term.operands();
        // A plain term counts as a product with 1, whose mantissa is `2^MANTISSA_LOG2`.
        let right = right.map_or([-MANTISSA_LOG2; L], |right| values.block(right).scale.exponent);
        let left = values.block(left).scale.exponent;
        exponent = lanes(|l| exponent[l].max(left[l] + right[l]));
    }
    out.fill([0.0; L]);
    let (slots, mut carried, mut flushed) = (&mut part[..out.len()], [0.0; L], [0.0; L]);
    for summand in summands {
        let scale =
            apply_weights::<S, L, MAX>(simd, values, summand, weights, slots, scratch, Prefetch::NOTHING);
        let underflow_bound = ScaledBlock { scale, slots }.rescale(
            &exponent,
            #[inline(always)]
            |node, slot| {
                out[node] =
                    lanes(|l| if MAX { larger(out[node][l], slot[l]) } else { out[node][l] + slot[l] });
            },
        );
        // A node's weights sum to 1, so the summands' own bounds count by their greatest. What rescaling flushes,
        // at most 2 for each summand, adds up.
        carried = lanes(|l| larger(carried[l], underflow_bound[l]));
        flushed = lanes(|l| flushed[l] + smaller(underflow_bound[l], 2.0));
    }
    Scale { exponent, underflow_bound: lanes(|l| carried[l] + flushed[l]) }
}

/// Writes one summand's part of a sum. A node's weights add up to at most 1, so the underflow bound cannot grow.
#[simd]
fn apply_weights<S: Simd, const L: usize, const MAX: bool>(
    simd: S,
    values: StoredBlocks<L>,
    summand: &Summand,
    weights: Weights,
    out: &mut [Slot<L>],
    KernelScratch { temporary, staging }: &mut KernelScratch<L>,
    mut prefetch: Prefetch<L>,
) -> Scale<L> {
    let (term, weights) = weights.of(summand, values, out.len());
    if let ([weight], [out]) = (weights, &mut *out) {
        // The sums of a node-level circuit are not worth a matrix kernel.
        let scale = multiply(simd, values, term, std::slice::from_mut(out));
        *out = lanes(|l| out[l] * weight);
        return scale;
    }
    out.fill([0.0; L]);
    let (inputs, scale) = match term {
        Term::Outer(left, right) => {
            let (left, right) = (values.block(left), values.block(right));
            if L == 1 {
                single_row::upward_outer::<S, MAX>(
                    simd,
                    left.slots.as_flattened(),
                    right.slots.as_flattened(),
                    weights,
                    out.as_flattened_mut(),
                    temporary.as_flattened_mut(),
                    staging.as_flattened_mut(),
                );
            } else {
                matrix::upward::<S, L, MAX>(simd, left.slots, right.slots, weights, out, prefetch);
            }
            return left.scale.times(&right.scale);
        }
        Term::Pairwise(left, _) => {
            let products = &mut temporary[..values.block(left).slots.len()];
            let scale = multiply(simd, values, term, products);
            (&*products, scale)
        }
        Term::Plain(step) => (values.block(step).slots, values.block(step).scale),
    };
    for (inputs, weights) in inputs.chunks(RUN_INPUTS).zip(weights.chunks(RUN_INPUTS * out.len())) {
        if L == 1 {
            single_row::upward::<S, MAX>(
                simd,
                inputs.as_flattened(),
                weights,
                out.as_flattened_mut(),
                staging.as_flattened_mut(),
            );
        } else {
            matrix::upward::<S, L, MAX>(
                simd,
                &[[1.0; L]],
                inputs,
                weights,
                out,
                std::mem::replace(&mut prefetch, Prefetch::NOTHING),
            );
        }
    }
    scale
}
