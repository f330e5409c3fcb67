//! Arithmetic that knows nothing of circuits.

pub(crate) mod bounds;
pub(crate) mod log_matmul;
pub(crate) mod math;
