//! Questions put to a model.

mod completion;
mod conditional;
mod evaluator;
mod evidence;
mod fill;
mod interval;
mod log_matmul;

pub use evaluator::Evaluator;
pub use evidence::OutOfDomain;
pub use log_matmul::log_matmul;
