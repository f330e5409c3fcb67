//! Steps that read a look-up table.

use fearless_simd::Simd;
use fearless_simd_macros::simd;

use crate::backend::cpu::simd::lanes::{Slot, lanes};
use crate::backend::cpu::simd::transpose;
use crate::leaf::ROUNDING_BIAS;
use crate::numeric::math::{mul_add_f64, smaller};
use crate::plan::Lookup;

/// The number of each row's state: `Σ digit × stride`, where a missing cell is the greatest digit.
#[simd]
pub(crate) fn states<S: Simd, const L: usize>(_: S, lookup: &Lookup, cells: &[[f64; L]]) -> [u32; L] {
    let mut states = [ROUNDING_BIAS; L];
    for digit in &lookup.digits {
        let cells = &cells[digit.column];
        states = lanes(|l| mul_add_f64::<S>(smaller(cells[l], digit.greatest), digit.stride, states[l]));
    }
    lanes(|l| states[l].to_bits() as u32)
}

#[simd]
pub(crate) fn look_up<S: Simd, const L: usize>(
    simd: S,
    lookup: &Lookup,
    numbers: &[f32],
    cells: &[[f64; L]],
    place: &mut [Slot<L>],
) {
    let states = states(simd, lookup, cells);
    let starts = lanes(|l| lookup.first + states[l] as usize * place.len());
    transpose::gather(simd, numbers, &starts, place);
}
