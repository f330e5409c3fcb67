//! What every part needs and none owns: errors, limits, memory, randomness, threads and teams of workers.

pub(crate) mod error;
pub(crate) mod host;
pub mod limits;
pub(crate) mod memory;
pub(crate) mod panics;
pub(crate) mod random;
pub(crate) mod team;
pub(crate) mod threads;
