//! The upward pass over one tile: every step's values.

use fearless_simd::Simd;
use fearless_simd_macros::simd;

use super::tile::{Scratch, Stored, Subject, Tile};
use super::{leaves, unobserved};
use crate::backend::cpu::lookup::fill;
use crate::backend::cpu::simd::prefetch::Prefetch;
use crate::backend::cpu::simd::scaled::{self, Block, Row, Scale, lanes};
use crate::backend::cpu::simd::{matrix, single_row};
use crate::numeric::bounds::{MANTISSA_LOG2, MIN_EXPONENT, RUN_INPUTS};
use crate::numeric::math::{larger, smaller};
use crate::plan::{Op, StepId, Summand, Term};

/// In a sum this wide, the kernel strides through the weights too far for the processor to fetch them early.
const FAR_STRIDE: usize = 32;

#[inline(always)]
pub(crate) fn run<S: Simd, const L: usize>(
    simd: S,
    subject: Subject,
    tile: &mut Tile,
    scratch: &mut Scratch,
) {
    if subject.request.maximises() {
        steps::<S, L, true>(simd, subject, tile, scratch);
    } else {
        steps::<S, L, false>(simd, subject, tile, scratch);
    }
}

/// With `MAX`, a sum's value is that of its greatest weighted input.
#[simd]
fn steps<S: Simd, const L: usize, const MAX: bool>(
    simd: S,
    subject: Subject,
    tile: &mut Tile,
    scratch: &mut Scratch,
) {
    let ([raw, part, spare, staging], logs, is_observed) = scratch.split::<L>(subject.plan);
    let (cells, values, layout) =
        (tile.cells.rows::<f64, L>(), tile.values.rows_mut::<f32, L>(), subject.layout);
    let margins = subject
        .margins
        .filter(|_| unobserved::mark(subject.plan, &cells[..subject.variables.len()], is_observed));
    let skipping = margins.map(|margins| (margins, &*is_observed));
    for (id, (step, place)) in subject.plan.steps.iter().zip(&layout.places).enumerate() {
        if skipping.is_some() && !is_observed[id] {
            if id == subject.plan.root() {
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
                leaves::store(simd, subject, factors, cells, (raw, logs), &mut values[place.clone()]);
                continue;
            }
            Op::Lookup(lookup) => {
                fill::look_up(simd, lookup, subject.tables, cells, &mut values[place.clone()]);
                continue;
            }
            Op::Sum { summands, .. } => {
                let next = [
                    if subject.keeps_all() { &values[subject.plan.rows_after(id)] } else { &[] },
                    if L > 1 && step.width >= FAR_STRIDE {
                        subject.parameters.weights[subject.plan.weights_after(id)].as_chunks().0
                    } else {
                        &[]
                    },
                ];
                let (values, weights) =
                    (Stored { rows: values, layout }, Weights { all: &subject.parameters.weights, skipping });
                match &summands[..] {
                    [only] => weigh::<S, L, MAX>(
                        simd,
                        values,
                        (only, weights),
                        raw,
                        [spare, staging],
                        Prefetch(&next),
                    ),
                    _ => mix::<S, L, MAX>(simd, values, (summands, weights), raw, [part, spare, staging]),
                }
            }
            Op::Ones => {
                raw.fill([1.0; L]);
                Scale::UNIT
            }
            Op::Product(term) => multiply(simd, Stored { rows: values, layout }, *term, raw),
            Op::Concat(parts) => concatenate(simd, Stored { rows: values, layout }, parts, raw),
        };
        scaled::store(simd, &Block { scale, rows: raw }, &mut values[place.clone()]);
    }
}

/// Where sums find their weights.
#[derive(Clone, Copy)]
struct Weights<'a> {
    all: &'a [f32],
    /// The margins, and which steps have anything observed.
    skipping: Option<(&'a [f32], &'a [bool])>,
}

impl<'a> Weights<'a> {
    /// The cheapest term and weights that give a summand's part of a sum.
    #[inline(always)]
    fn of<const L: usize>(self, summand: &Summand, values: Stored<L>, width: usize) -> (Term, &'a [f32]) {
        if let (Some((margins, is_observed)), Term::Outer(left, right)) = (self.skipping, summand.term) {
            let (of_left, rest) = margins[summand.margins..].split_at(values.nodes(left).len() * width);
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
fn multiply<S: Simd, const L: usize>(_: S, values: Stored<L>, term: Term, out: &mut [Row<L>]) -> Scale<L> {
    let (left, right) = term.operands();
    let left = values.block(left);
    let Some(right) = right.map(|right| values.block(right)) else {
        out.copy_from_slice(left.rows);
        return left.scale;
    };
    if let Term::Outer(..) = term {
        for (out, left) in out.chunks_mut(right.rows.len()).zip(left.rows) {
            for (out, right) in out.iter_mut().zip(right.rows) {
                *out = lanes(|l| left[l] * right[l]);
            }
        }
    } else {
        for ((out, left), right) in out.iter_mut().zip(left.rows).zip(right.rows) {
            *out = lanes(|l| left[l] * right[l]);
        }
    }
    left.scale.times(&right.scale)
}

#[simd]
fn concatenate<S: Simd, const L: usize>(
    _: S,
    values: Stored<L>,
    parts: &[StepId],
    out: &mut [Row<L>],
) -> Scale<L> {
    let mut scale = Scale { exponent: [MIN_EXPONENT; L], loss: [0.0; L] };
    for &part in parts {
        let own = values.block(part).scale.exponent;
        scale.exponent = lanes(|l| scale.exponent[l].max(own[l]));
    }
    let mut first = 0;
    for &part in parts {
        let part = values.block(part);
        let loss = part.rescale(&scale.exponent, |node, row| out[first + node] = row);
        scale.loss = lanes(|l| scale.loss[l].max(loss[l]));
        first += part.rows.len();
    }
    scale
}

/// Writes a sum of several summands, under the exponent of the greatest.
#[simd]
fn mix<S: Simd, const L: usize, const MAX: bool>(
    simd: S,
    values: Stored<L>,
    (summands, weights): (&[Summand], Weights),
    out: &mut [Row<L>],
    [part, spare, staging]: [&mut [Row<L>]; 3],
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
    let (rows, mut carried, mut flushed) = (&mut part[..out.len()], [0.0; L], [0.0; L]);
    for summand in summands {
        let scale =
            weigh::<S, L, MAX>(simd, values, (summand, weights), rows, [spare, staging], Prefetch::NOTHING);
        let loss = Block { scale, rows }.rescale(
            &exponent,
            #[inline(always)]
            |node, row| {
                out[node] = lanes(|l| if MAX { larger(out[node][l], row[l]) } else { out[node][l] + row[l] });
            },
        );
        // Weights average the summands' own losses, but what is flushed here adds up.
        carried = lanes(|l| larger(carried[l], loss[l]));
        flushed = lanes(|l| flushed[l] + smaller(loss[l], 2.0));
    }
    Scale { exponent, loss: lanes(|l| carried[l] + flushed[l]) }
}

/// Writes one summand's part of a sum. A node's weights add up to at most 1, so the loss cannot grow.
#[simd]
fn weigh<S: Simd, const L: usize, const MAX: bool>(
    simd: S,
    values: Stored<L>,
    (summand, weights): (&Summand, Weights),
    out: &mut [Row<L>],
    [spare, staging]: [&mut [Row<L>]; 2],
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
                let (factors, scratch) = (
                    (left.rows.as_flattened(), right.rows.as_flattened()),
                    [spare, staging].map(<[_]>::as_flattened_mut),
                );
                single_row::upward_outer::<S, MAX>(simd, factors, weights, out.as_flattened_mut(), scratch);
            } else {
                matrix::upward::<S, L, MAX>(simd, left.rows, right.rows, weights, out, prefetch);
            }
            return left.scale.times(&right.scale);
        }
        Term::Pairwise(left, _) => {
            let products = &mut spare[..values.block(left).rows.len()];
            let scale = multiply(simd, values, term, products);
            (&*products, scale)
        }
        Term::Plain(step) => (values.block(step).rows, values.block(step).scale),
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
