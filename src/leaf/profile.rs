//! A column's location and scales, which make training independent of its units.

use bytemuck::{Pod, Zeroable};
use rand::RngExt;

use crate::base::limits::MAX_MAGNITUDE;
use crate::base::random::Rng;

/// Rows from which a column's resolution is judged.
pub(crate) const SAMPLE_ROWS: usize = 4096;

/// What training knows of a parametric column. All zeros means nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Profile {
    pub mean: f64,
    pub deviation: f64,
    /// The median gap between neighbouring distinct values: the unit of a rounded column.
    pub resolution: f64,
    /// The length that the values cover, not counting the voids between clusters or before outliers.
    pub extent: f64,
}

impl Profile {
    /// The profile of an equal mixture of leaves with these means and variances.
    pub fn of_mixture(leaves: &[(f64, f64)]) -> Self {
        let Some(least_variance) = leaves.iter().map(|leaf| leaf.1).reduce(f64::min) else {
            return Self::default();
        };
        let mut means = Spread::default();
        leaves.iter().for_each(|&(mean, _)| means.add(mean, 1.0));
        let within = leaves.iter().map(|leaf| leaf.1).sum::<f64>() / means.weight;
        let extent = least_variance.sqrt();
        let resolution = (extent / SAMPLE_ROWS as f64).max(f64::MIN_POSITIVE);
        Self { mean: means.mean, deviation: (means.variance() + within).sqrt(), resolution, extent }
    }

    /// Of a column with this spread, from which these cells were sampled.
    pub fn measure(spread: &Spread, cells: impl Iterator<Item = f64>) -> Self {
        if spread.weight == 0.0 {
            return Self::default();
        }
        let deviation = spread.variance().sqrt();
        let mut cells: Vec<f64> = cells.filter(|cell| !cell.is_nan()).collect();
        cells.sort_unstable_by(f64::total_cmp);
        let mut gaps: Vec<f64> =
            cells.windows(2).map(|pair| pair[1] - pair[0]).filter(|&gap| gap > 0.0).collect();
        let Some(last) = gaps.len().checked_sub(1) else {
            // A constant column has no scale to be relative to.
            let resolution = if deviation > 0.0 { deviation } else { 1.0 };
            return Self { mean: spread.mean, deviation, resolution, extent: deviation };
        };
        let resolution = *gaps.select_nth_unstable_by(last / 2, f64::total_cmp).1;
        Self { mean: spread.mean, deviation, resolution, extent: resolution * gaps.len() as f64 }
    }

    pub fn is_known(&self) -> bool {
        self.resolution > 0.0
    }

    /// Whether the figures could have been measured on values within the limits.
    pub fn is_sound(&self) -> bool {
        let scales = [self.mean.abs(), self.deviation, self.resolution, self.extent];
        scales.iter().all(|scale| (0.0..=4.0 * MAX_MAGNITUDE).contains(scale))
    }

    /// The narrowest that training makes a Gaussian: as wide as the column's rounding error.
    pub fn least_deviation(&self) -> f64 {
        (self.resolution / 12f64.sqrt()).max(1e-9 * self.deviation)
    }

    /// The share of the column's variance that is not owed to voids.
    pub fn local_share(&self) -> f64 {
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
pub(crate) struct Spread {
    weight: f64,
    mean: f64,
    squares: f64,
}

impl Spread {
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

    fn variance(&self) -> f64 {
        (self.squares / self.weight).max(0.0)
    }
}
