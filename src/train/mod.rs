//! Training by expectation-maximisation, or discriminatively.

mod column_stats;
mod discriminative;
mod fit;
mod init;
mod inputs;
mod learn;
mod options;
mod row_sample;
mod sampler;
mod schedule;
mod trainer;
mod unsettled;
mod update_loop;

pub use fit::fit;
pub use learn::learn;
pub use options::{BatchSize, EmOptions, FitOptions, Init, Progress, ProgressFn, State};
pub use trainer::Trainer;
