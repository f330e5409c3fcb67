//! Whether a backend's answer keeps the exactness contract.

use crate::backend::answer::{self, CellAnswers, CellConditional, CellMoments, CellRatio};
use crate::backend::request::{Request, TypedRequest};
use crate::numeric::bounds::TRUSTED_RATIO;
use crate::numeric::math;

/// The most flow that flushing may have removed from a posterior.
const MAX_POSTERIOR_UNDERFLOW: f64 = 1e-7;
/// A deviation below this fraction of its mean could be the mean's own rounding error.
const MIN_RELATIVE_DEVIATION: f64 = 1e-12;

/// The exactness contract: how far a log-probability may be from its f64 value. NaN for a declined row.
pub(super) fn tolerance(log_probability: f64) -> f64 {
    1e-4 + 1e-5 * log_probability.abs()
}

/// Finishes one row's answer, and says whether it holds, given that rounding may have moved its logs so far.
/// The tolerance is that of the logs plus `log_factor`, as the caller will have them.
pub(crate) fn accept(request: Request, words: &mut [f64], rounding_bound: f64, log_factor: f64) -> bool {
    let is_exact = |log: f64| tolerance(log + log_factor) >= rounding_bound;
    let log_root = answer::log_root(words);
    let is_impossible = log_root == f64::NEG_INFINITY;
    match request {
        Request::LogLikelihood | Request::Flows | Request::Range(_) | Request::Nodes { .. } => {
            words.iter().copied().all(is_exact)
        }
        // The ratios divide by the root, so an impossible row's conditionals need the f64 path.
        Request::Conditionals(_) => {
            log_root.is_finite()
                && is_exact(log_root)
                && CellAnswers::new(words).cells.iter_mut().all(finish_conditional)
        }
        Request::Moments(request) => {
            is_impossible
                || (!log_root.is_nan() && request.answer(words).cells.iter().all(are_moments_trusted))
        }
        Request::LeafPosterior(request) => {
            is_impossible
                || (is_exact(log_root)
                    && request.answer(words).header.underflow_bound <= MAX_POSTERIOR_UNDERFLOW)
        }
        Request::Path(_) => !log_root.is_nan(),
    }
}

fn exceeds_underflow(value: f64, underflow_bound: f64) -> bool {
    value >= underflow_bound * f64::from(TRUSTED_RATIO)
}

/// Turns a ratio into its cell's conditional, `1 / ratio`, and says whether that can be trusted.
fn finish_conditional(cell: &mut CellRatio) -> bool {
    let CellRatio { ratio, underflow_bound } = *cell;
    *cell = bytemuck::cast(CellConditional { log_numerator: -math::ln(ratio), log_denominator: 0.0 });
    (1e-250..1e250).contains(&ratio) && exceeds_underflow(ratio, underflow_bound)
}

fn are_moments_trusted(&CellMoments { mean, variance, underflow_bound }: &CellMoments) -> bool {
    exceeds_underflow(variance, underflow_bound)
        && (variance == 0.0 || variance >= (MIN_RELATIVE_DEVIATION * mean).powi(2))
}
