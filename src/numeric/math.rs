//! `exp` and `ln` without branches or library calls, so that the loops around them vectorise.

use std::f64::consts::{LN_2, LOG2_E, SQRT_2};

use fearless_simd::{Level, dispatch, prelude::*};

use super::bounds::MANTISSA_LOG2;

const MANTISSA_BITS: u32 = f32::MANTISSA_DIGITS - 1;

/// Whether the instruction set can multiply and add at once. Elsewhere `mul_add` is a slow library call.
#[inline(always)]
fn has_fma<S: Simd>() -> bool {
    S::f32s::LEN > 4 || cfg!(target_arch = "aarch64")
}

#[inline(always)]
pub(crate) fn mul_add<S: Simd>(a: f32, b: f32, c: f32) -> f32 {
    if has_fma::<S>() { a.mul_add(b, c) } else { a * b + c }
}

#[inline(always)]
pub(crate) fn mul_add_f64<S: Simd>(a: f64, b: f64, c: f64) -> f64 {
    if has_fma::<S>() { a.mul_add(b, c) } else { a * b + c }
}

/// The greater of two numbers that are not NaN, in one instruction.
#[inline(always)]
pub(crate) fn larger<T: PartialOrd>(a: T, b: T) -> T {
    if a > b { a } else { b }
}

/// The lesser of two numbers, or `b` if `a` is NaN.
#[inline(always)]
pub(crate) fn smaller<T: PartialOrd>(a: T, b: T) -> T {
    if a < b { a } else { b }
}

/// `2^exponent`, which is zero below the normal range and saturates above it.
#[inline(always)]
pub(crate) fn power_of_two(exponent: i32) -> f32 {
    f32::from_bits(((exponent + 127).clamp(0, 254) as u32) << MANTISSA_BITS)
}

/// Like [`power_of_two`] in f64, but infinite above the normal range.
#[inline(always)]
pub(crate) fn power_of_two_f64(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023).clamp(0, 2047) as u64) << 52)
}

/// `floor(log2 x)` for a positive normal number, given its bits.
#[inline(always)]
pub(crate) fn exponent_of(bits: i32) -> i32 {
    (bits >> MANTISSA_BITS) - 127
}

/// `x * 2^shift`, as bits, for a normal number and result.
#[inline(always)]
pub(crate) fn shift_bits(bits: i32, shift: i32) -> i32 {
    bits.wrapping_add(shift << MANTISSA_BITS)
}

/// The nearest whole number to `x`, which must fit an i32, in both types.
#[inline(always)]
pub(crate) fn round(x: f64) -> (f64, i32) {
    const BIAS: f64 = (3u64 << 51) as f64;
    ((x + BIAS) - BIAS, (x + BIAS).to_bits() as i32)
}

/// The mantissa `2^(x + MANTISSA_LOG2)` for `x <= 1`, or zero if that is below 1.
#[inline(always)]
pub(crate) fn mantissa<S: Simd>(x: f32) -> f32 {
    mantissa_by(x, mul_add::<S>)
}

/// [`mantissa`] with the same bits on every instruction set.
#[inline(always)]
pub(crate) fn portable_mantissa(x: f32) -> f32 {
    mantissa_by(
        x,
        #[inline(always)]
        |a, b, c| a * b + c,
    )
}

#[inline(always)]
fn mantissa_by(x: f32, mul_add: impl Fn(f32, f32, f32) -> f32) -> f32 {
    const BIAS: f32 = (3 << 22) as f32 + MANTISSA_LOG2 as f32;
    // A least-squares fit of 2^f on [-1/2, 1/2], with a relative error of 1e-7.
    const SERIES: [f32; 5] = [0.009_671_698, 0.055_508_93, 0.240_222_38, 0.693_146_9, 1.0];
    let biased = x + BIAS;
    let fraction = x - (biased - BIAS);
    let mut power = 0.001_321_867_2;
    for coefficient in SERIES {
        power = mul_add(power, fraction, coefficient);
    }
    let bits = shift_bits(power.to_bits() as i32, biased.to_bits() as i32);
    if x >= -MANTISSA_LOG2 as f32 { f32::from_bits(bits as u32) } else { 0.0 }
}

/// A polynomial, with its lowest power first. Taking four terms at a time shortens the chain of operations
/// that wait for each other.
#[inline(always)]
pub(crate) fn polynomial<const N: usize>(coefficients: [[f64; 4]; N], x: f64) -> f64 {
    let square = x * x;
    let cubic = |[a, b, c, d]: [f64; 4]| (a + b * x) + (c + d * x) * square;
    let mut sum = cubic(coefficients[N - 1]);
    for group in (0..N - 1).rev() {
        sum = sum * (square * square) + cubic(coefficients[group]);
    }
    sum
}

/// `e^x` to within 1e-12 of itself. It is zero below 1e-300, and stops rising at 1e300.
#[inline(always)]
pub(crate) fn exp(x: f64) -> f64 {
    const BIAS: f64 = (3u64 << 51) as f64;
    const RANGE: f64 = 691.0;
    const SERIES: [[f64; 4]; 3] = [
        [1.0, 1.0, 1.0 / 2.0, 1.0 / 6.0],
        [1.0 / 24.0, 1.0 / 120.0, 1.0 / 720.0, 1.0 / 5_040.0],
        [1.0 / 40_320.0, 1.0 / 362_880.0, 1.0 / 3_628_800.0, 1.0 / 39_916_800.0],
    ];
    let cut = smaller(larger(x, -RANGE), RANGE);
    let biased = cut * LOG2_E + BIAS;
    let rest = cut - (biased - BIAS) * LN_2;
    let series = polynomial(SERIES, rest);
    if x < -RANGE { 0.0 } else { f64::from_bits(series.to_bits().wrapping_add(biased.to_bits() << 52)) }
}

/// The natural logarithm of zero or a positive normal number, to within 1e-12.
#[inline(always)]
pub(crate) fn ln(x: f64) -> f64 {
    const FRACTION: u64 = (1 << 52) - 1;
    const BIAS: f64 = (1u64 << 52) as f64;
    let exponent = f64::from_bits(x.to_bits() >> 52 | BIAS.to_bits()) - (BIAS + 1023.0);
    let fraction = f64::from_bits(x.to_bits() & FRACTION | 1f64.to_bits());
    // ln(fraction / sqrt 2) = 2 atanh(s), and |s| < 0.18.
    let s = (fraction - SQRT_2) / (fraction + SQRT_2);
    let series = polynomial(
        [[2.0, 2.0 / 3.0, 2.0 / 5.0, 2.0 / 7.0], [2.0 / 9.0, 2.0 / 11.0, 2.0 / 13.0, 2.0 / 15.0]],
        s * s,
    );
    if x > 0.0 { (exponent + 0.5) * LN_2 + s * series } else { f64::NEG_INFINITY }
}

/// `ln(e^a + e^b)`.
pub(crate) fn log_add(a: f64, b: f64) -> f64 {
    let (high, low) = (a.max(b), a.min(b));
    if low == f64::NEG_INFINITY { high } else { high + (low - high).exp().ln_1p() }
}

/// Turns each of `shifts.len()` equal lines of logs into mantissas, and notes the line's largest log.
pub(crate) fn exp_lines(logs: &mut [f32], shifts: &mut [f32]) {
    #[inline(always)]
    fn kernel<S: Simd>(simd: S, logs: &mut [f32], shifts: &mut [f32]) {
        for (line, shift) in logs.chunks_mut((logs.len() / shifts.len()).max(1)).zip(shifts) {
            let vectors = line.chunks_exact(S::f32s::LEN);
            let mut largest =
                S::f32s::splat(simd, vectors.remainder().iter().copied().fold(f32::MIN, larger));
            for vector in vectors {
                largest = largest.max(S::f32s::from_slice(simd, vector));
            }
            *shift = largest.reduce_max();
            for x in line {
                *x = mantissa::<S>((*x - *shift) * LOG2_E as f32);
            }
        }
    }
    dispatch!(Level::new(), simd => kernel(simd, logs, shifts));
}

/// Replaces zeros and positive normal numbers by their logarithms.
pub(crate) fn ln_all(values: &mut [f64]) {
    dispatch!(Level::new(), _ => for value in values {
        *value = ln(*value);
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp_and_ln_match_the_standard_library() {
        let logs: Vec<f32> = (0..3400).map(|i| i as f32 * -0.01).chain([-35.0, f32::NEG_INFINITY]).collect();
        let (mut mantissas, mut shift) = (logs.clone(), [f32::NAN]);
        exp_lines(&mut mantissas, &mut shift);
        assert_eq!((shift, &mantissas[3400..]), ([0.0], &[0.0; 2][..]));
        for (&log, &mantissa) in logs.iter().zip(&mantissas[..3400]) {
            let found = f64::from(mantissa).ln() - f64::from(MANTISSA_LOG2) * LN_2;
            assert!((found - f64::from(log)).abs() < 2e-7 * (1.0 - f64::from(log)), "{log}: {found}");
        }
        for x in (-3000..3000).map(|i| (f64::from(i) * 0.233).exp()) {
            assert!((ln(x) - x.ln()).abs() < 1e-12, "{x}");
            assert!((exp(0.9 * x.ln()) / (0.9 * x.ln()).exp() - 1.0).abs() < 1e-12, "{x}");
        }
        assert_eq!(ln(0.0), f64::NEG_INFINITY);
    }
}
