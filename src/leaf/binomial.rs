//! Binomial leaves: a success probability.

use rand::RngExt;

use super::parametric::{
    Curve, MIN_RATE, ParametricFamily, finite_ln, log_count_mass, log_factorial, log_power,
};
use super::profile::Profile;
use super::range::ValueRange;
use crate::base::error::{Result, ensure};
use crate::base::random::Rng;
use crate::numeric::math::log_add;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Binomial {
    trials: u32,
}

impl Binomial {
    /// For a variable with so many values.
    pub(super) fn with_values(values: u32) -> Self {
        Self { trials: values.saturating_sub(1) }
    }

    fn trials(self) -> f64 {
        self.trials.into()
    }

    /// `ln(p^k (1 - p)^(n - k))`: the log probability of one sequence of `n` trials with `k` successes.
    fn log_sequence(self, p: f64, successes: f64) -> f64 {
        log_power(p, successes) + log_power(1.0 - p, self.trials() - successes)
    }
}

impl ParametricFamily for Binomial {
    fn arity(&self) -> usize {
        1
    }

    fn check(&self, [p, _]: [f64; 2]) -> Result<()> {
        ensure!((0.0..=1.0).contains(&p), Argument, "the success probability {p:?} is not from 0 to 1");
        Ok(())
    }

    fn log_density(&self, [p, _]: [f64; 2], x: f64) -> f64 {
        self.log_sequence(p, x) + self.log_base(x)
    }

    fn curve(&self, [p, _]: [f64; 2]) -> Curve {
        let mean = self.trials() * p;
        Curve {
            mean,
            height: self.log_sequence(p, mean),
            slope: finite_ln(p) - finite_ln(1.0 - p),
            bend: 0.0,
        }
    }

    fn log_base(&self, x: f64) -> f64 {
        let trials = self.trials();
        log_factorial(trials) - log_factorial(x) - log_factorial(trials - x)
    }

    fn log_mass(&self, parameters @ [p, _]: [f64; 2], range: ValueRange) -> f64 {
        if range.weights.is_some() {
            let values = range.whole_values().filter(|&value| range.weight(value) > 0.0);
            let terms =
                values.map(|value| range.weight(value).ln() + self.log_density(parameters, value as f64));
            return terms.fold(f64::NEG_INFINITY, log_add);
        }
        let (trials, odds) = (self.trials(), p / (1.0 - p));
        log_count_mass(self, parameters, range, |k| odds * (trials - k) / (k + 1.0))
    }

    fn variance(&self, [p, _]: [f64; 2]) -> f64 {
        self.trials() * p * (1.0 - p)
    }

    fn mode(&self, [p, _]: [f64; 2]) -> f64 {
        ((self.trials() + 1.0) * p).floor().min(self.trials())
    }

    fn sample(&self, [p, _]: [f64; 2], rng: &mut Rng) -> f64 {
        rng.sample(rand_distr::Binomial::new(self.trials() as u64, p).expect("p was checked")) as f64
    }

    fn match_moments(&self, mean: f64, _: f64, _: f64) -> [f64; 2] {
        [(mean / self.trials().max(1.0)).clamp(MIN_RATE, 1.0 - MIN_RATE), 0.0]
    }

    fn draw(&self, rng: &mut Rng) -> [f64; 2] {
        [rng.random_range(0.05..0.95), 0.0]
    }

    fn start(&self, cell: f64, column: &Profile, rng: &mut Rng) -> [f64; 2] {
        self.match_moments(column.towards_mean(cell, rng), 0.0, 0.0)
    }
}
