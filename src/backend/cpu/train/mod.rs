//! The E step and the M step.

pub(super) mod counts;
pub(super) mod data_parallel;
pub(super) mod flows;
pub(super) mod learner;
pub(super) mod marginal_flow;
pub(super) mod second_phase;
pub(super) mod states;
pub(super) mod update;
