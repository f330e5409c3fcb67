//! Questions put to a model.

mod evaluator;
mod log_matmul;

pub use evaluator::Evaluator;
pub use log_matmul::log_matmul;
