//! A block of histogram leaves.

use rand::RngExt;
use rand_distr::Open01;

use super::bell;
use super::bins::Bins;
use crate::base::random::{self, Rng};
use crate::leaf::block::{LeafBlock, LeafSummary, Moments};
use crate::leaf::categorical::Categoricals;
use crate::leaf::range::ValueRange;

/// It takes codes, as the passes do, and gives back values.
pub(crate) struct HistogramLeaves<'a> {
    pub(in crate::leaf) of_codes: Categoricals<'a>,
    pub(in crate::leaf) bins: Option<&'a Bins>,
}

impl LeafBlock for HistogramLeaves<'_> {
    fn log_density(&self, node: usize, code: f64) -> f64 {
        self.of_codes.log_density(node, code)
    }

    fn log_mass(&self, node: usize, codes: ValueRange) -> f64 {
        self.of_codes.log_mass(node, codes)
    }

    /// The mode is the median of the most probable bin. Comparing densities instead would set them against the
    /// masses of spikes, which depends on the column's units.
    fn summary(&self, node: usize) -> LeafSummary {
        let Some(bins) = self.bins else {
            return LeafSummary {
                mean: 0.0,
                variance: 0.0,
                variance_bound: 0.0,
                mode: f64::NAN,
                log_mode_density: 0.0,
            };
        };
        let masses = self.of_codes.distribution(node);
        let code = random::greatest(masses.clone());
        // Measuring from the likeliest bin keeps the digits of a column with a large offset.
        let origin = bins.moments(code).mean;
        let expectation = |of: &dyn Fn(usize) -> f64| {
            masses.clone().enumerate().map(|(code, mass)| mass * of(code)).sum::<f64>()
                / masses.clone().sum::<f64>()
        };
        let mean = origin + expectation(&|code| bins.moments(code).mean - origin);
        LeafSummary {
            mean,
            variance: expectation(&|code| {
                bins.moments(code).variance + (bins.moments(code).mean - mean).powi(2)
            }),
            variance_bound: 0.0,
            mode: bins.quantile(code, 0.5),
            log_mode_density: self.log_density(node, code as f64),
        }
    }

    fn sample(&self, node: usize, rng: &mut Rng) -> f64 {
        self.bins.map_or(f64::NAN, |bins| {
            bins.quantile(self.of_codes.sample(node, rng) as usize, rng.sample(Open01))
        })
    }

    fn add_mixture(&self, posterior: &[f64], of_codes: &mut [f64]) {
        self.of_codes.add_mixture(posterior, of_codes);
    }

    fn observe(&self, node: usize, code: f64, flow: f64, counts: &mut [f64], moments: &mut [Moments]) {
        self.of_codes.observe(node, code, flow, counts, moments);
    }
}

impl Bins {
    /// A leaf's probabilities for the start of training, up to a factor: a tenth are the column's own, and the rest are
    /// a bell curve over the ranks, near a cell if there is one.
    pub fn start_near(&self, cell: Option<f64>) -> impl Iterator<Item = f64> {
        const PULL: f64 = 0.8;
        const DEVIATION: f64 = 0.6;
        let marginals = self.bell.iter().map(|point| f64::from(point.marginal));
        let code = cell.map(|cell| self.encode_one(cell).0);
        let rank = code.map(|code| {
            marginals.clone().take(code).sum::<f64>() + f64::from(self.bell[code].marginal) / 2.0
        });
        let centre = rank.map(|rank| PULL * bell::normal_quantile(rank));
        let (mut rank, mut below) = (0.0, 0.0);
        marginals.enumerate().map(move |(code, marginal)| {
            let is_tail = code == 0 || code == self.num_codes() - 1;
            rank += marginal;
            let up_to = centre
                .map_or(rank, |centre| bell::normal_cdf((bell::normal_quantile(rank) - centre) / DEVIATION));
            let near = (up_to - std::mem::replace(&mut below, up_to)).max(0.0);
            if is_tail { marginal } else { 0.1 * marginal + 0.9 * near }
        })
    }
}
