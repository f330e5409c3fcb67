//! Checked reads and writes through the caller's pointers. `name` is the argument's, for messages.

use std::ffi::CStr;
use std::ops::Range;

use libc::c_char;
use safer_ffi::prelude::{char_p, repr_c};

use super::error::{bspn_error, guard};
use crate::base::error::{Result, ensure, error};
use crate::base::memory;

/// A `const char *`.
pub(super) type Text<'a> = Option<char_p::Ref<'a>>;

/// The addresses that a buffer lies within.
pub(super) type Span = Range<usize>;

pub(super) fn required<T>(name: &str, pointer: Option<T>) -> Result<T> {
    pointer.ok_or_else(|| error!(Argument, "{name} is NULL"))
}

pub(super) fn utf8<'a>(name: &str, text: Text<'a>) -> Result<&'a str> {
    // `char_p::Ref::to_str` would trust the bytes.
    str::from_utf8(required(name, text)?.to_bytes()).map_err(|_| error!(Argument, "{name} is not UTF-8"))
}

/// A string that a struct or an array points to, if any.
///
/// # Safety
/// The pointer is NULL, or leads to bytes that end in a NUL and stay unchanged for `'a`.
pub(super) unsafe fn text_at<'a>(name: &str, pointer: *const c_char) -> Result<Option<&'a str>> {
    // SAFETY: the caller's promise is the same.
    let text = (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) }.to_str());
    text.transpose().map_err(|_| error!(Argument, "{name} is not UTF-8"))
}

/// # Safety
/// As for [`slice`], and for [`text_at`] on each element.
pub(super) unsafe fn texts<'a>(
    name: &str,
    pointers: *const *const c_char,
    len: usize,
) -> Result<Vec<&'a str>> {
    // SAFETY: the caller's promise is the same.
    let (pointers, mut texts) = (unsafe { slice(name, pointers, len) }?, Vec::new());
    memory::grow(&mut texts, len, name)?;
    for (place, &pointer) in pointers.iter().enumerate() {
        // SAFETY: as above.
        let text = unsafe { text_at("it", pointer) }.and_then(|text| required("it", text));
        texts.push(text.map_err(|error| error.within(format_args!("{name}[{place}]")))?);
    }
    Ok(texts)
}

/// Checks all that can be checked of a pointer to `len` values.
pub(super) fn span<T>(name: &str, pointer: *const T, len: usize) -> Result<Span> {
    if len == 0 {
        return Ok(0..0);
    }
    ensure!(!pointer.is_null(), Argument, "{name} is NULL");
    ensure!(pointer.is_aligned(), Argument, "{name} is not aligned to {} bytes", align_of::<T>());
    let bytes = len.checked_mul(size_of::<T>()).filter(|&bytes| isize::try_from(bytes).is_ok());
    let end = bytes.and_then(|bytes| pointer.addr().checked_add(bytes));
    Ok(pointer.addr()..end.ok_or_else(|| error!(Argument, "{name} cannot have {len} elements: too large"))?)
}

/// # Safety
/// A `pointer` that passes [`span`] leads to `len` values, which stay unchanged for `'a`.
pub(super) unsafe fn slice<'a, T>(name: &str, pointer: *const T, len: usize) -> Result<&'a [T]> {
    if span(name, pointer, len)?.is_empty() {
        return Ok(&[]);
    }
    // SAFETY: `span` checked the pointer and the size, and the caller vouches for the memory.
    Ok(unsafe { std::slice::from_raw_parts(pointer, len) })
}

/// A [`slice`] that may be left out with NULL.
///
/// # Safety
/// As for [`slice`].
pub(super) unsafe fn optional_slice<'a, T>(
    name: &str,
    pointer: *const T,
    len: usize,
) -> Result<Option<&'a [T]>> {
    // SAFETY: the caller's promise is the same.
    (!pointer.is_null()).then(|| unsafe { slice(name, pointer, len) }).transpose()
}

/// Writes what `make` returns. A bad `out` is refused first, so that the call then has no effect.
///
/// # Safety
/// An `out` that passes [`span`] is writable.
pub(super) unsafe fn put<T>(name: &str, out: *mut T, make: impl FnOnce() -> Result<T>) -> Result<()> {
    span(name, out, 1)?;
    let value = make()?;
    // SAFETY: `span` checked the pointer, and whatever `make` borrowed of the same memory is released.
    unsafe { out.write(value) };
    Ok(())
}

/// A [`put`] whose result may be declined with NULL.
///
/// # Safety
/// As for [`put`].
pub(super) unsafe fn put_optional<T>(
    name: &str,
    out: *mut T,
    make: impl FnOnce() -> Result<T>,
) -> Result<()> {
    // SAFETY: the caller's promise is the same.
    if out.is_null() { make().map(drop) } else { unsafe { put(name, out, make) } }
}

/// The whole body of a function that makes a handle: `*out` becomes the handle, or NULL on any failure.
///
/// # Safety
/// As for [`put`].
pub(super) unsafe fn new_handle<T>(
    out: *mut Option<repr_c::Box<T>>,
    make: impl FnOnce() -> Result<T>,
) -> Option<repr_c::Box<bspn_error>> {
    // SAFETY: the caller's promise is the same.
    unsafe { new_handle_if(out, |can_begin| can_begin.and_then(|()| make())) }
}

/// A [`new_handle`] whose `make` runs even if the call cannot begin, and is told why.
///
/// # Safety
/// As for [`put`].
pub(super) unsafe fn new_handle_if<T>(
    out: *mut Option<repr_c::Box<T>>,
    make: impl FnOnce(Result<()>) -> Result<T>,
) -> Option<repr_c::Box<bspn_error>> {
    let error = guard(|| {
        let made = make(span("out", out, 1).and_then(|_| memory::ensure_room(0, "a new handle")))?;
        // SAFETY: the caller's promise is the same.
        unsafe { put("out", out, || Ok(Some(Box::new(made).into()))) }
    });
    if error.is_some() {
        // SAFETY: as above. If this fails too, `error` already says that `out` is bad.
        let _ = unsafe { put("out", out, || Ok(None)) };
    }
    error
}

/// An array that the caller wants filled.
pub(super) struct Output<T> {
    name: &'static str,
    pointer: *mut T,
    capacity: usize,
}

impl<T: Copy> Output<T> {
    /// # Safety
    /// A `pointer` that passes [`span`] has room for `capacity` values.
    pub(super) unsafe fn new(pointer: *mut T, capacity: usize) -> Self {
        Self { name: "out", pointer, capacity }
    }

    /// For an argument that is not called `out`.
    pub(super) fn named(self, name: &'static str) -> Self {
        Self { name, ..self }
    }

    fn span(&self, len: usize) -> Result<Span> {
        let Self { name, capacity, .. } = *self;
        ensure!(len <= capacity, Argument, "{name} has room for {capacity} values, but {len} are needed");
        span(name, self.pointer, len)
    }

    /// Writes values that the library owns.
    pub(super) fn copy(self, values: &[T]) -> Result<()> {
        if !self.span(values.len())?.is_empty() {
            // SAFETY: there is room, and the caller's array cannot overlap the library's.
            unsafe { self.pointer.copy_from_nonoverlapping(values.as_ptr(), values.len()) };
        }
        Ok(())
    }

    /// Lets `compute` write `len` values: in place, or by way of a copy if that would overwrite its inputs.
    ///
    /// # Safety
    /// `inputs` covers all of the caller's memory that `compute` reads.
    pub(super) unsafe fn fill(
        self,
        len: usize,
        inputs: &[Span],
        compute: impl FnOnce(&mut [T]) -> Result<()>,
    ) -> Result<()>
    where
        T: bytemuck::Zeroable,
    {
        let out = self.span(len)?;
        if out.is_empty() || inputs.iter().any(|input| input.start < out.end && out.start < input.end) {
            let mut values = memory::zeros(len, "an output that overlaps its input")?;
            compute(&mut values)?;
            return self.copy(&values);
        }
        // SAFETY: there is room, and nothing else reads this memory meanwhile.
        compute(unsafe { std::slice::from_raw_parts_mut(self.pointer, len) })
    }

    /// The `(out, capacity, needed)` protocol for a result of `len` values, which `write` produces.
    ///
    /// # Safety
    /// A `needed` that passes [`span`] is writable.
    pub(super) unsafe fn sized(
        self,
        needed: *mut usize,
        len: usize,
        write: impl FnOnce(Self) -> Result<()>,
    ) -> Result<()> {
        ensure!(!(self.pointer.is_null() && needed.is_null()), Argument, "out and needed are both NULL");
        let written = if self.pointer.is_null() { Ok(()) } else { write(self) };
        // SAFETY: the caller's promise is the same.
        unsafe { put_optional("needed", needed, || Ok(len)) }.and(written)
    }
}

/// [`Output::sized`] for values that are at hand.
///
/// # Safety
/// As for [`Output::new`] and [`Output::sized`].
pub(super) unsafe fn put_all<T: Copy>(
    values: &[T],
    out: *mut T,
    capacity: usize,
    needed: *mut usize,
) -> Result<()> {
    // SAFETY: the caller's promise is the same.
    unsafe { Output::new(out, capacity).sized(needed, values.len(), |out| out.copy(values)) }
}
