//! What defines a column's bins, and is stored in a model file.

use serde::{Deserialize, Serialize};

use super::lattice::Lattice;
use crate::base::error::{Result, ensure};
use crate::base::limits::{MAX_HISTOGRAM_PIECES, MAX_MAGNITUDE};

/// The line is cut into *pieces*, and each bin is some consecutive pieces. A piece is uniform between its edges or, if
/// they are equal, a point with a mass. All lengths are in positions, which without a lattice are the values themselves.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct BinLayout {
    pub(super) lattice: Option<Lattice>,
    /// Ascending, and one more than the pieces. On a lattice they lie halfway between positions.
    pub(super) edges: Vec<f64>,
    /// The training rows in each piece, or a fraction of a row if it had none.
    pub(super) rows: Vec<f64>,
    /// How many pieces each bin has.
    pub(super) pieces_per_bin: Vec<u32>,
    /// The bins, counted from 0, that hold one value far more frequent than its neighbours.
    pub(super) spikes: Vec<u32>,
    pub(super) lower_tail: TailLayout,
    pub(super) upper_tail: TailLayout,
    /// Whether no training cell was negative.
    pub(super) is_non_negative: bool,
    /// Whether training has seen more than one value, so that the bins stay.
    pub(super) is_final: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct TailLayout {
    pub scale: f64,
    /// The rows that it stands for: 0 where the data shows a bound.
    pub rows: f64,
}

impl BinLayout {
    pub(crate) fn num_pieces(&self) -> usize {
        self.rows.len()
    }

    /// The edge below which values are negative.
    pub(super) fn zero_edge(lattice: Option<Lattice>) -> f64 {
        lattice.map_or(0.0, |lattice| lattice.ceiling(0.0) - 0.5)
    }

    /// The greatest scale of a tail that is cut off at this distance. A far wider one would lose the digits of its moments.
    pub(super) fn widest_tail(room: f64) -> f64 {
        (10.0 * room).max(f64::MIN_POSITIVE)
    }

    /// Refuses a layout, read from a file, that describes no distribution.
    pub(crate) fn check(&self) -> Result<()> {
        let pieces = self.rows.len();
        ensure!(
            (1..=MAX_HISTOGRAM_PIECES).contains(&pieces),
            Format,
            "{pieces} pieces are not from 1 to {MAX_HISTOGRAM_PIECES}"
        );
        ensure!(self.lattice.is_none_or(Lattice::is_sound), Format, "its step is out of range");
        let spacing = self.lattice.map_or(1.0, Lattice::spacing);
        let is_length = |length: f64| length.abs() * spacing <= 1e3 * MAX_MAGNITUDE.max(spacing);
        // From 2⁵² on, an f64 holds no halves.
        let needs_half = |edge: f64| self.lattice.is_some() && edge.abs() < f64::EPSILON.recip();
        let is_edge = |&edge: &f64| is_length(edge) && (!needs_half(edge) || edge.fract().abs() == 0.5);
        // No cell lies at a point halfway between two positions.
        let is_reachable = |pair: &[f64]| pair[0] < pair[1] || !needs_half(pair[0]);
        let is_ordered = self.edges.is_sorted()
            && self.edges.windows(3).all(|three| three[0] < three[2])
            && self.edges.windows(2).all(is_reachable);
        ensure!(
            self.edges.len() == pieces + 1 && self.edges.iter().all(is_edge) && is_ordered,
            Format,
            "its edges are not one more than its pieces, ascending and in range"
        );
        ensure!(
            self.rows.iter().all(|rows| (1e-6..1e100).contains(rows)),
            Format,
            "a piece's rows are out of range"
        );
        let grouped: usize = self.pieces_per_bin.iter().map(|&count| count as usize).sum();
        ensure!(
            grouped == pieces && !self.pieces_per_bin.contains(&0),
            Format,
            "its bins do not divide its pieces"
        );
        let is_bin = |&bin: &u32| (bin as usize) < self.pieces_per_bin.len();
        ensure!(self.spikes.iter().all(is_bin), Format, "a spike is not one of its bins");
        let is_tail = |tail: TailLayout| {
            tail.scale >= f64::MIN_POSITIVE && is_length(tail.scale) && (0.0..1e100).contains(&tail.rows)
        };
        ensure!(is_tail(self.lower_tail) && is_tail(self.upper_tail), Format, "a tail is out of range");
        let room_below = self.edges[0] - Self::zero_edge(self.lattice);
        ensure!(
            !self.is_non_negative
                || room_below <= 0.0
                || self.lower_tail.scale <= Self::widest_tail(room_below),
            Format,
            "a tail is too wide for the room above zero"
        );
        Ok(())
    }
}
