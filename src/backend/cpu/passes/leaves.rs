//! Leaf values for a tile.

use std::f64::consts::LOG2_E;

use fearless_simd::Simd;
use fearless_simd_macros::simd;

use super::buffer::Buffer;
use super::cells::{MISSING, codes};
use super::context::PassContext;
use super::ranges;
use crate::backend::cpu::simd::lanes::{Slot, lanes};
use crate::backend::cpu::simd::scaled::{self, Scale, ScaledBlock};
use crate::backend::cpu::simd::transpose;
use crate::backend::request::Request;
use crate::leaf::{Component, Leaf};
use crate::numeric::bounds::{MANTISSA_LOG2, MIN_EXPONENT};
use crate::numeric::math::{self, larger, mul_add_f64, power_of_two_f64};
use crate::plan::{Factor, HEADER_SLOTS};

/// Up to this many values, comparing a slot of cells with each beats looking cells up one by one.
pub(crate) const FEW_VALUES: usize = 6;
/// So many f32 probabilities multiply in f64 without underflow.
const LOOKUPS_PER_LOG: usize = 8;

/// Stores the element-wise product of leaf blocks at `place`.
#[simd]
pub(crate) fn store<S: Simd, const L: usize>(
    simd: S,
    context: PassContext,
    factors: &[Factor],
    cells: &[[f64; L]],
    raw: &mut [Slot<L>],
    logs: &mut Buffer,
    place: &mut [Slot<L>],
) {
    let width = place.len() - HEADER_SLOTS;
    let (raw, modes) = (&mut raw[..width], context.request.modes());
    let (logs, temporary) = logs.slots_mut::<f64, L>()[..2 * width].split_at_mut(width);
    let base = match (context.request, factors) {
        (Request::Range(layout), _) => {
            ranges::sum_logs(simd, context, factors, cells, layout, logs, temporary);
            [0.0; L]
        }
        (_, [factor]) if factor.is_lookup() => {
            look_up::<S, L>(simd, context, factor, cells, raw);
            let cells = &cells[factor.column];
            for (slot, leaf) in
                raw.iter_mut().zip(modes.map_or(&[][..], |summaries| &summaries[factor.first_leaf..]))
            {
                let at_mode = math::exp(leaf.log_mode_density) as f32;
                *slot = lanes(|l| if cells[l].is_nan() { at_mode } else { slot[l] });
            }
            return scaled::store(simd, &ScaledBlock { scale: Scale::UNIT, slots: raw }, place);
        }
        _ if factors.len() <= LOOKUPS_PER_LOG && factors.iter().all(Factor::is_lookup) && modes.is_none() => {
            for (index, factor) in factors.iter().enumerate() {
                multiply_look_up::<S, L>(simd, context, factor, cells, raw, temporary, index > 0);
            }
            return store_products(temporary, place);
        }
        _ => sum_logs(simd, context, factors, cells, raw, logs, temporary),
    };
    if let Some(summaries) = modes {
        for factor in factors {
            let cells = &cells[factor.column];
            for (logs, leaf) in logs.iter_mut().zip(&summaries[factor.first_leaf..]) {
                *logs = lanes(|l| logs[l] + if cells[l].is_nan() { leaf.log_mode_density } else { 0.0 });
            }
        }
    }
    exponentiate::<S, L>(logs, &base, raw, place);
}

/// Writes the logs of an element-wise product of leaf blocks, less a term for all nodes, which it returns.
/// `raw` and `products` are scratch memory, as long as `logs`.
#[simd]
pub(crate) fn sum_logs<S: Simd, const L: usize>(
    simd: S,
    context: PassContext,
    factors: &[Factor],
    cells: &[[f64; L]],
    raw: &mut [Slot<L>],
    logs: &mut [[f64; L]],
    products: &mut [[f64; L]],
) -> [f64; L] {
    let mut base = [0.0; L];
    let mut has_logs = false;
    let mut lookups = 0;
    for (index, factor) in factors.iter().enumerate() {
        if let Some(family) = factor.leaf.parametric() {
            let leaves = &context.parameters.components[factor.parameters.clone()];
            add_curves::<S, L>(leaves, &cells[factor.column], logs, has_logs);
            has_logs = true;
            if family.is_count() {
                let own = &cells[context.variables.len() + factor.column];
                base = lanes(|l| base[l] + own[l]);
            }
        } else {
            multiply_look_up::<S, L>(simd, context, factor, cells, raw, products, lookups > 0);
            lookups += 1;
        }
        if lookups == LOOKUPS_PER_LOG || (lookups > 0 && index + 1 == factors.len()) {
            for (logs, product) in logs.iter_mut().zip(&*products) {
                *logs = lanes(|l| math::ln(product[l]) + if has_logs { logs[l] } else { 0.0 });
            }
            (has_logs, lookups) = (true, 0);
        }
    }
    base
}

/// Multiplies `products` by a block's values, or starts it with them.
#[inline(always)]
fn multiply_look_up<S: Simd, const L: usize>(
    simd: S,
    context: PassContext,
    factor: &Factor,
    cells: &[[f64; L]],
    raw: &mut [Slot<L>],
    products: &mut [[f64; L]],
    has_products: bool,
) {
    look_up(simd, context, factor, cells, raw);
    for (product, slot) in products.iter_mut().zip(&*raw) {
        *product =
            if has_products { lanes(|l| f64::from(slot[l]) * product[l]) } else { lanes(|l| slot[l].into()) };
    }
}

/// Stores a block of f64s that are zero or normal.
#[inline(always)]
fn store_products<const L: usize>(products: &[[f64; L]], place: &mut [Slot<L>]) {
    let mut most = [0.0; L];
    for products in products {
        most = lanes(|l| larger(products[l], most[l]));
    }
    let greatest_log2: [i32; L] = lanes(|l| (most[l].to_bits() >> 52) as i32 - 1023);
    let factor: [f64; L] = lanes(|l| power_of_two_f64(-greatest_log2[l]));
    let mut underflow_bound = [0.0; L];
    for (slot, products) in place[HEADER_SLOTS..].iter_mut().zip(products) {
        let mantissas: [f64; L] = lanes(|l| products[l] * factor[l] * (1u64 << MANTISSA_LOG2) as f64);
        *slot = lanes(|l| if mantissas[l] < 1.0 { 0.0 } else { mantissas[l] } as f32);
        underflow_bound =
            lanes(|l| if (mantissas[l] < 1.0) & (mantissas[l] > 0.0) { 1.0 } else { underflow_bound[l] });
    }
    Scale {
        exponent: lanes(|l| {
            if greatest_log2[l] == -1023 { MIN_EXPONENT } else { greatest_log2[l] - MANTISSA_LOG2 }
        }),
        underflow_bound,
    }
    .write(place);
}

/// The values of an indicator or categorical block.
#[simd]
fn look_up<S: Simd, const L: usize>(
    simd: S,
    context: PassContext,
    factor: &Factor,
    cells: &[[f64; L]],
    out: &mut [Slot<L>],
) {
    let (codes, width) = (codes(cells, context.variables.len(), factor.column), out.len());
    let probabilities = &context.parameters.weights[factor.parameters.clone()];
    match factor.leaf {
        Leaf::Indicator { first } => {
            // A class root's indicators may stand on a binomial column, which has no codes.
            let cells = &cells[factor.column];
            for (value, slot) in (first..).map(f64::from).zip(out) {
                *slot = lanes(|l| if (cells[l] == value) | cells[l].is_nan() { 1.0 } else { 0.0 });
            }
        }
        Leaf::Categorical { values: 2 } if L > 1 => {
            for (slot, (&zero, &one)) in out.iter_mut().zip(probabilities.iter().zip(&probabilities[width..]))
            {
                *slot = lanes(|l| {
                    if codes[l] == 0 {
                        zero
                    } else if codes[l] == 1 {
                        one
                    } else {
                        1.0
                    }
                });
            }
        }
        Leaf::Categorical { values } if values <= FEW_VALUES && L > 1 => {
            for (node, out) in out.iter_mut().enumerate() {
                let mut slot = [1.0; L];
                for value in 0..values {
                    let probability = probabilities[value * width + node];
                    slot = lanes(|l| if codes[l] == value as u32 { probability } else { slot[l] });
                }
                *out = slot;
            }
        }
        Leaf::Parametric(_) => unreachable!("a parametric leaf is no look-up"),
        Leaf::Categorical { .. } => {
            transpose::gather(
                simd,
                probabilities,
                &lanes(|l| if codes[l] == MISSING { 0 } else { codes[l] as usize * width }),
                out,
            );
            if codes.contains(&MISSING) {
                out.iter_mut()
                    .for_each(|slot| *slot = lanes(|l| if codes[l] == MISSING { 1.0 } else { slot[l] }));
            }
        }
    }
}

/// Adds the leaves' log densities to `logs`, or starts it with them.
#[inline(always)]
fn add_curves<S: Simd, const L: usize>(
    leaves: &[Component],
    cells: &[f64; L],
    logs: &mut [[f64; L]],
    has_logs: bool,
) {
    for (logs, Component { curve, .. }) in logs.iter_mut().zip(leaves) {
        for l in 0..L {
            let distance = cells[l] - curve.mean;
            let log =
                mul_add_f64::<S>(mul_add_f64::<S>(distance, curve.bend, curve.slope), distance, curve.height);
            let log = if cells[l].is_nan() { 0.0 } else { log };
            logs[l] = if has_logs { logs[l] + log } else { log };
        }
    }
}

/// Stores `exp(logs + base)`. The exponent is taken out in f64, so f32 sees only what is left.
#[inline(always)]
fn exponentiate<S: Simd, const L: usize>(
    logs: &[[f64; L]],
    base: &[f64; L],
    raw: &mut [Slot<L>],
    place: &mut [Slot<L>],
) {
    let mut most = [f64::NEG_INFINITY; L];
    for logs in logs {
        most = lanes(|l| larger(logs[l], most[l]));
    }
    let (mut exponent, mut offset) = ([0; L], [0.0; L]);
    for l in 0..L {
        let greatest_log2 =
            larger((most[l] + base[l]) * LOG2_E - 0.5, f64::from(MIN_EXPONENT + MANTISSA_LOG2));
        let (whole, integer) = math::round(greatest_log2);
        (exponent[l], offset[l]) = (integer - MANTISSA_LOG2, base[l] * LOG2_E - whole);
    }
    // In a loop of their own, the f64s do not halve the width of the vectors that follow.
    for (slot, logs) in raw.iter_mut().zip(logs) {
        *slot = lanes(|l| mul_add_f64::<S>(logs[l], LOG2_E, offset[l]) as f32);
    }
    let mut least = [i32::MAX; L];
    for (slot, raw) in place[HEADER_SLOTS..].iter_mut().zip(&*raw) {
        *slot = lanes(|l| math::mantissa::<S>(raw[l]));
        least = lanes(|l| least[l].min(slot[l].to_bits() as i32));
    }
    Scale { exponent, underflow_bound: lanes(|l| if least[l] == 0 { 1.0 } else { 0.0 }) }.write(place);
}
