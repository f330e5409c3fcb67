//! Indicator leaves: node `k` is 1 at the value `first + k`, and 0 elsewhere. They have no parameters.

use super::block::{LeafBlock, LeafSummary, Moments};
use super::range::ValueRange;
use crate::base::random::Rng;

pub(crate) struct Indicators {
    pub(super) first: usize,
}

impl LeafBlock for Indicators {
    fn log_density(&self, node: usize, cell: f64) -> f64 {
        f64::from(cell as usize == self.first + node).ln()
    }

    fn log_mass(&self, node: usize, range: ValueRange) -> f64 {
        let value = self.first + node;
        if range.whole_values().contains(&value) { range.weight(value).ln() } else { f64::NEG_INFINITY }
    }

    fn summary(&self, node: usize) -> LeafSummary {
        let value = (self.first + node) as f64;
        LeafSummary { mean: value, variance: 0.0, variance_bound: 0.0, mode: value, log_mode_density: 0.0 }
    }

    fn sample(&self, node: usize, _: &mut Rng) -> f64 {
        (self.first + node) as f64
    }

    fn add_mixture(&self, posterior: &[f64], out: &mut [f64]) {
        out[self.first..].iter_mut().zip(posterior).for_each(|(out, probability)| *out += probability);
    }

    fn observe(&self, _: usize, _: f64, _: f64, _: &mut [f64], _: &mut [Moments]) {}
}
