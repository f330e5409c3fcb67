//! Leaf values for a tile.

use std::f64::consts::LOG2_E;

use fearless_simd::Simd;
use fearless_simd_macros::simd;

use super::ranges;
use super::tile::{Buffer, Subject};
use crate::backend::Request;
use crate::backend::cpu::simd::scaled::{self, Block, Row, Scale, lanes};
use crate::backend::cpu::simd::transpose;
use crate::leaf::{Component, Leaf};
use crate::numeric::bounds::{MANTISSA_LOG2, MIN_EXPONENT};
use crate::numeric::math::{self, larger, mul_add_f64, power_of_two_f64};
use crate::plan::{Factor, HEADER_SLOTS};

/// Up to this many values, comparing a row of cells with each beats looking cells up one by one.
pub(crate) const FEW_VALUES: usize = 6;
/// The code of a missing cell.
pub(crate) const MISSING: u32 = u32::MAX;
/// So many f32 probabilities multiply in f64 without underflow.
const LOOKUPS_PER_LOG: usize = 8;

/// A categorical column's cells as integers, which [`Tile::load`](super::tile::Tile::load) has put in its second row.
#[inline(always)]
pub(crate) fn codes<const L: usize>(cells: &[[f64; L]], variables: usize, column: usize) -> &[u32; L] {
    bytemuck::cast_slice(&cells[variables + column]).first_chunk().expect("they take half the row")
}

/// Stores the element-wise product of leaf blocks at `place`.
#[simd]
pub(crate) fn store<S: Simd, const L: usize>(
    simd: S,
    subject: Subject,
    factors: &[Factor],
    cells: &[[f64; L]],
    (raw, logs): (&mut [Row<L>], &mut Buffer),
    place: &mut [Row<L>],
) {
    let width = place.len() - HEADER_SLOTS;
    let (raw, peaks) = (&mut raw[..width], subject.request.peaks());
    let (logs, spare) = logs.rows_mut::<f64, L>()[..2 * width].split_at_mut(width);
    let base = match (subject.request, factors) {
        (Request::Range { weight_starts }, _) => {
            ranges::sum_logs(simd, subject, factors, (cells, weight_starts), logs, spare);
            [0.0; L]
        }
        (_, [factor]) if factor.is_lookup() => {
            look_up::<S, L>(simd, subject, factor, cells, raw);
            let cells = &cells[factor.column];
            for (row, leaf) in
                raw.iter_mut().zip(peaks.map_or(&[][..], |summaries| &summaries[factor.first_leaf..]))
            {
                let peak = math::exp(leaf.log_mode_density) as f32;
                *row = lanes(|l| if cells[l].is_nan() { peak } else { row[l] });
            }
            return scaled::store(simd, &Block { scale: Scale::UNIT, rows: raw }, place);
        }
        _ if factors.len() <= LOOKUPS_PER_LOG && factors.iter().all(Factor::is_lookup) && peaks.is_none() => {
            for (index, factor) in factors.iter().enumerate() {
                multiply_look_up::<S, L>(simd, subject, factor, cells, raw, spare, index > 0);
            }
            return store_products(spare, place);
        }
        _ => sum_logs(simd, subject, factors, cells, raw, (logs, spare)),
    };
    if let Some(summaries) = peaks {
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
    subject: Subject,
    factors: &[Factor],
    cells: &[[f64; L]],
    raw: &mut [Row<L>],
    (logs, products): (&mut [[f64; L]], &mut [[f64; L]]),
) -> [f64; L] {
    let mut base = [0.0; L];
    let mut has_logs = false;
    let mut lookups = 0;
    for (index, factor) in factors.iter().enumerate() {
        if let Leaf::Parametric(family) = factor.leaf {
            let leaves = &subject.parameters.components[factor.parameters.clone()];
            add_curves::<S, L>(leaves, &cells[factor.column], logs, has_logs);
            has_logs = true;
            if family.is_count() {
                let own = &cells[subject.variables.len() + factor.column];
                base = lanes(|l| base[l] + own[l]);
            }
        } else {
            multiply_look_up::<S, L>(simd, subject, factor, cells, raw, products, lookups > 0);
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
    subject: Subject,
    factor: &Factor,
    cells: &[[f64; L]],
    raw: &mut [Row<L>],
    products: &mut [[f64; L]],
    has_products: bool,
) {
    look_up(simd, subject, factor, cells, raw);
    for (product, row) in products.iter_mut().zip(&*raw) {
        *product =
            if has_products { lanes(|l| f64::from(row[l]) * product[l]) } else { lanes(|l| row[l].into()) };
    }
}

/// Stores a block of f64s that are zero or normal.
#[inline(always)]
fn store_products<const L: usize>(products: &[[f64; L]], place: &mut [Row<L>]) {
    let mut most = [0.0; L];
    for products in products {
        most = lanes(|l| larger(products[l], most[l]));
    }
    let top: [i32; L] = lanes(|l| (most[l].to_bits() >> 52) as i32 - 1023);
    let factor: [f64; L] = lanes(|l| power_of_two_f64(-top[l]));
    let mut loss = [0.0; L];
    for (row, products) in place[HEADER_SLOTS..].iter_mut().zip(products) {
        let mantissas: [f64; L] = lanes(|l| products[l] * factor[l] * (1u64 << MANTISSA_LOG2) as f64);
        *row = lanes(|l| if mantissas[l] < 1.0 { 0.0 } else { mantissas[l] } as f32);
        loss = lanes(|l| if (mantissas[l] < 1.0) & (mantissas[l] > 0.0) { 1.0 } else { loss[l] });
    }
    Scale { exponent: lanes(|l| if top[l] == -1023 { MIN_EXPONENT } else { top[l] - MANTISSA_LOG2 }), loss }
        .write(place);
}

/// The values of an indicator or categorical block.
#[simd]
fn look_up<S: Simd, const L: usize>(
    simd: S,
    subject: Subject,
    factor: &Factor,
    cells: &[[f64; L]],
    out: &mut [Row<L>],
) {
    let (codes, width) = (codes(cells, subject.variables.len(), factor.column), out.len());
    let table = &subject.parameters.weights[factor.parameters.clone()];
    match factor.leaf {
        Leaf::Indicator { first } => {
            // A class root's indicators may stand on a binomial column, which has no codes.
            let cells = &cells[factor.column];
            for (value, row) in (first..).map(f64::from).zip(out) {
                *row = lanes(|l| if (cells[l] == value) | cells[l].is_nan() { 1.0 } else { 0.0 });
            }
        }
        Leaf::Categorical { values: 2 } if L > 1 => {
            for (row, (&zero, &one)) in out.iter_mut().zip(table.iter().zip(&table[width..])) {
                *row = lanes(|l| {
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
                let mut row = [1.0; L];
                for value in 0..values {
                    let probability = table[value * width + node];
                    row = lanes(|l| if codes[l] == value as u32 { probability } else { row[l] });
                }
                *out = row;
            }
        }
        _ => {
            transpose::gather(
                simd,
                table,
                &lanes(|l| if codes[l] == MISSING { 0 } else { codes[l] as usize * width }),
                out,
            );
            if codes.contains(&MISSING) {
                out.iter_mut()
                    .for_each(|row| *row = lanes(|l| if codes[l] == MISSING { 1.0 } else { row[l] }));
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
    raw: &mut [Row<L>],
    place: &mut [Row<L>],
) {
    let mut most = [f64::NEG_INFINITY; L];
    for logs in logs {
        most = lanes(|l| larger(logs[l], most[l]));
    }
    let (mut exponent, mut offset) = ([0; L], [0.0; L]);
    for l in 0..L {
        let top = larger((most[l] + base[l]) * LOG2_E - 0.5, f64::from(MIN_EXPONENT + MANTISSA_LOG2));
        let (whole, integer) = math::round(top);
        (exponent[l], offset[l]) = (integer - MANTISSA_LOG2, base[l] * LOG2_E - whole);
    }
    // In a loop of their own, the f64s do not halve the width of the vectors that follow.
    for (row, logs) in raw.iter_mut().zip(logs) {
        *row = lanes(|l| mul_add_f64::<S>(logs[l], LOG2_E, offset[l]) as f32);
    }
    let mut least = [i32::MAX; L];
    for (row, raw) in place[HEADER_SLOTS..].iter_mut().zip(&*raw) {
        *row = lanes(|l| math::mantissa::<S>(raw[l]));
        least = lanes(|l| least[l].min(row[l].to_bits() as i32));
    }
    Scale { exponent, loss: lanes(|l| if least[l] == 0 { 1.0 } else { 0.0 }) }.write(place);
}
