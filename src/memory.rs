//! Large buffers, allocated so that running out of memory is an error rather than an abort.

use bytemuck::Zeroable;

use crate::Result;
use crate::error::error;

/// `len` zeros. The system provides the pages when they are first written.
pub(crate) fn zeros<T: Zeroable>(len: usize, purpose: &str) -> Result<Vec<T>> {
    let bytes = len.saturating_mul(size_of::<T>());
    let buffer = bytemuck::try_zeroed_vec(len)
        .map_err(|()| error!(Memory, "cannot allocate {bytes} bytes for {purpose}"))?;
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
