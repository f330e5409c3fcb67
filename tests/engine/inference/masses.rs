//! The probability of ranges under the reference, by enumeration and quadrature at its leaves.

use blockspn::Variable;
use ndarray::ArrayView1;

use super::cases::with_cell;
use crate::support::MISSING;
use crate::support::histogram::Histogram;
use crate::support::reference::{LOG_ZERO, Op, Reference, log_density, log_sum};

#[derive(Clone, Copy)]
pub struct Range<'a> {
    /// NaN is open.
    pub low: f64,
    pub high: f64,
    /// One for each value, or none.
    pub weights: &'a [f64],
}

impl Range<'_> {
    pub fn new(low: f64, high: f64) -> Self {
        Self { low, high, weights: &[] }
    }

    pub fn log_weight(&self, value: f64) -> f64 {
        let is_outside = value < self.low || value > self.high;
        if is_outside { LOG_ZERO } else { self.weights.get(value as usize).map_or(0.0, |weight| weight.ln()) }
    }

    pub fn log_mass(&self, variable: Variable, parameters: &[f64]) -> f64 {
        let counts = match variable {
            Variable::Gaussian => {
                return gaussian(parameters, self.low.max(f64::NEG_INFINITY), self.high.min(f64::INFINITY));
            }
            Variable::Poisson => {
                let (rate, reach) = (parameters[0], 50.0 + 12.0 * parameters[0].sqrt());
                let centre = rate.min(self.high).max(self.low).clamp(0.0, 1e15);
                (centre - reach).max(0.0) as u64..(centre + reach) as u64
            }
            _ => 0..variable.num_values().unwrap().into(),
        };
        log_sum(
            counts
                .map(|count| self.log_weight(count as f64) + log_density(variable, parameters, count as f64)),
        )
    }
}

/// The log-probability of a row's cells, and of the ranges that some of its missing cells are given.
pub fn log_mass(reference: &Reference, row: ArrayView1<f64>, ranges: &[Option<Range>]) -> f64 {
    let shares = |(histogram, range): (&Option<Histogram>, &Option<Range>)| {
        Some(histogram.as_ref()?.shares(range.as_ref()?.low, range.as_ref()?.high))
    };
    let shares: Vec<_> = reference.histograms.iter().zip(ranges).map(shares).collect();
    let restrict = |id: usize, log: f64| match reference.nodes[id].op {
        Op::Indicator { column, value } => ranges[column].map_or(log, |range| range.log_weight(value as f64)),
        Op::Leaf { column, .. } if let Some(shares) = &shares[column] => {
            shares.iter().zip(&reference.nodes[id].parameters).map(|(share, p)| share * p).sum::<f64>().ln()
        }
        Op::Leaf { column, variable } => {
            ranges[column].map_or(log, |range| range.log_mass(variable, &reference.nodes[id].parameters))
        }
        _ => log,
    };
    reference.values_with(row, restrict)[reference.root]
}

/// The same, with a range for one column, whatever the row holds there.
pub fn log_mass_of(reference: &Reference, row: ArrayView1<f64>, column: usize, low: f64, high: f64) -> f64 {
    let mut ranges = vec![None; row.len()];
    ranges[column] = Some(Range::new(low, high));
    log_mass(reference, with_cell(row, column, MISSING).view(), &ranges)
}

fn gaussian(parameters: &[f64], low: f64, high: f64) -> f64 {
    let (mean, deviation) = (parameters[0], parameters[1]);
    if low >= high {
        LOG_ZERO
    } else if low < mean && mean < high {
        log_sum([outward(0.0, (mean - low) / deviation), outward(0.0, (high - mean) / deviation)])
    } else {
        outward((low - mean).max(mean - high) / deviation, (high - low) / deviation)
    }
}

/// The log of the standard normal's mass from `start >= 0` over `length`, by Simpson's rule.
fn outward(start: f64, length: f64) -> f64 {
    const STEPS: u32 = 128;
    // At an offset x the log density has fallen by x (start + x / 2): 18 or more at x = 6 or 18 / start.
    let length = length.min(6.0).min(18.0 / start.abs());
    let term = |step: u32| {
        let offset = length * f64::from(step) / f64::from(STEPS);
        let weight = if step.is_multiple_of(STEPS) { 1.0 } else { f64::from(2 + 2 * (step % 2)) };
        weight * (-offset * (start + offset / 2.0)).exp()
    };
    let mean_height = (0..=STEPS).map(term).sum::<f64>() / f64::from(3 * STEPS);
    length.ln() + mean_height.ln() - 0.5 * start * start - 0.5 * std::f64::consts::TAU.ln()
}
