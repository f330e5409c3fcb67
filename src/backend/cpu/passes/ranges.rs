//! Leaf values for a tile of ranges.

use fearless_simd::Simd;
use fearless_simd_macros::simd;

use super::tile::Subject;
use crate::backend::cpu::simd::scaled::lanes;
use crate::leaf::range::{LOG_MASS_SCALE, MASS_SCALE, ValueRange};
use crate::leaf::{Leaf, gaussian};
use crate::numeric::math::{self, mul_add_f64};
use crate::plan::Factor;

/// Writes the logs of an element-wise product of leaf blocks. `masses` is scratch memory.
#[simd]
pub(crate) fn sum_logs<S: Simd, const L: usize>(
    _: S,
    subject: Subject,
    factors: &[Factor],
    (cells, weight_starts): (&[[f64; L]], Option<&[usize]>),
    logs: &mut [[f64; L]],
    masses: &mut [[f64; L]],
) {
    logs.fill([0.0; L]);
    for factor in factors {
        let (low, high) = (&cells[factor.column], &cells[subject.variables.len() + factor.column]);
        if low.iter().all(|low| low.is_nan()) {
            continue;
        }
        let weights = weight_starts.map(|starts| &cells[starts[factor.column]..]);
        let Leaf::Parametric(family) = factor.leaf else {
            weigh_values::<S, L>(factor, &subject.parameters.weights, (low, high), weights, masses);
            for (logs, masses) in logs.iter_mut().zip(&*masses) {
                for l in 0..L {
                    let log = math::ln(masses[l]) - LOG_MASS_SCALE;
                    logs[l] += if low[l].is_nan() { 0.0 } else { log };
                }
            }
            continue;
        };
        for (logs, leaf) in logs.iter_mut().zip(&subject.parameters.components[factor.parameters.clone()]) {
            if !family.is_count() {
                for l in 0..L {
                    let log = gaussian::log_mass(leaf.parameters, low[l], high[l]);
                    logs[l] += if low[l].is_nan() { 0.0 } else { log };
                }
                continue;
            }
            for l in (0..L).filter(|&l| !low[l].is_nan()) {
                let weight = weights.map(|weights| move |value: usize| weights[value][l]);
                logs[l] += family.log_mass(
                    leaf.parameters,
                    ValueRange {
                        low: low[l],
                        high: high[l],
                        weights: weight.as_ref().map(|weight| weight as _),
                    },
                );
            }
        }
    }
}

/// The scaled masses of an indicator or categorical block.
#[inline(always)]
fn weigh_values<S: Simd, const L: usize>(
    factor: &Factor,
    parameters: &[f32],
    (low, high): (&[f64; L], &[f64; L]),
    weights: Option<&[[f64; L]]>,
    masses: &mut [[f64; L]],
) {
    if let Leaf::Indicator { first } = factor.leaf {
        for (value, masses) in (first as usize..).zip(masses) {
            *masses = scaled_weights(value, (low, high), weights);
        }
        return;
    }
    masses.fill([0.0; L]);
    let least = low.iter().copied().fold(f64::MAX, f64::min) as usize;
    let most = high.iter().copied().fold(0.0, f64::max) as usize;
    let table = parameters[factor.parameters.clone()].chunks(masses.len()).enumerate();
    for (value, probabilities) in table.take(most + 1).skip(least) {
        let weights = scaled_weights(value, (low, high), weights);
        for (masses, &probability) in masses.iter_mut().zip(probabilities) {
            *masses = lanes(|l| mul_add_f64::<S>(weights[l], probability.into(), masses[l]));
        }
    }
}

#[inline(always)]
fn scaled_weights<const L: usize>(
    value: usize,
    (low, high): (&[f64; L], &[f64; L]),
    weights: Option<&[[f64; L]]>,
) -> [f64; L] {
    let (weights, value) = (weights.map_or(&[1.0; L], |weights| &weights[value]), value as f64);
    lanes(|l| if (low[l] <= value) & (value <= high[l]) { weights[l] * MASS_SCALE } else { 0.0 })
}
