//! Exact answers from fast passes: the engine picks a backend, checks what it answers, and redoes in f64 the rows
//! that fail.

mod auto;
pub(crate) mod check;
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
use self::rounding_bound::RoundingBound;
use crate::backend::cpu::Cpu;
use crate::backend::cuda::Cuda;
use crate::backend::reference::RowPass;
use crate::backend::request::{Quantity, Request};
use crate::backend::{Backend, Device, DeviceOptions, budget};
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
            backend,
            pool,
            rounding_bound: Some(RoundingBound::new(model)?),
            row_passes: Vec::new(),
            log_likelihoods: Vec::new(),
            staging_bytes: budget::staging_bytes(options.memory_limit),
        })
    }

    pub fn describe(&self) -> String {
        self.backend.describe(&self.pool)
    }

    pub fn load(&mut self, model: &Model) -> Result<()> {
        let rounding_bound = Some(RoundingBound::new(model)?);
        self.backend.load(model)?;
        (self.definition, self.rounding_bound) = (model.definition().clone(), rounding_bound);
        self.row_passes = Vec::new();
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
        let row_bytes = (numbers + NUMBERS_PER_ROW) * size_of::<f64>();
        // A power of two fills whole tiles.
        1 << (self.staging_bytes / row_bytes).clamp(1, PIECE_ROWS).ilog2()
    }

    /// Writes an exact answer for each row.
    pub fn ask(&mut self, request: Request, batch: &Batch, out: &mut [f64]) -> Result<()> {
        let rounding_bound = self.rounding_bound_of(request)?;
        self.backend.answer(request, batch, out, &mut self.pool)?;
        self.redo(request, rounding_bound, batch, out)
    }

    /// Like [`Self::ask`] for log-likelihoods, but takes any number of rows.
    pub fn log_likelihood(&mut self, batch: &Batch, out: &mut [f64]) -> Result<()> {
        let (rows, rounding_bound) = (self.rows_for(0), self.rounding_bound_of(Request::LogLikelihood)?);
        for (piece, out) in batch.pieces(rows).zip(out.chunks_mut(rows)) {
            self.backend.answer(Request::LogLikelihood, &piece, out, &mut self.pool)?;
            // Unlike the check row by row, this loop vectorises.
            if !out.iter().fold(true, |all, &log| all & (tolerance(log) >= rounding_bound)) {
                self.redo(Request::LogLikelihood, rounding_bound, &piece, out)?;
            }
        }
        Ok(())
    }

    /// Log-likelihoods of pairs of rows, whose difference keeps to the tolerance of the first.
    pub fn log_likelihood_pairs(&mut self, batch: &Batch, out: &mut [f64]) -> Result<()> {
        let rounding_bound = self.rounding_bound_of(Request::LogLikelihood)?;
        self.backend.answer(Request::LogLikelihood, batch, out, &mut self.pool)?;
        let declined =
            out.chunks_mut(2).filter(|pair| pair[0].is_nan() || tolerance(pair[0]) < 2.0 * rounding_bound);
        declined.for_each(|pair| pair.fill(f64::NAN));
        self.redo(Request::LogLikelihood, 0.0, batch, out)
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
        for piece in batch.pieces(rows) {
            let out = &mut logs[..piece.len() * nodes];
            self.ask(Request::Nodes { plan: &plan, blocks, quantity }, &piece, out)?;
            sink(out);
        }
        Ok(())
    }

    /// How far rounding may move the logs of a request's answer, in nats.
    fn rounding_bound_of(&mut self, request: Request) -> Result<f64> {
        let bound = match &mut self.rounding_bound {
            Some(known) => known,
            unknown => unknown.insert(RoundingBound::new(self.backend.model()?)?),
        };
        match request {
            Request::Nodes { plan, quantity, .. } => bound.of_plan(plan, quantity),
            Request::Conditionals(_) | Request::LeafPosterior(_) => bound.of_gradients(&self.definition.plan),
            Request::LogLikelihood
            | Request::Flows
            | Request::Range { .. }
            | Request::Moments(_)
            | Request::Path(_) => Ok(bound.of_root),
        }
    }
}
