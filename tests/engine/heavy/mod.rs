//! Cases that need many rows, many blocks or many updates.

mod big_batches;
mod learn;
mod learning;
mod long_circuits;
mod queries;
