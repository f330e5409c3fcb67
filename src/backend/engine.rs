//! A backend's passes, with the rows that it cannot vouch for checked and redone in log space.

use std::sync::Arc;

use fearless_simd::Level;

use super::auto::Auto;
use super::cpu::Cpu;
use super::cuda::Cuda;
use super::question::tolerance;
use super::{
    Adam, Backend, Device, DeviceOptions, Quantity, Question, Rule, Statistics, Totals, Workers, exact,
    hard_em,
};
use crate::circuit::{BlockId, Circuit};
use crate::data::Batch;
use crate::model::{Parameters, SummedOut};
use crate::plan::{Drift, Plan};
use crate::{Model, Result, Team, memory};

/// Rows handed to the backend at a time, which bounds the buffers here and finds a bad cell early.
const PIECE_ROWS: usize = 1 << 16;

/// How many rows to take at a time, if each needs so many f64s on the host.
pub(crate) fn rows_for(numbers: usize) -> usize {
    const MOST_NUMBERS: usize = 2 << 20;
    // A power of two fills whole tiles.
    1 << (MOST_NUMBERS / numbers).clamp(1, PIECE_ROWS).ilog2()
}

/// One model on one device.
pub(crate) struct Engine {
    circuit: Arc<Circuit>,
    plan: Arc<Plan>,
    drift: Drift,
    /// Of the model's own gradients, once a query has needed it.
    gradient_drift: Option<f64>,
    backend: Box<dyn Backend>,
    workers: Workers,
    /// One per thread that has redone a row.
    exact: Vec<exact::Pass>,
    log_likelihoods: Vec<f64>,
}

impl Engine {
    pub fn new(model: &Model, options: &DeviceOptions) -> Result<Self> {
        let workers = Workers::new(options.threads)?;
        let cpu = || Cpu::new(model, Level::new(), options.memory_limit);
        let backend: Box<dyn Backend> = match options.device {
            Device::Auto => Box::new(Auto::new(cpu(), options)),
            Device::Cpu => Box::new(cpu()),
            Device::Cuda => Cuda::new(model, options)?,
        };
        Ok(Self {
            circuit: model.circuit.clone(),
            plan: model.plan.clone(),
            drift: Drift::new(model),
            gradient_drift: None,
            workers,
            backend,
            exact: Vec::new(),
            log_likelihoods: Vec::new(),
        })
    }

    pub fn describe(&self) -> String {
        self.backend.describe(&self.workers)
    }

    pub fn load(&mut self, model: &Model) -> Result<()> {
        self.backend.load(model)?;
        (self.circuit, self.plan) = (model.circuit.clone(), model.plan.clone());
        (self.drift, self.gradient_drift) = (Drift::new(model), None);
        self.exact.clear();
        Ok(())
    }

    pub fn parameters(&mut self) -> Result<Arc<Parameters>> {
        self.backend.parameters()
    }

    pub fn workers(&mut self) -> &mut Workers {
        &mut self.workers
    }

    /// Writes an exact answer for each row.
    pub fn ask(&mut self, question: Question, batch: &Batch, out: &mut [f64]) -> Result<()> {
        let drift = match question {
            Question::Nodes { plan, quantity, .. } => self.drift.of(plan, quantity),
            Question::Conditionals | Question::Shares(_) => {
                *self.gradient_drift.get_or_insert_with(|| self.drift.of(&self.plan, Quantity::Gradient))
            }
            _ => self.drift.of_root,
        };
        self.backend.answer(question, batch, out, &mut self.workers)?;
        self.redo(Some(question), drift, batch, out)
    }

    pub fn log_likelihood(&mut self, batch: &Batch, out: &mut [f64]) -> Result<()> {
        for (piece, out) in batch.pieces(PIECE_ROWS).zip(out.chunks_mut(PIECE_ROWS)) {
            self.backend.answer(
                Question::log_likelihood(&self.circuit, &self.plan),
                &piece,
                out,
                &mut self.workers,
            )?;
            self.redo(None, self.drift.of_root, &piece, out)?;
        }
        Ok(())
    }

    /// Log-likelihoods of pairs of rows, whose difference keeps to the tolerance of the first.
    pub fn log_likelihood_pairs(&mut self, batch: &Batch, out: &mut [f64]) -> Result<()> {
        self.backend.answer(
            Question::log_likelihood(&self.circuit, &self.plan),
            batch,
            out,
            &mut self.workers,
        )?;
        let drift = 2.0 * self.drift.of_root;
        let doubtful = out.chunks_mut(2).filter(|pair| pair[0].is_nan() || tolerance(pair[0]) < drift);
        doubtful.for_each(|pair| pair.fill(f64::NAN));
        self.redo(None, 0.0, batch, out)
    }

    /// Calls `sink` with consecutive rows of the logs of some blocks' nodes, as `[row, node]`.
    pub fn node_logs(
        &mut self,
        blocks: &[BlockId],
        quantity: Quantity,
        batch: &Batch,
        mut sink: impl FnMut(&[f64]),
    ) -> Result<()> {
        let graph = &self.circuit.graph;
        let root = (quantity == Quantity::Gradient).then_some(self.circuit.root);
        let plan = Plan::new(graph, &[blocks, root.as_slice()].concat());
        let nodes = graph.total_width(blocks);
        let rows = rows_for(nodes);
        let mut logs = memory::zeros(rows.min(batch.len()) * nodes, "a layer's nodes")?;
        for piece in batch.pieces(rows) {
            let out = &mut logs[..piece.len() * nodes];
            self.ask(Question::Nodes { plan: &plan, blocks, quantity }, &piece, out)?;
            sink(out);
        }
        Ok(())
    }

    /// Adds the rows' log-likelihoods to `totals`.
    pub fn score(&mut self, batch: &Batch, totals: &mut Totals) -> Result<()> {
        self.add_up(batch, totals, Self::log_likelihood)
    }

    /// The E step over checked rows. It adds their log-likelihoods to `totals`.
    pub fn accumulate(&mut self, batch: &Batch, totals: &mut Totals) -> Result<()> {
        self.add_up(batch, totals, |engine, piece, out| {
            engine.backend.accumulate(piece, out, &mut engine.workers)?;
            engine.redo_statistics(piece, out)
        })
    }

    /// Like [`Self::accumulate`], but a row counts only along its max-product path.
    pub fn accumulate_hard(&mut self, batch: &Batch, totals: &mut Totals) -> Result<()> {
        let (circuit, parameters) = (self.circuit.clone(), self.backend.parameters()?);
        let summed_out = SummedOut::new(&circuit.graph, &parameters)?;
        let question = hard_em::question(&self.plan, summed_out.as_ref());
        let len = question.answer_len(&circuit);
        let rows = rows_for(len).min(batch.len().max(1));
        let mut paths = memory::zeros(rows * len, "the paths")?;
        self.score(batch, totals)?;
        for piece in batch.pieces(rows) {
            let paths = &mut paths[..piece.len() * len];
            self.ask(question, &piece, paths)?;
            let model = exact::Subject { circuit: &circuit, parameters: &parameters };
            hard_em::tally(model, summed_out.as_ref(), &piece, paths, self.backend.host_statistics()?);
        }
        Ok(())
    }

    pub fn update(&mut self, rule: &Rule) -> Result<()> {
        self.backend.update(rule, &mut self.workers)
    }

    /// The M step on all workers' statistics. It runs on the host with no optional instruction, so that
    /// workers on any mix of devices keep equal parameters. `shell` makes a model of some parameters.
    pub fn update_together(
        &mut self,
        rule: &Rule,
        team: &mut Team,
        shell: impl Fn(Arc<Parameters>) -> Model,
    ) -> Result<()> {
        let statistics = self.pooled_statistics(team)?;
        let updated = self.backend.parameters().and_then(|parameters| {
            let mut host = Cpu::new(&shell(parameters), Level::baseline(), None);
            *host.host_statistics()? = statistics;
            host.update(rule, &mut self.workers)?;
            self.backend.set_parameters(host.parameters()?)
        });
        team.agree(updated)
    }

    /// A step of Adam on all workers' statistics.
    pub fn climb(&mut self, adam: &mut Adam, rule: &Rule, team: &mut Team) -> Result<()> {
        let parameters = team.agree(self.backend.parameters().and_then(|shared| shared.try_clone()));
        let (mut parameters, statistics) = (parameters?, self.pooled_statistics(team)?);
        adam.climb(&self.circuit.graph, (&mut parameters, statistics), rule, &mut self.workers);
        team.agree(self.backend.set_parameters(Arc::new(parameters)))
    }

    fn pooled_statistics(&mut self, team: &mut Team) -> Result<Statistics> {
        let mut statistics = team.agree(self.backend.take_statistics(&mut self.workers))?;
        team.sum(&mut statistics.counts)?;
        team.sum(bytemuck::cast_slice_mut(&mut statistics.moments))?;
        Ok(statistics)
    }

    fn add_up(
        &mut self,
        batch: &Batch,
        totals: &mut Totals,
        pass: impl Fn(&mut Self, &Batch, &mut [f64]) -> Result<()>,
    ) -> Result<()> {
        let mut buffer = std::mem::take(&mut self.log_likelihoods);
        for piece in batch.pieces(PIECE_ROWS) {
            buffer.resize(piece.len(), 0.0);
            pass(self, &piece, &mut buffer)?;
            totals.add(&piece, &buffer);
        }
        self.log_likelihoods = buffer;
        Ok(())
    }

    /// Judges a backend's answers to a question, or its log-likelihoods, and replaces those in doubt.
    fn redo(&mut self, question: Option<Question>, drift: f64, batch: &Batch, out: &mut [f64]) -> Result<()> {
        if question.is_none() && out.iter().fold(true, |all, &log| all & (tolerance(log) >= drift)) {
            return Ok(());
        }
        let (circuit, plan) = (self.circuit.clone(), self.plan.clone());
        let question = question.unwrap_or(Question::log_likelihood(&circuit, &plan));
        let answers = out.chunks_mut(question.answer_len(&circuit)).enumerate();
        let doubtful: Vec<_> = answers
            .filter_map(|(position, answer)| {
                (!question.judge(answer, drift)).then(|| (batch.row(position), answer))
            })
            .collect();
        if doubtful.is_empty() {
            return Ok(());
        }
        if !matches!(question, Question::Range { .. }) {
            doubtful.iter().try_for_each(|(row, _)| batch.data.check_row(*row, &circuit.variables, None))?;
        }
        let parameters = self.backend.parameters()?;
        let threads = self.prepare_exact(doubtful.len())?;
        let model = exact::Subject { circuit: &circuit, parameters: &parameters };
        self.workers.for_each(&mut self.exact[..threads], doubtful.into_iter(), |pass, (row, answer)| {
            pass.answer(model, question, &batch.data, row, answer);
        });
        Ok(())
    }

    /// The same two phases as the fast path: passes row by row, then statistics block by block.
    fn redo_statistics(&mut self, batch: &Batch, out: &mut [f64]) -> Result<()> {
        let doubtful: Vec<usize> = (0..out.len()).filter(|&position| out[position].is_nan()).collect();
        if doubtful.is_empty() {
            return Ok(());
        }
        let parameters = self.backend.parameters()?;
        let threads = self.prepare_exact(doubtful.len())?;
        let model = exact::Subject { circuit: &self.circuit, parameters: &parameters };
        let graph = &model.circuit.graph;
        let mut idle = vec![(); threads];
        for group in doubtful.chunks(threads) {
            self.workers.for_each(&mut idle, self.exact.iter_mut().zip(group), |(), (pass, &position)| {
                pass.gradients(model, &batch.data, batch.row(position));
            });
            let passes = || self.exact.iter().zip(group);
            passes().for_each(|(pass, &position)| out[position] = pass.log_likelihood(model));
            let mut all = self.backend.host_statistics()?.share();
            let shares = graph.owners.iter().map(|&id| (&graph[id], all.take(&graph[id])));
            self.workers.for_each(&mut idle, shares, |(), (block, mut tally)| {
                passes().for_each(|(pass, &position)| {
                    pass.tally(model, block, batch.weight(position), &mut tally)
                });
            });
        }
        Ok(())
    }

    /// Makes sure of buffers for redoing so many rows, and says how many threads to use.
    fn prepare_exact(&mut self, rows: usize) -> Result<usize> {
        let work = rows.saturating_mul(self.plan.cost).saturating_mul(exact::SLOWDOWN);
        let threads = self.workers.worth(work).min(rows).min(exact::affordable_passes(&self.circuit));
        while self.exact.len() < threads {
            self.exact.push(exact::Pass::new(&self.circuit)?);
        }
        Ok(threads)
    }
}
