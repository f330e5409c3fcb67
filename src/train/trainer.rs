//! EM, one step at a time.

use std::sync::Arc;

use super::options::check_share;
use super::{EmOptions, Method, init};
use crate::backend::{Engine, Rule, Totals};
use crate::circuit::Circuit;
use crate::data::Batch;
use crate::leaf::Profile;
use crate::plan::Plan;
use crate::{Data, DeviceOptions, Model, Result};

/// The pseudocount that a trainer chooses, in rows of average weight. It cannot know how much data is
/// to come, so this is only enough to keep unseen values possible.
const STREAMING_PSEUDOCOUNT: f64 = 0.01;

/// EM driven by the caller, for data that streams or does not fit in memory: any number of
/// [`accumulate`](Self::accumulate) calls, then one [`update`](Self::update).
pub struct Trainer {
    engine: Engine,
    // The model but for its parameters, which the engine must hold alone to update them in place.
    circuit: Arc<Circuit>,
    plan: Arc<Plan>,
    drawn: Arc<[bool]>,
    profiles: Arc<[Profile]>,
    method: Method,
    pseudocount: Option<f64>,
    /// What stands in for a `pseudocount` of `None`, in rows of average weight.
    pub(super) chosen_pseudocount: f64,
    /// Since the last update: the weight of the possible rows, and how many rows had any weight.
    weight: f64,
    rows: usize,
}

impl Trainer {
    /// `sample` is typical rows. It is needed only where Gaussian leaves are to start from the data.
    pub fn new(
        model: &Model,
        sample: Option<Data>,
        options: &EmOptions,
        device: &DeviceOptions,
    ) -> Result<Self> {
        options.check()?;
        let sample = sample.filter(|sample| sample.rows() > 0);
        let sample = sample.map(|sample| Batch::checked(sample, None, model.variables())).transpose();
        Self::start(model, sample.map_err(|error| error.within("sample"))?.as_ref(), options, device)
    }

    pub(super) fn start(
        model: &Model,
        sample: Option<&Batch>,
        options: &EmOptions,
        device: &DeviceOptions,
    ) -> Result<Self> {
        let model = init::start(model, sample, options)?;
        let engine = Engine::new(&model, device)?;
        let Model { circuit, plan, drawn, profiles, .. } = model;
        let EmOptions { method, pseudocount, .. } = *options;
        let chosen_pseudocount = STREAMING_PSEUDOCOUNT;
        Ok(Self {
            engine,
            circuit,
            plan,
            drawn,
            profiles,
            method,
            pseudocount,
            chosen_pseudocount,
            weight: 0.0,
            rows: 0,
        })
    }

    /// The E step. Returns the rows' weighted mean log-likelihood, or 0 if they have no weight. A refused
    /// batch leaves the statistics as they were. A row that the model finds impossible adds nothing to
    /// them, and makes the mean `-inf`.
    pub fn accumulate<'a>(&mut self, data: impl Into<Data<'a>>, row_weights: Option<&[f64]>) -> Result<f64> {
        let data = data.into();
        let batch = Batch::checked(data.reborrow(), row_weights, &self.circuit.variables)?;
        let mut totals = Totals::default();
        self.add(&batch, &mut totals)?;
        Ok(totals.mean())
    }

    /// The M step, with a step size in (0, 1]. It clears the statistics; without any, it does nothing.
    pub fn update(&mut self, step_size: f64) -> Result<()> {
        check_share("step_size", step_size)?;
        if self.weight == 0.0 {
            return Ok(());
        }
        self.engine.update(&Rule {
            method: self.method,
            step: step_size,
            pseudocount: self.pseudocount.unwrap_or(self.chosen_pseudocount * self.weight / self.rows as f64),
            is_pseudocount_chosen: self.pseudocount.is_none(),
            rows: self.weight,
            profiles: &self.profiles,
        })?;
        if self.drawn.contains(&true) {
            self.drawn = vec![false; self.drawn.len()].into();
        }
        (self.weight, self.rows) = (0.0, 0);
        Ok(())
    }

    /// The model as the last update left it. Later updates do not change it.
    pub fn model(&mut self) -> Result<Model> {
        Ok(Model {
            circuit: self.circuit.clone(),
            plan: self.plan.clone(),
            parameters: self.engine.parameters()?,
            drawn: self.drawn.clone(),
            profiles: self.profiles.clone(),
        })
    }

    /// The E step over checked rows.
    pub(super) fn add(&mut self, batch: &Batch, totals: &mut Totals) -> Result<()> {
        let before = *totals;
        match self.method {
            Method::Em | Method::EmBlend => self.engine.accumulate(batch, totals)?,
            Method::HardEm => self.engine.accumulate_hard(batch, totals)?,
        }
        self.weight += totals.weight - before.weight;
        self.rows += totals.rows - before.rows;
        Ok(())
    }

    pub(super) fn score(&mut self, batch: &Batch, totals: &mut Totals) -> Result<()> {
        self.engine.score(batch, totals)
    }
}
