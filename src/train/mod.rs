//! Training by expectation-maximisation, or discriminatively.

mod discriminative;
mod fit;
mod init;
mod learn;
mod options;
mod sampler;
mod schedule;
mod survey;
mod trainer;

pub use fit::fit;
pub use learn::learn;
pub use options::{BatchSize, EmOptions, FitOptions, Init, Progress, ProgressFn, State};
pub use trainer::Trainer;
