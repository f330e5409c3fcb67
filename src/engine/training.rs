//! The E step and the updates, on one worker or several.

use std::sync::Arc;

use fearless_simd::Level;

use super::{Engine, ScoreSum};
use crate::backend::Backend;
use crate::backend::cpu::Cpu;
use crate::backend::request::Request;
use crate::base::error::Result;
use crate::base::memory;
use crate::base::team::Team;
use crate::data::Batch;
use crate::optim::{Adam, Statistics, UpdateRule};

impl Engine {
    /// Adds the rows' log-likelihoods to `scores`.
    pub fn score(&mut self, batch: &Batch, scores: &mut ScoreSum) -> Result<()> {
        self.add_scores(batch, scores, Self::log_likelihood)
    }

    /// The E step over checked rows. It adds their log-likelihoods to `scores`.
    pub fn accumulate(&mut self, batch: &Batch, scores: &mut ScoreSum) -> Result<()> {
        self.add_scores(batch, scores, |engine, piece, out| {
            engine.with_codes(Request::Flows, piece, |engine, piece| {
                engine.backend.accumulate(&piece.rows, out, &mut engine.pool)?;
                engine.redo_statistics(&piece.rows, out)?;
                piece.add_log_factors(out);
                Ok(())
            })
        })
    }

    /// The M step on all workers' statistics. With several workers it runs on the host, with no optional
    /// instruction, so that those on any mix of devices keep equal parameters.
    pub fn em_step(&mut self, rule: &UpdateRule, team: &mut Team) -> Result<()> {
        self.rounding_bound = None;
        if team.is_alone() {
            return self.backend.update(rule, &mut self.pool);
        }
        let statistics = self.summed_statistics(team)?;
        let update = || {
            let mut host = Cpu::new(self.backend.model()?, Level::baseline(), None);
            *host.host_statistics()? = statistics;
            host.update(rule, &mut self.pool)?;
            self.backend.set_parameters(host.model()?.flat_parameters().clone())
        };
        team.agree(update())
    }

    /// A step of Adam on all workers' statistics.
    pub fn adam_step(&mut self, adam: &mut Adam, rule: &UpdateRule, team: &mut Team) -> Result<()> {
        self.rounding_bound = None;
        let mut parameters =
            team.agree(self.backend.model().and_then(|model| model.flat_parameters().try_clone()))?;
        let statistics = self.summed_statistics(team)?;
        adam.step(&self.definition.circuit.graph, &mut parameters, statistics, rule, &mut self.pool);
        team.agree(self.backend.set_parameters(Arc::new(parameters)))
    }

    fn summed_statistics(&mut self, team: &mut Team) -> Result<Statistics> {
        let mut statistics = team.agree(self.backend.take_statistics(&mut self.pool))?;
        team.sum(&mut statistics.counts)?;
        team.sum(bytemuck::cast_slice_mut(&mut statistics.moments))?;
        Ok(statistics)
    }

    /// Runs a pass that writes log-likelihoods, piece by piece, and adds them to `scores`.
    fn add_scores(
        &mut self,
        batch: &Batch,
        scores: &mut ScoreSum,
        pass: impl Fn(&mut Self, &Batch, &mut [f64]) -> Result<()>,
    ) -> Result<()> {
        let mut buffer = std::mem::take(&mut self.log_likelihoods);
        for piece in batch.pieces(self.rows_for(0)) {
            memory::reserve(&mut buffer, piece.len(), "working memory")?;
            let buffer = &mut buffer[..piece.len()];
            pass(self, &piece, buffer)?;
            scores.add(&piece, buffer);
        }
        self.log_likelihoods = buffer;
        Ok(())
    }
}
