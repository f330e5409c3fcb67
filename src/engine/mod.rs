//! Exact answers from fast passes: the engine picks a backend, checks what it answers, and redoes in f64 the rows
//! that fail.

mod auto;
pub(crate) mod check;
mod coding;
mod hard_em;
mod redo;
pub(crate) mod rounding_bound;
mod scores;
pub(crate) mod self_test;
mod training;

use fearless_simd::Level;
pub(crate) use scores::ScoreSum;

use self::auto::Auto;
use self::check::tolerance;
use self::coding::{Coded, Coder};
use self::rounding_bound::RoundingBound;
use crate::backend::cpu::Cpu;
use crate::backend::cuda::Cuda;
use crate::backend::reference::RowPass;
use crate::backend::request::{Quantity, Request};
use crate::backend::{Backend, Device, DeviceOptions, Precision, budget};
use crate::base::error::Result;
use crate::base::memory;
use crate::base::threads::ThreadPool;
use crate::circuit::BlockId;
use crate::data::Batch;
use crate::model::{Definition, Model};
use crate::plan::Plan;

/// Rows handed to the backend at a time, which bounds the buffers here and finds a bad cell early.
const PIECE_ROWS: usize = 1 << 16;
/// What the engine keeps about each row of a piece, in f64s: its score, and its place on the list to be redone.
const NUMBERS_PER_ROW: usize = 8;

/// One model on one device.
pub(crate) struct Engine {
    /// The backend holds the parameters.
    definition: Definition,
    backend: Box<dyn Backend>,
    pool: ThreadPool,
    /// It depends on the parameters, so an update clears it, and the next request works it out again.
    rounding_bound: Option<RoundingBound>,
    /// One per thread that has redone a row.
    row_passes: Vec<RowPass>,
    coder: Coder,
    log_likelihoods: Vec<f64>,
    options: DeviceOptions,
}

impl Engine {
    pub fn new(model: &Model, options: &DeviceOptions) -> Result<Self> {
        let pool = ThreadPool::new(options.threads)?;
        let cpu = || Cpu::new(model, Level::new(), options.memory_limit);
        let backend: Box<dyn Backend> = match options.device {
            Device::Auto => Box::new(Auto::new(cpu(), options)),
            Device::Cpu => Box::new(cpu()),
            Device::Cuda => Box::new(Cuda::new(self_test::gpu_for(model, options)?, model, options)?),
        };
        Ok(Self {
            definition: model.definition().clone(),
            rounding_bound: Some(RoundingBound::new(model, backend.has_gpu())?),
            backend,
            pool,
            row_passes: Vec::new(),
            coder: Coder::default(),
            log_likelihoods: Vec::new(),
            options: *options,
        })
    }

    pub fn describe(&self) -> String {
        self.backend.describe(&self.pool)
    }

    pub fn load(&mut self, model: &Model) -> Result<()> {
        let rounding_bound = Some(RoundingBound::new(model, self.backend.has_gpu())?);
        if self.options.device == Device::Cuda {
            self_test::gpu_for(model, &self.options)?;
        }
        self.backend.load(model)?;
        (self.definition, self.rounding_bound) = (model.definition().clone(), rounding_bound);
        (self.row_passes, self.coder) = Default::default();
        Ok(())
    }

    /// The model, with the latest parameters.
    pub fn model(&mut self) -> Result<&Model> {
        self.backend.model()
    }

    pub fn pool(&mut self) -> &mut ThreadPool {
        &mut self.pool
    }

    /// How many rows to take at a time, if each needs so many f64s on the host.
    pub fn rows_for(&self, numbers: usize) -> usize {
        let row_bytes =
            (numbers + NUMBERS_PER_ROW + Coder::numbers_per_row(&self.definition.circuit)) * size_of::<f64>();
        // A power of two fills whole tiles.
        1 << (budget::staging_bytes(self.options.memory_limit) / row_bytes).clamp(1, PIECE_ROWS).ilog2()
    }

    /// Writes an exact answer for each row. Where the model has histograms, it is about the row's codes.
    pub fn ask(&mut self, request: Request, batch: &Batch, out: &mut [f64]) -> Result<()> {
        self.with_codes(request, batch, |engine, batch| engine.ask_coded(request, batch, out))
    }

    /// Writes the log-likelihood of each of any number of rows.
    pub fn log_likelihood(&mut self, batch: &Batch, out: &mut [f64]) -> Result<()> {
        let (request, rows) = (Request::LogLikelihood, self.rows_for(0));
        batch.pieces(rows).zip(out.chunks_mut(rows)).try_for_each(|(piece, out)| {
            self.with_codes(request, &piece, |engine, piece| {
                let rounding_bound = engine.ask_backend(request, &piece.rows, out)?;
                // Unlike the check row by row, this loop vectorises. No tolerance is below that of 0.
                let is_any_log_exact = tolerance(0.0) >= rounding_bound;
                if !is_any_log_exact || out.iter().fold(false, |any, log| any | log.is_nan()) {
                    engine.redo(request, rounding_bound, piece, out)?;
                }
                piece.add_log_factors(out);
                Ok(())
            })
        })
    }

    /// For pairs of rows, or of rows of ranges: `ln(p(first) / p(second))`, to the tolerance of the first's log. It is
    /// written at the first's place in `out`, which has one for each row.
    pub fn log_ratios(&mut self, request: Request, batch: &Batch, out: &mut [f64]) -> Result<()> {
        self.with_codes(request, batch, |engine, batch| {
            let rounding_bound = engine.ask_backend(request, &batch.rows, out)?;
            engine.subtract_pairs(request, rounding_bound, batch, out)?;
            for first in (0..out.len()).step_by(2) {
                out[first] += batch.log_factor(first) - batch.log_factor(first + 1);
            }
            Ok(())
        })
    }

    /// Calls `sink` with consecutive rows of the logs of some blocks' nodes, as `[row, node]`.
    pub fn node_logs(
        &mut self,
        blocks: &[BlockId],
        quantity: Quantity,
        batch: &Batch,
        mut sink: impl FnMut(&[f64]),
    ) -> Result<()> {
        let circuit = &self.definition.circuit;
        let root = (quantity == Quantity::Gradient).then_some(circuit.root);
        let plan = Plan::new(&circuit.graph, &[blocks, root.as_slice()].concat());
        let nodes = circuit.graph.total_width(blocks);
        let rows = self.rows_for(nodes);
        let mut logs = memory::zeros(rows.min(batch.len()) * nodes, "a layer's nodes")?;
        let circuit = circuit.clone();
        let mut log_factors = memory::zeros(
            if circuit.has_histograms { circuit.graph.blocks.len() } else { 0 },
            "working memory",
        )?;
        for piece in batch.pieces(rows) {
            let out = &mut logs[..piece.len() * nodes];
            self.ask(Request::Nodes { plan: &plan, blocks, quantity }, &piece, out)?;
            for (position, logs) in out.chunks_mut(nodes).enumerate().filter(|_| circuit.has_histograms) {
                coding::block_log_factors(&circuit, &piece, position, &mut log_factors);
                // A gradient has the factors of the cells outside its block's scope.
                let factor = |block: BlockId| match quantity {
                    Quantity::Value => log_factors[block],
                    Quantity::Gradient => log_factors[circuit.root] - log_factors[block],
                };
                let factors = blocks
                    .iter()
                    .flat_map(|&block| std::iter::repeat_n(factor(block), circuit.graph[block].width));
                logs.iter_mut().zip(factors).for_each(|(log, factor)| *log += factor);
            }
            sink(out);
        }
        Ok(())
    }

    fn ask_coded(&mut self, request: Request, batch: &Coded, out: &mut [f64]) -> Result<()> {
        let mut rounding_bound = self.ask_backend(request, &batch.rows, out)?;
        if matches!(request, Request::Nodes { .. })
            && self.definition.circuit.has_histograms
            && rounding_bound > tolerance(0.0)
        {
            // Each block's own factor may bring its logs near 0.
            rounding_bound = f64::MAX;
        }
        self.redo(request, rounding_bound, batch, out)
    }

    /// Runs `body` on a request's rows as backends take them. Ranges come coded.
    fn with_codes(
        &mut self,
        request: Request,
        batch: &Batch,
        body: impl FnOnce(&mut Self, &Coded) -> Result<()>,
    ) -> Result<()> {
        if let Request::Range(_) = request {
            return body(self, &Coded::unchanged(batch));
        }
        let mut coder = std::mem::take(&mut self.coder);
        let outcome = coder
            .encode(&self.definition.circuit, batch, &mut self.pool)
            .and_then(|coded| body(self, &coded));
        self.coder = coder;
        outcome
    }

    /// Writes the backend's answers, and returns how far rounding may have moved their logs, in nats.
    fn ask_backend(&mut self, request: Request, batch: &Batch, out: &mut [f64]) -> Result<f64> {
        self.backend.answer(request, batch, out, &mut self.pool)?;
        // Where the caller has given up the contract on a GPU, redoing rows for its sake would gain nothing.
        let covers_gpu = self.backend.has_gpu() && self.options.precision == Precision::Full;
        let bound = match &mut self.rounding_bound {
            Some(known) if known.covers_gpu == covers_gpu => known,
            unknown => unknown.insert(RoundingBound::new(self.backend.model()?, covers_gpu)?),
        };
        match request {
            Request::Nodes { plan, quantity, .. } => bound.of_plan(plan, quantity),
            Request::Conditionals(_) | Request::LeafPosterior(_) => bound.of_gradients(&self.definition.plan),
            Request::LogLikelihood
            | Request::Flows
            | Request::Range(_)
            | Request::Moments(_)
            | Request::Path(_) => Ok(bound.of_root),
        }
    }
}
