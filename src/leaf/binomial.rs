//! Binomial leaves: a success probability.

use rand::RngExt;

use super::parametric::{LEAST_RATE, finite_ln, log_count_mass, log_factorial, log_power};
use super::{Curve, Parametric, Profile, Variable};
use crate::base::error::{Result, ensure};
use crate::base::random::Rng;

pub(super) struct Binomial;

fn trials(variable: Variable) -> f64 {
    variable.num_values().map_or(0.0, |values| f64::from(values - 1))
}

/// The log probability of one sequence of trials with this many successes.
fn log_sequence(variable: Variable, p: f64, successes: f64) -> f64 {
    log_power(p, successes) + log_power(1.0 - p, trials(variable) - successes)
}

impl Parametric for Binomial {
    fn arity(&self) -> usize {
        1
    }

    fn check(&self, [p, _]: [f64; 2]) -> Result<()> {
        ensure!((0.0..=1.0).contains(&p), Argument, "the success probability {p:?} is not from 0 to 1");
        Ok(())
    }

    fn log_density(&self, variable: Variable, [p, _]: [f64; 2], x: f64) -> f64 {
        log_sequence(variable, p, x) + self.log_base(variable, x)
    }

    fn curve(&self, variable: Variable, [p, _]: [f64; 2]) -> Curve {
        let mean = trials(variable) * p;
        Curve {
            mean,
            height: log_sequence(variable, p, mean),
            slope: finite_ln(p) - finite_ln(1.0 - p),
            bend: 0.0,
        }
    }

    fn log_base(&self, variable: Variable, x: f64) -> f64 {
        let trials = trials(variable);
        log_factorial(trials) - log_factorial(x) - log_factorial(trials - x)
    }

    fn log_mass(&self, variable: Variable, parameters @ [p, _]: [f64; 2], low: f64, high: f64) -> f64 {
        let (trials, odds) = (trials(variable), p / (1.0 - p));
        log_count_mass((self, variable, parameters), (low, high), |k| odds * (trials - k) / (k + 1.0))
    }

    fn variance(&self, variable: Variable, [p, _]: [f64; 2]) -> f64 {
        trials(variable) * p * (1.0 - p)
    }

    fn mode(&self, variable: Variable, [p, _]: [f64; 2]) -> f64 {
        ((trials(variable) + 1.0) * p).floor().min(trials(variable))
    }

    fn sample(&self, variable: Variable, [p, _]: [f64; 2], rng: &mut Rng) -> f64 {
        rng.sample(rand_distr::Binomial::new(trials(variable) as u64, p).expect("p was checked")) as f64
    }

    fn match_moments(&self, variable: Variable, mean: f64, _: f64, _: f64) -> [f64; 2] {
        [(mean / trials(variable).max(1.0)).clamp(LEAST_RATE, 1.0 - LEAST_RATE), 0.0]
    }

    fn draw(&self, rng: &mut Rng) -> [f64; 2] {
        [rng.random_range(0.05..0.95), 0.0]
    }

    fn start(&self, variable: Variable, cell: f64, column: &Profile, rng: &mut Rng) -> [f64; 2] {
        self.match_moments(variable, column.towards_mean(cell, rng), 0.0, 0.0)
    }
}
