//! Gaussian leaves: a mean and a standard deviation.

use rand::RngExt;
use rand_distr::StandardNormal;

use super::parametric::{Curve, ParametricFamily};
use super::profile::Profile;
use super::range::{LOG_MASS_SCALE, MASS_SCALE, ValueRange};
use crate::base::error::{Result, ensure};
use crate::base::limits::MAX_MAGNITUDE;
use crate::base::random::Rng;
use crate::numeric::math::{self, larger, smaller};

pub const MIN_DEVIATION: f64 = 1e-75;
/// `ln sqrt(2 pi)`.
pub const LOG_NORMALIZER: f64 = 0.918_938_533_204_672_7;
/// Bounds are cut off at this many deviations, which keeps their squares finite.
pub const FARTHEST: f64 = 1e150;
/// Where a range's length times one more than its distance is below this, in deviations, its two tails
/// would cancel, and a series about its middle serves.
pub const SHORT_RANGE: f64 = 1e-2;

pub(super) struct Gaussian;

impl ParametricFamily for Gaussian {
    fn arity(&self) -> usize {
        2
    }

    fn check(&self, [mean, deviation]: [f64; 2]) -> Result<()> {
        ensure!(mean.abs() <= MAX_MAGNITUDE, Argument, "the mean {mean:?} is not within ±{MAX_MAGNITUDE:e}");
        ensure!(
            (MIN_DEVIATION..=MAX_MAGNITUDE).contains(&deviation),
            Argument,
            "the standard deviation {deviation:?} is not from {MIN_DEVIATION:e} to {MAX_MAGNITUDE:e}"
        );
        Ok(())
    }

    fn log_density(&self, [mean, deviation]: [f64; 2], x: f64) -> f64 {
        -0.5 * ((x - mean) / deviation).powi(2) - deviation.ln() - LOG_NORMALIZER
    }

    fn curve(&self, [mean, deviation]: [f64; 2]) -> Curve {
        Curve { mean, height: -deviation.ln() - LOG_NORMALIZER, slope: 0.0, bend: -0.5 / deviation.powi(2) }
    }

    fn log_base(&self, _: f64) -> f64 {
        0.0
    }

    fn log_mass(&self, parameters: [f64; 2], range: ValueRange) -> f64 {
        log_mass(parameters, range.low, range.high)
    }

    fn variance(&self, [_, deviation]: [f64; 2]) -> f64 {
        deviation * deviation
    }

    fn mode(&self, [mean, _]: [f64; 2]) -> f64 {
        mean
    }

    fn sample(&self, [mean, deviation]: [f64; 2], rng: &mut Rng) -> f64 {
        mean + deviation * rng.sample::<f64, _>(StandardNormal)
    }

    fn match_moments(&self, mean: f64, variance: f64, least_deviation: f64) -> [f64; 2] {
        let deviation = variance.max(0.0).sqrt().max(least_deviation);
        [mean.clamp(-MAX_MAGNITUDE, MAX_MAGNITUDE), deviation.clamp(MIN_DEVIATION, MAX_MAGNITUDE)]
    }

    fn draw(&self, rng: &mut Rng) -> [f64; 2] {
        [rng.sample(StandardNormal), 1.0]
    }

    fn start(&self, cell: f64, column: &Profile, rng: &mut Rng) -> [f64; 2] {
        // Leaves that start on the same value need unequal deviations, or EM would keep them equal.
        let deviation = column.deviation * rng.random_range(0.4..0.8);
        self.match_moments(cell, deviation * deviation, column.least_deviation())
    }
}

/// The log probability of `low..=high`, to within 1e-8, or the log density if they are equal.
/// Branch-free, so that loops over it vectorise.
#[inline(always)]
pub(crate) fn log_mass([mean, deviation]: [f64; 2], low: f64, high: f64) -> f64 {
    let standard = |distance: f64| smaller(larger(distance * deviation.recip(), -FARTHEST), FARTHEST);
    let (from, to, length) = (standard(low - mean), standard(high - mean), standard(high - low));
    // Mirrored so that most of the range lies above the mean.
    let (near, far) = (larger(from, -to), larger(to, -from));
    let middle = 0.5 * (near + far);
    let near_tail = scaled_tail(near.abs());
    let far_tail = scaled_tail(far) * math::exp(-length * middle);
    let height = -0.5 * near * near;
    let straddling = 1.0 - math::exp(height) * (near_tail + far_tail);
    let (log, mass) = if near < 0.0 { (0.0, straddling) } else { (height, near_tail - far_tail) };

    let series = 1.0 + length * length * (middle * middle - 1.0) * (1.0 / 24.0);
    let short = (
        -0.5 * middle * middle - (LOG_NORMALIZER + LOG_MASS_SCALE),
        (if high == low { 1.0 } else { high - low }) * (MASS_SCALE * deviation.recip()) * series,
    );
    let (log, mass) = if length * (1.0 + middle) < SHORT_RANGE { short } else { (log, mass) };
    log + math::ln(mass)
}

/// `P(Z > x) * exp(x² / 2)` for a standard normal Z and `x >= 0`, with a relative error of 1e-10.
#[inline(always)]
fn scaled_tail(x: f64) -> f64 {
    /// A Chebyshev fit, in powers of `2 t - 1`, of this function over `t`.
    const SERIES: [[f64; 4]; 4] = [
        [0.188821282603938, 0.151974160363707, 0.0967843502038207, 0.0466304693386548],
        [0.0150991430332224, 0.00188499426722113, -0.000869915442690866, -0.00040744710895829],
        [3.32978763248836e-05, 5.71219382770071e-05, -3.75881105218287e-07, -7.87855656563228e-06],
        [2.67892662088112e-08, 7.94714789060811e-07, -2.41334371857924e-08, 0.0],
    ];
    let t = 4.0 / (4.0 + x);
    t * math::polynomial(SERIES, 2.0 * t - 1.0)
}
