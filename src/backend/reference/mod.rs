//! The f64 path: one row at a time, every block of the circuit, in log space.
//!
//! It answers for the rows that a backend declines, and backends are tested against it.

mod answers;
mod log_space;
mod pass;
mod statistics;

pub(crate) use pass::RowPass;

/// Roughly how many times slower than a backend this path is.
pub(crate) const SLOWDOWN: usize = 100;
