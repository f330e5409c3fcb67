//! One EM update of the reference, as `docs/training.md` states it.

use std::slice::from_ref;

use blockspn::{Method, Variable};
use ndarray::{Array1, Array2, ArrayView1, Axis};

use super::MISSING;
use super::histogram::Histogram;
use super::max_product::MaxProduct;
use super::reference::{LOG_ZERO, Op, Reference};

pub struct Update<'a> {
    pub method: Method,
    pub step: f64,
    pub pseudocount: f64,
    /// Complete rows that give each column its moments and resolution.
    pub sample: &'a Array2<f64>,
    /// The columns of an image. Gaussian ones share their moments and resolution.
    pub pixels: &'a [usize],
    pub data: &'a Array2<f64>,
    pub row_weights: Option<&'a [f64]>,
}

pub struct Outcome {
    /// Per node: the fraction of the rows' weight that reached it, and its new parameters.
    pub nodes: Vec<(f64, Vec<f64>)>,
    pub mean_log_likelihood: f64,
}

#[derive(Clone, Default)]
struct Statistics {
    flow: f64,
    /// The flow of each input of a sum, or of each value or code of a categorical or histogram leaf.
    counts: Vec<f64>,
    /// The flow and the cell of each row that a parametric leaf observed.
    cells: Vec<(f64, f64)>,
}

impl Statistics {
    fn observe(&mut self, variable: Variable, cell: f64, flow: f64) {
        match variable {
            Variable::Categorical(_) | Variable::Histogram => self.counts[cell as usize] += flow,
            _ => self.cells.push((flow, cell)),
        }
    }
}

impl Update<'_> {
    pub fn apply(&self, reference: &Reference) -> Outcome {
        let empty = |slots: &[usize]| Statistics { counts: vec![0.0; slots.len()], ..Statistics::default() };
        let mut statistics: Vec<_> = reference.nodes.iter().map(|node| empty(&node.slots)).collect();
        let (mut total_weight, mut total_log, mut rows) = (0.0, 0.0, 0.0);
        let hard = (self.method == Method::HardEm).then(|| MaxProduct::new(reference));
        for (i, row) in self.data.outer_iter().enumerate() {
            let weight = self.row_weights.map_or(1.0, |weights| weights[i]);
            if weight > 0.0 {
                let log = match &hard {
                    Some(hard) => add_path(hard, row, weight, &mut statistics),
                    None => add_row(reference, row, weight, &mut statistics),
                };
                total_weight += if log > LOG_ZERO { weight } else { 0.0 };
                rows += f64::from(log > LOG_ZERO);
                total_log += weight * log;
            }
        }

        let unobserved = reference.values(Array1::from_elem(self.data.ncols(), MISSING).view());
        let marginal_flows = reference.gradients(&unobserved).into_iter().map(f64::exp);
        let nodes = reference.nodes.iter().zip(statistics).zip(marginal_flows).map(
            |((node, seen), marginal_flow)| {
                let bins = match node.op {
                    Op::Leaf { column, .. } => reference.histograms[column].as_ref(),
                    _ => None,
                };
                if seen.flow == 0.0 {
                    let (old, is_smoothed) =
                        (node.parameters.clone(), self.pseudocount > 0.0 && total_weight > 0.0);
                    return (
                        0.0,
                        bins.filter(|_| is_smoothed).map_or(old.clone(), |bins| with_tails(bins, old)),
                    );
                }
                let mean_flow = seen.flow / total_weight;
                let step = match self.method {
                    Method::EmBlend => self.step,
                    _ => self.step * mean_flow / ((1.0 - self.step) * marginal_flow + self.step * mean_flow),
                };
                let parameters = match node.op {
                    _ if let Some(bins) = bins => {
                        let unit_weight = f64::min(total_weight / rows, 1.0);
                        self.histogram(bins, &node.parameters, &seen, step, unit_weight)
                    }
                    Op::Leaf { column, variable } if !seen.cells.is_empty() => self.parametric(
                        variable,
                        self.sample_of(column, variable).view(),
                        &node.parameters,
                        &seen,
                        step,
                    ),
                    _ => self.weights(&node.parameters, &seen, step),
                };
                (mean_flow, parameters)
            },
        );
        let mean_log_likelihood = if total_log == 0.0 { 0.0 } else { total_log / total_weight };
        Outcome { nodes: nodes.collect(), mean_log_likelihood }
    }

    fn sample_of(&self, column: usize, variable: Variable) -> Array1<f64> {
        let is_pooled = variable == Variable::Gaussian && self.pixels.contains(&column);
        self.sample
            .select(Axis(1), if is_pooled { self.pixels } else { from_ref(&column) })
            .into_iter()
            .collect()
    }

    fn weights(&self, old: &[f64], seen: &Statistics, step: f64) -> Vec<f64> {
        let edges = old.iter().filter(|&&weight| weight > 0.0).count() as f64;
        let estimate = |count: f64| (count + self.pseudocount / edges) / (seen.flow + self.pseudocount);
        let blend = |(&old, &count)| if old > 0.0 { between(old, estimate(count), step) } else { 0.0 };
        old.iter().zip(&seen.counts).map(blend).collect()
    }

    /// Plain EM, and then a move towards the node's own bell curve, and one towards its column's distribution.
    fn histogram(
        &self,
        bins: &Histogram,
        old: &[f64],
        seen: &Statistics,
        step: f64,
        unit_weight: f64,
    ) -> Vec<f64> {
        let mut new = Self { pseudocount: 0.0, ..*self }.weights(old, seen, step);
        if self.pseudocount == 0.0 {
            return new;
        }
        let smooth: Vec<usize> = (0..old.len()).filter(|&code| bins.is_smooth[code]).collect();
        let pull = step * self.step * unit_weight * 128.0;
        let of_smooth = |all: &[f64]| smooth.iter().map(|&code| all[code]).collect::<Vec<_>>();
        for (&code, curve) in smooth.iter().zip(bell_curve(&of_smooth(&bins.marginals), &of_smooth(&new))) {
            new[code] = between(new[code], curve, pull / (seen.flow + pull));
        }
        let to_marginal = step * self.pseudocount / (seen.flow + self.pseudocount);
        let moved = |code: usize| {
            if old[code] > 0.0 { between(new[code], bins.marginals[code], to_marginal) } else { 0.0 }
        };
        with_tails(bins, (0..old.len()).map(moved).collect())
    }

    fn parametric(
        &self,
        variable: Variable,
        column: ArrayView1<f64>,
        old: &[f64],
        seen: &Statistics,
        step: f64,
    ) -> Vec<f64> {
        let smoothing = column.iter().map(|&cell| (self.pseudocount / column.len() as f64, cell));
        let cells = || seen.cells.iter().copied().chain(smoothing.clone());
        let total = seen.flow + self.pseudocount;
        let mean = cells().map(|(flow, cell)| flow * cell).sum::<f64>() / total;
        let variance = cells().map(|(flow, cell)| flow * (cell - mean).powi(2)).sum::<f64>() / total;
        match variable {
            Variable::Binomial(values) => vec![between(old[0], mean / f64::from(values - 1), step)],
            Variable::Poisson => vec![between(old[0], mean, step)],
            _ => {
                let new_mean = between(old[0], mean, step);
                let about_new_mean = |mean: f64, variance: f64| variance + (mean - new_mean).powi(2);
                let deviation = match self.method {
                    Method::EmBlend => between(old[1], variance.sqrt(), step),
                    _ => {
                        between(about_new_mean(old[0], old[1] * old[1]), about_new_mean(mean, variance), step)
                            .sqrt()
                    }
                };
                vec![new_mean, deviation.max(least_deviation(column).min(old[1]))]
            }
        }
    }
}

/// Adds a row's flows, unless it is impossible, and returns its log-likelihood.
fn add_row(reference: &Reference, row: ArrayView1<f64>, weight: f64, statistics: &mut [Statistics]) -> f64 {
    let values = reference.values(row);
    let root = values[reference.root];
    if root == LOG_ZERO {
        return root;
    }
    let (gradients, codes) = (reference.gradients(&values), reference.encode(row));
    for (id, (node, seen)) in reference.nodes.iter().zip(statistics).enumerate() {
        let flow = |log_value: f64| weight * (log_value + gradients[id] - root).exp();
        match node.op {
            Op::Sum(ref inputs) => {
                for ((count, &input), weight) in seen.counts.iter_mut().zip(inputs).zip(&node.parameters) {
                    *count += flow(values[input] + weight.ln());
                }
            }
            Op::Leaf { column, variable } if !row[column].is_nan() => {
                seen.observe(variable, codes[column].0, flow(values[id]))
            }
            _ => continue,
        }
        seen.flow += flow(values[id]);
    }
    root
}

/// Like [`add_row`], but the whole row flows along its max-product path.
fn add_path(hard: &MaxProduct, row: ArrayView1<f64>, weight: f64, statistics: &mut [Statistics]) -> f64 {
    let codes = hard.reference.encode(row);
    for visit in hard.path(row) {
        let seen = &mut statistics[visit.node];
        match hard.reference.nodes[visit.node].op {
            Op::Sum(_) => {
                visit.fractions.iter().for_each(|&(input, fraction)| seen.counts[input] += weight * fraction)
            }
            Op::Leaf { column, variable } if !row[column].is_nan() => {
                seen.observe(variable, codes[column].0, weight)
            }
            _ => continue,
        }
        seen.flow += weight;
    }
    hard.reference.log_likelihood(row)
}

/// Normalised weights, in which a tail that is possible has at least what its column has.
fn with_tails(bins: &Histogram, mut weights: Vec<f64>) -> Vec<f64> {
    for code in [0, weights.len() - 1] {
        weights[code] = if weights[code] > 0.0 { weights[code].max(bins.marginals[code]) } else { 0.0 };
    }
    let total: f64 = weights.iter().sum();
    weights.iter().map(|weight| weight / total).collect()
}

/// The weights, spread over their bins as the normal curve with their mean and variance. The bins lie on the scale where
/// their marginals are standard normal.
fn bell_curve(marginals: &[f64], weights: &[f64]) -> Vec<f64> {
    let (total, mass): (f64, f64) = (marginals.iter().sum(), weights.iter().sum());
    if mass < 1e-15 {
        return weights.to_vec();
    }
    let density = |z: f64| (-z * z / 2.0).exp() / std::f64::consts::TAU.sqrt();
    let (mut rank, mut low) = (0.0, normal_quantile(0.0));
    // The mean and variance of a truncated normal. No bin's variance counts as more than a uniform one's.
    let moments = marginals.iter().map(|marginal| {
        let share = marginal / total;
        rank += share;
        let (from, to) = (low, normal_quantile(rank));
        low = to;
        let mean = (density(from) - density(to)) / share;
        let variance = 1.0 + (from * density(from) - to * density(to)) / share - mean * mean;
        (mean, variance.min((to - from).powi(2) / 12.0))
    });
    let moments: Vec<(f64, f64)> = moments.collect();
    let average = |of: &dyn Fn(f64, f64) -> f64| {
        moments.iter().zip(weights).map(|(&(z, within), weight)| weight * of(z, within)).sum::<f64>() / mass
    };
    let mean = average(&|z, _| z);
    let variance = average(&|z, within| within + (z - mean).powi(2)).max(1e-5);
    let height = |(marginal, &(z, _)): (&f64, &(f64, f64))| {
        marginal * density((z - mean) / variance.sqrt()) / density(z)
    };
    let curve: Vec<f64> = marginals.iter().zip(&moments).map(height).collect();
    let area: f64 = curve.iter().sum();
    curve.iter().map(|height| mass * height / area).collect()
}

/// By bisection, within ±7.
fn normal_quantile(p: f64) -> f64 {
    let halve = |(low, high): (f64, f64), _| {
        let middle = low.midpoint(high);
        if libm::erfc(-middle / std::f64::consts::SQRT_2) < 2.0 * p { (middle, high) } else { (low, middle) }
    };
    (0..40).fold((-7.0, 7.0), halve).0
}

fn between(old: f64, new: f64, step: f64) -> f64 {
    (1.0 - step) * old + step * new
}

fn least_deviation(column: ArrayView1<f64>) -> f64 {
    let mut cells = column.to_vec();
    cells.sort_by(f64::total_cmp);
    cells.dedup();
    let mut spacings: Vec<f64> = cells.windows(2).map(|pair| pair[1] - pair[0]).collect();
    spacings.sort_by(f64::total_cmp);
    (spacings[(spacings.len() - 1) / 2] / 12f64.sqrt()).max(1e-9 * column.std(0.0))
}
