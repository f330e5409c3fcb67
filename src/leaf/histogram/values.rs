//! From codes back to values: the quantiles and moments within a bin or a tail.

use super::bins::{Bins, CLOSED_TAIL, Piece};
use super::layout::BinLayout;
use crate::base::limits::MAX_MAGNITUDE;
use crate::leaf::profile::MeanAndVariance;

impl Bins {
    /// The least value at or below which this fraction of a code's mass lies.
    pub fn quantile(&self, code: usize, mut fraction: f64) -> f64 {
        let pieces = &self.pieces[self.codes[code].clone()];
        let mut piece = pieces[0];
        for &next in &pieces[1..] {
            if fraction <= piece.fraction {
                break;
            }
            (fraction, piece) = (fraction - piece.fraction, next);
        }
        let position = if code == 0 {
            // The edge itself belongs to the first bin.
            (piece.high - self.tails[0].distance_with_beyond(fraction)).min(piece.high.next_down())
        } else if code == self.num_codes() - 1 {
            piece.low + self.tails[1].distance_with_beyond(1.0 - fraction)
        } else {
            piece.low + (fraction / piece.fraction).min(1.0) * (piece.high - piece.low)
        };
        let value = match self.layout.lattice {
            Some(lattice) => {
                let least = if code == 0
                    && fraction > CLOSED_TAIL
                    && self.layout.is_non_negative
                    && piece.high > BinLayout::zero_edge(Some(lattice))
                {
                    lattice.ceiling(0.0)
                } else {
                    piece.low + 0.5
                };
                lattice.value((position - 0.5).ceil().max(least))
            }
            None => position,
        };
        if value.is_finite() { value.clamp(-MAX_MAGNITUDE, MAX_MAGNITUDE) + 0.0 } else { value }
    }

    pub(super) fn find_moments(&self, code: usize) -> MeanAndVariance {
        let (pieces, is_lattice) = (&self.pieces[self.codes[code].clone()], self.layout.lattice.is_some());
        let (mean, variance) = if code == 0 || code == self.num_codes() - 1 {
            let MeanAndVariance { mean, variance } = self.tails[usize::from(code > 0)].moments(is_lattice);
            (if code == 0 { pieces[0].high - mean } else { pieces[0].low + mean }, variance)
        } else {
            let centre = |piece: &Piece| piece.low.midpoint(piece.high);
            let mean: f64 = pieces.iter().map(|piece| piece.fraction * centre(piece)).sum();
            // `n` evenly spaced points have the variance `(n² - 1) / 12`.
            let within =
                |piece: &Piece| ((piece.high - piece.low).powi(2) - f64::from(is_lattice)).max(0.0) / 12.0;
            (
                mean,
                pieces
                    .iter()
                    .map(|piece| piece.fraction * (within(piece) + (centre(piece) - mean).powi(2)))
                    .sum(),
            )
        };
        MeanAndVariance { mean: self.value(mean), variance: variance * self.step().unwrap_or(1.0).powi(2) }
    }
}
