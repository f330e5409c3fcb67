//! From statistics to new parameters: EM's M step, and Adam.

mod adam;
pub(crate) mod em;
pub(crate) mod histogram;
mod method;
pub(crate) mod statistics;

pub(crate) use adam::Adam;
pub(crate) use em::UpdateRule;
pub(crate) use histogram::BELL_ROWS;
pub use method::Method;
pub(crate) use statistics::Statistics;
