//! Questions put to a model.

mod completion;
mod conditional;
mod evaluator;
mod evidence;
mod fill;
mod interval;

pub use evaluator::Evaluator;
pub use evidence::OutOfDomain;
