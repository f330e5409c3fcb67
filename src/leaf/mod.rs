//! Variables, and the families of distributions at the leaves.
//!
//! Each family has a file, which implements `LeafBlock` or, if its log density is a parabola, `ParametricFamily`.
//! [`Leaf`] and [`Parametric`] list the families. Kernels match on those two with no wildcard, so the compiler
//! points to every place that a new family needs.

mod binomial;
mod block;
mod categorical;
mod family;
pub(crate) mod gaussian;
pub(crate) mod histogram;
mod indicator;
mod parametric;
mod poisson;
mod profile;
pub(crate) mod range;
mod variable;

pub(crate) use block::{LeafSummary, Moments};
pub(crate) use family::{Leaf, Leaves, Parametric};
pub(crate) use parametric::Component;
pub(crate) use profile::{MeanAndVariance, Profile, RunningMoments, SAMPLE_ROWS, ordinary_cells};
pub use variable::Variable;
pub(crate) use variable::{Domain, ROUNDING_BIAS};
