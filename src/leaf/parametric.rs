//! What the binomial, Poisson and Gaussian families have in common.

use std::sync::LazyLock;

use bytemuck::{Pod, Zeroable};

use super::{Profile, Variable};
use crate::base::error::Result;
use crate::base::random::Rng;

/// A family with one or two parameters. An unused second parameter is 0.
pub(crate) trait Parametric: Sync {
    /// How many parameters a leaf has.
    fn arity(&self) -> usize;

    /// Refuses parameters that describe no distribution.
    fn check(&self, parameters: [f64; 2]) -> Result<()>;

    /// The log density by its textbook formula, for the exact path.
    fn log_density(&self, variable: Variable, parameters: [f64; 2], x: f64) -> f64;

    /// The log density, less [`Self::log_base`], as kernels evaluate it.
    fn curve(&self, variable: Variable, parameters: [f64; 2]) -> Curve;

    /// The term of the log density that no parameter touches.
    fn log_base(&self, variable: Variable, x: f64) -> f64;

    /// The log probability of `low..=high`, which holds more than a point or, for a count, has whole bounds
    /// within the domain.
    fn log_mass(&self, variable: Variable, parameters: [f64; 2], low: f64, high: f64) -> f64;

    fn variance(&self, variable: Variable, parameters: [f64; 2]) -> f64;

    /// A most probable value.
    fn mode(&self, variable: Variable, parameters: [f64; 2]) -> f64;

    fn sample(&self, variable: Variable, parameters: [f64; 2], rng: &mut Rng) -> f64;

    /// The member of the family nearest to these moments that has not collapsed onto a point.
    fn match_moments(&self, variable: Variable, mean: f64, variance: f64, least_deviation: f64) -> [f64; 2];

    /// Random parameters for a model that has seen no data.
    fn draw(&self, rng: &mut Rng) -> [f64; 2];

    /// Random parameters near `cell`, a value that the column holds.
    fn start(&self, variable: Variable, cell: f64, column: &Profile, rng: &mut Rng) -> [f64; 2];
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

impl Component {
    pub fn new(family: &dyn Parametric, variable: Variable, parameters: [f64; 2]) -> Self {
        Self { parameters, curve: family.curve(variable, parameters) }
    }
}

/// A leaf's sufficient statistics: the sums of `flow * d^k`, with `d` measured from its current mean so
/// that a column's offset cannot cancel its variance.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Moments {
    pub flow: f64,
    pub first: f64,
    pub second: f64,
}

impl Moments {
    pub fn add(&mut self, flow: f64, distance: f64) {
        self.flow += flow;
        self.first += flow * distance;
        self.second += flow * distance * distance;
    }
}

/// Training keeps a rate or success probability this far from its bounds, so no count becomes impossible.
pub const LEAST_RATE: f64 = 1e-12;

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

/// [`Parametric::log_mass`] for a count, where `ratio(k)` is `p(k + 1) / p(k)`. Summing outward from the
/// range's most probable value keeps far tails accurate, and ends within ten deviations.
pub(super) fn log_count_mass(
    (family, variable, parameters): (&dyn Parametric, Variable, [f64; 2]),
    (low, high): (f64, f64),
    ratio: impl Fn(f64) -> f64,
) -> f64 {
    let top = family.mode(variable, parameters).clamp(low, high);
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
    let log_top = family.log_density(variable, parameters, top);
    if log_top == f64::NEG_INFINITY { log_top } else { log_top + f64::ln(total) }
}
