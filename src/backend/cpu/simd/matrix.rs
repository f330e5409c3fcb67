//! The matrix products where the time goes, written once for every vector width.
//!
//! Rows lie across the lanes and weights are broadcast, so any block width fills the vectors and
//! weights are read in place.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::lanes::{NARROW, Slot, lanes};
use super::prefetch::Prefetch;

/// The most vectors of rows in a register tile.
const MAX_VECTORS: usize = 4;
/// The most nodes in a register tile: with 4 vectors it takes 29 of 32 registers, with 2 it takes 15 of 16.
const MAX_NODES: usize = 6;
/// Inputs that [`correlate`] takes together, and that [`correlate_panels`] does.
pub(crate) const INPUT_GROUP: usize = 4;
pub(crate) const PANEL_GROUP: usize = 6;

/// One factor of a product, and where its gradient goes.
pub(crate) struct Operand<'a, T> {
    pub values: &'a [T],
    pub gradient: &'a mut [T],
}

/// The vectors of a slot that are in registers together.
type Strip<S> = [<S as Simd>::f32s; MAX_VECTORS];

#[inline(always)]
const fn has_32_registers<S: Simd>() -> bool {
    S::f32s::LEN == 16 || cfg!(target_arch = "aarch64")
}

/// How many of a strip's vectors are in use.
#[inline(always)]
const fn vectors<S: Simd, const L: usize>() -> usize {
    let most = if has_32_registers::<S>() { MAX_VECTORS } else { MAX_VECTORS / 2 };
    if L / S::f32s::LEN < most { L / S::f32s::LEN } else { most }
}

/// The lanes at which a slot's strips start.
#[inline(always)]
fn strips<S: Simd, const L: usize>() -> impl Iterator<Item = usize> {
    let len = vectors::<S, L>() * S::f32s::LEN;
    (0..L / len).map(move |strip| strip * len)
}

#[inline(always)]
pub(crate) fn load<S: Simd>(simd: S, values: &[f32], at: usize) -> S::f32s {
    S::f32s::from_slice(simd, &values[at..at + S::f32s::LEN])
}

#[inline(always)]
fn load_strip<S: Simd, const L: usize>(simd: S, slot: &Slot<L>, lane: usize) -> Strip<S> {
    let mut strip = [S::f32s::splat(simd, 0.0); MAX_VECTORS];
    for v in 0..vectors::<S, L>() {
        strip[v] = load(simd, slot, lane + v * S::f32s::LEN);
    }
    strip
}

/// `total + a * b`, or with `MAX` the greater of the two.
#[inline(always)]
pub(crate) fn join<S: Simd, const MAX: bool>(total: S::f32s, a: S::f32s, b: S::f32s) -> S::f32s {
    if MAX { total.max(a * b) } else { a.mul_add(b, total) }
}

/// `slot += a * b` over one strip.
#[inline(always)]
fn add_product<S: Simd, const L: usize, const MAX: bool>(
    simd: S,
    slot: &mut Slot<L>,
    lane: usize,
    a: &Strip<S>,
    b: &Strip<S>,
) {
    for v in 0..vectors::<S, L>() {
        let at = lane + v * S::f32s::LEN;
        join::<S, MAX>(load(simd, slot, at), a[v], b[v]).store_slice(&mut slot[at..at + S::f32s::LEN]);
    }
}

/// The register tile: `register_tile[n] = Σ_k weights(k)[n] * slots[k]` over one strip.
#[inline(always)]
fn register_tile<S: Simd, const L: usize, const N: usize, const MAX: bool>(
    simd: S,
    slots: &[Slot<L>],
    lane: usize,
    weights: impl Fn(usize) -> [f32; N],
) -> [Strip<S>; N] {
    let mut sums = [[S::f32s::splat(simd, 0.0); MAX_VECTORS]; N];
    for k in 0..slots.len() {
        let (strip, weights) = (load_strip(simd, &slots[k], lane), weights(k));
        for n in 0..N {
            let weight = S::f32s::splat(simd, weights[n]);
            for v in 0..vectors::<S, L>() {
                sums[n][v] = join::<S, MAX>(sums[n][v], strip[v], weight);
            }
        }
    }
    sums
}

/// Cuts `0..len` into nearly equal runs of at most `most`, as (start, length).
#[inline(always)]
fn runs(len: usize, most: usize) -> impl ExactSizeIterator<Item = (usize, usize)> + Clone {
    let count = len.div_ceil(most);
    let (short, longer) = (len / count, len % count);
    (0..count).map(move |run| (run * short + run.min(longer), short + usize::from(run < longer)))
}

/// Evaluates an expression with a run's length as a constant.
macro_rules! with_length {
    ($len:expr, $name:ident in [$($value:literal),+] => $body:expr) => {
        match $len {
            $($value => {
                const $name: usize = $value;
                $body
            })+
            _ => unreachable!("runs are no longer than a register tile"),
        }
    };
}
pub(crate) use with_length;

/// `out[o] += Σ_i Σ_j left[i] * right[j] * weights[i, j, o]`. The outer product is never formed: each
/// `left[i]` multiplies a finished register tile. With `MAX`, maxima replace the sums.
#[simd]
pub(crate) fn upward<S: Simd, const L: usize, const MAX: bool>(
    simd: S,
    left: &[Slot<L>],
    right: &[Slot<L>],
    weights: &[f32],
    out: &mut [Slot<L>],
    prefetch: Prefetch<L>,
) {
    let width = out.len();
    let runs = runs(width, MAX_NODES);
    let mut fetch = prefetch.spread_over(left.len() * runs.len());
    for (left, weights) in left.iter().zip(weights.chunks(right.len() * width)) {
        for (first, len) in runs.clone() {
            fetch();
            with_length!(len, N in [1, 2, 3, 4, 5, 6] => for lane in strips::<S, L>() {
                let sums = register_tile::<S, L, N, MAX>(simd, right, lane, |j| {
                    *weights[j * width + first..].first_chunk().expect("a run lies within the width")
                });
                let (left, out) = (load_strip(simd, left, lane), &mut out[first..first + N]);
                for n in 0..N {
                    add_product::<S, L, MAX>(simd, &mut out[n], lane, &sums[n], &left);
                }
            });
        }
    }
}

/// With `t[i, j] = Σ_o weights[i, j, o] * gradient[o]`, adds `Σ_j t[i, j] * right[j]` to `to_left[i]`
/// and `Σ_i t[i, j] * left[i]` to `to_right[j]`.
#[simd]
pub(crate) fn downward<S: Simd, const L: usize>(
    simd: S,
    gradient: &[Slot<L>],
    weights: &[f32],
    Operand { values: left, gradient: to_left }: Operand<Slot<L>>,
    Operand { values: right, gradient: to_right }: Operand<Slot<L>>,
    prefetch: Prefetch<L>,
) {
    let width = gradient.len();
    let runs = runs(right.len(), MAX_NODES);
    let mut fetch = prefetch.spread_over(left.len() * runs.len());
    for ((left, to_left), weights) in left.iter().zip(to_left).zip(weights.chunks(right.len() * width)) {
        for (first, len) in runs.clone() {
            fetch();
            with_length!(len, N in [1, 2, 3, 4, 5, 6] => for lane in strips::<S, L>() {
                let mut inputs = [&weights[..width]; N];
                for n in 0..N {
                    inputs[n] = &weights[(first + n) * width..][..width];
                }
                let sums = register_tile::<S, L, N, false>(simd, gradient, lane, |o| lanes(|n| inputs[n][o]));
                let (right, to_right) = (&right[first..first + N], &mut to_right[first..first + N]);
                let (left, mut total) = (load_strip(simd, left, lane), load_strip(simd, to_left, lane));
                for n in 0..N {
                    add_product::<S, L, false>(simd, &mut to_right[n], lane, &sums[n], &left);
                    let right = load_strip(simd, &right[n], lane);
                    for v in 0..vectors::<S, L>() {
                        total[v] = sums[n][v].mul_add(right[v], total[v]);
                    }
                }
                for v in 0..vectors::<S, L>() {
                    total[v].store_slice(&mut to_left[lane + v * S::f32s::LEN..][..S::f32s::LEN]);
                }
            });
        }
    }
}

/// The runs of a sum's nodes that [`correlate`] takes together.
#[inline(always)]
pub(crate) fn node_groups<S: Simd>(width: usize) -> impl Iterator<Item = (usize, usize)> + Clone {
    runs(width, if has_32_registers::<S>() { 4 } else { 2 })
}

/// `out[i, o] = Σ inputs[i] * gradients[o]`, over all rows of all tiles. `inputs` has a group
/// per tile; `gradients` is `[node group, tile, node]`.
#[simd]
pub(crate) fn correlate<S: Simd, const L: usize>(
    simd: S,
    inputs: &[Slot<L>],
    gradients: &[Slot<L>],
    out: &mut [f32],
) {
    let (inputs, width) = (inputs.as_chunks::<INPUT_GROUP>().0, out.len() / INPUT_GROUP);
    for (first, len) in node_groups::<S>(width) {
        with_length!(len, N in [1, 2, 3, 4] => {
            let mut sums = [S::f32s::splat(simd, 0.0); 4 * INPUT_GROUP];
            for (inputs, gradients) in inputs.iter().zip(gradients[first * inputs.len()..].as_chunks::<N>().0) {
                for lane in (0..L).step_by(S::f32s::LEN) {
                    for i in 0..INPUT_GROUP {
                        let input = load(simd, &inputs[i], lane);
                        for n in 0..N {
                            sums[i * 4 + n] = input.mul_add(load(simd, &gradients[n], lane), sums[i * 4 + n]);
                        }
                    }
                }
            }
            let totals = lane_totals::<S>(sums);
            for i in 0..INPUT_GROUP {
                out[i * width + first..][..N].copy_from_slice(&totals[i * 4..][..N]);
            }
        });
    }
}

/// Whether a sum is wide enough for its nodes to lie across the lanes, which saves adding those up.
#[inline(always)]
pub(crate) fn suits_panels<S: Simd, const L: usize>(width: usize) -> bool {
    let is_filled = 4 * width >= 3 * width.next_multiple_of(S::f32s::LEN);
    is_filled && width >= S::f32s::LEN * if L > NARROW { 2 } else { 1 }
}

/// Covers `0..len` with runs of 1, 2, 4 and so on up to `most` vectors, as (start, vectors). The last overlaps
/// those before it, rather than pass the end.
#[inline(always)]
pub(crate) fn vector_runs<S: Simd>(len: usize, most: usize) -> impl Iterator<Item = (usize, usize)> + Clone {
    let (mut done, lanes) = (0, S::f32s::LEN);
    std::iter::from_fn(
        #[inline(always)]
        move || {
            let count = 1 << (len - done).div_ceil(lanes).min(len / lanes).min(most).checked_ilog2()?;
            let first = done.min(len - count * lanes);
            done = first + count * lanes;
            Some((first, count))
        },
    )
}

/// The runs of a sum's nodes that [`correlate_panels`] takes together, as (start, length).
#[inline(always)]
pub(crate) fn panels<S: Simd>(width: usize) -> impl Iterator<Item = (usize, usize)> + Clone {
    let most = if has_32_registers::<S>() { MAX_VECTORS } else { MAX_VECTORS / 2 };
    vector_runs::<S>(width, most).map(|(first, count)| (first, count * S::f32s::LEN))
}

/// Like [`correlate`], where `gradients` is `[panel, tile, row, node]`.
#[simd]
pub(crate) fn correlate_panels<S: Simd, const L: usize>(
    simd: S,
    inputs: &[Slot<L>],
    mut gradients: &[Slot<L>],
    out: &mut [f32],
) {
    let (inputs, width) = (inputs.as_chunks::<PANEL_GROUP>().0, out.len() / PANEL_GROUP);
    for (first, len) in panels::<S>(width) {
        let panel;
        (panel, gradients) = gradients.split_at(len * inputs.len());
        with_length!(len / S::f32s::LEN, V in [1, 2, 4] => {
            let mut sums = [[S::f32s::splat(simd, 0.0); V]; PANEL_GROUP];
            for (inputs, lines) in inputs.iter().zip(panel.chunks_exact(V * S::f32s::LEN)) {
                let lines = &lines.as_flattened()[..L * V * S::f32s::LEN];
                for lane in 0..L {
                    let mut line = sums[0];
                    for v in 0..V {
                        line[v] = load(simd, lines, (lane * V + v) * S::f32s::LEN);
                    }
                    for i in 0..PANEL_GROUP {
                        let input = S::f32s::splat(simd, inputs[i][lane]);
                        for v in 0..V {
                            sums[i][v] = line[v].mul_add(input, sums[i][v]);
                        }
                    }
                }
            }
            for i in 0..PANEL_GROUP {
                for v in 0..V {
                    sums[i][v].store_slice(&mut out[i * width + first + v * S::f32s::LEN..][..S::f32s::LEN]);
                }
            }
        });
    }
}

/// The sum of each vector's lanes. Halving them in pairs takes far fewer shuffles than one by one.
#[inline(always)]
fn lane_totals<S: Simd>(mut vectors: [S::f32s; 16]) -> [f32; 16] {
    for round in 1..=S::f32s::LEN.ilog2() {
        for pair in 0..16 >> round {
            let (even, odd) = vectors[2 * pair].deinterleave(vectors[2 * pair + 1]);
            vectors[pair] = even + odd;
        }
    }
    let mut totals = [0.0; 16];
    for (v, totals) in totals.chunks_exact_mut(S::f32s::LEN).enumerate() {
        vectors[v].store_slice(totals);
    }
    totals
}
