//! The CPU backend: tiles of rows across SIMD lanes, with the instruction set chosen at run time.

#![expect(clippy::needless_range_loop, reason = "kernels index several arrays by one lane or node")]

// A folder imports only from those before it here.
mod simd;

mod passes;

mod lookup;

mod query;

mod train;

use std::sync::Arc;

use fearless_simd::Level;

use self::lookup::routes::Routes;
use self::lookup::tabulations::Tabulations;
use self::passes::context::PassContext;
use self::passes::tile::TileWorkspace;
use self::query::scorer::Scorer;
use self::simd::lanes::WIDE;
use self::train::data_parallel;
use self::train::learner::Learner;
use super::Backend;
use super::budget::Budget;
use super::request::Request;
use crate::base::error::Result;
use crate::base::threads::ThreadPool;
use crate::data::Batch;
use crate::model::{Model, Parameters};
use crate::optim::{Statistics, UpdateRule};

/// The memory for rows in flight where the user sets no limit. Training adds the size of the weights.
const BASE_TARGET_BYTES: usize = 150 << 20;

pub(crate) struct Cpu {
    model: Model,
    level: Level,
    memory_limit: Option<usize>,
    scorer: Scorer,
    tabulations: Tabulations,
    learner: Learner,
    /// For a small model's [`data_parallel`] E step.
    per_thread: Vec<Learner>,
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
            per_thread: Vec::new(),
        }
    }

    /// [`Backend::model`], which here cannot fail.
    pub fn current_model(&self) -> &Model {
        &self.model
    }

    fn budget(&self, extra_bytes: usize) -> Budget {
        self.memory_limit.map_or(Budget::Target(BASE_TARGET_BYTES + extra_bytes), Budget::Limit)
    }
}

impl Backend for Cpu {
    fn describe(&self, pool: &ThreadPool) -> String {
        let instructions = format!("{:?}", self.level).to_lowercase();
        let instructions = instructions.split('(').next().unwrap_or_default();
        format!("cpu ({instructions}, up to {} threads)", pool.threads())
    }

    fn has_gpu(&self) -> bool {
        false
    }

    fn load(&mut self, model: &Model) -> Result<()> {
        let scorer = std::mem::take(&mut self.scorer);
        *self = Self { scorer, ..Self::new(model, self.level, self.memory_limit) };
        Ok(())
    }

    fn model(&mut self) -> Result<&Model> {
        Ok(&self.model)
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
            self.learner.release(PassContext::new(self.level, &self.model, Request::Flows), pool)?;
        }
        let (context, budget) = (PassContext::new(self.level, &self.model, request), self.budget(0));
        let routes = if let Request::LogLikelihood = request {
            // Look-up tables leave room for a tile.
            let bytes = budget.remaining(WIDE * TileWorkspace::bytes_per_lane(context));
            Routes::for_scoring(
                context,
                self.model.scoring_cache(),
                bytes,
                batch,
                &mut self.tabulations,
                pool,
            )?
        } else {
            Routes::without_tables(context)
        };
        let budget = budget.less(routes.all().map(|route| size_of_val(route.tables)).sum());
        self.scorer.run(routes, budget, batch, out, pool)
    }

    fn accumulate(&mut self, batch: &Batch, out: &mut [f64], pool: &mut ThreadPool) -> Result<()> {
        let context = PassContext::new(self.level, &self.model, Request::Flows);
        if self.memory_limit.is_some() {
            self.scorer = Scorer::default();
        }
        let parts = data_parallel::count_parts(context, batch.len(), pool);
        if parts == 1 || self.memory_limit.is_some() || self.learner.needs_whole(context, batch, parts)? {
            let budget = self.budget(size_of_val(&context.parameters.weights[..]));
            return self.learner.accumulate(context, budget, batch, out, pool);
        }
        self.per_thread.resize_with(parts.max(self.per_thread.len()), Learner::default);
        let budget = Budget::Target(BASE_TARGET_BYTES / 2 / pool.threads());
        let total = self.learner.statistics(context.graph)?;
        data_parallel::accumulate(&mut self.per_thread[..parts], context, budget, batch, out, total, pool)
    }

    fn host_statistics(&mut self) -> Result<&mut Statistics> {
        self.learner.statistics(self.model.graph())
    }

    fn take_statistics(&mut self, pool: &mut ThreadPool) -> Result<Statistics> {
        self.learner.take_statistics(PassContext::new(self.level, &self.model, Request::Flows), pool)
    }

    fn set_parameters(&mut self, parameters: Arc<Parameters>) -> Result<()> {
        self.model.set_flat_parameters(parameters);
        Ok(())
    }

    fn update(&mut self, rule: &UpdateRule, pool: &mut ThreadPool) -> Result<()> {
        self.learner.update(self.level, &mut self.model, rule, pool)
    }
}
