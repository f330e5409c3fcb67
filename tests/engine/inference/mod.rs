//! Conditionals, ranges, moments, quantiles, completions, samples, anomaly scores and hard EM, against
//! enumeration, quadrature and the reference.

mod anomalies;
pub mod ask;
pub mod cases;
mod conditionals;
pub mod evaluators;
mod hard_em;
mod masses;
mod moments;
mod mpe;
mod outputs;
mod policies;
mod predictions;
mod ranges;
mod sampling;
mod tails;
