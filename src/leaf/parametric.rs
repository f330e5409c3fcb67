//! What the binomial, Poisson and Gaussian families have in common.

use std::sync::LazyLock;

use bytemuck::{Pod, Zeroable};

use super::block::{LeafBlock, LeafSummary, Moments};
use super::profile::Profile;
use super::range::ValueRange;
use crate::base::error::Result;
use crate::base::random::Rng;

/// A family with one or two parameters. An unused second parameter is 0.
pub(crate) trait ParametricFamily: Sync {
    /// How many parameters a leaf has.
    fn arity(&self) -> usize;

    /// Refuses parameters that describe no distribution.
    fn check(&self, parameters: [f64; 2]) -> Result<()>;

    /// The log density by its textbook formula, for the f64 path.
    fn log_density(&self, parameters: [f64; 2], x: f64) -> f64;

    /// The log density, less [`Self::log_base`], as kernels evaluate it.
    fn curve(&self, parameters: [f64; 2]) -> Curve;

    /// The term of the log density that no parameter touches.
    fn log_base(&self, x: f64) -> f64;

    /// The log probability of a [range](super::range).
    fn log_mass(&self, parameters: [f64; 2], range: ValueRange) -> f64;

    fn variance(&self, parameters: [f64; 2]) -> f64;

    /// A most probable value.
    fn mode(&self, parameters: [f64; 2]) -> f64;

    fn sample(&self, parameters: [f64; 2], rng: &mut Rng) -> f64;

    /// The member of the family nearest to these moments that has not collapsed onto a point.
    fn match_moments(&self, mean: f64, variance: f64, least_deviation: f64) -> [f64; 2];

    /// Random parameters for a model that has seen no data.
    fn draw(&self, rng: &mut Rng) -> [f64; 2];

    /// Random parameters near `cell`, a value that the column holds.
    fn start(&self, cell: f64, column: &Profile, rng: &mut Rng) -> [f64; 2];

    /// The leaf with these parameters.
    fn component(&self, parameters: [f64; 2]) -> Component {
        Component { parameters, curve: self.curve(parameters) }
    }
}

/// A log density as a parabola in `d = x - mean`: `height + d * (slope + d * bend)`.
///
/// One kernel serves every family in this form, and `x` meets the mean in f64 before anything rounds.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Curve {
    pub mean: f64,
    pub height: f64,
    pub slope: f64,
    pub bend: f64,
}

/// One parametric leaf.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Component {
    pub parameters: [f64; 2],
    pub curve: Curve,
}

/// A block of leaves of one parametric family.
pub(crate) struct ParametricLeaves<'a> {
    pub(super) family: &'a dyn ParametricFamily,
    pub(super) components: &'a [Component],
}

impl LeafBlock for ParametricLeaves<'_> {
    fn log_density(&self, node: usize, cell: f64) -> f64 {
        self.family.log_density(self.components[node].parameters, cell)
    }

    fn log_mass(&self, node: usize, range: ValueRange) -> f64 {
        self.family.log_mass(self.components[node].parameters, range)
    }

    fn summary(&self, node: usize) -> LeafSummary {
        let Component { parameters, curve } = self.components[node];
        let mode = self.family.mode(parameters);
        LeafSummary {
            mean: curve.mean,
            variance: self.family.variance(parameters),
            variance_bound: 0.0,
            mode,
            log_mode_density: self.family.log_density(parameters, mode),
        }
    }

    fn sample(&self, node: usize, rng: &mut Rng) -> f64 {
        self.family.sample(self.components[node].parameters, rng)
    }

    fn add_mixture(&self, posterior: &[f64], out: &mut [f64]) {
        for (node, weight) in posterior.iter().enumerate().filter(|(_, weight)| **weight > 0.0) {
            for (value, out) in (0..).zip(&mut *out) {
                *out += weight * self.log_density(node, f64::from(value)).exp();
            }
        }
    }

    fn observe(&self, node: usize, cell: f64, flow: f64, _: &mut [f64], moments: &mut [Moments]) {
        moments[node].add(flow, cell - self.components[node].curve.mean);
    }
}

/// Training keeps a rate or success probability this far from its bounds, so no count becomes impossible.
pub const MIN_RATE: f64 = 1e-12;

/// `ln x`, with a finite stand-in for `ln 0`, which a kernel may then multiply by zero.
pub(super) fn finite_ln(x: f64) -> f64 {
    x.ln().max(-1e200)
}

/// `count * ln p`, where no occurrences of an impossible event are certain.
pub(super) fn log_power(p: f64, count: f64) -> f64 {
    if count == 0.0 { 0.0 } else { count * p.ln() }
}

pub(super) fn log_factorial(count: f64) -> f64 {
    static SMALL: LazyLock<[f64; 1024]> =
        LazyLock::new(|| std::array::from_fn(|n| libm::lgamma(n as f64 + 1.0)));
    SMALL.get(count as usize).copied().unwrap_or_else(|| libm::lgamma(count + 1.0))
}

/// Beside the greatest term of a sum, this one is lost in rounding.
pub const NEGLIGIBLE_TERM: f64 = 1e-17;

/// [`ParametricFamily::log_mass`] for a count, where `ratio(k)` is `p(k + 1) / p(k)`. Summing outward from the
/// range's most probable value keeps far tails accurate, and ends within ten deviations.
pub(super) fn log_count_mass(
    family: &dyn ParametricFamily,
    parameters: [f64; 2],
    ValueRange { low, high, .. }: ValueRange,
    ratio: impl Fn(f64) -> f64,
) -> f64 {
    let top = family.mode(parameters).clamp(low, high);
    let mut total = 1.0;
    let (mut count, mut term) = (top, 1.0);
    while count < high && term > NEGLIGIBLE_TERM {
        (count, term) = (count + 1.0, term * ratio(count));
        total += term;
    }
    (count, term) = (top, 1.0);
    while count > low && term > NEGLIGIBLE_TERM {
        (count, term) = (count - 1.0, term / ratio(count - 1.0));
        total += term;
    }
    let log_top = family.log_density(parameters, top);
    if log_top == f64::NEG_INFINITY { log_top } else { log_top + f64::ln(total) }
}
