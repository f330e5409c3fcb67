//! How a histogram's probability falls off beyond its outermost bin.

use crate::leaf::profile::MeanAndVariance;
use crate::numeric::math::log_add;

/// Of a tail towards zero in a column with no negative cell, the fraction that lies beyond zero.
const BEYOND_BARRIER: f64 = 1e-13;
/// The positions of a lattice whose moments are summed one by one. Beyond them the sum is as good as its integral.
const SUMMED_POSITIONS: u32 = 64;

/// The distribution of the distance `d` from the bins' edge: Lomax's, with `P(D > d) = (1 + d / scale)⁻³`. It is
/// heavy, so the log density falls only as `-4 ln d`, but its variance is finite.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tail {
    scale: f64,
    /// The distance beyond which it holds next to nothing, or infinity.
    barrier: f64,
    /// What multiplies Lomax's density before the barrier, and beyond it.
    before: f64,
    beyond: f64,
}

impl Tail {
    pub fn new(scale: f64, barrier: Option<f64>) -> Self {
        let free = Self { scale, barrier: f64::INFINITY, before: 1.0, beyond: 0.0 };
        match barrier.filter(|&barrier| barrier > 0.0 && free.survival(barrier) > BEYOND_BARRIER) {
            Some(barrier) => {
                let before = (1.0 - BEYOND_BARRIER) / libm::exp(free.log_unscaled_mass(0.0, barrier));
                Self { scale, barrier, before, beyond: BEYOND_BARRIER / free.survival(barrier) }
            }
            None => free,
        }
    }

    pub fn scale(self) -> f64 {
        self.scale
    }

    fn survival(self, distance: f64) -> f64 {
        (1.0 + distance / self.scale).powi(-3)
    }

    /// `ln(1 + distance / scale)`, even where that ratio overflows.
    fn log_stretch(self, distance: f64) -> f64 {
        let ratio = distance / self.scale;
        if ratio.is_finite() { libm::log1p(ratio) } else { libm::log(distance) - libm::log(self.scale) }
    }

    /// `ln(S(d) - S(d + length))` for Lomax's survival function `S`, with no cancellation however short the length.
    fn log_unscaled_mass(self, distance: f64, length: f64) -> f64 {
        let log_ratio = -3.0 * libm::log1p(length / (self.scale + distance));
        -3.0 * self.log_stretch(distance) + libm::log(-libm::expm1(log_ratio))
    }

    pub fn log_density(self, distance: f64) -> f64 {
        let factor = if distance <= self.barrier { self.before } else { self.beyond };
        libm::log(3.0 * factor) - libm::log(self.scale) - 4.0 * self.log_stretch(distance)
    }

    /// `ln P(distance < D < distance + length)`.
    pub fn log_mass(self, distance: f64, length: f64) -> f64 {
        let part =
            |factor: f64, distance, length| libm::log(factor) + self.log_unscaled_mass(distance, length);
        let to_barrier = self.barrier - distance;
        if length <= to_barrier {
            part(self.before, distance, length)
        } else if to_barrier <= 0.0 {
            part(self.beyond, distance, length)
        } else {
            log_add(
                part(self.before, distance, to_barrier),
                part(self.beyond, self.barrier, length - to_barrier),
            )
        }
    }

    /// The distance beyond which this fraction of the tail lies.
    pub fn distance_with_beyond(self, fraction: f64) -> f64 {
        let at_barrier = self.survival(self.barrier);
        let beyond_barrier = self.beyond * at_barrier;
        let survival = if fraction >= beyond_barrier {
            at_barrier + (fraction - beyond_barrier) / self.before
        } else {
            fraction / self.beyond
        };
        let distance = (self.scale * (libm::cbrt(survival).recip() - 1.0)).max(0.0);
        if fraction >= beyond_barrier { distance.min(self.barrier) } else { distance }
    }

    /// Of the distance. On a lattice, all of `j < D < j + 1` lies at `j + 1/2`.
    pub fn moments(self, is_lattice: bool) -> MeanAndVariance {
        let summed = if is_lattice { SUMMED_POSITIONS } else { 0 };
        // `E[D; D > d]` and `E[D²; D > d]`. The excess over `d` is Lomax's again, with the scale `scale + d`.
        let partial = |distance: f64| {
            let (survival, excess) = (self.survival(distance), self.scale + distance);
            let moments =
                [distance + excess / 2.0, distance * distance + distance * excess + excess * excess];
            moments.map(|moment| if survival > 0.0 { survival * moment } else { 0.0 })
        };
        let start = f64::from(summed);
        let (from_start, from_barrier) = (partial(start), partial(self.barrier.max(start)));
        let [mut mean, mut square] =
            [0, 1].map(|k| self.before * (from_start[k] - from_barrier[k]) + self.beyond * from_barrier[k]);
        for distance in (0..summed).map(f64::from) {
            let (mass, centre) = (libm::exp(self.log_mass(distance, 1.0)), distance + 0.5);
            (mean, square) = (mean + mass * centre, square + mass * centre * centre);
        }
        MeanAndVariance { mean, variance: (square - mean * mean).max(0.0) }
    }
}
