//! Large buffers, allocated so that running out of memory is an error rather than an abort.
//!
//! Rust aborts when an ordinary allocation fails. So each entry point probes once for the [`Headroom`] that its
//! ordinary allocations need, and each large buffer is refused unless it leaves that headroom free. A structure that
//! is large but made of small allocations, such as a parsed file, first asks for its size with [`ensure_room`].

use std::cell::Cell;
use std::collections::TryReserveError;

use bytemuck::Zeroable;

use super::error::{Error, Result, error};

/// The headroom of any call, whatever its model.
const BASE_HEADROOM_BYTES: usize = 1 << 20;
/// So much more fits in that, and needs no probe.
const SMALL_CALL_BYTES: usize = BASE_HEADROOM_BYTES / 4;
/// From this size on, a buffer could use up much of the headroom.
const LARGE_BYTES: usize = 32 << 10;

thread_local! {
    /// The headroom that the thread's present call needs beyond [`BASE_HEADROOM_BYTES`].
    static EXTRA_HEADROOM: Cell<usize> = const { Cell::new(0) };
}

/// While this lives, the thread's buffers leave room for so many bytes of ordinary allocations.
#[must_use]
pub(crate) struct Headroom {
    outer: usize,
}

impl Headroom {
    /// Refuses a call unless so many bytes are free now.
    pub fn probe(bytes: usize) -> Result<Self> {
        let headroom = Self::assume(bytes);
        // A small model's calls are too short for a probe, and need little more than any call does.
        if EXTRA_HEADROOM.get() > SMALL_CALL_BYTES {
            ensure_room(0, "working memory")?;
        }
        Ok(headroom)
    }

    /// For a call that makes no ordinary allocation in proportion to its model, and so needs no probe.
    pub fn assume(bytes: usize) -> Self {
        Self { outer: EXTRA_HEADROOM.replace(bytes.max(EXTRA_HEADROOM.get())) }
    }
}

impl Drop for Headroom {
    fn drop(&mut self) {
        EXTRA_HEADROOM.set(self.outer);
    }
}

/// `len` zeros. The system provides the pages when they are first written.
pub(crate) fn zeros<T: Zeroable>(len: usize, purpose: &str) -> Result<Vec<T>> {
    let bytes = len.saturating_mul(size_of::<T>());
    let buffer = bytemuck::try_zeroed_vec(len).ok().filter(|_| leaves_room(bytes));
    let buffer = buffer.ok_or_else(|| refusal(bytes, purpose))?;
    #[cfg(target_os = "linux")]
    ask_for_huge_pages(&buffer);
    Ok(buffer)
}

/// Passes sweep tens of megabytes, and would otherwise spend much of their time translating addresses.
#[cfg(target_os = "linux")]
#[expect(unsafe_code)]
fn ask_for_huge_pages<T>(buffer: &[T]) {
    const HUGE_PAGE: usize = 2 << 20;
    let start = buffer.as_ptr().cast::<u8>();
    let skipped = start.align_offset(HUGE_PAGE);
    let len = size_of_val(buffer).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if len > 0 {
        // SAFETY: the range lies within the buffer, and this advice does not change its contents.
        unsafe { libc::madvise(start.add(skipped).cast_mut().cast(), len, libc::MADV_HUGEPAGE) };
    }
}

pub(crate) fn copy<T: Zeroable + Copy>(values: &[T], purpose: &str) -> Result<Vec<T>> {
    let mut copy = zeros(values.len(), purpose)?;
    copy.copy_from_slice(values);
    Ok(copy)
}

/// Makes `buffer` at least `len` long. Its contents are kept only if it already was.
pub(crate) fn reserve<T: Zeroable>(buffer: &mut Vec<T>, len: usize, purpose: &str) -> Result<()> {
    if buffer.len() < len {
        *buffer = Vec::new();
        *buffer = zeros(len, purpose)?;
    }
    Ok(())
}

/// Makes sure that so many more items can be added to a list.
pub(crate) fn grow<T>(list: &mut Vec<T>, more: usize, purpose: &str) -> Result<()> {
    grow_by(Vec::try_reserve, list, more, purpose)
}

/// The same, with no room to spare.
pub(crate) fn grow_exactly<T>(list: &mut Vec<T>, more: usize, purpose: &str) -> Result<()> {
    grow_by(Vec::try_reserve_exact, list, more, purpose)
}

fn grow_by<T>(
    reserve: impl FnOnce(&mut Vec<T>, usize) -> std::result::Result<(), TryReserveError>,
    list: &mut Vec<T>,
    more: usize,
    purpose: &str,
) -> Result<()> {
    if more <= list.capacity() - list.len() {
        return Ok(());
    }
    let capacity = list.capacity();
    if reserve(list, more).is_ok() && leaves_room(list.capacity() * size_of::<T>()) {
        return Ok(());
    }
    list.shrink_to(capacity);
    Err(refusal(list.len().saturating_add(more).saturating_mul(size_of::<T>()), purpose))
}

pub(crate) fn collect<T>(items: impl IntoIterator<Item = T>, purpose: &str) -> Result<Vec<T>> {
    let (mut items, mut list) = (items.into_iter(), Vec::new());
    grow(&mut list, items.size_hint().0, purpose)?;
    items.try_for_each(|item| grow(&mut list, 1, purpose).map(|()| list.push(item)))?;
    Ok(list)
}

/// Refuses a structure of so many bytes, unless it would fit and leave the headroom free.
pub(crate) fn ensure_room(bytes: usize, purpose: &str) -> Result<()> {
    let bytes = bytes.saturating_add(BASE_HEADROOM_BYTES + EXTRA_HEADROOM.get());
    if can_allocate(bytes) { Ok(()) } else { Err(refusal(bytes, purpose)) }
}

/// The same for a structure that is often small, and then fits the headroom of any call.
pub(crate) fn ensure_room_if_large(bytes: usize, purpose: &str) -> Result<()> {
    if bytes > SMALL_CALL_BYTES { ensure_room(bytes, purpose) } else { Ok(()) }
}

fn leaves_room(bytes: usize) -> bool {
    bytes < LARGE_BYTES || can_allocate(BASE_HEADROOM_BYTES + EXTRA_HEADROOM.get())
}

/// Touches no page, and bypasses a Rust host's allocator, which may count what is taken.
#[expect(unsafe_code)]
fn can_allocate(bytes: usize) -> bool {
    // Linux refuses one request for more than the machine has, and callers ask for generous amounts.
    let piece_bytes = bytes.min((bytes / 16).max(1 << 30));
    // SAFETY: the memory is only freed. `black_box` keeps the compiler from dropping both calls.
    unsafe {
        let piece = std::hint::black_box(libc::malloc(piece_bytes));
        let fits = !piece.is_null() && (bytes == piece_bytes || can_allocate(bytes - piece_bytes));
        libc::free(piece);
        fits
    }
}

fn refusal(bytes: usize, purpose: &str) -> Error {
    error!(Memory, "cannot allocate {bytes} bytes for {purpose}")
}
