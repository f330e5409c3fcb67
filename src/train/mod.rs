//! Training by expectation-maximisation, or discriminatively.

mod discriminative;
mod fit;
mod inputs;
mod learn;
mod options;
mod sampler;
mod schedule;
mod start;
mod trainer;
mod update_loop;

pub use fit::fit;
pub use learn::{learn, learn_table};
pub use options::{BatchSize, EmOptions, FitOptions, Init, Progress, ProgressFn, State};
pub use trainer::Trainer;
