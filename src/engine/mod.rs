//! A backend's passes, with the rows that it cannot vouch for checked and redone in log space.

mod auto;
mod hard_em;
mod redo;
pub(crate) mod rounding_bound;
mod scores;
pub(crate) mod self_test;

use std::sync::Arc;

pub(crate) use scores::ScoreSum;

use fearless_simd::Level;

use self::auto::Auto;
use self::redo::Redoer;
use self::rounding_bound::RoundingBound;
use crate::backend::cpu::Cpu;
use crate::backend::cuda::Cuda;
use crate::backend::request::tolerance;
use crate::backend::{Backend, Device, DeviceOptions, Quantity, Request, budget, reference};
use crate::base::error::Result;
use crate::base::memory;
use crate::base::team::Team;
use crate::base::threads::ThreadPool;
use crate::circuit::BlockId;
use crate::data::Batch;
use crate::model::{Definition, Model, Parameters, SummedOut};
use crate::optim::{Adam, Statistics, UpdateRule};
use crate::plan::Plan;

/// Rows handed to the backend at a time, which bounds the buffers here and finds a bad cell early.
const PIECE_ROWS: usize = 1 << 16;
/// What the engine keeps about each row of a piece, in f64s: its score, and its place on the list to be redone.
const NUMBERS_PER_ROW: usize = 8;

/// One model on one device.
pub(crate) struct Engine {
    definition: Definition,
    drift: RoundingBound,
    /// Of the model's own gradients, once a query has needed it.
    gradient_drift: Option<f64>,
    backend: Box<dyn Backend>,
    pool: ThreadPool,
    redoer: Redoer,
    log_likelihoods: Vec<f64>,
    staging_bytes: usize,
}

impl Engine {
    pub fn new(model: &Model, options: &DeviceOptions) -> Result<Self> {
        let pool = ThreadPool::new(options.threads)?;
        let cpu = || Cpu::new(model, Level::new(), options.memory_limit);
        let backend: Box<dyn Backend> = match options.device {
            Device::Auto => Box::new(Auto::new(cpu(), options)),
            Device::Cpu => Box::new(cpu()),
            Device::Cuda => Box::new(Cuda::new(self_test::usable_gpu(options.cuda_index)?, model, options)?),
        };
        Ok(Self {
            definition: model.definition().clone(),
            drift: RoundingBound::new(model),
            gradient_drift: None,
            pool,
            backend,
            redoer: Redoer::default(),
            log_likelihoods: Vec::new(),
            staging_bytes: budget::staging_bytes(options.memory_limit),
        })
    }

    pub fn describe(&self) -> String {
        self.backend.describe(&self.pool)
    }

    pub fn load(&mut self, model: &Model) -> Result<()> {
        self.backend.load(model)?;
        self.definition = model.definition().clone();
        (self.drift, self.gradient_drift) = (RoundingBound::new(model), None);
        self.redoer = Redoer::default();
        Ok(())
    }

    pub fn parameters(&mut self) -> Result<Arc<Parameters>> {
        self.backend.parameters()
    }

    pub fn pool(&mut self) -> &mut ThreadPool {
        &mut self.pool
    }

    /// How many rows to take at a time, if each needs so many f64s on the host.
    pub fn rows_for(&self, numbers: usize) -> usize {
        let row_bytes = (numbers + NUMBERS_PER_ROW) * size_of::<f64>();
        // A power of two fills whole tiles.
        1 << (self.staging_bytes / row_bytes).clamp(1, PIECE_ROWS).ilog2()
    }

    /// Writes an exact answer for each row.
    pub fn ask(&mut self, request: Request, batch: &Batch, out: &mut [f64]) -> Result<()> {
        let drift = match request {
            Request::Nodes { plan, quantity, .. } => self.drift.of(plan, quantity),
            Request::Conditionals | Request::LeafPosterior(_) => {
                let find = || {
                    memory::ensure_spare().map(|()| self.drift.of(&self.definition.plan, Quantity::Gradient))
                };
                *self.gradient_drift.insert(self.gradient_drift.map_or_else(find, Ok)?)
            }
            _ => self.drift.of_root,
        };
        self.backend.answer(request, batch, out, &mut self.pool)?;
        self.redoer.redo(
            (&self.definition.circuit, &self.definition.plan),
            (request, drift),
            (batch, out),
            &mut *self.backend,
            &mut self.pool,
        )
    }

    pub fn log_likelihood(&mut self, batch: &Batch, out: &mut [f64]) -> Result<()> {
        let rows = self.rows_for(0);
        let Self { definition: Definition { circuit, plan, .. }, drift, backend, pool, redoer, .. } = self;
        let request = Request::log_likelihood(circuit, plan);
        for (piece, out) in batch.pieces(rows).zip(out.chunks_mut(rows)) {
            backend.answer(request, &piece, out, pool)?;
            if !out.iter().fold(true, |all, &log| all & (tolerance(log) >= drift.of_root)) {
                redoer.redo(
                    (circuit, plan),
                    (request, drift.of_root),
                    (&piece, out),
                    &mut **backend,
                    pool,
                )?;
            }
        }
        Ok(())
    }

    /// Log-likelihoods of pairs of rows, whose difference keeps to the tolerance of the first.
    pub fn log_likelihood_pairs(&mut self, batch: &Batch, out: &mut [f64]) -> Result<()> {
        let Self { definition: Definition { circuit, plan, .. }, drift, backend, pool, redoer, .. } = self;
        let request = Request::log_likelihood(circuit, plan);
        backend.answer(request, batch, out, pool)?;
        let declined =
            out.chunks_mut(2).filter(|pair| pair[0].is_nan() || tolerance(pair[0]) < 2.0 * drift.of_root);
        declined.for_each(|pair| pair.fill(f64::NAN));
        redoer.redo((circuit, plan), (request, 0.0), (batch, out), &mut **backend, pool)
    }

    /// Calls `sink` with consecutive rows of the logs of some blocks' nodes, as `[row, node]`.
    pub fn node_logs(
        &mut self,
        blocks: &[BlockId],
        quantity: Quantity,
        batch: &Batch,
        mut sink: impl FnMut(&[f64]),
    ) -> Result<()> {
        let graph = &self.definition.circuit.graph;
        let root = (quantity == Quantity::Gradient).then_some(self.definition.circuit.root);
        let plan = Plan::new(graph, &[blocks, root.as_slice()].concat());
        let nodes = graph.total_width(blocks);
        let rows = self.rows_for(nodes);
        let mut logs = memory::zeros(rows.min(batch.len()) * nodes, "a layer's nodes")?;
        for piece in batch.pieces(rows) {
            let out = &mut logs[..piece.len() * nodes];
            self.ask(Request::Nodes { plan: &plan, blocks, quantity }, &piece, out)?;
            sink(out);
        }
        Ok(())
    }

    /// Adds the rows' log-likelihoods to `totals`.
    pub fn score(&mut self, batch: &Batch, totals: &mut ScoreSum) -> Result<()> {
        self.add_up(batch, totals, Self::log_likelihood)
    }

    /// The E step over checked rows. It adds their log-likelihoods to `totals`.
    pub fn accumulate(&mut self, batch: &Batch, totals: &mut ScoreSum) -> Result<()> {
        self.add_up(batch, totals, |engine, piece, out| {
            engine.backend.accumulate(piece, out, &mut engine.pool)?;
            engine.redoer.redo_statistics(
                (&engine.definition.circuit, &engine.definition.plan),
                (piece, out),
                &mut *engine.backend,
                &mut engine.pool,
            )
        })
    }

    /// Like [`Self::accumulate`], but a row counts only along its max-product path.
    pub fn accumulate_hard(&mut self, batch: &Batch, totals: &mut ScoreSum) -> Result<()> {
        let (circuit, parameters) = (self.definition.circuit.clone(), self.backend.parameters()?);
        let summed_out = SummedOut::new(&circuit.graph, &parameters)?;
        let request = hard_em::request(&self.definition.plan, summed_out.as_ref());
        let len = request.answer_len(&circuit);
        let rows = self.rows_for(len).min(batch.len().max(1));
        let mut paths = memory::zeros(rows * len, "the paths")?;
        self.score(batch, totals)?;
        for piece in batch.pieces(rows) {
            let paths = &mut paths[..piece.len() * len];
            self.ask(request, &piece, paths)?;
            let model = reference::Subject { circuit: &circuit, parameters: &parameters };
            hard_em::tally(model, summed_out.as_ref(), &piece, paths, self.backend.host_statistics()?);
        }
        Ok(())
    }

    pub fn update(&mut self, rule: &UpdateRule) -> Result<()> {
        let _spare = self.definition.circuit.graph.spare()?;
        self.backend.update(rule, &mut self.pool)
    }

    /// The M step on all workers' statistics. It runs on the host with no optional instruction, so that
    /// workers on any mix of devices keep equal parameters.
    pub fn update_together(&mut self, rule: &UpdateRule, team: &mut Team) -> Result<()> {
        let (statistics, _spare) = self.pooled_statistics(team)?;
        let updated = self.backend.parameters().and_then(|parameters| {
            let mut host = Cpu::new(&self.definition.clone().with(parameters), Level::baseline(), None);
            *host.host_statistics()? = statistics;
            host.update(rule, &mut self.pool)?;
            self.backend.set_parameters(host.parameters()?)
        });
        team.agree(updated)
    }

    /// A step of Adam on all workers' statistics.
    pub fn adam_step(&mut self, adam: &mut Adam, rule: &UpdateRule, team: &mut Team) -> Result<()> {
        let parameters = team.agree(self.backend.parameters().and_then(|shared| shared.try_clone()));
        let (mut parameters, (statistics, _spare)) = (parameters?, self.pooled_statistics(team)?);
        adam.adam_step(&self.definition.circuit.graph, (&mut parameters, statistics), rule, &mut self.pool);
        team.agree(self.backend.set_parameters(Arc::new(parameters)))
    }

    /// With room for the update that follows.
    fn pooled_statistics(&mut self, team: &mut Team) -> Result<(Statistics, memory::Headroom)> {
        let take = |spare| Ok((self.backend.take_statistics(&mut self.pool)?, spare));
        let (mut statistics, spare) = team.agree(self.definition.circuit.graph.spare().and_then(take))?;
        team.sum(&mut statistics.counts)?;
        team.sum(bytemuck::cast_slice_mut(&mut statistics.moments))?;
        Ok((statistics, spare))
    }

    fn add_up(
        &mut self,
        batch: &Batch,
        totals: &mut ScoreSum,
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
