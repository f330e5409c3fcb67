//! The rows that a backend declines or that fail the check, done again by the [f64 path](reference).

use super::{Engine, check};
use crate::backend::reference::{self, RowPass};
use crate::backend::request::Request;
use crate::base::error::Result;
use crate::base::memory;
use crate::data::Batch;

impl Engine {
    /// Checks a backend's answers, whose logs rounding may have moved so far, and replaces those that fail.
    pub(super) fn redo(
        &mut self,
        request: Request,
        rounding_bound: f64,
        batch: &Batch,
        out: &mut [f64],
    ) -> Result<()> {
        let answers = out.chunks_mut(request.answer_len(&self.definition.circuit)).enumerate();
        let declined = answers.filter_map(|(position, answer)| {
            (!check::accept(request, answer, rounding_bound)).then(|| (batch.row(position), answer))
        });
        let declined = memory::collect(declined, "working memory")?;
        if declined.is_empty() {
            return Ok(());
        }
        if !matches!(request, Request::Range { .. }) {
            let variables = &self.definition.circuit.variables;
            declined.iter().try_for_each(|(row, _)| batch.data.check_row(*row, variables, None))?;
        }
        let threads = self.reserve_row_passes(declined.len())?;
        let model = self.backend.model()?;
        self.pool.for_each(&mut self.row_passes[..threads], declined.into_iter(), |pass, (row, answer)| {
            pass.answer(model, request, &batch.data, row, answer);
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
            passes().for_each(|(pass, &position)| out[position] = pass.log_root(model));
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
