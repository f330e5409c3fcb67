//! Ranges of values, as the passes read them.
//!
//! No range is empty, and a discrete one has whole bounds within its support. A Gaussian's equal bounds stand for its
//! density there. A lower bound of NaN stands for a variable that is not restricted at all.

use std::ops::{Range, RangeInclusive};

/// `2^400`. Masses are summed at this scale, so that the least weight times the least probability is normal.
pub const MASS_SCALE: f64 = 2.582_249_878_086_908_6e120;
pub const LOG_MASS_SCALE: f64 = 277.258_872_223_978_13;

/// How a row of ranges lies in memory: each variable's lower bound, each one's upper bound, perhaps the weights of
/// those two values, and perhaps a weight for each value of each finite variable.
#[derive(Clone, Copy)]
pub(crate) struct RangeLayout<'a> {
    pub variables: usize,
    /// A histogram's range takes only a part of its first and last bin.
    pub has_end_weights: bool,
    /// Where each variable's value weights start, and last where they all end.
    pub weight_starts: Option<&'a [usize]>,
}

impl RangeLayout<'_> {
    /// The numbers before the value weights.
    pub fn bounds_len(self) -> usize {
        self.variables * if self.has_end_weights { 4 } else { 2 }
    }

    pub fn len(self) -> usize {
        self.weight_starts.map_or(self.bounds_len(), |starts| starts[self.variables])
    }

    pub fn high(self, column: usize) -> usize {
        self.variables + column
    }

    /// Of the lower bound's weight and the upper bound's.
    pub fn end_weights(self, column: usize) -> Option<[usize; 2]> {
        self.has_end_weights.then(|| [2, 3].map(|part| part * self.variables + column))
    }

    pub fn value_weights(self, column: usize) -> Option<Range<usize>> {
        self.weight_starts.map(|starts| starts[column]..starts[column + 1]).filter(|own| !own.is_empty())
    }
}

/// One variable's part of a row of ranges.
#[derive(Clone, Copy)]
pub(crate) struct ValueRange<'a> {
    pub low: f64,
    pub high: f64,
    /// What multiplies the probability of each value. Only a finite variable reads them.
    pub weights: Option<&'a dyn Fn(usize) -> f64>,
}

impl ValueRange<'_> {
    /// The values of a finite variable that lie in the range.
    pub(super) fn whole_values(self) -> RangeInclusive<usize> {
        self.low as usize..=self.high as usize
    }

    pub(super) fn weight(self, value: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights(value))
    }
}
