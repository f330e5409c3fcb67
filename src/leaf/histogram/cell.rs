//! Where a cell lies within its bin, as anomaly scores need it.

use super::bins::{Bins, OFF_LATTICE};

/// A piece with fewer training rows than this is a stretch between the column's values.
const FEW_ROWS: f64 = 3.0;

pub(crate) struct CellLocation {
    pub code: usize,
    /// `ln` of the length that the code's mass is spread over here, in positions. Unlike a density and a mass,
    /// `P(code) / length` can be compared across a whole column. A point counts as long as its bin, or the shortest.
    pub log_extent: f64,
    /// In a tail, `ln` of the fraction of it that lies at least as far out; otherwise 0.
    pub log_beyond: f64,
    /// In a stretch with next to no training rows, `ln` of their fraction; otherwise 0. A cell off the lattice counts
    /// as far rarer.
    pub log_isolation: f64,
}

impl Bins {
    /// Of a valid, observed cell.
    pub fn locate(&self, cell: f64) -> CellLocation {
        let lattice = self.layout.lattice;
        let position = lattice.map_or(cell, |lattice| lattice.position(cell).round_ties_even());
        let at = self.piece_at(position);
        let (piece, code) = (self.pieces[at], self.pieces[at].code as usize);
        let off_lattice = if lattice.is_none_or(|lattice| lattice.holds(cell)) { 0.0 } else { OFF_LATTICE };
        let mut place = CellLocation {
            code,
            log_extent: -piece.log_density - off_lattice,
            log_beyond: 0.0,
            log_isolation: off_lattice,
        };
        let Some(&rows) = self.layout.rows.get(at.wrapping_sub(1)) else {
            let (tail, distance) = self.in_tail(at == 0, position);
            let nearest = (distance - if lattice.is_some() { 0.5 } else { 0.0 }).max(0.0);
            return CellLocation {
                log_extent: -self.encode_one(cell).1,
                log_beyond: tail.log_mass(nearest, f64::INFINITY),
                ..place
            };
        };
        if piece.low == piece.high {
            let own = &self.codes[code];
            place.log_extent =
                (self.pieces[own.end - 1].high - self.pieces[own.start].low).max(self.shortest_bin).ln();
        }
        if rows < FEW_ROWS {
            place.log_isolation += (piece.fraction * f64::from(self.bell[code].marginal)).ln();
        }
        place
    }
}
