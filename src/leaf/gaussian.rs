//! Gaussian leaves: a mean and a standard deviation.

use rand::RngExt;
use rand_distr::StandardNormal;

use super::{Curve, Parametric, Profile, Variable};
use crate::Result;
use crate::error::ensure;
use crate::limits::MAX_MAGNITUDE;
use crate::random::Rng;

pub const LEAST_DEVIATION: f64 = 1e-75;
/// `ln sqrt(2 pi)`.
pub const LOG_NORMALIZER: f64 = 0.918_938_533_204_672_7;

pub(super) struct Gaussian;

impl Parametric for Gaussian {
    fn arity(&self) -> usize {
        2
    }

    fn check(&self, [mean, deviation]: [f64; 2]) -> Result<()> {
        ensure!(mean.abs() <= MAX_MAGNITUDE, Argument, "the mean {mean:?} is not within ±{MAX_MAGNITUDE:e}");
        ensure!(
            (LEAST_DEVIATION..=MAX_MAGNITUDE).contains(&deviation),
            Argument,
            "the standard deviation {deviation:?} is not from {LEAST_DEVIATION:e} to {MAX_MAGNITUDE:e}"
        );
        Ok(())
    }

    fn log_density(&self, _: Variable, [mean, deviation]: [f64; 2], x: f64) -> f64 {
        -0.5 * ((x - mean) / deviation).powi(2) - deviation.ln() - LOG_NORMALIZER
    }

    fn curve(&self, _: Variable, [mean, deviation]: [f64; 2]) -> Curve {
        Curve { mean, height: -deviation.ln() - LOG_NORMALIZER, slope: 0.0, bend: -0.5 / deviation.powi(2) }
    }

    fn log_base(&self, _: Variable, _: f64) -> f64 {
        0.0
    }

    fn variance(&self, _: Variable, [_, deviation]: [f64; 2]) -> f64 {
        deviation * deviation
    }

    fn match_moments(&self, _: Variable, mean: f64, variance: f64, least_deviation: f64) -> [f64; 2] {
        let deviation = variance.max(0.0).sqrt().max(least_deviation);
        [mean.clamp(-MAX_MAGNITUDE, MAX_MAGNITUDE), deviation.clamp(LEAST_DEVIATION, MAX_MAGNITUDE)]
    }

    fn draw(&self, rng: &mut Rng) -> [f64; 2] {
        [rng.sample(StandardNormal), 1.0]
    }

    fn start(&self, variable: Variable, cell: f64, column: &Profile, rng: &mut Rng) -> [f64; 2] {
        // Unequal deviations part the leaves that start on one value.
        let deviation = column.deviation * rng.random_range(0.4..0.8);
        self.match_moments(variable, cell, deviation * deviation, column.least_deviation())
    }
}
