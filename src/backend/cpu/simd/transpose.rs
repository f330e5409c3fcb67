//! Between a tile, which has a row per node, and tables, which have a line of nodes per observation.

use fearless_simd::{f32x4, prelude::*};
use fearless_simd_macros::simd;

use super::prefetch::prefetch;
use super::scaled::Row;
use crate::backend::cpu::passes::tile::NARROW;

/// `rows[node][lane] = table[starts[lane] + node]`.
#[simd]
pub(crate) fn gather<S: Simd, const L: usize>(
    simd: S,
    table: &[f32],
    starts: &[usize; L],
    rows: &mut [Row<L>],
) {
    let len = rows.len();
    if L < NARROW || len < 4 {
        for (lane, &start) in starts.iter().enumerate() {
            rows.iter_mut().zip(&table[start..]).for_each(|(row, &number)| row[lane] = number);
        }
        return;
    }
    starts.iter().for_each(|&start| prefetch(&table[start..][..len]));
    for lane in (0..L).step_by(4) {
        let line = |i: usize| &table[starts[lane + i]..][..len];
        let lines = [line(0), line(1), line(2), line(3)];
        for_each_quad(
            len,
            #[inline(always)]
            |node| {
                let load = |i: usize| f32x4::from_slice(simd, &lines[i][node..node + 4]);
                for (row, quad) in
                    rows[node..node + 4].iter_mut().zip(flip([load(0), load(1), load(2), load(3)]))
                {
                    quad.store_slice(&mut row[lane..lane + 4]);
                }
            },
        );
    }
}

/// `lines[lane * rows.len() + node] = rows[node][lane]`.
#[simd]
pub(crate) fn to_lines<S: Simd, const L: usize>(simd: S, rows: &[Row<L>], lines: &mut [f32]) {
    let len = rows.len();
    if L < NARROW || len < 4 {
        for (lane, line) in lines.chunks_exact_mut(len).take(L).enumerate() {
            line.iter_mut().zip(rows).for_each(|(number, row)| *number = row[lane]);
        }
        return;
    }
    for lane in (0..L).step_by(4) {
        let lines = &mut lines[lane * len..][..4 * len];
        for_each_quad(
            len,
            #[inline(always)]
            |node| {
                let rows = &rows[node..node + 4];
                let load = |i: usize| f32x4::from_slice(simd, &rows[i][lane..lane + 4]);
                for (i, quad) in flip([load(0), load(1), load(2), load(3)]).into_iter().enumerate() {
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
fn flip<S: Simd>([a, b, c, d]: [f32x4<S>; 4]) -> [f32x4<S>; 4] {
    let ((ac_low, ac_high), (bd_low, bd_high)) = (a.interleave(c), b.interleave(d));
    let ((first, second), (third, fourth)) = (ac_low.interleave(bd_low), ac_high.interleave(bd_high));
    [first, second, third, fourth]
}
