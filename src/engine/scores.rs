//! Rows' log-likelihoods, added up.

use crate::base::error::Result;
use crate::base::team::Team;
use crate::data::Batch;

/// Weighted sums over rows.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ScoreSum {
    /// How many rows have weight and are possible under the model, and their total weight.
    pub rows: usize,
    pub weight: f64,
    log_likelihood: f64,
    has_impossible_row: bool,
}

impl ScoreSum {
    pub(super) fn add(&mut self, batch: &Batch, log_likelihoods: &[f64]) {
        for (position, &log_likelihood) in log_likelihoods.iter().enumerate() {
            self.add_row(batch.weight(position), log_likelihood);
        }
    }

    pub fn add_row(&mut self, weight: f64, log_likelihood: f64) {
        if log_likelihood > f64::NEG_INFINITY {
            self.rows += usize::from(weight > 0.0);
            self.weight += weight;
            self.log_likelihood += weight * log_likelihood;
        } else {
            self.has_impossible_row |= weight > 0.0;
        }
    }

    /// The sums over all workers' rows.
    pub fn summed_over(&self, team: &mut Team) -> Result<Self> {
        let mut sums = [self.rows as f64, self.weight, self.log_likelihood, self.has_impossible_row.into()];
        team.sum(&mut sums)?;
        let [rows, weight, log_likelihood, impossible] = sums;
        Ok(Self { rows: rows as usize, weight, log_likelihood, has_impossible_row: impossible > 0.0 })
    }

    /// The mean log-likelihood; 0 for no rows.
    pub fn mean(&self) -> f64 {
        if self.has_impossible_row { f64::NEG_INFINITY } else { self.mean_of_possible() }
    }

    /// Training cannot change which rows are possible, so this is the figure that it can raise.
    pub fn mean_of_possible(&self) -> f64 {
        if self.weight > 0.0 { self.log_likelihood / self.weight } else { 0.0 }
    }
}
