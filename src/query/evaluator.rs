//! A model on a device, ready for queries.

use super::anomaly::AnomalyScales;
use super::evidence::{self, OutOfDomain, Predicted};
use super::runner::QueryRunner;
use crate::backend::DeviceOptions;
use crate::backend::request::{LeafPosterior, Quantity};
use crate::base::error::{ErrorKind, Result, ensure, error};
use crate::base::memory;
use crate::circuit::LayerId;
use crate::data::{Batch, Data};
use crate::leaf::LeafSummary;
use crate::model::{Model, SummedOut};

/// A model on a device, with the threads and scratch memory that queries need. It is cheap to make; give
/// each of your threads its own.
///
/// A log-probability is within `1e-4 + 1e-5 * |exact|` of its f64 value, and is `-inf` only where the
/// probability is zero. A result that is conditioned on something of probability zero is NaN. After an
/// error, an output's contents are unspecified, except that observed cells filled in place are kept.
pub struct Evaluator {
    pub(super) model: Model,
    pub(super) runner: QueryRunner,
    pub(super) device: DeviceOptions,
    pub(super) derived: Derived,
}

/// What queries have worked out about the model, each when it was first needed.
#[derive(Default)]
pub(super) struct Derived {
    pub summaries: Option<Vec<LeafSummary>>,
    pub summed_out: Option<Option<SummedOut>>,
    /// For the columns that were last asked about.
    pub leaf_posterior: Option<LeafPosterior>,
    pub anomaly_scales: Option<AnomalyScales>,
}

/// One part of [`Derived`]. The query that first needs it makes it, and is then not warm, so it probes for headroom.
pub(super) fn derive<'a, T>(
    model: &Model,
    known: &'a mut Option<T>,
    make: impl FnOnce(&Model) -> Result<T>,
) -> Result<&'a T> {
    let probe_and_make = || model.graph().probe_headroom().and_then(|_headroom| make(model));
    let part = known.take().map_or_else(probe_and_make, Ok)?;
    Ok(known.insert(part))
}

impl Evaluator {
    /// Starts no thread and takes no scratch memory until a query needs them.
    pub fn new(model: &Model, device: &DeviceOptions) -> Result<Self> {
        let _headroom = model.graph().probe_headroom()?;
        Ok(Self {
            model: model.clone(),
            runner: QueryRunner::new(model, device)?,
            device: *device,
            derived: Derived::default(),
        })
    }

    /// The model that is queried.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// Where large calls run, starting with "cpu" or "cuda".
    pub fn device(&self) -> String {
        self.runner.engine.describe()
    }

    /// Queries another model from now on, with the same threads and device.
    pub fn set_model(&mut self, model: &Model) -> Result<()> {
        let _headroom = model.graph().probe_headroom()?;
        self.runner.engine.load(model)?;
        (self.model, self.derived) = (model.clone(), Derived::default());
        Ok(())
    }

    /// Decides what later queries make of a cell outside its variable's domain. The two layer queries
    /// always refuse one.
    pub fn set_out_of_domain(&mut self, policy: OutOfDomain) {
        self.runner.policy = policy;
    }

    /// The log-probability of each row's observed cells.
    pub fn log_likelihood<'a>(&mut self, data: impl Into<Data<'a>>) -> Result<Vec<f64>> {
        let data = data.into();
        let mut out = memory::zeros(data.rows(), "the log-likelihoods")?;
        self.log_likelihood_into(data, &mut out)?;
        Ok(out)
    }

    /// Like [`Self::log_likelihood`], into the start of a buffer.
    pub fn log_likelihood_into<'a>(&mut self, data: impl Into<Data<'a>>, out: &mut [f64]) -> Result<()> {
        let batch = Batch::new(data.into(), self.model.variables())?;
        let (out, variables) = (start_of(out, batch.len())?, self.model.variables());
        let _headroom = self.model.graph().assume_headroom();
        let piece_rows = self.runner.rows_for(variables.len(), 0);
        let QueryRunner { engine, policy, evidence, .. } = &mut self.runner;
        if *policy == OutOfDomain::Error && self.model.gap_flags().is_empty() {
            match engine.log_likelihood(&batch, out) {
                // The cell may be an unseen number, which only the evidence below sets aside.
                Err(error) if error.kind() == ErrorKind::Data && !self.model.zero_or_one().is_empty() => {}
                outcome => return outcome,
            }
        }
        policy.check(batch.data, &self.model, Predicted::Nothing)?;
        for piece in evidence::pieces(batch.len(), piece_rows) {
            evidence.read(batch.data, piece.clone(), &self.model, *policy, Predicted::Nothing)?;
            engine.log_likelihood(&evidence.batch(), &mut out[piece.clone()])?;
            for (position, log) in out[piece].iter_mut().enumerate() {
                let row = evidence.row(position);
                *log = if row.out_of_domain.is_empty() { *log + row.log_unseen() } else { f64::NEG_INFINITY };
            }
        }
        Ok(())
    }

    /// How many numbers the two layer queries write for so many rows.
    pub fn layer_len(&self, layer: LayerId, rows: usize) -> Result<usize> {
        let nodes = self.model.layer_nodes(layer)?;
        ensure!(nodes > 0, Argument, "{} is not under the model's root", self.model.circuit().label(layer));
        nodes.checked_mul(rows).ok_or_else(|| error!(Argument, "{rows} rows of {nodes} nodes cannot be held"))
    }

    /// The log value of a layer's nodes, as `[scope, decomposition, row, node]` with no padding.
    pub fn layer_log_values<'a>(
        &mut self,
        data: impl Into<Data<'a>>,
        layer: LayerId,
        out: &mut [f64],
    ) -> Result<()> {
        self.layer_logs(data.into(), layer, Quantity::Value, out)
    }

    /// `log(d root / d node)` for a layer's nodes, laid out like [`Self::layer_log_values`]. A node that
    /// several grid positions share has its whole derivative at each of them.
    pub fn layer_log_gradients<'a>(
        &mut self,
        data: impl Into<Data<'a>>,
        layer: LayerId,
        out: &mut [f64],
    ) -> Result<()> {
        self.layer_logs(data.into(), layer, Quantity::Gradient, out)
    }

    fn layer_logs(&mut self, data: Data, layer: LayerId, quantity: Quantity, out: &mut [f64]) -> Result<()> {
        let batch = Batch::new(data, self.model.variables())?;
        let rows = batch.len();
        let out = start_of(out, self.layer_len(layer, rows)?)?;
        let circuit = self.model.circuit();
        let blocks = &circuit.grid(layer)?.blocks;
        let nodes = circuit.graph.total_width(blocks);
        let _headroom = self.model.graph().probe_headroom()?;
        // The engine stages these rows itself.
        self.runner.rows_for(0, 0);
        let mut first_row = 0;
        self.runner.engine.node_logs(blocks, quantity, &batch, |logs| {
            let mut first_node = 0;
            for width in blocks.iter().map(|&block| circuit.graph[block].width) {
                let targets = out[first_node * rows + first_row * width..].chunks_mut(width);
                targets
                    .zip(logs.chunks(nodes))
                    .for_each(|(out, row)| out.copy_from_slice(&row[first_node..][..width]));
                first_node += width;
            }
            first_row += logs.len() / nodes;
        })
    }
}

pub(super) fn start_of(out: &mut [f64], needed: usize) -> Result<&mut [f64]> {
    let len = out.len();
    out.get_mut(..needed)
        .ok_or_else(|| error!(Argument, "out has room for {len} values, but {needed} are needed"))
}
