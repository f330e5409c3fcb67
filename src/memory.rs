//! Large buffers, allocated so that running out of memory is an error rather than an abort.

use bytemuck::Zeroable;

use crate::Result;
use crate::error::error;

/// `len` zeros. The system provides the pages when they are first written.
pub(crate) fn zeros<T: Zeroable>(len: usize, purpose: &str) -> Result<Vec<T>> {
    bytemuck::try_zeroed_vec(len).map_err(|()| {
        error!(Memory, "cannot allocate {} bytes for {purpose}", len.saturating_mul(size_of::<T>()))
    })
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
