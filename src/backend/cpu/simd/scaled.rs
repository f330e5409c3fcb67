//! Scaled linear values: for each row, a block holds its nodes' mantissas and one exponent.
//!
//! The invariant is `mantissa[k] <= value[k] / 2^exponent <= mantissa[k] + underflow_bound`, up to rounding, so the
//! root knows what flushing small mantissas has cost. `docs/architecture.md` derives each rule for the bound. All
//! the rescaling is here, and is done on the numbers' bits: it is exact, and never makes a subnormal.

use std::f64::consts::LN_2;

use fearless_simd::Simd;
use fearless_simd_macros::simd;

use super::lanes::{Slot, lanes};
use crate::numeric::bounds::{MANTISSA_LOG2, MIN_EXPONENT, NEGLIGIBLE_RATIO, TRUSTED_RATIO};
use crate::numeric::math::{self, exponent_of, larger, power_of_two, shift_bits};
use crate::plan::HEADER_SLOTS;

#[derive(Clone, Copy)]
pub(crate) struct Scale<const L: usize> {
    pub exponent: [i32; L],
    pub underflow_bound: Slot<L>,
}

impl<const L: usize> Scale<L> {
    /// Of plain numbers.
    pub const UNIT: Self = Self { exponent: [0; L], underflow_bound: [0.0; L] };

    /// Of the products of two stored blocks' mantissas. With mantissas below `M = 2^(MANTISSA_LOG2 + 1)` and bounds
    /// below `2M`, `(a + u)(b + v) - ab = av + bu + uv <= (u + v) × 2M`.
    #[inline(always)]
    pub fn times(&self, other: &Self) -> Self {
        Self {
            exponent: lanes(|l| self.exponent[l] + other.exponent[l]),
            underflow_bound: lanes(|l| {
                (self.underflow_bound[l] + other.underflow_bound[l]) * power_of_two(MANTISSA_LOG2 + 2)
            }),
        }
    }

    /// Of sums of `count` such numbers. None reaches 2^126, so a greater underflow bound would say nothing.
    #[inline(always)]
    pub fn summed(&self, count: usize) -> Self {
        let most = power_of_two(126) / count as f32;
        Self {
            exponent: self.exponent,
            underflow_bound: lanes(|l| self.underflow_bound[l].min(most) * count as f32),
        }
    }

    #[inline(always)]
    pub fn write(&self, place: &mut [Slot<L>]) {
        (place[0], place[1]) = (lanes(|l| f32::from_bits(self.exponent[l] as u32)), self.underflow_bound);
    }
}

/// A block to read: stored, or raw from a kernel.
#[derive(Clone, Copy)]
pub(crate) struct ScaledBlock<'a, const L: usize> {
    pub scale: Scale<L>,
    pub slots: &'a [Slot<L>],
}

impl<'a, const L: usize> ScaledBlock<'a, L> {
    /// The block stored at a place of a layout.
    #[inline(always)]
    pub fn at(place: &'a [Slot<L>]) -> Self {
        let scale = Scale { exponent: lanes(|l| place[0][l].to_bits() as i32), underflow_bound: place[1] };
        Self { scale, slots: &place[HEADER_SLOTS..] }
    }

    /// The bits of the least and of the greatest mantissa, which order as the numbers do.
    #[inline(always)]
    fn extremes(&self) -> ([i32; L], [i32; L]) {
        let (mut least, mut most) = ([i32::MAX; L], [0; L]);
        for slot in self.slots {
            least = lanes(|l| least[l].min(slot[l].to_bits() as i32));
            most = lanes(|l| most[l].max(slot[l].to_bits() as i32));
        }
        (least, most)
    }

    /// A node's logs; NaN where the underflow bound could show in them.
    #[inline(always)]
    pub fn logs(&self, node: usize) -> [f64; L] {
        let (mantissas, scale) = (&self.slots[node], &self.scale);
        lanes(|l| {
            let log = math::ln(mantissas[l].into()) + f64::from(scale.exponent[l]) * LN_2;
            if mantissas[l] >= scale.underflow_bound[l] * TRUSTED_RATIO { log } else { f64::NAN }
        })
    }

    #[inline(always)]
    pub fn is_underflow_negligible(&self) -> [bool; L] {
        let least = self.extremes().0;
        lanes(|l| is_negligible(self.scale.underflow_bound[l], least[l]))
    }

    /// The exponent that brings the greatest mantissa, or a greater underflow bound, to `2^MANTISSA_LOG2`.
    #[inline(always)]
    fn fitting_exponent(&self, most: &[i32; L]) -> [i32; L] {
        lanes(|l| {
            let top = most[l].max(self.scale.underflow_bound[l].to_bits() as i32);
            let fitting = self.scale.exponent[l] + exponent_of(top) - MANTISSA_LOG2;
            if top == 0 { MIN_EXPONENT } else { fitting.max(MIN_EXPONENT) }
        })
    }

    /// Writes the mantissas as they are under another exponent, and returns their underflow bound there: the old
    /// one shifted, plus 2 if anything was flushed, which is 1 for a mantissa and 1 for the old bound itself.
    #[inline(always)]
    pub fn rescale(&self, exponent: &[i32; L], mut write: impl FnMut(usize, Slot<L>)) -> Slot<L> {
        let shift: [i32; L] = lanes(|l| (self.scale.exponent[l] - exponent[l]).clamp(-128, 200));
        let threshold: [i32; L] = lanes(|l| shift_bits(1f32.to_bits() as i32, -shift[l]).max(1));
        // One less than the least bits that are not zero.
        let mut least: [u32; L] = lanes(|l| self.scale.underflow_bound[l].to_bits().wrapping_sub(1));
        for (node, slot) in self.slots.iter().enumerate() {
            least = lanes(|l| least[l].min(slot[l].to_bits().wrapping_sub(1)));
            write(node, lanes(|l| shifted(slot[l], shift[l], threshold[l])));
        }
        lanes(|l| {
            let has_flushed = least[l] < threshold[l] as u32 - 1;
            shifted(self.scale.underflow_bound[l], shift[l], threshold[l])
                + if has_flushed { 2.0 } else { 0.0 }
        })
    }
}

/// Whether an underflow bound is no worse than the rounding of the least mantissa, given its bits.
#[inline(always)]
fn is_negligible(underflow_bound: f32, least: i32) -> bool {
    least >= (underflow_bound * NEGLIGIBLE_RATIO).to_bits() as i32
}

/// `x * 2^shift`, or zero if the bits of `x` are below the threshold.
#[inline(always)]
fn shifted(x: f32, shift: i32, threshold: i32) -> f32 {
    let bits = x.to_bits() as i32;
    f32::from_bits(if bits >= threshold { shift_bits(bits, shift) as u32 } else { 0 })
}

/// Stores a raw block, whose mantissas are zero or normal, at a place of a layout.
#[simd]
pub(crate) fn store<S: Simd, const L: usize>(_: S, raw: &ScaledBlock<L>, place: &mut [Slot<L>]) {
    let (mut least, most) = raw.extremes();
    let exponent = raw.fitting_exponent(&most);
    let slots = &mut place[HEADER_SLOTS..][..raw.slots.len()];
    let underflow_bound = raw.rescale(&exponent, |node, slot| slots[node] = slot);
    for l in 0..L {
        least[l] = if least[l] == 0 {
            0
        } else {
            shift_bits(least[l], (raw.scale.exponent[l] - exponent[l]).max(-128))
        };
    }
    let underflow_bound =
        lanes(|l| if is_negligible(underflow_bound[l], least[l]) { 0.0 } else { underflow_bound[l] });
    Scale { exponent, underflow_bound }.write(place);
}

/// Adds a raw block to a stored one. `temporary` has a slot per node.
#[simd]
pub(crate) fn add<S: Simd, const L: usize>(
    simd: S,
    raw: &ScaledBlock<L>,
    place: &mut [Slot<L>],
    temporary: &mut [Slot<L>],
) {
    let stored = ScaledBlock::at(place);
    let fitting = raw.fitting_exponent(&raw.extremes().1);
    let exponent = lanes(|l| larger(fitting[l], stored.scale.exponent[l]));
    let slots = &mut temporary[..raw.slots.len()];
    let old_bound = stored.rescale(&exponent, |node, slot| slots[node] = slot);
    let new_bound = raw.rescale(&exponent, |node, slot| {
        slots[node] = lanes(|l| slots[node][l] + slot[l]);
    });
    let scale = Scale { exponent, underflow_bound: lanes(|l| old_bound[l] + new_bound[l]) };
    store(simd, &ScaledBlock { scale, slots }, place);
}
