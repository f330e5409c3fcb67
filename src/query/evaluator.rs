//! A model on a device, ready for queries.

use crate::backend::{Engine, Quantity};
use crate::data::Batch;
use crate::error::{ensure, error};
use crate::{Data, DeviceOptions, LayerId, Model, Result, memory};

/// A model on a device, with the threads and scratch memory that queries need. It is cheap to make; give
/// each of your threads its own.
///
/// A log-probability is within `1e-4 + 1e-5 * |exact|` of its f64 value, and is `-inf` only where the
/// probability is zero. After an error, an output's contents are unspecified.
pub struct Evaluator {
    model: Model,
    engine: Engine,
}

impl Evaluator {
    /// Starts no thread and takes no scratch memory until a query needs them.
    pub fn new(model: &Model, device: &DeviceOptions) -> Result<Self> {
        Ok(Self { model: model.clone(), engine: Engine::new(model, device)? })
    }

    /// The model that is queried.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// Where large calls run, starting with "cpu" or "cuda".
    pub fn device(&self) -> String {
        self.engine.describe()
    }

    /// Queries another model from now on, with the same threads and device.
    pub fn set_model(&mut self, model: &Model) -> Result<()> {
        self.engine.load(model)?;
        self.model = model.clone();
        Ok(())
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
        self.engine.log_likelihood(&batch, start_of(out, batch.len())?)
    }

    /// How many numbers the two layer queries write for so many rows.
    pub fn layer_len(&self, layer: LayerId, rows: usize) -> Result<usize> {
        let nodes = self.model.layer_nodes(layer)?;
        ensure!(nodes > 0, Argument, "{} is not under the model's root", self.model.circuit.label(layer));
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
        let circuit = &self.model.circuit;
        let blocks = &circuit.grid(layer)?.blocks;
        let nodes = circuit.graph.total_width(blocks);
        let mut first_row = 0;
        self.engine.node_logs(blocks, quantity, &batch, |logs| {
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

fn start_of(out: &mut [f64], needed: usize) -> Result<&mut [f64]> {
    let len = out.len();
    out.get_mut(..needed)
        .ok_or_else(|| error!(Argument, "out has room for {len} values, but {needed} are needed"))
}
