//! The rows that a backend cannot vouch for, done again by the [plain path](super::exact).

use crate::backend::{Backend, Request, reference};
use crate::base::error::Result;
use crate::base::memory;
use crate::base::threads::ThreadPool;
use crate::circuit::Circuit;
use crate::data::Batch;
use crate::plan::Plan;

#[derive(Default)]
pub(super) struct Redoer {
    /// One per thread that has redone a row.
    passes: Vec<reference::Pass>,
}

impl Redoer {
    /// Judges a backend's answers where rounding may drift so far, and replaces those in doubt.
    pub fn redo(
        &mut self,
        (circuit, plan): (&Circuit, &Plan),
        (request, drift): (Request, f64),
        (batch, out): (&Batch, &mut [f64]),
        backend: &mut dyn Backend,
        pool: &mut ThreadPool,
    ) -> Result<()> {
        let answers = out.chunks_mut(request.answer_len(circuit)).enumerate();
        let declined = answers.filter_map(|(position, answer)| {
            (!request.judge(answer, drift)).then(|| (batch.row(position), answer))
        });
        let declined = memory::collect(declined, "working memory")?;
        if declined.is_empty() {
            return Ok(());
        }
        if !matches!(request, Request::Range { .. }) {
            declined.iter().try_for_each(|(row, _)| batch.data.check_row(*row, &circuit.variables, None))?;
        }
        let parameters = backend.parameters()?;
        let threads = self.prepare((circuit, plan), declined.len(), pool)?;
        let model = reference::Subject { circuit, parameters: &parameters };
        pool.for_each(&mut self.passes[..threads], declined.into_iter(), |pass, (row, answer)| {
            pass.answer(model, request, &batch.data, row, answer);
        });
        Ok(())
    }

    /// The same two phases as the fast path: passes row by row, then statistics block by block.
    pub fn redo_statistics(
        &mut self,
        (circuit, plan): (&Circuit, &Plan),
        (batch, out): (&Batch, &mut [f64]),
        backend: &mut dyn Backend,
        pool: &mut ThreadPool,
    ) -> Result<()> {
        let declined = (0..out.len()).filter(|&position| out[position].is_nan());
        let declined = memory::collect(declined, "working memory")?;
        if declined.is_empty() {
            return Ok(());
        }
        let parameters = backend.parameters()?;
        let threads = self.prepare((circuit, plan), declined.len(), pool)?;
        let model = reference::Subject { circuit, parameters: &parameters };
        let graph = &circuit.graph;
        let mut idle = vec![(); threads];
        for group in declined.chunks(threads) {
            pool.for_each(&mut idle, self.passes.iter_mut().zip(group), |(), (pass, &position)| {
                pass.gradients(model, &batch.data, batch.row(position));
            });
            let passes = || self.passes.iter().zip(group);
            passes().for_each(|(pass, &position)| out[position] = pass.log_likelihood(model));
            let mut all = backend.host_statistics()?.slices();
            let shares = graph.parameterized.iter().map(|&id| (&graph[id], all.take(&graph[id])));
            pool.for_each(&mut idle, shares, |(), (block, mut tally)| {
                passes().for_each(|(pass, &position)| {
                    pass.tally(model, block, batch.weight(position), &mut tally)
                });
            });
        }
        Ok(())
    }

    /// Makes sure of buffers for redoing so many rows, and says how many threads to use.
    fn prepare(
        &mut self,
        (circuit, plan): (&Circuit, &Plan),
        rows: usize,
        pool: &ThreadPool,
    ) -> Result<usize> {
        memory::ensure_spare()?;
        let work = rows.saturating_mul(plan.cost).saturating_mul(reference::SLOWDOWN);
        let threads = pool.threads_for(work).min(rows).min(reference::affordable_passes(circuit));
        while self.passes.len() < threads {
            self.passes.push(reference::Pass::new(circuit)?);
        }
        Ok(threads)
    }
}
