//! Numbers that are held as logs, and their weighted sums and maxima.

use std::ops::Add;

use bytemuck::{Pod, Zeroable};

/// A leaf's log counts as coarse from this size on. Sums of smaller ones keep seven decimals.
const COARSE: f64 = (1 << 24) as f64;

/// The log `coarse + fine`. A far outlier's log density can be -1e17, and in one f64 would absorb the logs of all that
/// it is multiplied by. Kept apart, it cancels exactly when two such logs are compared.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Log {
    coarse: f64,
    fine: f64,
}

impl Log {
    pub const OF_ZERO: Self = Self { coarse: 0.0, fine: f64::NEG_INFINITY };
    pub const OF_ONE: Self = Self { coarse: 0.0, fine: 0.0 };

    pub fn new(log: f64) -> Self {
        if log.is_finite() && log.abs() >= COARSE {
            Self { coarse: log, fine: 0.0 }
        } else {
            Self { coarse: 0.0, fine: log }
        }
    }

    pub fn to_f64(self) -> f64 {
        self.coarse + self.fine
    }

    pub fn is_of_zero(self) -> bool {
        self.fine == f64::NEG_INFINITY
    }

    /// The log of the ratio of two numbers.
    pub fn minus(self, other: Self) -> f64 {
        (self.coarse - other.coarse) + (self.fine - other.fine)
    }

    /// The log of the product with a number that is no outlier, given its log.
    pub fn plus(self, log: f64) -> Self {
        Self { fine: self.fine + log, ..self }
    }

    pub fn max(self, other: Self) -> Self {
        if self.is_of_zero() || other.minus(self) > 0.0 { other } else { self }
    }

    /// The greatest of some logs, as something to subtract from them: that of 1 if all are of 0.
    pub fn greatest(logs: impl IntoIterator<Item = Self>) -> Self {
        let greatest = logs.into_iter().fold(Self::OF_ZERO, Self::max);
        if greatest.is_of_zero() { Self::OF_ONE } else { greatest }
    }

    /// The log of the sum of two numbers.
    pub fn log_add(self, other: Self) -> Self {
        let (high, low) =
            if self.is_of_zero() || other.minus(self) > 0.0 { (other, self) } else { (self, other) };
        if low.is_of_zero() { high } else { high.plus(low.minus(high).exp().ln_1p()) }
    }
}

/// The log of a product.
impl Add for Log {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { coarse: self.coarse + other.coarse, fine: self.fine + other.fine }
    }
}

/// `out[o] = ln Σ_i exp(logs[i]) * weight(i, o)`.
pub(super) fn log_combine(logs: &[Log], weight: impl Fn(usize, usize) -> f32, out: &mut [Log]) {
    /// A sum above this has lost nothing to underflow.
    const SAFE: f64 = 1e-250;
    let shift = Log::greatest(logs.iter().copied());
    // The sums are made in linear space, in the outputs' own memory.
    out.fill(Log::OF_ONE);
    for (i, log) in logs.iter().enumerate() {
        let value = log.minus(shift).exp();
        out.iter_mut().enumerate().for_each(|(o, sum)| sum.fine += value * f64::from(weight(i, o)));
    }
    for (o, out) in out.iter_mut().enumerate() {
        let terms = logs.iter().enumerate().map(|(i, log)| log.plus(f64::from(weight(i, o)).ln()));
        *out =
            if out.fine > SAFE { shift.plus(out.fine.ln()) } else { terms.fold(Log::OF_ZERO, Log::log_add) };
    }
}

/// `out[o] = ln max_i exp(logs[i]) * weights[i, o]`.
pub(super) fn log_maxima(logs: &[Log], weights: &[f32], out: &mut [Log]) {
    out.fill(Log::OF_ZERO);
    for (&log, weights) in logs.iter().zip(weights.chunks(out.len())) {
        // No weight is above 1 by more than rounding, so most inputs need no logarithm.
        for (out, &weight) in out.iter_mut().zip(weights).filter(|(out, _)| log.minus(**out) > 0.0) {
            *out = out.max(log.plus(f64::from(weight).ln()));
        }
    }
}
