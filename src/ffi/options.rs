//! Options structs that start with their size, so that clients of other versions keep working.

use super::pointer::{slice, span};
use crate::base::error::{Result, ensure, error};

/// Far more than any version's struct: a larger size is an uninitialised field, and is not followed.
const MAX_SIZE: usize = 4096;

/// # Safety
/// The type is `repr(C)` without padding, starts with a `usize`, and is valid with any bits.
pub(super) unsafe trait Options: Copy {
    /// The name of the C function that fills it.
    const INIT: &str;
    const DEFAULT: Self;
}

/// Structs have no tail padding, so no version of one ends within a word.
fn is_plausible(size: usize) -> bool {
    (1..=MAX_SIZE).contains(&size) && size.is_multiple_of(size_of::<usize>())
}

/// Fills the caller's struct. If `size` cannot be right, it alone is written, for [`read`] to refuse.
///
/// # Safety
/// An `options` that passes [`span`] has room for `size` bytes.
pub(super) unsafe fn init<T: Options>(options: *mut T, size: usize) {
    if span("options", options.cast::<usize>(), 1).is_err() || size < size_of::<usize>() {
        return;
    }
    let (defaults, bytes) = (T::DEFAULT, options.cast::<u8>());
    // SAFETY: no write goes beyond `size` bytes, and the pointer was checked for the first field.
    unsafe {
        if is_plausible(size) {
            bytes.write_bytes(0, size);
            bytes.copy_from_nonoverlapping((&raw const defaults).cast(), size.min(size_of::<T>()));
        }
        options.cast::<usize>().write(size);
    }
}

/// The caller's options, with defaults for all that they lack.
///
/// # Safety
/// An `options` that passes [`span`] leads to as many bytes as its first field says.
pub(super) unsafe fn read<T: Options>(name: &str, options: *const T) -> Result<T> {
    // SAFETY: the caller's promise is the same.
    let (known, rest) = unsafe { read_known(name, options) }?;
    rest.map(|()| known)
}

/// Like [`read`], but the refusal of fields from later versions is returned apart.
///
/// # Safety
/// As for [`read`].
pub(super) unsafe fn read_known<T: Options>(name: &str, options: *const T) -> Result<(T, Result<()>)> {
    let mut merged = T::DEFAULT;
    if options.is_null() {
        return Ok((merged, Ok(())));
    }
    // SAFETY: every version of the struct starts with its size.
    let size = unsafe { slice(name, options.cast::<usize>(), 1) }?[0];
    ensure!(is_plausible(size), Argument, "{name}->size is {size}: fill the struct with {}", T::INIT);
    // SAFETY: the caller vouches for `size` bytes.
    let bytes = unsafe { slice(name, options.cast::<u8>(), size) }?;
    let (known, tail) = bytes.split_at(size.min(size_of::<T>()));
    let unknown = || {
        let len = known.len();
        error!(Argument, "{name} sets a field that this version does not know, beyond its first {len} bytes")
    };
    // SAFETY: `known` is no longer than a `T`, which is valid with any bits.
    unsafe { (&raw mut merged).cast::<u8>().copy_from_nonoverlapping(known.as_ptr(), known.len()) };
    Ok((merged, tail.iter().all(|&byte| byte == 0).then_some(()).ok_or_else(unknown)))
}

/// C's zero for "the library chooses" as Rust's `None`.
pub(super) fn nonzero<T: Default + PartialEq>(value: T) -> Option<T> {
    (value != T::default()).then_some(value)
}

/// A column's number, or -1 for none.
pub(super) fn column(field: &str, value: i64) -> Result<Option<u32>> {
    ensure!((-1..=u32::MAX.into()).contains(&value), Argument, "{field} is {value}, neither a column nor -1");
    Ok(value.try_into().ok())
}
