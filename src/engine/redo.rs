//! The rows that a backend declines or that fail the check, done again by the [f64 path](reference).

use super::coding::Coded;
use super::{Engine, check};
use crate::backend::reference::{self, RowPass};
use crate::backend::request::Request;
use crate::base::error::Result;
use crate::base::memory;
use crate::data::Batch;
use crate::model::Model;

impl Engine {
    /// Checks a backend's answers, whose logs rounding may have moved so far, and replaces those that fail.
    pub(super) fn redo(
        &mut self,
        request: Request,
        rounding_bound: f64,
        batch: &Coded,
        out: &mut [f64],
    ) -> Result<()> {
        let answers = out.chunks_mut(request.answer_len(&self.definition.circuit)).enumerate();
        let declined = answers.filter_map(|(position, answer)| {
            (!check::accept(request, answer, rounding_bound, batch.log_factor(position)))
                .then_some((position, answer))
        });
        self.answer_in_f64(request, batch, 1, declined, |pass, model, position, answer| {
            pass.answer(model, request, &batch.rows.data, batch.rows.row(position), answer);
        })
    }

    /// Replaces the first of each pair of logs by their difference. Pairs that fail the check are redone, and subtracted
    /// before they are rounded to f64s.
    pub(super) fn subtract_pairs(
        &mut self,
        request: Request,
        rounding_bound: f64,
        batch: &Coded,
        out: &mut [f64],
    ) -> Result<()> {
        let pairs = (0..).step_by(2).zip(out.chunks_mut(2));
        let declined = pairs.filter_map(|(position, pair)| {
            let is_exact = check::tolerance(pair[0] + batch.log_factor(position)) >= 2.0 * rounding_bound
                && !pair[1].is_nan();
            pair[0] -= pair[1];
            (!is_exact).then_some((position, pair))
        });
        self.answer_in_f64(request, batch, 2, declined, |pass, model, position, pair| {
            let [first, second] = [position, position + 1]
                .map(|own| pass.evaluate(model, request, &batch.rows.data, batch.rows.row(own)));
            pair[0] = first.minus(second);
        })
    }

    /// Refuses any invalid cell in the declined answers' rows, of which each has so many, and then runs `answer` on each.
    fn answer_in_f64<'o>(
        &mut self,
        request: Request,
        batch: &Coded,
        rows_per_answer: usize,
        declined: impl Iterator<Item = (usize, &'o mut [f64])>,
        answer: impl Fn(&mut RowPass, &Model, usize, &mut [f64]) + Sync,
    ) -> Result<()> {
        let declined = memory::collect(declined, "working memory")?;
        if declined.is_empty() {
            return Ok(());
        }
        if !matches!(request, Request::Range(_)) {
            let mut positions = declined.iter().flat_map(|&(first, _)| first..first + rows_per_answer);
            positions
                .try_for_each(|own| {
                    batch.given.data.check_row(batch.given.row(own), &self.definition.circuit.variables, None)
                })
                .map_err(|error| self.definition.name_in(error))?;
        }
        let threads = self.reserve_row_passes(declined.len())?;
        let model = self.backend.model()?;
        self.pool.for_each(&mut self.row_passes[..threads], declined.into_iter(), |pass, (position, out)| {
            answer(pass, model, position, out)
        });
        Ok(())
    }

    /// The E step for the rows whose log-likelihoods are NaN: passes in parallel over rows, and then statistics in
    /// parallel over blocks, so that sums have a fixed order.
    pub(super) fn redo_statistics(&mut self, batch: &Batch, out: &mut [f64]) -> Result<()> {
        let declined = (0..out.len()).filter(|&position| out[position].is_nan());
        let declined = memory::collect(declined, "working memory")?;
        if declined.is_empty() {
            return Ok(());
        }
        let threads = &mut vec![(); self.reserve_row_passes(declined.len())?];
        let model = &self.backend.model()?.clone();
        for group in declined.chunks(threads.len()) {
            self.pool.for_each(threads, self.row_passes.iter_mut().zip(group), |(), (pass, &position)| {
                pass.load(&batch.data, batch.row(position));
                pass.compute_gradients(model);
            });
            let passes = || self.row_passes.iter().zip(group);
            passes().for_each(|(pass, &position)| out[position] = pass.log_root(model).to_f64());
            let mut all = self.backend.host_statistics()?.slices();
            let blocks = model.graph().parameterized_blocks().map(|block| (block, all.take(block)));
            self.pool.for_each(threads, blocks, |(), (block, mut statistics)| {
                for (pass, &position) in passes() {
                    pass.add_statistics(model, block, batch.weight(position), &mut statistics);
                }
            });
        }
        Ok(())
    }

    /// Makes a pass for each thread that redoing so many rows is worth, and returns their number.
    fn reserve_row_passes(&mut self, rows: usize) -> Result<usize> {
        let circuit = &self.definition.circuit;
        let work = rows.saturating_mul(self.definition.plan.cost).saturating_mul(reference::SLOWDOWN);
        let threads = self.pool.threads_for(work).min(rows).min(RowPass::affordable(circuit));
        while self.row_passes.len() < threads {
            self.row_passes.push(RowPass::new(circuit)?);
        }
        Ok(threads)
    }
}
