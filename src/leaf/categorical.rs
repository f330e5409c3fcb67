//! Categorical leaves: a probability for each value.

use rand::RngExt;

use super::block::{LeafBlock, LeafSummary, Moments};
use super::range::{LOG_MASS_SCALE, MASS_SCALE, ValueRange};
use crate::base::random::{self, Rng};

pub(crate) struct Categoricals<'a> {
    /// `[value, node]`.
    pub(super) probabilities: &'a [f32],
    pub(super) width: usize,
}

impl Categoricals<'_> {
    fn probability(&self, node: usize, value: usize) -> f64 {
        self.probabilities[value * self.width + node].into()
    }

    /// One node's probabilities, value by value.
    pub(super) fn distribution(&self, node: usize) -> impl Iterator<Item = f64> + Clone {
        self.probabilities[node..].iter().step_by(self.width).map(|&probability| probability.into())
    }
}

impl LeafBlock for Categoricals<'_> {
    fn log_density(&self, node: usize, cell: f64) -> f64 {
        self.probability(node, cell as usize).ln()
    }

    fn log_mass(&self, node: usize, range: ValueRange) -> f64 {
        let mass = |value| range.weight(value) * MASS_SCALE * self.probability(node, value);
        range.whole_values().map(mass).sum::<f64>().ln() - LOG_MASS_SCALE
    }

    fn summary(&self, node: usize) -> LeafSummary {
        // The f32 probabilities sum to 1 only within rounding, so an expectation divides by their sum.
        let expectation = |of: &dyn Fn(f64) -> f64| {
            let terms = self.distribution(node).zip(0..).map(|(mass, value)| mass * of(value.into()));
            terms.sum::<f64>() / self.distribution(node).sum::<f64>()
        };
        let (mean, mode) = (expectation(&|value| value), random::greatest(self.distribution(node)));
        LeafSummary {
            mean,
            variance: expectation(&|value| (value - mean).powi(2)),
            variance_bound: 0.0,
            mode: mode as f64,
            log_mode_density: self.probability(node, mode).ln(),
        }
    }

    fn sample(&self, node: usize, rng: &mut Rng) -> f64 {
        random::pick(self.distribution(node), rng.random()) as f64
    }

    fn add_mixture(&self, posterior: &[f64], out: &mut [f64]) {
        // Separate running sums let the products vectorise.
        const SUMS: usize = 8;
        let (groups, rest) = posterior.as_chunks::<SUMS>();
        for (out, of_nodes) in out.iter_mut().zip(self.probabilities.chunks(self.width)) {
            let (own_groups, own_rest) = of_nodes.as_chunks::<SUMS>();
            let mut sums = [0.0; SUMS];
            for (own, weights) in own_groups.iter().zip(groups) {
                sums = std::array::from_fn(|i| sums[i] + f64::from(own[i]) * weights[i]);
            }
            let rest = own_rest.iter().zip(rest).map(|(&own, weight)| f64::from(own) * weight);
            *out += sums.into_iter().chain(rest).sum::<f64>();
        }
    }

    fn observe(&self, node: usize, cell: f64, flow: f64, counts: &mut [f64], _: &mut [Moments]) {
        counts[cell as usize * self.width + node] += flow;
    }
}
