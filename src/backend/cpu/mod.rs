//! The CPU backend: tiles of observations across SIMD lanes, with the instruction set chosen at run time.

#![expect(clippy::needless_range_loop, reason = "kernels index several arrays by one lane or node")]

mod downward;
mod flows;
mod learner;
mod leaves;
pub(crate) mod math;
mod matrix;
mod prior;
mod scaled;
mod scorer;
mod tally;
#[cfg(test)]
mod tests;
mod tile;
mod update;
mod upward;

use std::sync::Arc;

use fearless_simd::Level;

use self::learner::Learner;
use self::scorer::{Scorer, Wanted};
use self::tile::Subject;
use super::{Backend, Quantity, Rule, Statistics, Workers};
use crate::circuit::Circuit;
use crate::data::Batch;
use crate::error::ensure;
use crate::model::Parameters;
use crate::plan::Plan;
use crate::{Model, Result};

pub(super) struct Cpu {
    circuit: Arc<Circuit>,
    plan: Arc<Plan>,
    parameters: Arc<Parameters>,
    level: Level,
    memory_limit: Option<usize>,
    scorer: Scorer,
    learner: Learner,
}

/// The memory for rows in flight.
#[derive(Clone, Copy)]
enum Budget {
    /// The user's.
    Limit(usize),
    /// Ours, which a circuit too large for it may exceed.
    Aim(usize),
}

impl Budget {
    /// What we aim for, beyond the size of the weights.
    const BASE_AIM: usize = 150 << 20;

    /// How many observations can be in flight, which must be at least `least`.
    fn lanes(self, bytes_per_lane: usize, least: usize) -> Result<usize> {
        match self {
            Self::Aim(bytes) => Ok((bytes / bytes_per_lane).max(least)),
            Self::Limit(bytes) => {
                let needed = least * bytes_per_lane;
                ensure!(
                    bytes >= needed,
                    Memory,
                    "memory_limit is {bytes} bytes, but this call needs {needed}"
                );
                Ok(bytes / bytes_per_lane)
            }
        }
    }
}

impl Cpu {
    pub fn new(model: &Model, level: Level, memory_limit: Option<usize>) -> Self {
        let Model { circuit, plan, parameters, .. } = model.clone();
        Self {
            circuit,
            plan,
            parameters,
            level,
            memory_limit,
            scorer: Scorer::default(),
            learner: Learner::default(),
        }
    }

    fn resources(&self) -> (Level, Budget) {
        let aim = Budget::Aim(Budget::BASE_AIM + size_of_val(&self.parameters.weights[..]));
        (self.level, self.memory_limit.map_or(aim, Budget::Limit))
    }
}

impl Backend for Cpu {
    fn describe(&self, workers: &Workers) -> String {
        let instructions = format!("{:?}", self.level).to_lowercase();
        let instructions = instructions.split('(').next().unwrap_or_default();
        format!("cpu ({instructions}, up to {} threads)", workers.threads())
    }

    fn load(&mut self, model: &Model) -> Result<()> {
        let scorer = std::mem::take(&mut self.scorer);
        *self = Self { scorer, ..Self::new(model, self.level, self.memory_limit) };
        Ok(())
    }

    fn parameters(&mut self) -> Result<Arc<Parameters>> {
        Ok(self.parameters.clone())
    }

    fn node_logs(
        &mut self,
        plan: &Plan,
        blocks: usize,
        quantity: Quantity,
        batch: &Batch,
        out: &mut [f64],
        workers: &mut Workers,
    ) -> Result<()> {
        let layout = if quantity == Quantity::Value { &plan.recycled } else { &plan.kept };
        let subject =
            Subject { variables: &self.circuit.variables, plan, layout, parameters: &self.parameters };
        self.scorer.run(self.resources(), subject, Wanted { blocks, quantity }, batch, out, workers)
    }

    fn accumulate(&mut self, batch: &Batch, out: &mut [f64], workers: &mut Workers) -> Result<()> {
        let (variables, plan) = (&self.circuit.variables, &*self.plan);
        let subject = Subject { variables, plan, layout: &plan.kept, parameters: &self.parameters };
        self.learner.accumulate(self.resources(), (&self.circuit.graph, subject), batch, out, workers)
    }

    fn host_statistics(&mut self) -> Result<&mut Statistics> {
        self.learner.statistics(&self.circuit.graph)
    }

    fn update(&mut self, rule: &Rule, workers: &mut Workers) -> Result<()> {
        if Arc::get_mut(&mut self.parameters).is_none() {
            self.parameters = Arc::new(self.parameters.try_clone()?);
        }
        let parameters = Arc::get_mut(&mut self.parameters).expect("no model shares them any more");
        self.learner.update(self.level, (&self.circuit.graph, &self.plan), parameters, rule, workers)
    }
}
