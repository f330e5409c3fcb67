//! Leaf values for a tile of ranges.

use fearless_simd::Simd;
use fearless_simd_macros::simd;

use super::context::PassContext;
use crate::backend::cpu::simd::lanes::lanes;
use crate::leaf::range::{LOG_MASS_SCALE, MASS_SCALE, RangeLayout, ValueRange};
use crate::leaf::{Leaf, Parametric, gaussian};
use crate::numeric::math::{self, mul_add_f64};
use crate::plan::Factor;

/// One variable's range in each lane. A lower bound of NaN leaves the variable unrestricted.
#[derive(Clone, Copy)]
struct Ranges<'a, const L: usize> {
    low: &'a [f64; L],
    high: &'a [f64; L],
    /// Of the values `low` and `high`.
    end_weights: [&'a [f64; L]; 2],
    /// A slot for each value.
    weights: Option<&'a [[f64; L]]>,
}

impl<const L: usize> Ranges<'_, L> {
    /// A value's weight times [`MASS_SCALE`] where it is in range, and elsewhere 0.
    #[inline(always)]
    fn scaled_weights(self, value: usize) -> [f64; L] {
        let (weights, value) = (self.weights.map_or(&[1.0; L], |weights| &weights[value]), value as f64);
        let [of_low, of_high] = self.end_weights;
        lanes(|l| {
            let at_low = if value == self.low[l] { of_low[l] } else { 1.0 };
            let at_high = if value == self.high[l] { of_high[l] } else { 1.0 };
            let weight = weights[l] * MASS_SCALE * at_low * at_high;
            if (self.low[l] <= value) & (value <= self.high[l]) { weight } else { 0.0 }
        })
    }

    /// Adds the logs of scaled masses, in the lanes that are restricted.
    #[inline(always)]
    fn add_logs(self, masses: &[[f64; L]], logs: &mut [[f64; L]]) {
        for (logs, masses) in logs.iter_mut().zip(masses) {
            for l in 0..L {
                let log = math::ln(masses[l]) - LOG_MASS_SCALE;
                logs[l] += if self.low[l].is_nan() { 0.0 } else { log };
            }
        }
    }
}

/// Writes the logs of an element-wise product of leaf blocks. `masses` is scratch memory.
#[simd]
pub(crate) fn sum_logs<S: Simd, const L: usize>(
    _: S,
    context: PassContext,
    factors: &[Factor],
    cells: &[[f64; L]],
    layout: RangeLayout,
    logs: &mut [[f64; L]],
    masses: &mut [[f64; L]],
) {
    logs.fill([0.0; L]);
    for factor in factors {
        let (low, high) = (&cells[factor.column], &cells[layout.high(factor.column)]);
        if low.iter().all(|low| low.is_nan()) {
            continue;
        }
        let weights = layout.value_weights(factor.column).map(|own| &cells[own]);
        let end_weights =
            layout.end_weights(factor.column).map_or([&[1.0; L]; 2], |ends| ends.map(|at| &cells[at]));
        let ranges = Ranges { low, high, end_weights, weights };
        let components = || &context.parameters.components[factor.parameters.clone()];
        match factor.leaf {
            Leaf::Indicator { first } => {
                for (value, masses) in (first as usize..).zip(&mut *masses) {
                    *masses = ranges.scaled_weights(value);
                }
                ranges.add_logs(masses, logs);
            }
            Leaf::Categorical { .. } => {
                categorical_masses::<S, L>(
                    &context.parameters.weights[factor.parameters.clone()],
                    ranges,
                    masses,
                );
                ranges.add_logs(masses, logs);
            }
            Leaf::Parametric(Parametric::Gaussian) => {
                for (logs, leaf) in logs.iter_mut().zip(components()) {
                    for l in 0..L {
                        let log = gaussian::log_mass(leaf.parameters, low[l], high[l]);
                        logs[l] += if low[l].is_nan() { 0.0 } else { log };
                    }
                }
            }
            // A count's mass is a sum whose length differs from lane to lane.
            Leaf::Parametric(family @ (Parametric::Binomial(_) | Parametric::Poisson)) => {
                for l in (0..L).filter(|&l| !low[l].is_nan()) {
                    let weight = ranges.weights.map(|weights| move |value: usize| weights[value][l]);
                    let range = ValueRange {
                        low: low[l],
                        high: high[l],
                        weights: weight.as_ref().map(|own| own as _),
                    };
                    for (logs, leaf) in logs.iter_mut().zip(components()) {
                        logs[l] += family.log_mass(leaf.parameters, range);
                    }
                }
            }
        }
    }
}

/// `masses[node] = Σ scaled weight(value) × probabilities[value, node]`, over the values that any lane's range holds.
#[inline(always)]
fn categorical_masses<S: Simd, const L: usize>(
    probabilities: &[f32],
    ranges: Ranges<L>,
    masses: &mut [[f64; L]],
) {
    masses.fill([0.0; L]);
    let least = ranges.low.iter().copied().fold(f64::MAX, f64::min) as usize;
    let most = ranges.high.iter().copied().fold(0.0, f64::max) as usize;
    for (value, probabilities) in probabilities.chunks(masses.len()).enumerate().take(most + 1).skip(least) {
        let weights = ranges.scaled_weights(value);
        for (masses, &probability) in masses.iter_mut().zip(probabilities) {
            *masses = lanes(|l| mul_add_f64::<S>(weights[l], probability.into(), masses[l]));
        }
    }
}
