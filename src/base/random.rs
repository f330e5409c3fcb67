//! Seeded randomness. Every use has a stream of its own, so that one never shifts another.

use rand::SeedableRng;

/// A generator whose output is fixed across platforms and releases of `rand`.
pub(crate) type Rng = rand::rngs::Xoshiro256PlusPlus;

/// What a stream of random numbers is for.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Decompositions,
    Trees,
    Parameters,
    StartingRows,
    StartingLeaves,
    HoldOut,
    Epoch,
    Paths,
    Cells,
    Members,
    Prototypes,
    Dropout,
    Gaps,
}

/// The `index`th stream for a purpose.
pub(crate) fn stream(seed: u64, purpose: Purpose, index: usize) -> Rng {
    Rng::seed_from_u64(key(seed, purpose) ^ index as u64)
}

/// The stream for the cells of one sampled row.
pub(crate) fn row_stream(seed: u64, row: u64) -> Rng {
    Rng::seed_from_u64(scramble(key(seed, Purpose::Cells) ^ row))
}

pub(crate) fn key(seed: u64, purpose: Purpose) -> u64 {
    scramble(scramble(seed) ^ purpose as u64)
}

/// The `draw`th number in [0, 1) of a row. It needs no state, so rows and draws can come in any order.
pub(crate) fn uniform(key: u64, row: u64, draw: u64) -> f64 {
    (scramble(scramble(key ^ row) ^ scramble(draw)) >> 11) as f64 / (1u64 << 53) as f64
}

/// The index that a number in [0, 1) falls on, when the masses are laid end to end and scaled to a total of 1.
#[inline]
pub(crate) fn pick(masses: impl Iterator<Item = f64> + Clone, uniform: f64) -> usize {
    let mut rest = uniform * masses.clone().sum::<f64>();
    let mut picked = 0;
    // Rounding may leave a rest, which must not go to an index without mass.
    for (index, mass) in masses.enumerate().filter(|(_, mass)| *mass > 0.0) {
        (picked, rest) = (index, rest - mass);
        if rest < 0.0 {
            break;
        }
    }
    picked
}

/// The first index of the greatest mass.
#[inline]
pub(crate) fn greatest(masses: impl Iterator<Item = f64>) -> usize {
    masses.enumerate().fold((0, 0.0), |best, next| if next.1 > best.1 { next } else { best }).0
}

/// SplitMix64's bijective bit mixer.
pub(crate) fn scramble(x: u64) -> u64 {
    let x = x.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ (x >> 31)
}
