//! The C interface: a thin layer over the safe API. `scripts/header` turns it into `include/blockspn.h`,
//! so the doc comments of public items are written for C programmers.
//!
//! Handles arrive as references and boxes. Every other pointer stays raw until [`pointer`] has checked
//! it, and outputs become references only where they cannot alias an input. What no check can tell, that
//! a pointer leads to as much memory as its length says, is the caller's promise in the header, and is
//! what each `SAFETY` comment here rests on.

#![expect(unsafe_code, reason = "C hands over raw pointers")]
#![expect(non_camel_case_types, reason = "types have the names that C knows them by")]

// The header lists declarations in this order.
mod error;

mod data;

mod schema;

mod table;

mod csv;

mod arrow;

mod device;

mod builder;

mod structure;

mod model;

mod inspect;

mod exchange;

mod evaluator;

mod queries;

mod log_matmul;

mod fit;

mod learn;

mod trainer;

mod float_mode;
mod matrix;
mod options;
mod pointer;

/// The library's version, such as "0.1.0". The string is static.
#[unsafe(no_mangle)]
pub extern "C" fn bspn_version() -> *const libc::c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
