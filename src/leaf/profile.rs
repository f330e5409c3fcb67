//! A column's location and scales, which make training independent of its units.

use std::ops::RangeInclusive;

use bytemuck::{Pod, Zeroable};
use rand::RngExt;

use crate::base::limits::MAX_MAGNITUDE;
use crate::base::random::Rng;

/// Rows from which a column's resolution is measured.
pub(crate) const SAMPLE_ROWS: usize = 4096;

/// A constant column's resolution, as a fraction of its magnitude.
const CONSTANT_RESOLUTION: f64 = 1e-4;
/// A cell is left out of a profile if it is this many times further from the middle 99% of the cells than they span.
const OUTLIER_SPANS: f64 = 1e4;

/// The only scale that a constant has.
fn magnitude(constant: f64) -> f64 {
    if constant == 0.0 { 1.0 } else { constant.abs().max(1.0 / MAX_MAGNITUDE) }
}

/// The cells that a column's profile is measured on, judging by a sample: all but those that would set its scale alone.
pub(crate) fn ordinary_cells(sample: impl Iterator<Item = f64>) -> RangeInclusive<f64> {
    let mut cells: Vec<f64> = sample.filter(|cell| !cell.is_nan()).collect();
    cells.sort_unstable_by(f64::total_cmp);
    if cells.len() < 10 {
        return f64::MIN..=f64::MAX;
    }
    let trimmed = cells.len().div_ceil(200);
    let (low, high) = (cells[trimmed], cells[cells.len() - 1 - trimmed]);
    // The rare values of a column that is nearly always 0 are all that gives it a scale.
    let reach = if high > low || low != 0.0 {
        OUTLIER_SPANS * if high > low { high - low } else { magnitude(low) }
    } else {
        f64::MAX
    };
    low - reach..=high + reach
}

/// What training knows of a parametric column. All zeros means nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Profile {
    pub mean: f64,
    pub deviation: f64,
    /// The median spacing of neighbouring distinct values: the unit of a rounded column.
    pub resolution: f64,
    /// `resolution` times the number of spacings: the length that the values cover, leaving out the empty
    /// stretches between clusters and before outliers.
    pub extent: f64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct MeanAndVariance {
    pub mean: f64,
    pub variance: f64,
}

impl Profile {
    /// The profile of an equal mixture of leaves with these means and variances.
    pub fn of_mixture(leaves: &[MeanAndVariance]) -> Self {
        let Some(least_variance) = leaves.iter().map(|leaf| leaf.variance).reduce(f64::min) else {
            return Self::default();
        };
        let mut means = RunningMoments::default();
        leaves.iter().for_each(|leaf| means.add(leaf.mean, 1.0));
        let within = leaves.iter().map(|leaf| leaf.variance).sum::<f64>() / means.weight;
        let extent = least_variance.sqrt();
        let resolution = (extent / SAMPLE_ROWS as f64).max(f64::MIN_POSITIVE);
        Self { mean: means.mean, deviation: (means.variance() + within).sqrt(), resolution, extent }
    }

    /// Of a column with these moments, from which these cells were sampled.
    pub fn measure(moments: &RunningMoments, cells: impl Iterator<Item = f64>) -> Self {
        if moments.weight == 0.0 {
            return Self::default();
        }
        let deviation = moments.variance().sqrt();
        let mut cells: Vec<f64> = cells.filter(|cell| !cell.is_nan()).collect();
        cells.sort_unstable_by(f64::total_cmp);
        let mut spacings: Vec<f64> =
            cells.windows(2).map(|pair| pair[1] - pair[0]).filter(|&spacing| spacing > 0.0).collect();
        let Some(last) = spacings.len().checked_sub(1) else {
            let resolution =
                if deviation > 0.0 { deviation } else { CONSTANT_RESOLUTION * magnitude(moments.mean) };
            return Self { mean: moments.mean, deviation, resolution, extent: deviation };
        };
        let resolution = *spacings.select_nth_unstable_by(last / 2, f64::total_cmp).1;
        Self { mean: moments.mean, deviation, resolution, extent: resolution * spacings.len() as f64 }
    }

    pub fn of_cells(cells: &[f64]) -> Self {
        let mut moments = RunningMoments::default();
        cells.iter().for_each(|&cell| moments.add(cell, 1.0));
        Self::measure(&moments, cells.iter().copied())
    }

    /// Whether it was measured on more than one value.
    pub fn has_spread(&self) -> bool {
        self.deviation > 0.0
    }

    pub fn is_known(&self) -> bool {
        self.resolution > 0.0
    }

    /// Whether the figures could have been measured on values within the limits.
    pub fn is_sound(&self) -> bool {
        let scales = [self.mean.abs(), self.deviation, self.resolution, self.extent];
        scales.iter().all(|scale| (0.0..=4.0 * MAX_MAGNITUDE).contains(scale))
    }

    /// The least deviation that training gives a Gaussian: `resolution / sqrt(12)`, that of the column's rounding.
    /// The second bound keeps a leaf's variance above the rounding of its moments, unless the column's deviation comes
    /// from a few far values.
    pub fn least_deviation(&self) -> f64 {
        (self.resolution / 12f64.sqrt()).max(1e-9 * self.deviation.min(1e6 * self.extent))
    }

    /// `min(1, (extent / deviation)²)`. It is far below 1 where the variance comes from the distance between
    /// narrow clusters, or from outliers.
    pub fn local_variance_fraction(&self) -> f64 {
        if self.extent < self.deviation { (self.extent / self.deviation).powi(2) } else { 1.0 }
    }

    /// A random point a little way from `cell` towards the mean, and so off the edge of the domain.
    pub fn towards_mean(&self, cell: f64, rng: &mut Rng) -> f64 {
        cell + (self.mean - cell) * rng.random_range(0.05..0.5)
    }
}

/// A running weighted mean and variance (West's update).
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct RunningMoments {
    weight: f64,
    mean: f64,
    squares: f64,
}

impl RunningMoments {
    pub fn add(&mut self, cell: f64, weight: f64) {
        if weight > 0.0 && !cell.is_nan() {
            self.weight += weight;
            let distance = cell - self.mean;
            self.mean += distance * (weight / self.weight);
            self.squares += weight * distance * (cell - self.mean);
        }
    }

    pub fn merge(mut self, other: &Self) -> Self {
        if self.weight == 0.0 {
            return *other;
        }
        self.add(other.mean, other.weight);
        Self { squares: self.squares + other.squares, ..self }
    }

    pub fn mean(&self) -> f64 {
        self.mean
    }

    pub fn variance(&self) -> f64 {
        (self.squares / self.weight).max(0.0)
    }
}
