//! A backend's passes, with the rows that it cannot vouch for checked and redone in log space.

mod auto;
mod hard_em;
mod redo;
pub(crate) mod rounding_bound;
mod scores;
pub(crate) mod self_test;

use std::sync::Arc;

pub(crate) use scores::Totals;

use fearless_simd::Level;

use self::auto::Auto;
use self::redo::Redoer;
use self::rounding_bound::Drift;
use crate::backend::cpu::Cpu;
use crate::backend::cuda::Cuda;
use crate::backend::request::tolerance;
use crate::backend::{Backend, Device, DeviceOptions, Quantity, Question, budget, reference};
use crate::base::error::Result;
use crate::base::memory;
use crate::base::team::Team;
use crate::base::threads::Workers;
use crate::circuit::{BlockId, Circuit};
use crate::data::Batch;
use crate::model::{Model, Parameters, SummedOut};
use crate::optim::{Adam, Rule, Statistics};
use crate::plan::Plan;

/// Rows handed to the backend at a time, which bounds the buffers here and finds a bad cell early.
const PIECE_ROWS: usize = 1 << 16;
/// What the engine keeps about each row of a piece, in f64s: its score, and its place on the list to be redone.
const NUMBERS_PER_ROW: usize = 8;

/// One model on one device.
pub(crate) struct Engine {
    circuit: Arc<Circuit>,
    plan: Arc<Plan>,
    drift: Drift,
    /// Of the model's own gradients, once a query has needed it.
    gradient_drift: Option<f64>,
    backend: Box<dyn Backend>,
    workers: Workers,
    redoer: Redoer,
    log_likelihoods: Vec<f64>,
    staging_bytes: usize,
}

impl Engine {
    pub fn new(model: &Model, options: &DeviceOptions) -> Result<Self> {
        let workers = Workers::new(options.threads)?;
        let cpu = || Cpu::new(model, Level::new(), options.memory_limit);
        let backend: Box<dyn Backend> = match options.device {
            Device::Auto => Box::new(Auto::new(cpu(), options)),
            Device::Cpu => Box::new(cpu()),
            Device::Cuda => Box::new(Cuda::new(self_test::usable_gpu(options.cuda_index)?, model, options)?),
        };
        Ok(Self {
            circuit: model.circuit.clone(),
            plan: model.plan.clone(),
            drift: Drift::new(model),
            gradient_drift: None,
            workers,
            backend,
            redoer: Redoer::default(),
            log_likelihoods: Vec::new(),
            staging_bytes: budget::staging_bytes(options.memory_limit),
        })
    }

    pub fn describe(&self) -> String {
        self.backend.describe(&self.workers)
    }

    pub fn load(&mut self, model: &Model) -> Result<()> {
        self.backend.load(model)?;
        (self.circuit, self.plan) = (model.circuit.clone(), model.plan.clone());
        (self.drift, self.gradient_drift) = (Drift::new(model), None);
        self.redoer = Redoer::default();
        Ok(())
    }

    pub fn parameters(&mut self) -> Result<Arc<Parameters>> {
        self.backend.parameters()
    }

    pub fn workers(&mut self) -> &mut Workers {
        &mut self.workers
    }

    /// How many rows to take at a time, if each needs so many f64s on the host.
    pub fn rows_for(&self, numbers: usize) -> usize {
        let row_bytes = (numbers + NUMBERS_PER_ROW) * size_of::<f64>();
        // A power of two fills whole tiles.
        1 << (self.staging_bytes / row_bytes).clamp(1, PIECE_ROWS).ilog2()
    }

    /// Writes an exact answer for each row.
    pub fn ask(&mut self, question: Question, batch: &Batch, out: &mut [f64]) -> Result<()> {
        let drift = match question {
            Question::Nodes { plan, quantity, .. } => self.drift.of(plan, quantity),
            Question::Conditionals | Question::Shares(_) => {
                let find = || memory::ensure_spare().map(|()| self.drift.of(&self.plan, Quantity::Gradient));
                *self.gradient_drift.insert(self.gradient_drift.map_or_else(find, Ok)?)
            }
            _ => self.drift.of_root,
        };
        self.backend.answer(question, batch, out, &mut self.workers)?;
        self.redoer.redo(
            (&self.circuit, &self.plan),
            (question, drift),
            (batch, out),
            &mut *self.backend,
            &mut self.workers,
        )
    }

    pub fn log_likelihood(&mut self, batch: &Batch, out: &mut [f64]) -> Result<()> {
        let rows = self.rows_for(0);
        let Self { circuit, plan, drift, backend, workers, redoer, .. } = self;
        let question = Question::log_likelihood(circuit, plan);
        for (piece, out) in batch.pieces(rows).zip(out.chunks_mut(rows)) {
            backend.answer(question, &piece, out, workers)?;
            if !out.iter().fold(true, |all, &log| all & (tolerance(log) >= drift.of_root)) {
                redoer.redo(
                    (circuit, plan),
                    (question, drift.of_root),
                    (&piece, out),
                    &mut **backend,
                    workers,
                )?;
            }
        }
        Ok(())
    }

    /// Log-likelihoods of pairs of rows, whose difference keeps to the tolerance of the first.
    pub fn log_likelihood_pairs(&mut self, batch: &Batch, out: &mut [f64]) -> Result<()> {
        let Self { circuit, plan, drift, backend, workers, redoer, .. } = self;
        let question = Question::log_likelihood(circuit, plan);
        backend.answer(question, batch, out, workers)?;
        let doubtful =
            out.chunks_mut(2).filter(|pair| pair[0].is_nan() || tolerance(pair[0]) < 2.0 * drift.of_root);
        doubtful.for_each(|pair| pair.fill(f64::NAN));
        redoer.redo((circuit, plan), (question, 0.0), (batch, out), &mut **backend, workers)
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
        let rows = self.rows_for(nodes);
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
            engine.redoer.redo_statistics(
                (&engine.circuit, &engine.plan),
                (piece, out),
                &mut *engine.backend,
                &mut engine.workers,
            )
        })
    }

    /// Like [`Self::accumulate`], but a row counts only along its max-product path.
    pub fn accumulate_hard(&mut self, batch: &Batch, totals: &mut Totals) -> Result<()> {
        let (circuit, parameters) = (self.circuit.clone(), self.backend.parameters()?);
        let summed_out = SummedOut::new(&circuit.graph, &parameters)?;
        let question = hard_em::question(&self.plan, summed_out.as_ref());
        let len = question.answer_len(&circuit);
        let rows = self.rows_for(len).min(batch.len().max(1));
        let mut paths = memory::zeros(rows * len, "the paths")?;
        self.score(batch, totals)?;
        for piece in batch.pieces(rows) {
            let paths = &mut paths[..piece.len() * len];
            self.ask(question, &piece, paths)?;
            let model = reference::Subject { circuit: &circuit, parameters: &parameters };
            hard_em::tally(model, summed_out.as_ref(), &piece, paths, self.backend.host_statistics()?);
        }
        Ok(())
    }

    pub fn update(&mut self, rule: &Rule) -> Result<()> {
        let _spare = self.circuit.graph.spare()?;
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
        let (statistics, _spare) = self.pooled_statistics(team)?;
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
        let (mut parameters, (statistics, _spare)) = (parameters?, self.pooled_statistics(team)?);
        adam.climb(&self.circuit.graph, (&mut parameters, statistics), rule, &mut self.workers);
        team.agree(self.backend.set_parameters(Arc::new(parameters)))
    }

    /// With room for the update that follows.
    fn pooled_statistics(&mut self, team: &mut Team) -> Result<(Statistics, memory::Spare)> {
        let take = |spare| Ok((self.backend.take_statistics(&mut self.workers)?, spare));
        let (mut statistics, spare) = team.agree(self.circuit.graph.spare().and_then(take))?;
        team.sum(&mut statistics.counts)?;
        team.sum(bytemuck::cast_slice_mut(&mut statistics.moments))?;
        Ok((statistics, spare))
    }

    fn add_up(
        &mut self,
        batch: &Batch,
        totals: &mut Totals,
        pass: impl Fn(&mut Self, &Batch, &mut [f64]) -> Result<()>,
    ) -> Result<()> {
        let mut buffer = std::mem::take(&mut self.log_likelihoods);
        for piece in batch.pieces(self.rows_for(0)) {
            memory::reserve(&mut buffer, piece.len(), "working memory")?;
            let buffer = &mut buffer[..piece.len()];
            pass(self, &piece, buffer)?;
            totals.add(&piece, buffer);
        }
        self.log_likelihoods = buffer;
        Ok(())
    }
}
