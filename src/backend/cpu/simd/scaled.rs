//! Scaled linear values: per observation, a block holds its nodes' mantissas and one exponent.
//!
//! Node `k` lies between `mantissa[k]` and `mantissa[k] + loss`, times `2^exponent`. `loss` bounds what
//! flushing small mantissas has cost, so the root knows whether its value can be trusted. All the
//! rescaling is here, and is done on the numbers' bits: it is exact, and never makes a subnormal.

use fearless_simd::Simd;
use fearless_simd_macros::simd;

use crate::numeric::bounds::{MANTISSA_LOG2, MIN_EXPONENT, NEGLIGIBLE_RATIO};
use crate::numeric::math::{exponent_of, larger, power_of_two, shift_bits};
use crate::plan::HEADER_SLOTS;

/// One number for each of a tile's `L` observations.
pub(crate) type Row<const L: usize> = [f32; L];

/// A row made lane by lane.
#[inline(always)]
pub(crate) fn lanes<T: Copy + Default, const L: usize>(lane: impl Fn(usize) -> T) -> [T; L] {
    let mut row = [T::default(); L];
    for (l, value) in row.iter_mut().enumerate() {
        *value = lane(l);
    }
    row
}

#[derive(Clone, Copy)]
pub(crate) struct Scale<const L: usize> {
    pub exponent: [i32; L],
    pub loss: Row<L>,
}

impl<const L: usize> Scale<L> {
    /// Of plain numbers.
    pub const UNIT: Self = Self { exponent: [0; L], loss: [0.0; L] };

    /// Of the products of two stored blocks' mantissas.
    #[inline(always)]
    pub fn times(&self, other: &Self) -> Self {
        Self {
            exponent: lanes(|l| self.exponent[l] + other.exponent[l]),
            loss: lanes(|l| (self.loss[l] + other.loss[l]) * power_of_two(MANTISSA_LOG2 + 2)),
        }
    }

    /// Of sums of `count` such numbers. None reaches 2^126, so a greater loss would say nothing.
    #[inline(always)]
    pub fn summed(&self, count: usize) -> Self {
        let most = power_of_two(126) / count as f32;
        Self { exponent: self.exponent, loss: lanes(|l| self.loss[l].min(most) * count as f32) }
    }

    #[inline(always)]
    pub fn write(&self, place: &mut [Row<L>]) {
        (place[0], place[1]) = (lanes(|l| f32::from_bits(self.exponent[l] as u32)), self.loss);
    }
}

/// A block to read: stored, or raw from a kernel.
#[derive(Clone, Copy)]
pub(crate) struct Block<'a, const L: usize> {
    pub scale: Scale<L>,
    pub rows: &'a [Row<L>],
}

impl<'a, const L: usize> Block<'a, L> {
    /// The block stored at a place of a layout.
    #[inline(always)]
    pub fn at(place: &'a [Row<L>]) -> Self {
        let scale = Scale { exponent: lanes(|l| place[0][l].to_bits() as i32), loss: place[1] };
        Self { scale, rows: &place[HEADER_SLOTS..] }
    }

    /// The bits of the least and of the greatest mantissa, which order as the numbers do.
    #[inline(always)]
    fn extremes(&self) -> ([i32; L], [i32; L]) {
        let (mut least, mut most) = ([i32::MAX; L], [0; L]);
        for row in self.rows {
            least = lanes(|l| least[l].min(row[l].to_bits() as i32));
            most = lanes(|l| most[l].max(row[l].to_bits() as i32));
        }
        (least, most)
    }

    #[inline(always)]
    pub fn is_loss_negligible(&self) -> [bool; L] {
        let least = self.extremes().0;
        lanes(|l| is_negligible(self.scale.loss[l], least[l]))
    }

    /// The exponent that brings the greatest mantissa, or a greater loss, to `2^MANTISSA_LOG2`.
    #[inline(always)]
    fn fitting_exponent(&self, most: &[i32; L]) -> [i32; L] {
        lanes(|l| {
            let top = most[l].max(self.scale.loss[l].to_bits() as i32);
            let fitting = self.scale.exponent[l] + exponent_of(top) - MANTISSA_LOG2;
            if top == 0 { MIN_EXPONENT } else { fitting.max(MIN_EXPONENT) }
        })
    }

    /// Writes the mantissas as they are under another exponent, and returns their loss there.
    #[inline(always)]
    pub fn rescale(&self, exponent: &[i32; L], mut write: impl FnMut(usize, Row<L>)) -> Row<L> {
        let shift: [i32; L] = lanes(|l| (self.scale.exponent[l] - exponent[l]).clamp(-128, 200));
        let threshold: [i32; L] = lanes(|l| shift_bits(1f32.to_bits() as i32, -shift[l]).max(1));
        // One less than the least bits that are not zero.
        let mut least: [u32; L] = lanes(|l| self.scale.loss[l].to_bits().wrapping_sub(1));
        for (node, row) in self.rows.iter().enumerate() {
            least = lanes(|l| least[l].min(row[l].to_bits().wrapping_sub(1)));
            write(node, lanes(|l| shifted(row[l], shift[l], threshold[l])));
        }
        lanes(|l| {
            let has_flushed = least[l] < threshold[l] as u32 - 1;
            shifted(self.scale.loss[l], shift[l], threshold[l]) + if has_flushed { 2.0 } else { 0.0 }
        })
    }
}

/// Whether a loss is no worse than the rounding of the least mantissa, given its bits.
#[inline(always)]
fn is_negligible(loss: f32, least: i32) -> bool {
    least >= (loss * NEGLIGIBLE_RATIO).to_bits() as i32
}

/// `x * 2^shift`, or zero if the bits of `x` are below the threshold.
#[inline(always)]
fn shifted(x: f32, shift: i32, threshold: i32) -> f32 {
    let bits = x.to_bits() as i32;
    f32::from_bits(if bits >= threshold { shift_bits(bits, shift) as u32 } else { 0 })
}

/// Stores a raw block, whose mantissas are zero or normal, at a place of a layout.
#[simd]
pub(crate) fn store<S: Simd, const L: usize>(_: S, raw: &Block<L>, place: &mut [Row<L>]) {
    let (mut least, most) = raw.extremes();
    let exponent = raw.fitting_exponent(&most);
    let rows = &mut place[HEADER_SLOTS..][..raw.rows.len()];
    let loss = raw.rescale(&exponent, |node, row| rows[node] = row);
    for l in 0..L {
        least[l] = if least[l] == 0 {
            0
        } else {
            shift_bits(least[l], (raw.scale.exponent[l] - exponent[l]).max(-128))
        };
    }
    let loss = lanes(|l| if is_negligible(loss[l], least[l]) { 0.0 } else { loss[l] });
    Scale { exponent, loss }.write(place);
}

/// Adds a raw block to a stored one. `spare` has a row per node.
#[simd]
pub(crate) fn add<S: Simd, const L: usize>(
    simd: S,
    raw: &Block<L>,
    place: &mut [Row<L>],
    spare: &mut [Row<L>],
) {
    let stored = Block::at(place);
    let fitting = raw.fitting_exponent(&raw.extremes().1);
    let exponent = lanes(|l| larger(fitting[l], stored.scale.exponent[l]));
    let rows = &mut spare[..raw.rows.len()];
    let old_loss = stored.rescale(&exponent, |node, row| rows[node] = row);
    let new_loss = raw.rescale(&exponent, |node, row| {
        rows[node] = lanes(|l| rows[node][l] + row[l]);
    });
    let scale = Scale { exponent, loss: lanes(|l| old_loss[l] + new_loss[l]) };
    store(simd, &Block { scale, rows }, place);
}
