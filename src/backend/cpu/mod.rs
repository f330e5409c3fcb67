//! The CPU backend: tiles of observations across SIMD lanes, with the instruction set chosen at run time.

#![expect(clippy::needless_range_loop, reason = "kernels index several arrays by one lane or node")]

mod lookup;
mod passes;
mod query;
mod simd;
mod train;

use std::sync::Arc;

use fearless_simd::Level;

use self::lookup::routes::{Routes, Tabulations};
use self::passes::tile::{Subject, WIDE};
use self::query::scorer::Scorer;
use self::train::data_parallel;
use self::train::learner::Learner;
use super::budget::Budget;
use super::{Backend, Request};
use crate::base::error::Result;
use crate::base::threads::ThreadPool;
use crate::data::Batch;
use crate::model::{Model, Parameters};
use crate::optim::{Statistics, UpdateRule};

/// The memory for rows in flight that we aim for. Training adds the size of the weights.
const BASE_AIM: usize = 150 << 20;

pub(crate) struct Cpu {
    model: Model,
    level: Level,
    memory_limit: Option<usize>,
    scorer: Scorer,
    tabulations: Tabulations,
    learner: Learner,
    /// One per thread, for a small model.
    sharers: Vec<Learner>,
}

impl Cpu {
    pub fn new(model: &Model, level: Level, memory_limit: Option<usize>) -> Self {
        Self {
            model: model.clone(),
            level,
            memory_limit,
            scorer: Scorer::default(),
            tabulations: Tabulations::default(),
            learner: Learner::default(),
            sharers: Vec::new(),
        }
    }

    /// The model, with the latest parameters.
    pub fn model(&self) -> &Model {
        &self.model
    }

    fn resources(&self, extra_bytes: usize) -> (Level, Budget) {
        let aim = Budget::Aim(BASE_AIM + extra_bytes);
        (self.level, self.memory_limit.map_or(aim, Budget::Limit))
    }
}

impl Backend for Cpu {
    fn describe(&self, pool: &ThreadPool) -> String {
        let instructions = format!("{:?}", self.level).to_lowercase();
        let instructions = instructions.split('(').next().unwrap_or_default();
        format!("cpu ({instructions}, up to {} threads)", pool.threads())
    }

    fn load(&mut self, model: &Model) -> Result<()> {
        let scorer = std::mem::take(&mut self.scorer);
        *self = Self { scorer, ..Self::new(model, self.level, self.memory_limit) };
        Ok(())
    }

    fn parameters(&mut self) -> Result<Arc<Parameters>> {
        Ok(self.model.flat_parameters().clone())
    }

    fn answer(
        &mut self,
        request: Request,
        batch: &Batch,
        out: &mut [f64],
        pool: &mut ThreadPool,
    ) -> Result<()> {
        // The scorer and the learner each take all of a limit, and so take turns.
        if self.memory_limit.is_some() {
            let flows = Subject::new(&self.model, Request::Flows);
            self.learner.release(self.level, self.model.circuit(), flows, pool)?;
        }
        let (subject, (level, budget)) = (Subject::new(&self.model, request), self.resources(0));
        let routes = if request.is_log_likelihood(self.model.plan()) {
            // Tables leave room for a tile.
            let spare = budget.spare(WIDE * Scorer::bytes_per_lane(subject));
            Routes::for_scoring(
                (level, spare),
                subject,
                self.model.scoring_cache(),
                batch,
                &mut self.tabulations,
                pool,
            )?
        } else {
            Routes::plain(subject)
        };
        let budget = budget.less(routes.all().map(|route| size_of_val(route.tables)).sum());
        self.scorer.run((level, budget), routes, batch, out, pool)
    }

    fn accumulate(&mut self, batch: &Batch, out: &mut [f64], pool: &mut ThreadPool) -> Result<()> {
        let (circuit, subject) = (self.model.circuit(), Subject::new(&self.model, Request::Flows));
        if self.memory_limit.is_some() {
            self.scorer = Scorer::default();
        }
        let shares = data_parallel::count(circuit, subject, batch.len(), pool);
        if shares == 1 || self.memory_limit.is_some() || self.learner.needs_whole(subject, batch, shares)? {
            let resources = self.resources(size_of_val(&self.model.flat_parameters().weights[..]));
            return self.learner.accumulate(resources, (circuit, subject), batch, out, pool);
        }
        self.sharers.resize_with(shares.max(self.sharers.len()), Learner::default);
        let resources = (self.level, Budget::Aim(BASE_AIM / 2 / pool.threads()));
        let total = self.learner.statistics(&circuit.graph)?;
        data_parallel::accumulate(
            &mut self.sharers[..shares],
            resources,
            (circuit, subject),
            (batch, out),
            total,
            pool,
        )
    }

    fn host_statistics(&mut self) -> Result<&mut Statistics> {
        self.learner.statistics(self.model.graph())
    }

    fn take_statistics(&mut self, pool: &mut ThreadPool) -> Result<Statistics> {
        self.learner.take_statistics(
            self.level,
            self.model.circuit(),
            Subject::new(&self.model, Request::Flows),
            pool,
        )
    }

    fn set_parameters(&mut self, parameters: Arc<Parameters>) -> Result<()> {
        self.model.set_flat_parameters(parameters);
        Ok(())
    }

    fn update(&mut self, rule: &UpdateRule, pool: &mut ThreadPool) -> Result<()> {
        let (definition, parameters) = self.model.edit()?;
        self.learner.update(self.level, (&definition.circuit, &definition.plan), parameters, rule, pool)
    }
}
