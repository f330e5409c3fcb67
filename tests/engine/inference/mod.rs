//! Conditionals, ranges, moments, completions, samples and hard EM, against enumeration, quadrature and the
//! reference.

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
mod ranges;
mod sampling;
mod tails;
