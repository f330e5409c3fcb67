//! Adam (Kingma and Ba, ICLR 2015) on statistics that are the difference of two flows. It runs on the host, with
//! no optional instruction, so that workers on any mix of devices keep equal parameters.

use fearless_simd::{Level, dispatch};

use super::statistics::ParameterSlices;
use super::{Statistics, UpdateRule};
use crate::base::error::Result;
use crate::base::memory;
use crate::base::threads::ThreadPool;
use crate::circuit::{Graph, ParametricColumn};
use crate::leaf::{Component, Moments};
use crate::model::Parameters;
use crate::numeric::math::{self, larger, smaller};

/// How much of the gradient's running mean, and of its square's, an update keeps.
const DECAYS: [f64; 2] = [0.9, 0.999];
/// A gradient per row below this moves its parameter less than a whole step.
const SMALL_GRADIENT: f64 = 1e-8;
/// Running means this small would decay into subnormals.
const NEGLIGIBLE: f64 = 1e-25;
/// Rows that rely on a smaller weight leave the fast path.
const MIN_WEIGHT: f64 = 1e-9;
/// The longest move of a parametric leaf, which keeps a rate or a probability within its bounds.
const LONGEST_MOVE: f64 = 0.5;

/// The running means of one parameter's gradient and of its square.
type AdamMoments = [f32; 2];

pub(crate) struct Adam {
    updates: i32,
    weights: Vec<AdamMoments>,
    components: Vec<[AdamMoments; 2]>,
}

impl Adam {
    /// Roughly the operations of a kernel that one parameter's update takes as long as.
    pub const COST: usize = 200;

    pub fn new(graph: &Graph) -> Result<Self> {
        Ok(Self {
            updates: 0,
            weights: memory::zeros(graph.totals.weights, "the gradients' means")?,
            components: memory::zeros(graph.totals.components, "the gradients' means")?,
        })
    }

    /// Moves the parameters up the gradient that the statistics hold.
    pub(crate) fn adam_step(
        &mut self,
        graph: &Graph,
        (parameters, mut statistics): (&mut Parameters, Statistics),
        rule: &UpdateRule,
        pool: &mut ThreadPool,
    ) {
        self.updates = self.updates.saturating_add(1);
        let [first, second] = DECAYS.map(|decay| 1.0 - libm::pow(decay, self.updates.into()));
        let pace =
            BiasCorrection { per_row: rule.rows.recip(), step: rule.step / first, squares: second.recip() };

        let mut parameters =
            ParameterSlices { weights: &mut parameters.weights, components: &mut parameters.components };
        let mut trends = ParameterSlices { weights: &mut self.weights, components: &mut self.components };
        let mut statistics = statistics.slices();
        let blocks = graph.parameterized_blocks();
        let shares =
            blocks.map(|block| (block, parameters.take(block), statistics.take(block), trends.take(block)));
        let scratches =
            &mut vec![Vec::new(); pool.threads_for(graph.totals.parameters.saturating_mul(Self::COST))];
        pool.for_each(scratches, shares, |scratch, (block, own, tally, trends)| {
            if let Some(family) = block.parametric() {
                for ((leaf, moments), trends) in
                    own.components.iter_mut().zip(tally.components).zip(trends.components)
                {
                    move_leaf((rule, pace), family, leaf, *moments, trends);
                }
            } else {
                scratch.clear();
                scratch.resize(3 * block.width, 0.0);
                let state = (own.weights, tally.weights, trends.weights);
                dispatch!(Level::new(), _ => move_weights((rule.pseudocount, pace), state, scratch));
            }
        });
    }
}

/// What one update's moves have in common, with the running means' start at zero allowed for.
#[derive(Clone, Copy)]
struct BiasCorrection {
    per_row: f64,
    step: f64,
    squares: f64,
}

impl BiasCorrection {
    /// How far a parameter moves, given its gradient over all rows.
    #[inline(always)]
    fn stride(self, gradient: f64, trend: &mut AdamMoments) -> f64 {
        // An outlier's gradient must not overflow when squared.
        let gradient = smaller(larger(gradient * self.per_row, -1e15), 1e15);
        let mean = DECAYS[0] * f64::from(trend[0]) + (1.0 - DECAYS[0]) * gradient;
        let square = DECAYS[1] * f64::from(trend[1]) + (1.0 - DECAYS[1]) * gradient * gradient;
        *trend = [if mean.abs() < NEGLIGIBLE { 0.0 } else { mean as f32 }, larger(square, NEGLIGIBLE) as f32];
        self.step * mean / ((square * self.squares).sqrt() + SMALL_GRADIENT)
    }
}

/// Moves the logs of `[input, node]` weights, and normalises them again. `scratch` is three zeros per node.
#[inline(always)]
fn move_weights(
    (pseudocount, pace): (f64, BiasCorrection),
    (weights, counts, trends): (&mut [f32], &mut [f64], &mut [AdamMoments]),
    scratch: &mut [f64],
) {
    let width = scratch.len() / 3;
    let (flows, rest) = scratch.split_at_mut(width);
    let (smoothings, masses) = rest.split_at_mut(width);
    let masses = &mut masses[..width];
    for (weights, counts) in weights.chunks_exact(width).zip(counts.chunks_exact(width)) {
        for node in 0..width {
            flows[node] += counts[node];
            smoothings[node] += if weights[node] > 0.0 { 1.0 } else { 0.0 };
        }
    }
    smoothings.iter_mut().for_each(|edges| *edges = pseudocount / *edges);

    let rows = weights.chunks_exact(width).zip(counts.chunks_exact_mut(width));
    for ((weights, counts), trends) in rows.zip(trends.chunks_exact_mut(width)) {
        for node in 0..width {
            let weight = f64::from(weights[node]);
            let gradient = counts[node] + smoothings[node] - weight * (flows[node] + pseudocount);
            let moved = weight * math::exp(pace.stride(gradient, &mut trends[node]));
            counts[node] = moved;
            masses[node] += moved;
        }
    }
    masses.iter_mut().for_each(|mass| *mass = mass.recip());
    for (weights, moved) in weights.chunks_exact_mut(width).zip(counts.chunks_exact(width)) {
        for node in 0..width {
            weights[node] =
                larger(moved[node] * masses[node], smaller(weights[node].into(), MIN_WEIGHT)) as f32;
        }
    }
}

/// Moves the mean in units of the leaf's own spread, and the log of a Gaussian's deviation.
fn move_leaf(
    (rule, pace): (&UpdateRule, BiasCorrection),
    ParametricColumn { column, family }: ParametricColumn,
    leaf: &mut Component,
    moments: Moments,
    trends: &mut [AdamMoments; 2],
) {
    let (mean, variance) = (leaf.curve.mean, family.variance(leaf.parameters));
    if variance == 0.0 {
        return;
    }
    let moments = rule.smoothed(column, mean, moments);
    // Near a bound, a count's variance is its distance from it.
    let unit = if family.is_count() { variance.min(variance.sqrt()) } else { variance.sqrt() };
    let mut stride =
        |index: usize, gradient| pace.stride(gradient, &mut trends[index]).clamp(-LONGEST_MOVE, LONGEST_MOVE);
    let shift = unit * stride(0, moments.first * (unit / variance));
    let growth = math::exp(2.0 * stride(1, moments.second / variance - moments.flow));
    let least_deviation = rule.least_deviation(column, variance);
    *leaf = family.component(family.match_moments(mean + shift, variance * growth, least_deviation));
}
