//! The evenly spaced values of a whole or rounded column, and how they are found.

use serde::{Deserialize, Serialize};

use super::WeightedValue;

/// Twice the relative error of rounding to f32, which a cell may have been through.
pub(super) const F32_ROUNDING: f64 = f32::EPSILON as f64;
/// However large a cell is, it is on the lattice only within this fraction of a step.
const MAX_TOLERANCE: f64 = 0.1;
/// Off the lattice may lie this fraction of the rows, or this many, if they are few beside the other varying rows.
const OFF_FRACTION: f64 = 0.002;
const OFF_ROWS: f64 = 3.0;
const OFF_FRACTION_OF_VARYING: f64 = 0.1;
/// Fewer distinct values than this always lie on some coarse lattice, which then says nothing.
const MIN_VALUES_FOR_SPACING: usize = 4;
const MAX_DECIMALS: i32 = 15;

/// The values `(offset + k × step) / divisor` for whole `k`, which is a value's *position*. With a divisor, a decimal
/// step gives the same f64s as the decimals that were read: `3 / 10` is 0.3, and `3 × 0.1` is not.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Lattice {
    pub offset: f64,
    pub step: f64,
    pub divisor: f64,
}

impl Lattice {
    /// The distance between neighbouring values.
    pub fn spacing(self) -> f64 {
        self.step / self.divisor
    }

    pub fn value(self, position: f64) -> f64 {
        (self.offset + position * self.step) / self.divisor
    }

    /// It is whole only for a value on the lattice.
    #[inline(always)]
    pub fn position(self, value: f64) -> f64 {
        (value * self.divisor - self.offset) / self.step
    }

    /// In steps, how far from a whole position a value may be and still count as on the lattice.
    #[inline(always)]
    pub fn tolerance(self, value: f64) -> f64 {
        (F32_ROUNDING * (value.abs() * (self.divisor / self.step) + 1.0)).min(MAX_TOLERANCE)
    }

    #[inline(always)]
    pub fn holds(self, value: f64) -> bool {
        let position = self.position(value);
        (position - position.round_ties_even()).abs() <= self.tolerance(value)
    }

    /// The least position whose value is at least this.
    pub fn ceiling(self, value: f64) -> f64 {
        (self.position(value) - self.tolerance(value)).ceil()
    }

    /// The greatest position whose value is at most this.
    pub fn floor(self, value: f64) -> f64 {
        (self.position(value) + self.tolerance(value)).floor()
    }

    /// The coarsest lattice that holds nearly all of two or more distinct, ascending values.
    pub fn find(values: &[WeightedValue]) -> Option<Self> {
        let mode = *values.iter().max_by(|a, b| a.rows.total_cmp(&b.rows))?;
        let rows: f64 = values.iter().map(|own| own.rows).sum();
        let allowed = (OFF_FRACTION * rows).max(OFF_ROWS).min(OFF_FRACTION_OF_VARYING * (rows - mode.rows));
        let resolution = float_resolution(values);
        let quartiles = [1, 3].map(|quarters| values[quarters * values.len() / 4].value);
        let fits = |lattice: &Self| {
            // Very small values, or close ones far from zero, all lie within rounding of a single whole number.
            let [low, high] = quartiles.map(|value| lattice.position(value).round_ties_even());
            let mut off = values.iter().filter(|own| !lattice.holds(own.value));
            lattice.is_sound()
                && low < high
                && (lattice.spacing() > resolution || lattice.spacing() == 1.0)
                && off.try_fold(0.0, |sum, own| Some(sum + own.rows).filter(|&sum| sum <= allowed)).is_some()
        };
        let powers_of_ten = || (0..=MAX_DECIMALS).map(|decimals| libm::exp10(decimals.into()).round());

        // Decimals are found however sparse the values are. Other steps must show in the spacings.
        let decimal = powers_of_ten().map(|divisor| Self { offset: 0.0, step: 1.0, divisor }).find(fits);
        let anchor = values[values.len() / 2];
        let anchors = if mode.rows > allowed {
            [mode.value; 2]
        } else {
            [anchor.value, values[values.len() / 3].value]
        };
        let from_spacings = spacing_candidates(values).find_map(|guess| {
            anchors.into_iter().find_map(|anchor| {
                let spacing = refined(guess, anchor, values);
                let rounded = powers_of_ten().chain([spacing.recip().round()]).map(|divisor| {
                    let step = (spacing * divisor).round();
                    Self { offset: (anchor * divisor).round().rem_euclid(step), step, divisor }
                });
                let is_near = |lattice: &Self| (lattice.spacing() / spacing - 1.0).abs() < 1e-3;
                let unrounded = Self { offset: anchor.rem_euclid(spacing), step: spacing, divisor: 1.0 };
                rounded.filter(is_near).chain([unrounded]).find(fits)
            })
        });
        // The spacings' lattice must be clearly coarser, and keep whole numbers whole.
        let is_coarser = |own: &Self| {
            decimal.is_none_or(|decimal| {
                own.spacing() > 1.5 * decimal.spacing()
                    && own.divisor <= decimal.divisor
                    && own.step.fract() == 0.0
            })
        };
        from_spacings.filter(is_coarser).or(decimal)
    }

    /// Whether positions and values stay finite for all cells within the limits.
    pub fn is_sound(self) -> bool {
        let is_in_range = |number: f64| (1e-100..1e100).contains(&number);
        is_in_range(self.step)
            && is_in_range(self.divisor)
            && is_in_range(self.spacing())
            && self.offset.abs() <= self.step
    }
}

/// At least the spacing of floats near the typical value, in the narrower type that holds all the values. Any floats lie
/// on a lattice so fine.
fn float_resolution(values: &[WeightedValue]) -> f64 {
    let typical = values[values.len() / 4].value.abs().max(values[3 * values.len() / 4].value.abs());
    let is_f32 = values.iter().all(|own| f64::from(own.value as f32) == own.value);
    typical * if is_f32 { F32_ROUNDING } else { 4.0 * f64::EPSILON }
}

/// Guesses at the step, greatest first: the median and a low quantile of the spacings, and small fractions of those.
fn spacing_candidates(values: &[WeightedValue]) -> impl Iterator<Item = f64> {
    let mut spacings: Vec<f64> = values.windows(2).map(|pair| pair[1].value - pair[0].value).collect();
    spacings.sort_unstable_by(f64::total_cmp);
    let mut guesses = Vec::new();
    if values.len() >= MIN_VALUES_FOR_SPACING {
        for spacing in [2, 10, 200].map(|part| spacings[spacings.len() / part]) {
            guesses.extend((1..=4).map(|parts| spacing / f64::from(parts)));
        }
    }
    guesses.sort_unstable_by(|a, b| b.total_cmp(a));
    guesses.dedup();
    guesses.into_iter()
}

/// Sharpens a guess at the step. A value `k` steps from the anchor gives the step to `1 / k` of its own rounding, so
/// each that fits the guess so far replaces it, from the nearest outward.
fn refined(mut step: f64, anchor: f64, values: &[WeightedValue]) -> f64 {
    let (below, above) = values.split_at(values.partition_point(|own| own.value < anchor));
    let mut known_steps = 0.0;
    for side in [&mut above.iter() as &mut dyn Iterator<Item = &WeightedValue>, &mut below.iter().rev()] {
        for distance in side.map(|own| (own.value - anchor).abs()) {
            let steps = (distance / step).round();
            // A far outlier would fit by chance.
            let is_in_reach = steps > known_steps && steps <= 64.0 * known_steps.max(1.0);
            if is_in_reach && (distance / step - steps).abs() <= MAX_TOLERANCE {
                (step, known_steps) = (distance / steps, steps);
            }
        }
    }
    step
}
