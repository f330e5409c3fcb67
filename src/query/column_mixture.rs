//! One column's distribution given a row: the mixture of its leaves, weighted by their flows.

use crate::backend::request::ColumnLeaves;
use crate::base::random;
use crate::circuit::Block;
use crate::leaf::range::ValueRange;
use crate::leaf::{Leaves, Variable};
use crate::model::Model;

/// A Gaussian or Poisson leaf has no mass that an f64 can hold beyond this many deviations, and as many counts.
const REACH: f64 = 200.0;
/// A search for a quantile ends when a step is this small, as a fraction of the narrowest leaf's deviation.
const STEP_TOLERANCE: f64 = 1e-9;

#[derive(Clone, Copy)]
pub(super) struct ColumnMixture<'a> {
    model: &'a Model,
    column: usize,
    leaves: &'a ColumnLeaves,
    /// Those of this column's leaves. They sum to 1 only within rounding.
    flows: &'a [f64],
}

impl<'a> ColumnMixture<'a> {
    /// `flows` are those of a whole answer.
    pub fn new(model: &'a Model, column: usize, leaves: &'a ColumnLeaves, flows: &'a [f64]) -> Self {
        Self { model, column, leaves, flows: &flows[leaves.flows.clone()] }
    }

    /// How many values or codes a column has; 0 if they are not finitely many.
    pub fn num_masses(model: &Model, column: usize) -> usize {
        model.circuit().coded_variables[column].num_values().unwrap_or(0) as usize
    }

    fn variable(self) -> Variable {
        self.model.variables()[self.column]
    }

    /// Each block, with its leaves' flows.
    fn blocks(self) -> impl Iterator<Item = (&'a Block, &'a [f64])> {
        self.leaves.blocks.iter().scan(self.flows, move |rest, &block| {
            let block = &self.model.graph()[block];
            Some((block, rest.split_off(..block.width)?))
        })
    }

    /// Writes the probability of each value or code into the start of `out`, and returns that part.
    pub fn masses(self, out: &mut [f64]) -> &mut [f64] {
        let masses = &mut out[..Self::num_masses(self.model, self.column)];
        if !masses.is_empty() {
            masses.fill(0.0);
            self.blocks().for_each(|(block, flows)| self.model.leaves(block).add_mixture(flows, masses));
            let total: f64 = masses.iter().sum();
            masses.iter_mut().for_each(|mass| *mass /= total);
        }
        masses
    }

    /// The likeliest label other than "any other", or a number's median. `masses` are as [`Self::masses`] gave them.
    pub fn best_guess(self, masses: &[f64]) -> f64 {
        if self.variable().is_number() {
            self.quantile(masses, 0.5)
        } else {
            let listed = self.model.other_code(self.column).map_or(masses.len(), |other| other.max(1));
            random::greatest(masses[..listed].iter().copied()) as f64
        }
    }

    /// The least `x` with `P(cell <= x) >= level`. For level 0, that is the lower end of the possible values.
    pub fn quantile(self, masses: &[f64], level: f64) -> f64 {
        match self.variable() {
            Variable::Indicator(_) | Variable::Categorical(_) | Variable::Binomial(_) => {
                locate(masses, level).0 as f64
            }
            Variable::Histogram => self.model.circuit().bins[self.column].as_ref().map_or(f64::NAN, |bins| {
                let (code, fraction) = locate(masses, level);
                bins.quantile(code, fraction)
            }),
            Variable::Poisson | Variable::Gaussian => self.search(level),
        }
    }

    /// Calls `visit` with each leaf that has flow: its block's leaves, its node and its flow.
    fn for_each_leaf(self, mut visit: impl FnMut(&Leaves, usize, f64)) {
        for (block, flows) in self.blocks() {
            let leaves = self.model.leaves(block);
            flows
                .iter()
                .enumerate()
                .filter(|(_, flow)| **flow > 0.0)
                .for_each(|(node, &flow)| visit(&leaves, node, flow));
        }
    }

    /// The log of the mixture of what each leaf gives as a log.
    fn log_mixture(self, log_of: impl Fn(&Leaves, usize) -> f64) -> f64 {
        // The sum is held relative to the greatest log so far.
        let (mut greatest, mut sum, mut total) = (f64::MIN, 0.0, 0.0);
        self.for_each_leaf(|leaves, node, flow| {
            let log = log_of(leaves, node);
            if log > greatest {
                (greatest, sum) = (log, sum * (greatest - log).exp());
            }
            (sum, total) = (sum + flow * (log - greatest).exp(), total + flow);
        });
        greatest + (sum / total).ln()
    }

    /// Of a Gaussian or Poisson column.
    pub fn log_density(self, cell: f64) -> f64 {
        self.log_mixture(|leaves, node| leaves.log_density(node, cell))
    }

    /// `ln P(low <= cell <= high)`, for a [range](crate::leaf::range) of a Gaussian or Poisson column.
    pub fn log_mass(self, low: f64, high: f64) -> f64 {
        self.log_mixture(|leaves, node| leaves.log_mass(node, ValueRange { low, high, weights: None }))
    }

    /// A quantile of a Gaussian or Poisson column, by Newton's method on the log of the nearer tail. It bisects
    /// wherever a step would leave the bracket, or would not halve the last.
    fn search(self, level: f64) -> f64 {
        let (support, is_whole) = (self.variable().support(), self.variable().domain().whole);
        if level == 0.0 || level == 1.0 {
            return if level == 0.0 { *support.start() } else { *support.end() };
        }
        let unit = f64::from(is_whole);
        // The quantile lies above `low`, and at or below `high`.
        let (mut low, mut high, mut narrowest, mut x) = (f64::MAX, f64::MIN, f64::MAX, 0.0);
        self.for_each_leaf(|leaves, node, flow| {
            let summary = leaves.summary(node);
            let (deviation, reach) = (summary.variance.sqrt(), REACH * (summary.variance.sqrt() + unit));
            (low, high) = (low.min(summary.mean - reach), high.max(summary.mean + reach));
            (narrowest, x) = (narrowest.min(deviation), x + flow * summary.mean);
        });
        if is_whole {
            (low, high) = (low.floor().max(-1.0), high.ceil());
        }
        let mut last_step = f64::INFINITY;
        loop {
            x = if is_whole { x.round().min(high - 1.0).max(low + 1.0) } else { x };
            let (log_tail, log_wanted, sign) = if level <= 0.5 {
                (self.log_mass(*support.start(), x), level.ln(), 1.0)
            } else {
                (self.log_mass(x + unit, *support.end()), (-level).ln_1p(), -1.0)
            };
            let excess = sign * (log_tail - log_wanted);
            (low, high) = if excess >= 0.0 { (low, x) } else { (x, high) };
            let (step, middle) = (-excess * (log_tail - self.log_density(x)).exp(), low.midpoint(high));
            if high - low <= unit || middle <= low || middle >= high {
                return high;
            }
            if !is_whole && step.abs() <= STEP_TOLERANCE * narrowest {
                return x + step;
            }
            let is_useful = (low..=high).contains(&(x + step)) && step.abs() < 0.5 * last_step;
            (x, last_step) = if is_useful { (x + step, step.abs()) } else { (middle, high - middle) };
        }
    }
}

/// The first index with mass at which the masses add up to `level`, and the fraction of its own mass that this takes.
/// Counting from the nearer end keeps the digits of a tail.
fn locate(masses: &[f64], level: f64) -> (usize, f64) {
    let possible = masses.iter().copied().enumerate().filter(|&(_, mass)| mass > 0.0);
    let (mut found, mut passed) = ((0, 0.0), 0.0);
    if level <= 0.5 {
        for (index, mass) in possible {
            (found, passed) = ((index, (level - passed) / mass), passed + mass);
            if passed >= level {
                break;
            }
        }
    } else {
        for (index, mass) in possible.rev() {
            (found, passed) = ((index, 1.0 - (1.0 - level - passed) / mass), passed + mass);
            if passed > 1.0 - level {
                break;
            }
        }
    }
    (found.0, found.1.clamp(0.0, 1.0))
}
