//! Aligned memory, and the blocks stored in it.

use bytemuck::Pod;

use crate::backend::cpu::simd::lanes::Slot;
use crate::backend::cpu::simd::scaled::ScaledBlock;
use crate::base::error::Result;
use crate::base::memory;
use crate::plan::{HEADER_SLOTS, Layout, StepId};

/// Memory that starts on a cache line, and is read as slots of any length.
#[derive(Default)]
pub(crate) struct Buffer(Vec<u64>);

impl Buffer {
    const ALIGNMENT: usize = 64;

    pub fn reserve(&mut self, bytes: usize) -> Result<()> {
        memory::reserve(&mut self.0, (bytes + Self::ALIGNMENT).div_ceil(size_of::<u64>()), "working memory")
    }

    #[inline(always)]
    fn padding(&self) -> usize {
        self.0.as_ptr().addr().wrapping_neg() % Self::ALIGNMENT / size_of::<u64>()
    }

    #[inline(always)]
    pub fn slots<T: Pod, const L: usize>(&self) -> &[[T; L]] {
        bytemuck::cast_slice(&self.0[self.padding()..]).as_chunks().0
    }

    #[inline(always)]
    pub fn slots_mut<T: Pod, const L: usize>(&mut self) -> &mut [[T; L]] {
        let padding = self.padding();
        bytemuck::cast_slice_mut(&mut self.0[padding..]).as_chunks_mut().0
    }
}

/// The blocks stored in a buffer.
#[derive(Clone, Copy)]
pub(crate) struct StoredBlocks<'a, const L: usize> {
    pub slots: &'a [Slot<L>],
    pub layout: &'a Layout,
}

impl<'a, const L: usize> StoredBlocks<'a, L> {
    #[inline(always)]
    pub fn new(buffer: &'a Buffer, layout: &'a Layout) -> Self {
        Self { slots: buffer.slots(), layout }
    }

    #[inline(always)]
    pub fn block(self, step: StepId) -> ScaledBlock<'a, L> {
        ScaledBlock::at(&self.slots[self.layout.places[step].clone()])
    }

    #[inline(always)]
    pub fn nodes(self, step: StepId) -> &'a [Slot<L>] {
        &self.slots[self.layout.places[step].clone()][HEADER_SLOTS..]
    }

    #[inline(always)]
    pub fn exponent(self, step: StepId, lane: usize) -> i32 {
        self.slots[self.layout.places[step].start][lane].to_bits() as i32
    }
}
