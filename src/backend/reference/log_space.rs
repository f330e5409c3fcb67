//! Weighted sums and maxima of numbers that are held as logs.

use crate::numeric::math::log_add;

pub(super) const LOG_ZERO: f64 = f64::NEG_INFINITY;

/// `out[o] = ln Σ_i exp(logs[i]) * weight(i, o)`.
pub(super) fn log_combine(logs: &[f64], weight: impl Fn(usize, usize) -> f32, out: &mut [f64]) {
    /// A sum above this has lost nothing to underflow.
    const SAFE: f64 = 1e-250;
    let shift = logs.iter().copied().fold(f64::MIN, f64::max);
    out.fill(0.0);
    for (i, log) in logs.iter().enumerate() {
        let value = (log - shift).exp();
        out.iter_mut().enumerate().for_each(|(o, out)| *out += value * f64::from(weight(i, o)));
    }
    for (o, out) in out.iter_mut().enumerate() {
        let terms = logs.iter().enumerate().map(|(i, log)| log + f64::from(weight(i, o)).ln());
        *out = if *out > SAFE { out.ln() + shift } else { terms.fold(LOG_ZERO, log_add) };
    }
}

/// `out[o] = ln max_i exp(logs[i]) * weights[i, o]`.
pub(super) fn log_maxima(logs: &[f64], weights: &[f32], out: &mut [f64]) {
    out.fill(LOG_ZERO);
    for (&log, weights) in logs.iter().zip(weights.chunks(out.len())) {
        // No weight is above 1 by more than rounding, so most inputs need no logarithm.
        for (out, &weight) in out.iter_mut().zip(weights).filter(|(out, _)| log > **out) {
            *out = out.max(log + f64::from(weight).ln());
        }
    }
}
