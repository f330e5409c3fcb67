//! The M step's mathematics, node by node. `docs/training.md` explains it.

use super::Method;
use crate::circuit::{Block, ColumnBins, Kind, ParametricColumn};
use crate::leaf::{Component, Leaf, Moments, Profile};

/// How one update turns statistics into parameters.
#[derive(Clone, Copy)]
pub(crate) struct UpdateRule<'a> {
    pub method: Method,
    pub step: f64,
    /// Rows of smoothing per node.
    pub pseudocount: f64,
    /// Whether the library chose the pseudocount. A parametric leaf's is then multiplied by its column's
    /// [`Profile::local_variance_fraction`]: where clusters lie far apart, even a fraction of a row with the whole
    /// column's variance would widen a narrow leaf many times.
    pub is_pseudocount_chosen: bool,
    /// A categorical leaf gets the pseudocount once for every two of its values, but at most this many times.
    pub sparsity: f64,
    /// The total weight of the rows behind the statistics.
    pub rows: f64,
    /// The weight that a histogram node's flow is compared with: `BELL_ROWS` rows of the whole table, in this batch.
    pub bell_weight: f64,
    pub profiles: &'a [Profile],
    pub bins: &'a [ColumnBins],
}

/// A node's new weights are `keep * old + gain * count + smoothing`, except where they were zero.
#[derive(Clone, Copy, Default)]
pub(crate) struct Blend {
    pub keep: f64,
    pub gain: f64,
    pub smoothing: f64,
}

impl UpdateRule<'_> {
    /// The rule for one block of weights.
    pub(crate) fn for_block(&self, block: &Block) -> Self {
        let Kind::Leaf { column, leaf: Leaf::Categorical { values } } = block.kind else { return *self };
        if self.bins[column].is_some() {
            // A histogram is smoothed after its update, and not evenly.
            return Self { pseudocount: 0.0, ..*self };
        }
        Self { pseudocount: self.pseudocount * (values as f64 / 2.0).clamp(1.0, self.sparsity), ..*self }
    }

    /// Whether a node's step depends on its *marginal flow*: its flow with nothing observed.
    pub(crate) fn needs_marginal_flows(&self) -> bool {
        self.method != Method::EmBlend && self.step < 1.0
    }

    /// How far a node moves towards its estimate: `s f / ((1 - s) m n + s f)`, for the step `s`, its flow `f` in the
    /// batch, its marginal flow `m` and `n` rows. That blends the batch's counts with those that the model expects.
    #[inline]
    pub(super) fn node_step(&self, flow: f64, marginal_flow: f64) -> f64 {
        if !self.needs_marginal_flows() {
            return self.step;
        }
        let seen = self.step * flow;
        if seen > 0.0 { seen / ((1.0 - self.step) * marginal_flow * self.rows + seen) } else { 0.0 }
    }

    /// The blend that moves each weight towards `(count + pseudocount / edges) / (flow + pseudocount)`, for a node
    /// whose `edges` non-zero weights sum to `mass`. Dividing by the mass keeps rounding from adding up over updates.
    /// `None` if no row reached the node.
    #[inline]
    pub(crate) fn blend(&self, flow: f64, marginal_flow: f64, edges: f64, mass: f64) -> Option<Blend> {
        let step = self.node_step(flow, marginal_flow);
        let gain = step / (flow + self.pseudocount);
        (flow > 0.0 && gain.is_finite()).then(|| Blend {
            keep: (1.0 - step) / mass,
            gain,
            smoothing: gain * self.pseudocount / edges,
        })
    }

    /// A leaf's moments about its mean, with the pseudocount's rows added at the column's mean and variance.
    pub(crate) fn smoothed(&self, column: usize, mean: f64, mut moments: Moments) -> Moments {
        let profile = &self.profiles[column];
        let pseudocount = self.pseudocount
            * if self.is_pseudocount_chosen { profile.local_variance_fraction() } else { 1.0 };
        moments.add(pseudocount, profile.mean - mean);
        moments.second += pseudocount * profile.deviation.powi(2);
        moments
    }

    /// Widening a leaf that was set narrower than the floor could lower the likelihood.
    pub(crate) fn least_deviation(&self, column: usize, variance: f64) -> f64 {
        self.profiles[column].least_deviation().min(variance.sqrt())
    }

    /// Moves a leaf towards the moments of its cells: by mixing the two distributions or, under `EmBlend`, by
    /// interpolating the mean and the deviation.
    pub(crate) fn update_leaf(
        &self,
        ParametricColumn { column, family }: ParametricColumn,
        leaf: &mut Component,
        moments: Moments,
        marginal_flow: f64,
    ) {
        if moments.flow < f64::MIN_POSITIVE {
            return;
        }
        let step = self.node_step(moments.flow, marginal_flow);
        let (old_mean, old_variance) = (leaf.curve.mean, family.variance(leaf.parameters));
        let moments = self.smoothed(column, old_mean, moments);
        let shift = moments.first / moments.flow;
        let variance = moments.second / moments.flow - shift * shift;

        let least_deviation = self.least_deviation(column, old_variance);
        let between = |old: f64, new: f64| (1.0 - step) * old + step * new;
        let variance = if self.method == Method::EmBlend {
            between(old_variance.sqrt(), variance.max(0.0).sqrt()).powi(2)
        } else {
            between(old_variance, variance) + step * (1.0 - step) * shift * shift
        };
        let parameters = family.match_moments(old_mean + step * shift, variance, least_deviation);
        *leaf = family.component(parameters);
    }
}
