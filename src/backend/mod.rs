//! Where passes run. A [`Backend`] runs them fast, and the [`Engine`] over it makes them exact.

mod auto;
pub(crate) mod bounds;
mod budget;
mod cpu;
mod cuda;
mod engine;
mod exact;
mod options;
mod rule;
mod statistics;
#[cfg(test)]
mod tests;
mod workers;

use std::sync::Arc;

pub(crate) use cpu::math;
pub(crate) use engine::{Engine, Totals};
pub use options::{Device, DeviceOptions, Precision};
pub(crate) use rule::Rule;
use statistics::Statistics;
pub(crate) use workers::Workers;

use crate::data::Batch;
use crate::model::Parameters;
use crate::plan::Plan;
use crate::{Model, Result};

/// Which of a node's two numbers is wanted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Quantity {
    Value,
    /// The derivative of the root's value by the node's.
    Gradient,
}

/// Whole passes in f32 over one model, whose parameters the backend holds.
///
/// A backend never reports a wrong number. Where it cannot vouch for a row, because a cell is invalid or
/// because too much was flushed to zero, it writes NaN and leaves the row to the engine.
trait Backend: Send {
    /// Names the device for users.
    fn describe(&self, workers: &Workers) -> String;

    /// Takes another model, and forgets any statistics.
    fn load(&mut self, model: &Model) -> Result<()>;

    fn parameters(&mut self) -> Result<Arc<Parameters>>;

    /// Writes the log of a quantity for the nodes of the plan's first `blocks` outputs, as `[row, node]`.
    fn node_logs(
        &mut self,
        plan: &Plan,
        blocks: usize,
        quantity: Quantity,
        batch: &Batch,
        out: &mut [f64],
        workers: &mut Workers,
    ) -> Result<()>;

    /// The E step: writes each row's log-likelihood and, where it is finite, adds the row's statistics.
    fn accumulate(&mut self, batch: &Batch, out: &mut [f64], workers: &mut Workers) -> Result<()>;

    /// Statistics on the host, which the next update adds to the backend's own.
    fn host_statistics(&mut self) -> Result<&mut Statistics>;

    /// The M step. It clears all statistics.
    fn update(&mut self, rule: &Rule, workers: &mut Workers) -> Result<()>;
}
