//! Loading a tile's cells.

use fearless_simd::Simd;
use fearless_simd_macros::simd;

use super::tile::Tile;
use crate::backend::cpu::simd::lanes::lanes;
use crate::data::Batch;
use crate::leaf::{Leaf, ROUNDING_BIAS, Variable};
use crate::numeric::math;

/// The code of a missing cell.
pub(crate) const MISSING: u32 = u32::MAX;

impl Tile {
    /// Reads up to `L` rows of ranges. Unused lanes become unrestricted.
    #[inline(always)]
    pub fn load_ranges<const L: usize>(&mut self, batch: &Batch) {
        let cells = &mut self.cells.slots_mut::<f64, L>()[..batch.data.columns()];
        if batch.len() < L {
            cells.fill([f64::NAN; L]);
        }
        read(batch, cells);
    }

    /// Reads up to `L` rows, and says which of them hold an invalid cell. Those cells, and unused lanes,
    /// become missing.
    #[inline(always)]
    pub fn load<S: Simd, const L: usize>(
        &mut self,
        simd: S,
        batch: &Batch,
        variables: &[Variable],
    ) -> [bool; L] {
        read(batch, &mut self.cells.slots_mut::<f64, L>()[..variables.len()]);
        prepare(simd, self.cells.slots_mut(), batch.len(), variables)
    }

    /// Takes a look-up table's states from `first` on as the rows.
    #[inline(always)]
    pub fn load_states<S: Simd, const L: usize>(
        &mut self,
        simd: S,
        first: usize,
        variables: &[Variable],
        has_missing: bool,
    ) {
        let mut rest: [f64; L] = lanes(|l| (first + l) as f64);
        for (cells, variable) in self.cells.slots_mut::<f64, L>().iter_mut().zip(variables) {
            let values = variable.domain().high + 1.0;
            let radix = values + f64::from(has_missing);
            for l in 0..L {
                let higher = math::round((rest[l] + 0.5) / radix - 0.5).0;
                let digit = std::mem::replace(&mut rest[l], higher) - higher * radix;
                cells[l] = if digit < values { digit } else { f64::NAN };
            }
        }
        prepare::<S, L>(simd, self.cells.slots_mut(), L, variables);
    }
}

/// Checks the cells of so many rows, and fills in each variable's second slot.
#[simd]
fn prepare<S: Simd, const L: usize>(
    _: S,
    cells: &mut [[f64; L]],
    rows: usize,
    variables: &[Variable],
) -> [bool; L] {
    let (cells, bases) = cells.split_at_mut(variables.len());
    let mut is_invalid = [0u64; L];
    for ((cells, bases), &variable) in cells.iter_mut().zip(bases).zip(variables) {
        let domain = variable.domain();
        for l in 0..L {
            let is_valid = domain.admits(cells[l]);
            is_invalid[l] |= u64::from(!is_valid);
            cells[l] = if is_valid & (l < rows) { cells[l] } else { f64::NAN };
        }
        match variable.leaf() {
            Leaf::Categorical { .. } => {
                let code = |cell: f64| {
                    if cell.is_nan() { MISSING } else { (cell + ROUNDING_BIAS).to_bits() as u32 }
                };
                bytemuck::cast_slice_mut(bases)[..L].copy_from_slice(&lanes::<u32, L>(|l| code(cells[l])));
            }
            Leaf::Parametric(family) if family.is_count() => {
                *bases = lanes(|l| if cells[l].is_nan() { 0.0 } else { family.log_base(cells[l]) });
            }
            Leaf::Indicator { .. } | Leaf::Parametric(_) => {}
        }
    }
    is_invalid.map(|flag| flag != 0)
}

#[inline(never)]
fn read<const L: usize>(batch: &Batch, cells: &mut [[f64; L]]) {
    let rows: [usize; L] = lanes(|l| batch.row(l.min(batch.len() - 1)));
    batch.data.read_tile(&rows[..batch.len()], cells);
}

/// A categorical column's cells as integers, which [`Tile::load`] has put in its second slot.
#[inline(always)]
pub(crate) fn codes<const L: usize>(cells: &[[f64; L]], variables: usize, column: usize) -> &[u32; L] {
    bytemuck::cast_slice(&cells[variables + column]).first_chunk().expect("they take half the row")
}
