//! The matrix products for a single row, which has the nodes across the lanes.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::matrix::{Operand, join, load, vector_runs, with_length};
use crate::numeric::math::{larger, mul_add};

/// Numbers that a sum over an outer product keeps between its two stages, beyond one per node.
pub(crate) const STAGING: usize = 1024;

/// `out[o] += Σ_i Σ_j left[i] * right[j] * weights[i, j, o]`, or with `MAX` their maximum. Summing over `left`
/// first makes the runs of weights long enough to fill vectors at any width.
#[inline(always)]
pub(crate) fn upward_outer<S: Simd, const MAX: bool>(
    simd: S,
    left: &[f32],
    right: &[f32],
    weights: &[f32],
    out: &mut [f32],
    temporary: &mut [f32],
    staging: &mut [f32],
) {
    let (width, group) = (out.len(), (STAGING / out.len()).max(1));
    for (index, factors) in right.chunks(group).enumerate() {
        let staged = &mut staging[..factors.len() * width];
        combine::<S, MAX>(simd, left, &weights[index * group * width..], right.len() * width, staged);
        upward::<S, MAX>(simd, factors, staged, out, temporary);
    }
}

/// `out[o] += Σ_i inputs[i] * weights[i, o]`, or with `MAX` their maximum.
#[inline(always)]
pub(crate) fn upward<S: Simd, const MAX: bool>(
    simd: S,
    inputs: &[f32],
    weights: &[f32],
    out: &mut [f32],
    temporary: &mut [f32],
) {
    let part = &mut temporary[..out.len()];
    combine::<S, MAX>(simd, inputs, weights, out.len(), part);
    out.iter_mut()
        .zip(part)
        .for_each(|(out, part)| *out = if MAX { larger(*out, *part) } else { *out + *part });
}

/// As [`matrix::downward`](super::matrix::downward).
#[simd]
pub(crate) fn downward_outer<S: Simd>(
    simd: S,
    gradient: &[f32],
    weights: &[f32],
    Operand { values: left, gradient: to_left }: Operand<f32>,
    Operand { values: right, gradient: to_right }: Operand<f32>,
    staging: &mut [f32],
) {
    let (width, group) = (gradient.len(), (STAGING / gradient.len()).max(1));
    for (index, (factors, to_right)) in right.chunks(group).zip(to_right.chunks_mut(group)).enumerate() {
        let (weights, staged) = (&weights[index * group * width..], &mut staging[..factors.len() * width]);
        for (staged, factor) in staged.chunks_exact_mut(width).zip(factors) {
            staged.iter_mut().zip(gradient).for_each(|(staged, gradient)| *staged = gradient * factor);
        }
        downward(simd, staged, weights, right.len() * width, to_left);
        combine::<S, false>(simd, left, weights, right.len() * width, staged);
        downward(simd, gradient, staged, width, to_right);
    }
}

/// `out[i] += Σ_o weights[i * stride + o] * gradient[o]`.
#[simd]
pub(crate) fn downward<S: Simd>(simd: S, gradient: &[f32], weights: &[f32], stride: usize, out: &mut [f32]) {
    let whole = gradient.len() - gradient.len() % S::f32s::LEN;
    for (i, out) in out.iter_mut().enumerate() {
        let weights = &weights[i * stride..][..gradient.len()];
        let mut sums = S::f32s::splat(simd, 0.0);
        for (weights, gradient) in weights.chunks_exact(S::f32s::LEN).zip(gradient.chunks_exact(S::f32s::LEN))
        {
            sums = load(simd, weights, 0).mul_add(load(simd, gradient, 0), sums);
        }
        let rest: f32 =
            weights[whole..].iter().zip(&gradient[whole..]).map(|(weight, gradient)| weight * gradient).sum();
        *out += sums.reduce_sum() + rest;
    }
}

/// `out[c] = Σ_i factors[i] * matrix[i * stride + c]`, or with `MAX` their maximum.
#[simd]
fn combine<S: Simd, const MAX: bool>(
    simd: S,
    factors: &[f32],
    matrix: &[f32],
    stride: usize,
    out: &mut [f32],
) {
    let lanes = S::f32s::LEN;
    if out.len() < lanes {
        for (c, out) in out.iter_mut().enumerate() {
            *out = 0.0;
            for (i, &factor) in factors.iter().enumerate() {
                let weight = matrix[i * stride + c];
                *out = if MAX { larger(*out, factor * weight) } else { mul_add::<S>(factor, weight, *out) };
            }
        }
        return;
    }
    for (first, count) in vector_runs::<S>(out.len(), 8) {
        with_length!(count, N in [1, 2, 4, 8] => {
            let mut sums = [S::f32s::splat(simd, 0.0); N];
            for (i, &factor) in factors.iter().enumerate() {
                let (line, factor) = (&matrix[i * stride + first..][..N * lanes], S::f32s::splat(simd, factor));
                for n in 0..N {
                    sums[n] = join::<S, MAX>(sums[n], load(simd, line, n * lanes), factor);
                }
            }
            for n in 0..N {
                sums[n].store_slice(&mut out[first + n * lanes..][..lanes]);
            }
        });
    }
}
