//! A column's bins on the scale of normal scores, where a leaf is compared with a bell curve.

use std::f64::consts::FRAC_1_SQRT_2;

use bytemuck::{Pod, Zeroable};

/// One code's part in smoothing. A bin that covers the ranks `a..b` of the smooth bins covers `z` from `Φ⁻¹(a)` to
/// `Φ⁻¹(b)`. cbindgen gives this record to the CUDA kernels too.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct BellPoint {
    /// The fraction of the column's rows.
    pub marginal: f32,
    /// The mean of `z` in the bin, and its variance there.
    pub score: f32,
    pub variance: f32,
    /// A bell curve gives the bin `width × exp(-(score - mean)² / (2 variance))`, up to a factor. The width is
    /// `(b - a) exp(score² / 2)`, so that the standard curve gives the marginal. It is 0 for a spike or a tail.
    pub width: f32,
}

/// The points of codes with these fractions of the rows.
pub(super) fn points(marginals: &[f64], is_smooth: impl Fn(usize) -> bool) -> Vec<BellPoint> {
    let smooth = |code: usize| if is_smooth(code) { marginals[code] } else { 0.0 };
    let total: f64 = (0..marginals.len()).map(smooth).sum();
    let (mut rank, mut low) = (0.0, normal_quantile(0.0));
    let point = |code: usize| {
        let marginal = (marginals[code] as f32).max(f32::MIN_POSITIVE);
        if smooth(code) == 0.0 {
            return BellPoint { marginal, score: 0.0, variance: 0.0, width: 0.0 };
        }
        let mass = smooth(code) / total;
        rank += mass;
        let (from, to) = (low, normal_quantile(rank));
        low = to;
        // The moments of a truncated normal. The bounds keep rounding from ruining those of a very thin bin.
        let score = ((density(from) - density(to)) / mass).max(from).min(to);
        let square = 1.0 + (from * density(from) - to * density(to)) / mass;
        let variance = (square - score * score).min((to - from).powi(2) / 12.0).max(1e-8);
        BellPoint {
            marginal,
            score: score as f32,
            variance: variance as f32,
            width: (mass * libm::exp(score * score / 2.0)) as f32,
        }
    };
    (0..marginals.len()).map(point).collect()
}

fn density(z: f64) -> f64 {
    libm::exp(-z * z / 2.0) / (2.0 * std::f64::consts::PI).sqrt()
}

/// `Φ(z)`.
pub(super) fn normal_cdf(z: f64) -> f64 {
    0.5 * libm::erfc(-z * FRAC_1_SQRT_2)
}

/// `Φ⁻¹(p)`, cut off at ±7. Newton's method on the concave `ln Φ` converges from any start.
pub(super) fn normal_quantile(p: f64) -> f64 {
    let tail = p.min(1.0 - p).max(1e-12);
    let mut z = -(-2.0 * libm::log(2.0 * tail)).max(0.0).sqrt();
    for _ in 0..5 {
        let cdf = normal_cdf(z);
        z -= libm::log(cdf / tail) * cdf / density(z);
    }
    if p < 0.5 { z } else { -z }
}
