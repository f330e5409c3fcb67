//! A column's bins, and the codes of cells.

use std::ops::Range;

use super::bell::{self, BellPoint};
use super::lattice::{F32_ROUNDING, Lattice};
use super::layout::BinLayout;
use super::search::Cuts;
use super::tail::Tail;
use super::{WeightedValue, placement};
use crate::base::limits::MAX_MAGNITUDE;
use crate::leaf::profile::MeanAndVariance;

/// The fraction of the rows that a tail stands for where the data shows a bound.
pub(super) const CLOSED_TAIL: f64 = 1e-13;
/// A cell off the lattice scores this much less than the nearest value on it: `ln 1e-6`.
pub(super) const OFF_LATTICE: f64 = -13.815_510_557_964_274;

/// A [`BinLayout`], with what follows from it.
#[derive(Debug)]
pub(crate) struct Bins {
    pub(super) layout: BinLayout,
    /// The layout's pieces, between the two tails.
    pub(super) pieces: Vec<Piece>,
    /// The least position in each of those but the first.
    cuts: Cuts,
    /// Each code's pieces.
    pub(super) codes: Vec<Range<usize>>,
    pub(super) tails: [Tail; 2],
    moments: Vec<MeanAndVariance>,
    pub(super) bell: Vec<BellPoint>,
    /// The length of the shortest bin that has one.
    pub(super) shortest_bin: f64,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Piece {
    pub(super) code: f64,
    /// `ln q(x | code)` for any cell in it; NaN in a tail, where that depends on the cell.
    pub(super) log_density: f64,
    /// Of its code's mass.
    pub(super) fraction: f64,
    pub(super) low: f64,
    pub(super) high: f64,
}

impl Bins {
    /// The bins for some training cells, or `None` if there are none.
    pub fn place(cells: Vec<WeightedValue>, is_non_negative: bool) -> Option<Self> {
        let values = super::distinct(cells);
        (!values.is_empty()).then(|| Self::new(placement::place(&values, is_non_negative)))
    }

    /// From a layout that was placed, or has been checked.
    pub fn new(layout: BinLayout) -> Self {
        let (least, most) = (layout.edges[0], layout.edges[layout.rows.len()]);
        let barrier = layout.is_non_negative.then(|| least - BinLayout::zero_edge(layout.lattice));
        let tails = [Tail::new(layout.lower_tail.scale, barrier), Tail::new(layout.upper_tail.scale, None)];

        let tail = |code: usize, low, high| Piece {
            code: code as f64,
            log_density: f64::NAN,
            fraction: 1.0,
            low,
            high,
        };
        let (mut pieces, mut codes, mut rows) =
            (vec![tail(0, f64::NEG_INFINITY, least)], Vec::new(), vec![layout.lower_tail.rows]);
        codes.push(0..1);
        for &count in &layout.pieces_per_bin {
            let own = pieces.len() - 1..pieces.len() - 1 + count as usize;
            let total: f64 = layout.rows[own.clone()].iter().sum();
            for at in own.clone() {
                let (low, high, fraction) = (layout.edges[at], layout.edges[at + 1], layout.rows[at] / total);
                let log_density = libm::log(fraction) - if high > low { libm::log(high - low) } else { 0.0 };
                pieces.push(Piece { code: codes.len() as f64, log_density, fraction, low, high });
            }
            codes.push(own.start + 1..own.end + 1);
            rows.push(total);
        }
        pieces.push(tail(codes.len(), most, f64::INFINITY));
        codes.push(pieces.len() - 1..pieces.len());
        rows.push(layout.upper_tail.rows);

        let total: f64 = rows.iter().sum();
        let marginals: Vec<f64> =
            rows.iter().map(|&rows| if rows > 0.0 { rows / total } else { CLOSED_TAIL }).collect();
        let is_smooth =
            |code: usize| (1..rows.len() - 1).contains(&code) && !layout.spikes.contains(&(code as u32 - 1));
        let bell = bell::points(&marginals, is_smooth);
        let lengths = codes.iter().map(|own| pieces[own.end - 1].high - pieces[own.start].low);
        let shortest_bin = lengths.filter(|&length| length > 0.0).fold(tails[1].scale(), f64::min);
        let bins = Self {
            shortest_bin,
            cuts: Cuts::new(cuts(&pieces, tails)),
            layout,
            pieces,
            codes,
            tails,
            moments: Vec::new(),
            bell,
        };
        Self { moments: (0..bins.num_codes()).map(|code| bins.find_moments(code)).collect(), ..bins }
    }

    /// A generous estimate of the memory for so many columns' bins, with so many pieces together.
    pub fn bytes(columns: usize, pieces: usize) -> usize {
        2048 * columns + 256 * pieces
    }

    pub fn layout(&self) -> &BinLayout {
        &self.layout
    }

    /// The bins and the two tails.
    pub fn num_codes(&self) -> usize {
        self.codes.len()
    }

    /// The spacing of the column's values, if they are evenly spaced.
    pub fn step(&self) -> Option<f64> {
        self.layout.lattice.map(Lattice::spacing)
    }

    /// The bins' edges, as values.
    pub fn edges(&self) -> impl Iterator<Item = f64> {
        self.codes[1..].iter().map(|pieces| self.value(self.pieces[pieces.start].low))
    }

    /// If training has seen only one value, and in rows enough to keep it: that value, with its rows.
    pub fn only_value(&self) -> Option<WeightedValue> {
        (!self.layout.is_final && !self.layout.spikes.is_empty())
            .then(|| WeightedValue { value: self.quantile(1, 0.5), rows: self.layout.rows[0] })
    }

    /// Whether training has seen more than one value, so that the bins stay.
    pub fn is_final(&self) -> bool {
        self.layout.is_final
    }

    pub fn bell(&self) -> &[BellPoint] {
        &self.bell
    }

    /// Of the values with one code.
    pub fn moments(&self, code: usize) -> MeanAndVariance {
        self.moments[code]
    }

    pub(super) fn value(&self, position: f64) -> f64 {
        self.layout.lattice.map_or(position, |lattice| lattice.value(position))
    }

    pub(super) fn piece_at(&self, position: f64) -> usize {
        self.cuts.count(&[position])[0] as usize
    }

    /// Replaces cells by their codes, and adds `ln q(cell | code)` to `logs`. A missing cell stays missing, and one
    /// beyond the limits becomes infinite, which is no code.
    #[inline(always)]
    pub fn encode<const L: usize>(&self, cells: &mut [f64; L], logs: &mut [f64; L]) {
        let mut positions = *cells;
        if let Some(lattice) = self.layout.lattice {
            for l in 0..L {
                positions[l] = lattice.position(cells[l]).round_ties_even();
                logs[l] += if lattice.holds(cells[l]) | cells[l].is_nan() { 0.0 } else { OFF_LATTICE };
            }
        }
        let pieces = self.cuts.count(&positions);
        for l in 0..L {
            let Piece { code, mut log_density, .. } = self.pieces[pieces[l] as usize];
            let is_missing = cells[l].is_nan();
            if log_density.is_nan() & !is_missing {
                if cells[l].abs() > MAX_MAGNITUDE {
                    cells[l] = f64::INFINITY;
                    continue;
                }
                log_density = self.log_density_in_tail(code == 0.0, positions[l]);
            }
            cells[l] = if is_missing { f64::NAN } else { code };
            logs[l] += if is_missing { 0.0 } else { log_density };
        }
    }

    /// One of the tails, and how far into it a position lies.
    pub(super) fn in_tail(&self, is_lower: bool, position: f64) -> (Tail, f64) {
        if is_lower {
            (self.tails[0], self.pieces[0].high - position)
        } else {
            (self.tails[1], position - self.pieces[self.pieces.len() - 1].low)
        }
    }

    #[inline(never)]
    fn log_density_in_tail(&self, is_lower: bool, position: f64) -> f64 {
        let (tail, distance) = self.in_tail(is_lower, position);
        if self.layout.lattice.is_some() {
            tail.log_mass((distance - 0.5).max(0.0), 1.0)
        } else {
            tail.log_density(distance)
        }
    }

    /// A valid, observed cell's code, and `ln q(cell | code)`.
    pub fn encode_one(&self, cell: f64) -> (usize, f64) {
        let (mut code, mut log) = ([cell], [0.0]);
        self.encode(&mut code, &mut log);
        (code[0] as usize, log[0])
    }
}

/// The least position in each piece but the first. A point also takes the cells that differ from it only by rounding
/// to f32, as far as that takes next to nothing from its neighbours.
fn cuts(pieces: &[Piece], tails: [Tail; 2]) -> Vec<f64> {
    let mut cuts: Vec<f64> = pieces[1..].iter().map(|piece| piece.low).collect();
    let length = |at: usize| match at {
        0 => tails[0].scale(),
        _ if at == pieces.len() - 1 => tails[1].scale(),
        _ => pieces[at].high - pieces[at].low,
    };
    for (at, point) in pieces.iter().enumerate().filter(|(_, piece)| piece.low == piece.high) {
        let reach = |neighbour| (F32_ROUNDING * point.low.abs()).min(1e-3 * length(neighbour));
        (cuts[at - 1], cuts[at]) = (point.low - reach(at - 1), (point.low + reach(at + 1)).next_up());
    }
    cuts
}
