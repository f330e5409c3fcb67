//! The CUDA backend: the plan's steps level by level, with one launch for a level's like steps.
//!
//! `program` turns the plan into records, which the kernels in `kernels/` work through. `docs/cuda.md`
//! gives the design.

pub(crate) mod driver;
mod groups;
mod kernel;
mod passes;
mod program;
mod query;
mod records;
mod resources;
mod tiles;
mod train;
mod transfers;
mod workspace;

use std::sync::Arc;

use self::driver::Gpu;
use self::passes::{Passes, Sweep};
use self::program::Places;
use self::query::{LeafRecords, outputs};
use self::records::{Column, Output, Pass};
use self::resources::{DeviceBuffer, Stream};
pub(crate) use self::tiles::TileCase;
use self::train::Learner;
use self::workspace::Workspace;
use super::request::{Quantity, Request};
use super::{Backend, DeviceOptions};
use crate::base::error::Result;
use crate::base::memory;
use crate::base::threads::ThreadPool;
use crate::data::Batch;
use crate::leaf::Component;
use crate::model::{Model, Parameters};
use crate::optim::{Statistics, UpdateRule};

/// Names a GPU for users.
pub(crate) fn name(gpu: &Gpu) -> String {
    format!("cuda (GPU {}, {})", gpu.index, gpu.name)
}

pub(crate) struct Cuda {
    /// Its parameters fall behind the device's in training.
    model: Model,
    is_model_stale: bool,
    options: DeviceOptions,
    stream: Stream,
    /// It has a stream too.
    learner: Option<Learner>,
    columns: DeviceBuffer<Column>,
    weights: DeviceBuffer<f32>,
    components: DeviceBuffer<Component>,
    root: DeviceBuffer<Output>,
    passes: Passes,
    workspace: Workspace,
    leaves: LeafRecords,
}

impl Cuda {
    pub fn new(gpu: &'static Gpu, model: &Model, options: &DeviceOptions) -> Result<Self> {
        let _current = gpu.enter()?;
        let stream = Stream::new(gpu)?;
        Ok(Self {
            columns: stream.copy_of(&columns(model), "the variables")?,
            weights: stream.copy_of(&model.flat_parameters().weights, "the weights")?,
            components: stream.copy_of(&model.flat_parameters().components, "the leaves")?,
            root: stream.copy_of(&outputs(model.plan(), 1, Quantity::Value), "the plan")?,
            passes: Passes::new(&stream, model.plan(), options.precision)?,
            workspace: Workspace::new(&stream, options.memory_limit)?,
            model: model.clone(),
            is_model_stale: false,
            options: *options,
            stream,
            leaves: LeafRecords::default(),
            learner: None,
        })
    }

    /// Has it use a case's kernel, which few rows would not call for.
    pub fn preferring(mut self, case: TileCase) -> Self {
        self.passes.preferred = Some(case.kernel);
        self
    }

    /// The kernels' argument, as far as the model decides it.
    fn pass(&self) -> Pass {
        Pass {
            columns: self.columns.pointer(),
            weights: self.weights.pointer(),
            components: self.components.pointer(),
            num_columns: self.columns.len() as u32,
            num_weights: self.weights.len() as u32,
            outputs: self.root.pointer(),
            root: Places(self.model.plan()).value(self.model.plan().root()),
            answer_words: 1,
            ..Pass::default()
        }
    }

    fn take_learner(&mut self) -> Result<Learner> {
        let new = || {
            Learner::new(
                &self.stream,
                self.model.definition(),
                self.passes.slots(true),
                self.options.precision,
            )
        };
        self.learner.take().map_or_else(new, Ok)
    }
}

impl Backend for Cuda {
    fn describe(&self, _: &ThreadPool) -> String {
        name(self.stream.gpu())
    }

    fn has_gpu(&self) -> bool {
        true
    }

    fn load(&mut self, model: &Model) -> Result<()> {
        *self = Self::new(self.stream.gpu(), model, &self.options)?;
        Ok(())
    }

    fn model(&mut self) -> Result<&Model> {
        if self.is_model_stale {
            let _current = self.stream.gpu().enter()?;
            let mut weights = memory::zeros(self.weights.len(), "the weights")?;
            let mut components = memory::zeros(self.components.len(), "the leaves")?;
            self.stream.download(&self.weights, &mut weights)?;
            self.stream.download(&self.components, &mut components)?;
            self.model.set_flat_parameters(Arc::new(Parameters { weights, components }));
            self.is_model_stale = false;
        }
        Ok(&self.model)
    }

    fn answer(&mut self, request: Request, batch: &Batch, out: &mut [f64], _: &mut ThreadPool) -> Result<()> {
        let _current = self.stream.gpu().enter()?;
        self.run_query(request, batch, out)
    }

    fn accumulate(&mut self, batch: &Batch, out: &mut [f64], _: &mut ThreadPool) -> Result<()> {
        let _current = self.stream.gpu().enter()?;
        let (of_model, learner) = (self.pass(), self.take_learner()?);
        let (learner, stream) = (self.learner.insert(learner), &self.stream);
        learner.marginal_flows.anticipate(stream, &mut self.passes, of_model)?;
        let pass = Pass { slots: learner.slots as u32, ..of_model };
        let rows = self.workspace.reserve(stream, batch, pass, self.weights.len() * size_of::<f64>())?;
        learner.reserve(stream, batch.len().div_ceil(rows))?;
        self.workspace.run(stream, batch, rows, pass, out, |chunk| {
            self.passes.run(stream, Sweep::Flows, chunk.pass)?;
            learner.normalize_rows(stream, chunk.pass)?;
            // The host needs only these, and prepares the next batch while the statistics are summed.
            chunk.request_results()?;
            learner.add_counts(stream, chunk.pass, chunk.unit)
        })
    }

    fn host_statistics(&mut self) -> Result<&mut Statistics> {
        let _current = self.stream.gpu().enter()?;
        let learner = self.take_learner()?;
        let host = &mut self.learner.insert(learner).host;
        let statistics = host.take().map_or_else(|| Statistics::zeros(self.model.graph()), Ok)?;
        Ok(host.insert(statistics))
    }

    fn take_statistics(&mut self, _: &mut ThreadPool) -> Result<Statistics> {
        self.host_statistics()?;
        let _current = self.stream.gpu().enter()?;
        self.learner.as_mut().expect("it holds the host's statistics").take(&self.stream)
    }

    fn set_parameters(&mut self, parameters: Arc<Parameters>) -> Result<()> {
        let _current = self.stream.gpu().enter()?;
        let pass = self.pass();
        if let Some(learner) = &mut self.learner {
            learner.marginal_flows.finish(&self.stream, &mut self.passes, pass, false)?;
        }
        self.stream.upload(&parameters.weights, &self.weights, 0)?;
        self.stream.upload(&parameters.components, &self.components, 0)?;
        self.model.set_flat_parameters(parameters);
        self.is_model_stale = false;
        Ok(())
    }

    fn update(&mut self, rule: &UpdateRule, _: &mut ThreadPool) -> Result<()> {
        let _current = self.stream.gpu().enter()?;
        let pass = self.pass();
        let Some(learner) = &mut self.learner else { return Ok(()) };
        learner.marginal_flows.finish(&self.stream, &mut self.passes, pass, rule.needs_marginal_flows())?;
        self.is_model_stale = true;
        learner.update(&self.stream, pass, rule)
    }
}

fn columns(model: &Model) -> Vec<Column> {
    let columns = model.circuit().coded_variables.iter().zip(model.profiles()).map(|(variable, profile)| {
        let domain = variable.domain();
        Column {
            low: domain.low,
            high: domain.high,
            is_whole: domain.whole.into(),
            mean: profile.mean,
            deviation: profile.deviation,
            least_deviation: profile.least_deviation(),
            local_variance_fraction: profile.local_variance_fraction(),
        }
    });
    columns.collect()
}
