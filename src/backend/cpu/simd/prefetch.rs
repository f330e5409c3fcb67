//! Fetching the next blocks from memory while the arithmetic on this one goes on.
//!
//! Training keeps every block, which is more than the caches hold. Asking for a whole block at once would
//! stall just as reading it does, so kernels ask for a part in each of their rounds.

use super::lanes::Slot;

/// Slots that will soon be read or written.
#[derive(Clone, Copy)]
pub(crate) struct Prefetch<'a, const L: usize>(pub &'a [&'a [Slot<L>]]);

impl<const L: usize> Prefetch<'_, L> {
    pub const NOTHING: Self = Self(&[]);

    /// Returns the function for a kernel to call in each of so many rounds.
    #[inline(always)]
    pub fn spread_over(self, rounds: usize) -> impl FnMut() {
        let per_round = self.0.iter().map(|slots| slots.len()).sum::<usize>().div_ceil(rounds);
        let mut slots = self.0.iter().copied().flatten();
        #[inline(always)]
        move || {
            for _ in 0..per_round {
                let Some(slot) = slots.next() else { break };
                prefetch(slot);
            }
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[expect(unsafe_code)]
#[inline(always)]
pub(crate) fn prefetch(numbers: &[f32]) {
    use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
    for line in numbers.chunks(16) {
        // SAFETY: every x86-64 processor has this instruction, which cannot fault.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(line.as_ptr().cast()) };
    }
}

/// Stable Rust has no such instruction here.
#[cfg(not(target_arch = "x86_64"))]
pub(crate) fn prefetch(_: &[f32]) {}
