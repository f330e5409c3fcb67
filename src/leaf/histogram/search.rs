//! Which piece a position lies in.

use crate::numeric::math::{larger, smaller};

/// Cells of the guide for each cut.
const CELLS_PER_CUT: usize = 8;

/// Ascending cuts, with a guide that shortens the binary search among them to a few steps.
#[derive(Debug)]
pub(super) struct Cuts {
    /// Followed by infinities, so that no step of a search passes the end.
    padded: Vec<f64>,
    len: usize,
    /// A position's cell is `(position - origin) × cells_per_unit`, cut off to the guide.
    origin: f64,
    cells_per_unit: f64,
    /// Per cell, the cuts in earlier cells.
    guide: Vec<u16>,
    /// A power of two above the most cuts in one cell.
    span: usize,
}

impl Cuts {
    pub fn new(mut cuts: Vec<f64>) -> Self {
        // The outermost cuts are often far away, and would leave the others in one cell.
        let (len, cells) = (cuts.len(), CELLS_PER_CUT * cuts.len());
        let (origin, end) = (cuts[len / 32], cuts[len - 1 - len / 32]);
        let cells_per_unit = (cells as f64 / (end - origin)).min(f64::MAX);
        let mut own =
            Self { padded: Vec::new(), len, origin, cells_per_unit, guide: vec![0; cells], span: 1 };
        let mut counts = vec![0u16; cells];
        cuts.iter().for_each(|&cut| counts[own.cell(cut)] += 1);
        for cell in 1..cells {
            own.guide[cell] = own.guide[cell - 1] + counts[cell - 1];
        }
        own.span = (usize::from(counts.into_iter().max().unwrap_or(0)) + 1).next_power_of_two();
        cuts.resize(len + own.span, f64::INFINITY);
        Self { padded: cuts, ..own }
    }

    /// It never falls as the position rises, so cuts in earlier cells are below a position and those in later cells above.
    #[inline(always)]
    fn cell(&self, position: f64) -> usize {
        let cell = smaller(
            larger((position - self.origin) * self.cells_per_unit, 0.0),
            (self.guide.len() - 1) as f64,
        );
        cell as u32 as usize
    }

    /// For each position, how many cuts are at or below it; 0 for NaN. The searches take their steps side by side, so
    /// that their loads overlap.
    #[inline(always)]
    pub fn count<const L: usize>(&self, positions: &[f64; L]) -> [u32; L] {
        let mut counts = [0; L];
        for (count, &position) in counts.iter_mut().zip(positions) {
            *count = u32::from(self.guide[self.cell(position)]);
        }
        let (mut stride, last) = (self.span as u32 / 2, self.padded.len() - 1);
        while stride > 0 {
            for (count, &position) in counts.iter_mut().zip(positions) {
                *count +=
                    stride * u32::from(self.padded[((*count + stride - 1) as usize).min(last)] <= position);
            }
            stride /= 2;
        }
        counts.map(|count| count.min(self.len as u32))
    }
}
