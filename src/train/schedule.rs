//! The choices that `fit` makes by itself: rows held out, batch, smoothing, step size and when to stop.

use super::{BatchSize, FitOptions};
use crate::leaf::{Leaf, Variable};
use crate::optim::Method;

/// With fewer rows than this, holding some out would cost more than it tells.
const MIN_ROWS_TO_SPLIT: usize = 50;
pub(super) const MAX_HELD_OUT: usize = 20_000;
/// In rows, per node and epoch. At 2, the validation likelihood of nltcs is 0.1 nats worse.
pub(super) const PSEUDOCOUNT: f64 = 0.1;
const GAIN_PER_VARIABLE: f64 = 2e-5;
const FIRST_STEP: f64 = 0.8;
/// Adam's learning rate, where EM would take a step of 1.
const ADAM_SCALE: f64 = 0.1;
const STALLS_PER_CUT: u32 = 3;
const MAX_CUTS: i32 = 5;

/// How many of the rows to hold out for validation.
pub(super) fn held_out_rows(rows: usize) -> usize {
    if rows >= MIN_ROWS_TO_SPLIT { (rows / 10).min(MAX_HELD_OUT) } else { 0 }
}

pub(super) fn batch_rows(rows: usize, batch: BatchSize) -> usize {
    let wanted = match batch {
        BatchSize::Auto => (rows / 8).next_multiple_of(64).clamp(128, 512),
        BatchSize::Rows(wanted) => wanted,
        BatchSize::Fraction(fraction) => (fraction * rows as f64) as usize,
    };
    wanted.clamp(1, rows)
}

/// How many times as many parameters the median variable's leaves have as a binary one's, up to 128. Each is then seen so
/// much less often, and needs more smoothing and a longer memory of earlier batches.
pub(super) fn sparsity(variables: &[Variable]) -> f64 {
    let values = |variable: &Variable| match variable.leaf() {
        Leaf::Categorical { values } => values.clamp(2, 256) as u32,
        Leaf::Indicator { .. } | Leaf::Parametric(_) => 2,
    };
    let mut all: Vec<u32> = variables.iter().map(values).collect();
    f64::from(*all.select_nth_unstable((variables.len() - 1) / 2).1) / 2.0
}

/// The step size of each update, and the end of open-ended training.
pub(super) struct Schedule {
    num_iter: Option<usize>,
    /// The step of a schedule that does not fall.
    fixed_step: Option<f64>,
    /// Of the steps that do fall.
    scale: f64,
    /// By how many more halvings they end lower than for binary variables.
    halvings: f64,
    /// Gains below this many nats per row are no reason to go on.
    tolerance: f64,
    /// The last score that was a gain.
    last_gain: f64,
    /// Validations since then.
    stalls: u32,
    /// How often the step has been cut.
    cuts: i32,
}

impl Schedule {
    pub fn new(options: &FitOptions, is_full_batch: bool, variables: &[Variable]) -> Self {
        let is_em = options.em.method != Method::Discriminative;
        Self {
            num_iter: options.num_iter,
            fixed_step: options.step_size.or((is_em && is_full_batch).then_some(1.0)),
            scale: if is_em { 1.0 } else { ADAM_SCALE },
            halvings: if is_em { 0.5 * libm::log2(sparsity(variables)) } else { 0.0 },
            tolerance: GAIN_PER_VARIABLE * if is_em { variables.len() as f64 } else { 1.0 },
            last_gain: f64::NEG_INFINITY,
            stalls: 0,
            cuts: 0,
        }
    }

    pub fn step(&self, iteration: usize) -> f64 {
        match self.num_iter {
            Some(count) => self.step_after(iteration as f64 / (count - 1).max(1) as f64),
            None => self.fixed_step.unwrap_or(self.scale * FIRST_STEP * 0.5f64.powi(self.cuts)),
        }
    }

    /// The step once a fraction of a fixed amount of training is done.
    pub fn step_after(&self, done: f64) -> f64 {
        self.fixed_step.unwrap_or(self.scale * (0.9 - 0.85 * done) * libm::exp2(-self.halvings * done))
    }

    /// Takes a validation score, and says whether open-ended training has converged.
    pub fn has_converged(&mut self, score: f64) -> bool {
        if score > self.last_gain + self.tolerance {
            (self.last_gain, self.stalls) = (score, 0);
        } else {
            self.stalls += 1;
        }
        if self.fixed_step.is_some() {
            return self.num_iter.is_none() && self.stalls >= 10;
        }
        if self.stalls >= STALLS_PER_CUT {
            (self.cuts, self.stalls) = (self.cuts + 1, 0);
        }
        self.num_iter.is_none() && self.cuts > MAX_CUTS + self.halvings as i32
    }
}
