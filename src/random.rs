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
}

/// The `index`th stream for a purpose.
pub(crate) fn stream(seed: u64, purpose: Purpose, index: usize) -> Rng {
    Rng::seed_from_u64(scramble(scramble(seed) ^ purpose as u64) ^ index as u64)
}

/// SplitMix64's bijective bit mixer.
pub(crate) fn scramble(x: u64) -> u64 {
    let x = x.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ (x >> 31)
}
