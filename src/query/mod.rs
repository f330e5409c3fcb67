//! Queries on a model.

mod anomaly;
mod anomaly_scores;
mod column_mixture;
mod completion;
mod conditional;
mod evaluator;
mod evidence;
mod interval;
mod prediction;
mod ranges;
mod runner;

pub use evaluator::Evaluator;
pub use evidence::OutOfDomain;
