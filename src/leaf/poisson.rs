//! Poisson leaves: a rate.

use rand::RngExt;

use super::parametric::{
    Curve, MIN_RATE, ParametricFamily, finite_ln, log_count_mass, log_factorial, log_power,
};
use super::profile::Profile;
use super::range::ValueRange;
use crate::base::error::{Result, ensure};
use crate::base::limits::MAX_COUNT;
use crate::base::random::Rng;

pub(super) struct Poisson;

impl ParametricFamily for Poisson {
    fn arity(&self) -> usize {
        1
    }

    fn check(&self, [rate, _]: [f64; 2]) -> Result<()> {
        ensure!(
            (0.0..=MAX_COUNT).contains(&rate),
            Argument,
            "the rate {rate:?} is not from 0 to {MAX_COUNT}"
        );
        Ok(())
    }

    fn log_density(&self, [rate, _]: [f64; 2], x: f64) -> f64 {
        log_power(rate, x) - rate + self.log_base(x)
    }

    fn curve(&self, [rate, _]: [f64; 2]) -> Curve {
        Curve { mean: rate, height: log_power(rate, rate) - rate, slope: finite_ln(rate), bend: 0.0 }
    }

    fn log_base(&self, x: f64) -> f64 {
        -log_factorial(x)
    }

    fn log_mass(&self, parameters @ [rate, _]: [f64; 2], range: ValueRange) -> f64 {
        log_count_mass(self, parameters, range, |k| rate / (k + 1.0))
    }

    fn variance(&self, [rate, _]: [f64; 2]) -> f64 {
        rate
    }

    fn mode(&self, [rate, _]: [f64; 2]) -> f64 {
        rate.floor()
    }

    fn sample(&self, [rate, _]: [f64; 2], rng: &mut Rng) -> f64 {
        // Only a rate of zero is refused.
        rand_distr::Poisson::new(rate).map_or(0.0, |counts| rng.sample(counts))
    }

    fn match_moments(&self, mean: f64, _: f64, _: f64) -> [f64; 2] {
        [mean.clamp(MIN_RATE, MAX_COUNT), 0.0]
    }

    fn draw(&self, rng: &mut Rng) -> [f64; 2] {
        [rng.random_range(0.5..5.0), 0.0]
    }

    fn start(&self, cell: f64, column: &Profile, rng: &mut Rng) -> [f64; 2] {
        self.match_moments(column.towards_mean(cell, rng), 0.0, 0.0)
    }
}
