//! Ranges of values, as the passes read them.
//!
//! A row of ranges holds each variable's lower bound, then each one's upper bound, and then perhaps a weight
//! for each value of each finite variable. No range is empty, and a discrete one has whole bounds within its
//! support. A lower bound of NaN stands for a variable that is not restricted at all.

use std::ops::RangeInclusive;

/// `2^400`. Masses are summed at this scale, so that the least weight times the least probability is normal.
pub const MASS_SCALE: f64 = 2.582_249_878_086_908_6e120;
pub const LOG_MASS_SCALE: f64 = 277.258_872_223_978_13;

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
