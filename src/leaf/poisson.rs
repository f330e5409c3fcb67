//! Poisson leaves: a rate.

use rand::RngExt;

use super::parametric::{LEAST_RATE, finite_ln, log_count_mass, log_factorial, log_power};
use super::{Curve, Parametric, Profile, Variable};
use crate::base::error::{Result, ensure};
use crate::base::limits::MAX_COUNT;
use crate::base::random::Rng;

pub(super) struct Poisson;

impl Parametric for Poisson {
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

    fn log_density(&self, variable: Variable, [rate, _]: [f64; 2], x: f64) -> f64 {
        log_power(rate, x) - rate + self.log_base(variable, x)
    }

    fn curve(&self, _: Variable, [rate, _]: [f64; 2]) -> Curve {
        Curve { mean: rate, height: log_power(rate, rate) - rate, slope: finite_ln(rate), bend: 0.0 }
    }

    fn log_base(&self, _: Variable, x: f64) -> f64 {
        -log_factorial(x)
    }

    fn log_mass(&self, variable: Variable, parameters @ [rate, _]: [f64; 2], low: f64, high: f64) -> f64 {
        log_count_mass((self, variable, parameters), (low, high), |k| rate / (k + 1.0))
    }

    fn variance(&self, _: Variable, [rate, _]: [f64; 2]) -> f64 {
        rate
    }

    fn mode(&self, _: Variable, [rate, _]: [f64; 2]) -> f64 {
        rate.floor()
    }

    fn sample(&self, _: Variable, [rate, _]: [f64; 2], rng: &mut Rng) -> f64 {
        // Only a rate of zero is refused.
        rand_distr::Poisson::new(rate).map_or(0.0, |counts| rng.sample(counts))
    }

    fn match_moments(&self, _: Variable, mean: f64, _: f64, _: f64) -> [f64; 2] {
        [mean.clamp(LEAST_RATE, MAX_COUNT), 0.0]
    }

    fn draw(&self, rng: &mut Rng) -> [f64; 2] {
        [rng.random_range(0.5..5.0), 0.0]
    }

    fn start(&self, variable: Variable, cell: f64, column: &Profile, rng: &mut Rng) -> [f64; 2] {
        self.match_moments(variable, column.towards_mean(cell, rng), 0.0, 0.0)
    }
}
