//! The rows that a backend cannot vouch for, done again by the [plain path](super::exact).

use crate::backend::{Backend, Question, reference};
use crate::base::error::Result;
use crate::base::memory;
use crate::base::threads::Workers;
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
        (question, drift): (Question, f64),
        (batch, out): (&Batch, &mut [f64]),
        backend: &mut dyn Backend,
        workers: &mut Workers,
    ) -> Result<()> {
        let answers = out.chunks_mut(question.answer_len(circuit)).enumerate();
        let doubtful = answers.filter_map(|(position, answer)| {
            (!question.judge(answer, drift)).then(|| (batch.row(position), answer))
        });
        let doubtful = memory::collect(doubtful, "working memory")?;
        if doubtful.is_empty() {
            return Ok(());
        }
        if !matches!(question, Question::Range { .. }) {
            doubtful.iter().try_for_each(|(row, _)| batch.data.check_row(*row, &circuit.variables, None))?;
        }
        let parameters = backend.parameters()?;
        let threads = self.prepare((circuit, plan), doubtful.len(), workers)?;
        let model = reference::Subject { circuit, parameters: &parameters };
        workers.for_each(&mut self.passes[..threads], doubtful.into_iter(), |pass, (row, answer)| {
            pass.answer(model, question, &batch.data, row, answer);
        });
        Ok(())
    }

    /// The same two phases as the fast path: passes row by row, then statistics block by block.
    pub fn redo_statistics(
        &mut self,
        (circuit, plan): (&Circuit, &Plan),
        (batch, out): (&Batch, &mut [f64]),
        backend: &mut dyn Backend,
        workers: &mut Workers,
    ) -> Result<()> {
        let doubtful = (0..out.len()).filter(|&position| out[position].is_nan());
        let doubtful = memory::collect(doubtful, "working memory")?;
        if doubtful.is_empty() {
            return Ok(());
        }
        let parameters = backend.parameters()?;
        let threads = self.prepare((circuit, plan), doubtful.len(), workers)?;
        let model = reference::Subject { circuit, parameters: &parameters };
        let graph = &model.circuit.graph;
        let mut idle = vec![(); threads];
        for group in doubtful.chunks(threads) {
            workers.for_each(&mut idle, self.passes.iter_mut().zip(group), |(), (pass, &position)| {
                pass.gradients(model, &batch.data, batch.row(position));
            });
            let passes = || self.passes.iter().zip(group);
            passes().for_each(|(pass, &position)| out[position] = pass.log_likelihood(model));
            let mut all = backend.host_statistics()?.share();
            let shares = graph.owners.iter().map(|&id| (&graph[id], all.take(&graph[id])));
            workers.for_each(&mut idle, shares, |(), (block, mut tally)| {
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
        workers: &Workers,
    ) -> Result<usize> {
        memory::ensure_spare()?;
        let work = rows.saturating_mul(plan.cost).saturating_mul(reference::SLOWDOWN);
        let threads = workers.worth(work).min(rows).min(reference::affordable_passes(circuit));
        while self.passes.len() < threads {
            self.passes.push(reference::Pass::new(circuit)?);
        }
        Ok(threads)
    }
}
