//! Training by expectation-maximisation.

mod fit;
mod init;
mod options;
mod sampler;
mod schedule;
mod survey;
mod trainer;

pub use fit::fit;
pub use options::{BatchSize, EmOptions, FitOptions, Init, Method, Progress, ProgressFn, State};
pub use trainer::Trainer;
