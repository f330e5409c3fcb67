//! Errors as C sees them, and the guard that keeps panics from reaching it.

use std::any::Any;
use std::ffi::CString;
use std::panic::{AssertUnwindSafe, catch_unwind};

use libc::c_char;
use safer_ffi::prelude::repr_c;

use super::float_mode;
use crate::base::error::{Error, ErrorKind, Result, error};
use crate::base::panics;

/// Error code: an argument or option is NULL, unknown or out of range.
pub const BSPN_ERROR_ARGUMENT: u32 = 1;
/// Error code: the layers do not form a valid circuit, or one within the limits.
pub const BSPN_ERROR_STRUCTURE: u32 = 2;
/// Error code: the data does not fit the model's variables.
pub const BSPN_ERROR_DATA: u32 = 3;
/// Error code: the bytes are not an intact model file.
pub const BSPN_ERROR_FORMAT: u32 = 4;
/// Error code: the operating system refused a file operation.
pub const BSPN_ERROR_IO: u32 = 5;
/// Error code: a buffer could not be allocated, or exceeds the memory limit.
pub const BSPN_ERROR_MEMORY: u32 = 6;
/// Error code: the requested device cannot be used.
pub const BSPN_ERROR_DEVICE: u32 = 7;
/// Error code: a `bspn_allreduce_fn` failed.
pub const BSPN_ERROR_CALLBACK: u32 = 8;
/// Error code: a bug in the library.
pub const BSPN_ERROR_INTERNAL: u32 = 9;

/// Why a call failed.
pub struct bspn_error {
    code: u32,
    message: CString,
    row: Option<usize>,
    column: Option<usize>,
}

impl From<Error> for bspn_error {
    fn from(error: Error) -> Self {
        let code = match error.kind() {
            ErrorKind::Argument => BSPN_ERROR_ARGUMENT,
            ErrorKind::Structure => BSPN_ERROR_STRUCTURE,
            ErrorKind::Data => BSPN_ERROR_DATA,
            ErrorKind::Format => BSPN_ERROR_FORMAT,
            ErrorKind::Io => BSPN_ERROR_IO,
            ErrorKind::Memory => BSPN_ERROR_MEMORY,
            ErrorKind::Device => BSPN_ERROR_DEVICE,
            ErrorKind::Callback => BSPN_ERROR_CALLBACK,
        };
        Self { code, message: c_string(&error.to_string()), row: error.row(), column: error.column() }
    }
}

impl bspn_error {
    fn from_panic(payload: &(dyn Any + Send)) -> Self {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let cause = text.or_else(|| payload.downcast_ref::<&str>().copied()).unwrap_or("a panic");
        let message = c_string(&format!("internal error: {cause}"));
        Self { code: BSPN_ERROR_INTERNAL, message, row: None, column: None }
    }
}

/// Runs the body of an exported function, and turns its error or panic into an error handle.
pub(super) fn guard(body: impl FnOnce() -> Result<()>) -> Option<repr_c::Box<bspn_error>> {
    let error = match shielded(body) {
        Ok(result) => result.err()?.into(),
        Err(payload) => bspn_error::from_panic(&*payload),
    };
    Some(Box::new(error).into())
}

/// The guard of a function that cannot return an error.
pub(super) fn guard_or<T>(fallback: T, body: impl FnOnce() -> T) -> T {
    shielded(body).unwrap_or(fallback)
}

/// Keeps the host from the library's panics, and the library from the host's floating-point mode.
fn shielded<T>(body: impl FnOnce() -> T) -> std::thread::Result<T> {
    panics::install_hook();
    float_mode::in_default(|| panics::quietly(|| catch_unwind(AssertUnwindSafe(body))))
}

/// Messages can quote a damaged file, and so hold NULs.
pub(super) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

/// Refuses a number that is none of an enumeration's constants.
pub(super) fn unknown(field: &str, value: u32, constants: &str) -> Error {
    error!(Argument, "{field} is {value}, which is not one of {constants}")
}

/// Refuses a value that the header defines but this version does not implement.
pub(super) fn unsupported(field: &str, value: impl std::fmt::Display) -> Error {
    error!(Argument, "{field} is {value}, which this version does not support")
}

/// One of `BSPN_ERROR_*`, or 0 for NULL.
#[unsafe(no_mangle)]
pub extern "C" fn bspn_error_code(error: Option<&bspn_error>) -> u32 {
    error.map_or(0, |error| error.code)
}

/// The cause in UTF-8, valid until the error is freed, or "" for NULL.
#[unsafe(no_mangle)]
pub extern "C" fn bspn_error_message(error: Option<&bspn_error>) -> *const c_char {
    error.map_or(c"", |error| &error.message).as_ptr()
}

/// The row of the data at fault, or -1.
#[unsafe(no_mangle)]
pub extern "C" fn bspn_error_row(error: Option<&bspn_error>) -> i64 {
    error.and_then(|error| error.row).map_or(-1, |row| row as i64)
}

/// The column of the cell at fault, or -1.
#[unsafe(no_mangle)]
pub extern "C" fn bspn_error_column(error: Option<&bspn_error>) -> i64 {
    error.and_then(|error| error.column).map_or(-1, |column| column as i64)
}

/// Frees an error and its message.
#[unsafe(no_mangle)]
pub extern "C" fn bspn_error_free(error: Option<repr_c::Box<bspn_error>>) {
    drop(error);
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::panic::{set_hook, take_hook};

    use super::*;

    /// It is the only test to enter the C API, so its hook comes first, as a Rust host's would.
    #[test]
    fn a_panic_becomes_an_internal_error_and_the_host_hears_only_its_own() {
        thread_local!(static HEARD: Cell<u32> = const { Cell::new(0) });
        let usual = take_hook();
        set_hook(Box::new(move |info| {
            HEARD.set(HEARD.get() + 1);
            usual(info);
        }));

        let step = 7;
        let error = guard(|| panic!("{step} went\0wrong")).unwrap();
        assert_eq!(error.code, BSPN_ERROR_INTERNAL);
        assert_eq!(error.message.to_str(), Ok("internal error: 7 went\\0wrong"));
        assert_eq!(HEARD.get(), 0);
        assert!(catch_unwind(|| panic!("the host's own")).is_err());
        assert_eq!(HEARD.get(), 1);
    }
}
