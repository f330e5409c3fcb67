//! Tiles and their lanes. A *tile* is some rows of the table that go through a pass together, one in each *lane*.

/// One number for each of a tile's `L` rows.
pub(crate) type Slot<const L: usize> = [f32; L];

/// Rows in a full tile: enough for each weight that is read to be used many times.
pub(crate) const WIDE: usize = 64;
/// Rows in a tile for small batches and very large circuits: one vector of the widest kind.
pub(crate) const NARROW: usize = 16;

/// Evaluates an expression with a tile's size as a constant.
macro_rules! with_lanes {
    ($lanes:expr, $name:ident => $body:expr) => {
        if $lanes == $crate::backend::cpu::simd::lanes::WIDE {
            const $name: usize = $crate::backend::cpu::simd::lanes::WIDE;
            $body
        } else {
            const $name: usize = $crate::backend::cpu::simd::lanes::NARROW;
            $body
        }
    };
}
pub(crate) use with_lanes;

/// Up to this many rows go faster one by one than in a mostly empty tile.
const FEW_ROWS: usize = 3;

/// The tile size that serves so many rows fastest.
pub(crate) fn lanes_for(rows: usize, least: usize) -> usize {
    match rows {
        ..=FEW_ROWS => least,
        _ if rows <= 2 * NARROW => NARROW,
        _ => WIDE,
    }
}

/// A slot made lane by lane.
#[inline(always)]
pub(crate) fn lanes<T: Copy + Default, const L: usize>(lane: impl Fn(usize) -> T) -> [T; L] {
    let mut slot = [T::default(); L];
    for (l, value) in slot.iter_mut().enumerate() {
        *value = lane(l);
    }
    slot
}
