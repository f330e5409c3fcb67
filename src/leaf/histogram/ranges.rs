//! From ranges of values to ranges of codes.

use super::bins::Bins;
use crate::numeric::math::log_add;

/// A range of values as one of codes. Its probability is `exp(log_factor)` times that of the codes, of which the first
/// and the last count only with their weights.
pub(crate) struct CodedRange {
    pub low: usize,
    pub high: usize,
    pub low_weight: f64,
    pub high_weight: f64,
    pub log_factor: f64,
}

impl Bins {
    /// The values from `low` to `high`, which are not NaN. `None` if they have no probability.
    pub fn encode_range(&self, low: f64, high: f64) -> Option<CodedRange> {
        let (low, high, half_step) = match self.layout.lattice {
            Some(lattice) => (lattice.ceiling(low), lattice.floor(high), 0.5),
            None => (low, high, 0.0),
        };
        if low > high || low == f64::INFINITY || high == f64::NEG_INFINITY {
            return None;
        }
        let (first, last) = (self.piece_at(low), self.piece_at(high));
        let log_fraction = |code: usize| {
            let own = first.max(self.codes[code].start)..(last + 1).min(self.codes[code].end);
            own.map(|at| self.log_fraction_of(at, low, high, half_step)).fold(f64::NEG_INFINITY, log_add)
        };
        let [low, high] = [first, last].map(|at| self.pieces[at].code as usize);
        if low < high {
            let [low_weight, high_weight] = [low, high].map(|code| log_fraction(code).exp());
            return Some(CodedRange { low, high, low_weight, high_weight, log_factor: 0.0 });
        }
        // As a log, the fraction of a far part of a tail cannot underflow.
        let log_factor = log_fraction(low);
        (log_factor > f64::NEG_INFINITY).then_some(CodedRange {
            low,
            high,
            low_weight: 1.0,
            high_weight: 1.0,
            log_factor,
        })
    }

    /// The log of the fraction of its code's mass that a piece has at the positions from `low` to `high`, each of which
    /// reaches `half_step` to either side.
    fn log_fraction_of(&self, at: usize, low: f64, high: f64, half_step: f64) -> f64 {
        let piece = self.pieces[at];
        let (from, to) = (low.max(piece.low + half_step), high.min(piece.high - half_step));
        let length = (to - from + 2.0 * half_step).max(0.0);
        if at == 0 {
            self.tails[0].log_mass((piece.high - to - half_step).max(0.0), length)
        } else if at == self.pieces.len() - 1 {
            self.tails[1].log_mass((from - half_step - piece.low).max(0.0), length)
        } else if piece.low == piece.high {
            piece.fraction.ln()
        } else {
            (piece.fraction * (length / (piece.high - piece.low)).min(1.0)).ln()
        }
    }
}
