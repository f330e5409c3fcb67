//! Adam (Kingma and Ba, ICLR 2015) on statistics that are the difference of two flows. It runs on the host, and
//! gives the same bits on every instruction set, so that workers on any mix of devices keep equal parameters.

use bytemuck::Zeroable;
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

/// β₁ and β₂: how much of the gradient's running mean, and of its square's, an update keeps.
const MEAN_DECAY: f64 = 0.9;
const SQUARE_DECAY: f64 = 0.999;
/// ε: a gradient per row below this moves its parameter less than a whole step.
const EPSILON: f64 = 1e-8;
/// Running means this small would decay into subnormals.
const NEGLIGIBLE: f64 = 1e-25;
/// The floor of the weights. Rows that rely on a smaller weight take the f64 path.
const MIN_WEIGHT: f64 = 1e-9;
/// The longest move of a parametric leaf, which keeps a rate or a probability within its bounds.
const LONGEST_MOVE: f64 = 0.5;

/// The running means of one parameter's gradient and of its square.
#[derive(Clone, Copy, Zeroable)]
struct AdamMoments {
    mean: f32,
    square: f32,
}

/// Those of a parametric leaf.
#[derive(Clone, Copy, Zeroable)]
struct LeafAdamMoments {
    of_mean: AdamMoments,
    of_log_deviation: AdamMoments,
}

pub(crate) struct Adam {
    updates: i32,
    weights: Vec<AdamMoments>,
    components: Vec<LeafAdamMoments>,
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
    pub fn step(
        &mut self,
        graph: &Graph,
        parameters: &mut Parameters,
        mut statistics: Statistics,
        rule: &UpdateRule,
        pool: &mut ThreadPool,
    ) {
        self.updates = self.updates.saturating_add(1);
        let correction = BiasCorrection::new(rule, self.updates);
        let mut parameters =
            ParameterSlices { weights: &mut parameters.weights, components: &mut parameters.components };
        let mut moments = ParameterSlices { weights: &mut self.weights, components: &mut self.components };
        let mut statistics = statistics.slices();
        let blocks = graph
            .parameterized_blocks()
            .map(|block| (block, parameters.take(block), statistics.take(block), moments.take(block)));
        let scratches =
            &mut vec![Vec::new(); pool.threads_for(graph.totals.parameters.saturating_mul(Self::COST))];
        pool.for_each(scratches, blocks, |scratch, (block, own, statistics, moments)| {
            if let Some(column) = block.parametric() {
                let leaves = own.components.iter_mut().zip(statistics.components);
                for ((leaf, seen), moments) in leaves.zip(moments.components) {
                    move_leaf(rule, correction, column, leaf, *seen, moments);
                }
                return;
            }
            let is_histogram = block.column().is_some_and(|column| rule.bins[column].is_some());
            let (weights, counts) = (own.weights, statistics.weights);
            let closed = if is_histogram { take_closed_tails(block.width, weights, counts) } else { vec![] };
            scratch.clear();
            scratch.resize(3 * block.width, 0.0);
            let pseudocount = if is_histogram { 0.0 } else { rule.pseudocount };
            dispatch!(Level::new(), _ => {
                move_weights(pseudocount, correction, weights, counts, moments.weights, scratch)
            });
            closed.into_iter().for_each(|(at, weight)| weights[at] = weight);
            if let Some(bell) = rule.bell_of(block) {
                // The statistics are a difference of flows, so each node is taken to have had an equal part of the rows.
                let (flows, fraction) = (&mut scratch[..block.width], (block.width as f64).recip());
                flows.fill(rule.rows * fraction);
                rule.smooth_histograms(bell, flows, &|_| fraction, weights);
            }
        });
    }
}

/// Zeroes the weights of a histogram's tails that are below the floor and had no row, and returns them with their places.
/// They sit an update out, because the floor would only ever let them rise.
fn take_closed_tails(width: usize, weights: &mut [f32], counts: &[f64]) -> Vec<(usize, f32)> {
    let tails = (0..width).chain(weights.len() - width..weights.len());
    let take_if_closed = |at: usize| {
        let is_closed = f64::from(weights[at]) < MIN_WEIGHT && counts[at] == 0.0;
        is_closed.then(|| (at, std::mem::take(&mut weights[at])))
    };
    tails.filter_map(take_if_closed).collect()
}

/// The factors of update `t`, which allow for the running means' start at zero.
#[derive(Clone, Copy)]
struct BiasCorrection {
    /// `1 / rows`.
    per_row: f64,
    /// `learning rate / (1 - β₁ᵗ)`.
    step: f64,
    /// `1 / (1 - β₂ᵗ)`.
    square: f64,
}

impl BiasCorrection {
    fn new(rule: &UpdateRule, updates: i32) -> Self {
        let [of_mean, of_square] =
            [MEAN_DECAY, SQUARE_DECAY].map(|decay| 1.0 - libm::pow(decay, updates.into()));
        Self { per_row: rule.rows.recip(), step: rule.step / of_mean, square: of_square.recip() }
    }

    /// Updates a parameter's running means with its gradient over all rows, and returns how far it moves.
    #[inline(always)]
    fn advance(self, gradient: f64, moments: &mut AdamMoments) -> f64 {
        // An outlier's gradient must not overflow when squared.
        let gradient = smaller(larger(gradient * self.per_row, -1e15), 1e15);
        let mean = MEAN_DECAY * f64::from(moments.mean) + (1.0 - MEAN_DECAY) * gradient;
        let square = SQUARE_DECAY * f64::from(moments.square) + (1.0 - SQUARE_DECAY) * gradient * gradient;
        *moments = AdamMoments {
            mean: if mean.abs() < NEGLIGIBLE { 0.0 } else { mean as f32 },
            square: larger(square, NEGLIGIBLE) as f32,
        };
        self.step * mean / ((square * self.square).sqrt() + EPSILON)
    }
}

/// Moves the logs of `[input, node]` weights, and normalises them again. The gradient by a weight's log is
/// `count + pseudocount / edges - weight × (flow + pseudocount)`. `scratch` is three zeros per node.
#[inline(always)]
fn move_weights(
    pseudocount: f64,
    correction: BiasCorrection,
    weights: &mut [f32],
    counts: &mut [f64],
    moments: &mut [AdamMoments],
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

    let of_inputs = weights.chunks_exact(width).zip(counts.chunks_exact_mut(width));
    for ((weights, counts), moments) in of_inputs.zip(moments.chunks_exact_mut(width)) {
        for node in 0..width {
            let weight = f64::from(weights[node]);
            let gradient = counts[node] + smoothings[node] - weight * (flows[node] + pseudocount);
            let moved = weight * math::exp(correction.advance(gradient, &mut moments[node]));
            counts[node] = moved;
            masses[node] += moved;
        }
    }
    masses.iter_mut().for_each(|mass| *mass = mass.recip());

    // A weight is its floor plus a part of `1 - Σ floors`, in proportion to how far it is above that floor. So the
    // weights still sum to 1, however many are lifted. The floor lifts no weight that was set below it, and no zero.
    let floor = |weight: f32| smaller(weight.into(), MIN_WEIGHT);
    let (floors, surpluses) = (&mut flows[..width], &mut smoothings[..width]);
    floors.fill(0.0);
    surpluses.fill(0.0);
    for (weights, moved) in weights.chunks_exact(width).zip(counts.chunks_exact_mut(width)) {
        for node in 0..width {
            moved[node] = larger(moved[node] * masses[node] - floor(weights[node]), 0.0);
            floors[node] += floor(weights[node]);
            surpluses[node] += moved[node];
        }
    }
    let scales = masses;
    for node in 0..width {
        scales[node] = larger(1.0 - floors[node], 0.0) / larger(surpluses[node], f64::MIN_POSITIVE);
    }
    for (weights, surplus) in weights.chunks_exact_mut(width).zip(counts.chunks_exact(width)) {
        for node in 0..width {
            weights[node] = (floor(weights[node]) + surplus[node] * scales[node]) as f32;
        }
    }
}

/// Moves the mean in units of the leaf's own deviation, and the log of a Gaussian's deviation. With `d` the distance
/// from the mean, the gradients are `Σ flow × d / variance` and `Σ flow × (d² / variance - 1)`.
fn move_leaf(
    rule: &UpdateRule,
    correction: BiasCorrection,
    ParametricColumn { column, family }: ParametricColumn,
    leaf: &mut Component,
    seen: Moments,
    moments: &mut LeafAdamMoments,
) {
    let (mean, variance) = (leaf.curve.mean, family.variance(leaf.parameters));
    if variance == 0.0 {
        return;
    }
    let seen = rule.smoothed(column, mean, seen);
    // Near a bound, a count's variance is its distance from it.
    let unit = if family.is_count() { variance.min(variance.sqrt()) } else { variance.sqrt() };
    let advance =
        |gradient, moments| correction.advance(gradient, moments).clamp(-LONGEST_MOVE, LONGEST_MOVE);
    let shift = unit * advance(seen.first * (unit / variance), &mut moments.of_mean);
    let growth = math::exp(2.0 * advance(seen.second / variance - seen.flow, &mut moments.of_log_deviation));
    let least_deviation = rule.least_deviation(column, variance);
    *leaf = family.component(family.match_moments(mean + shift, variance * growth, least_deviation));
}
