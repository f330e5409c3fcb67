//! Between a tile, which has a slot per node, and arrays that have a line of nodes for each row or value.

use fearless_simd::{f32x4, prelude::*};
use fearless_simd_macros::simd;

use super::lanes::{NARROW, Slot};
use super::prefetch::prefetch;

/// `slots[node][lane] = numbers[starts[lane] + node]`.
#[simd]
pub(crate) fn gather<S: Simd, const L: usize>(
    simd: S,
    numbers: &[f32],
    starts: &[usize; L],
    slots: &mut [Slot<L>],
) {
    let len = slots.len();
    if L < NARROW || len < 4 {
        for (lane, &start) in starts.iter().enumerate() {
            slots.iter_mut().zip(&numbers[start..]).for_each(|(slot, &number)| slot[lane] = number);
        }
        return;
    }
    starts.iter().for_each(|&start| prefetch(&numbers[start..][..len]));
    for lane in (0..L).step_by(4) {
        let line = |i: usize| &numbers[starts[lane + i]..][..len];
        let lines = [line(0), line(1), line(2), line(3)];
        for_each_quad(
            len,
            #[inline(always)]
            |node| {
                let load = |i: usize| f32x4::from_slice(simd, &lines[i][node..node + 4]);
                for (slot, quad) in slots[node..node + 4].iter_mut().zip(transpose_quads([
                    load(0),
                    load(1),
                    load(2),
                    load(3),
                ])) {
                    quad.store_slice(&mut slot[lane..lane + 4]);
                }
            },
        );
    }
}

/// `lines[lane * slots.len() + node] = slots[node][lane]`.
#[simd]
pub(crate) fn to_lines<S: Simd, const L: usize>(simd: S, slots: &[Slot<L>], lines: &mut [f32]) {
    let len = slots.len();
    if L < NARROW || len < 4 {
        for (lane, line) in lines.chunks_exact_mut(len).take(L).enumerate() {
            line.iter_mut().zip(slots).for_each(|(number, slot)| *number = slot[lane]);
        }
        return;
    }
    for lane in (0..L).step_by(4) {
        let lines = &mut lines[lane * len..][..4 * len];
        for_each_quad(
            len,
            #[inline(always)]
            |node| {
                let slots = &slots[node..node + 4];
                let load = |i: usize| f32x4::from_slice(simd, &slots[i][lane..lane + 4]);
                for (i, quad) in transpose_quads([load(0), load(1), load(2), load(3)]).into_iter().enumerate()
                {
                    quad.store_slice(&mut lines[i * len + node..][..4]);
                }
            },
        );
    }
}

/// Covers `0..len` with runs of four. The last may overlap the one before it.
#[inline(always)]
fn for_each_quad(len: usize, mut visit: impl FnMut(usize)) {
    for quad in 0..len.div_ceil(4) {
        visit((4 * quad).min(len - 4));
    }
}

#[inline(always)]
fn transpose_quads<S: Simd>([a, b, c, d]: [f32x4<S>; 4]) -> [f32x4<S>; 4] {
    let ((ac_low, ac_high), (bd_low, bd_high)) = (a.interleave(c), b.interleave(d));
    let ((first, second), (third, fourth)) = (ac_low.interleave(bd_low), ac_high.interleave(bd_high));
    [first, second, third, fourth]
}
