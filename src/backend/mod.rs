//! Where passes run. A [`Backend`] runs them fast in f32, and [`mod@reference`] runs them slowly in f64.

pub(crate) mod answer;
pub(crate) mod budget;
pub(crate) mod cpu;
pub(crate) mod cuda;
mod options;
pub(crate) mod reference;
pub(crate) mod request;

use std::sync::Arc;

pub use options::{Device, DeviceOptions, Precision};

use self::request::Request;
use crate::base::error::Result;
use crate::base::threads::ThreadPool;
use crate::data::Batch;
use crate::model::{Model, Parameters};
use crate::optim::{Statistics, UpdateRule};

/// Whole passes in f32 over one model, whose parameters the backend holds.
///
/// A backend never reports a wrong number. It *declines* a row that has an invalid cell, or in which too much was
/// flushed to zero: it writes NaN, and leaves the row to the engine.
pub(crate) trait Backend: Send {
    /// Names the device for users.
    fn describe(&self, pool: &ThreadPool) -> String;

    /// Whether a GPU may have given the latest answer.
    fn has_gpu(&self) -> bool;

    /// Takes another model, and forgets any statistics.
    fn load(&mut self, model: &Model) -> Result<()>;

    /// The model, with the latest parameters.
    fn model(&mut self) -> Result<&Model>;

    /// Writes an [answer] for each row.
    fn answer(
        &mut self,
        request: Request,
        batch: &Batch,
        out: &mut [f64],
        pool: &mut ThreadPool,
    ) -> Result<()>;

    /// The E step: writes each row's log-likelihood and, where it is finite, adds the row's statistics.
    fn accumulate(&mut self, batch: &Batch, out: &mut [f64], pool: &mut ThreadPool) -> Result<()>;

    /// Statistics on the host, which the next update adds to the backend's own.
    fn host_statistics(&mut self) -> Result<&mut Statistics>;

    /// Hands over all statistics, and keeps none.
    fn take_statistics(&mut self, pool: &mut ThreadPool) -> Result<Statistics>;

    /// Takes the result of an update that was made elsewhere.
    fn set_parameters(&mut self, parameters: Arc<Parameters>) -> Result<()>;

    /// The M step. It clears all statistics.
    fn update(&mut self, rule: &UpdateRule, pool: &mut ThreadPool) -> Result<()>;
}
