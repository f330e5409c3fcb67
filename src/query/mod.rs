//! Queries on a model.

mod completion;
mod conditional;
mod evaluator;
mod evidence;
mod interval;
mod runner;

pub use evaluator::Evaluator;
pub use evidence::OutOfDomain;
