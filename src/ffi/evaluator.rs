//! Evaluators, and the queries that read the passes as they are.

use std::cell::RefCell;
use std::ffi::CString;

use libc::{c_char, size_t};
use safer_ffi::prelude::repr_c;

use super::data::bspn_matrix;
use super::device::{bspn_device_options, read_device};
use super::error::{bspn_error, c_string, guard, guard_or, unknown};
use super::matrix::Matrix;
use super::model::{bspn_layer, bspn_model, read_model};
use super::pointer::{Output, new_handle, required};
use crate::base::error::Result;
use crate::data::Data;
use crate::query::{Evaluator, OutOfDomain};

/// Out of domain, the default: the call fails with `BSPN_ERROR_DATA`.
pub const BSPN_OUT_OF_DOMAIN_ERROR: u32 = 0;
/// Out of domain: the cell counts as missing.
pub const BSPN_OUT_OF_DOMAIN_MISSING: u32 = 1;
/// Out of domain: the cell has probability zero.
pub const BSPN_OUT_OF_DOMAIN_IMPOSSIBLE: u32 = 2;

/// A model on a device, with threads and scratch memory.
pub struct bspn_evaluator {
    pub(super) inner: Evaluator,
    /// Every text that `bspn_evaluator_device` has returned. There are few, and callers may keep them.
    devices: RefCell<Vec<CString>>,
}

/// Prepares queries on a model. It is cheap: give each of your threads its own.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_evaluator_new(
    model: Option<&bspn_model>,
    device: *const bspn_device_options,
    out: *mut Option<repr_c::Box<bspn_evaluator>>,
) -> Option<repr_c::Box<bspn_error>> {
    // SAFETY: `device` states its size, and `out` is writable.
    unsafe {
        new_handle(out, || {
            let inner = Evaluator::new(read_model(model)?, &read_device(device)?)?;
            Ok(bspn_evaluator { inner, devices: RefCell::default() })
        })
    }
}

/// Where large calls run and why, starting with "cpu" or "cuda"; "" for NULL. The first call may open the
/// GPU's driver. The string is valid until the evaluator is freed.
#[unsafe(no_mangle)]
pub extern "C" fn bspn_evaluator_device(evaluator: Option<&bspn_evaluator>) -> *const c_char {
    let Some(bspn_evaluator { inner, devices }) = evaluator else { return c"".as_ptr() };
    guard_or(c"".as_ptr(), || {
        let (text, mut devices) = (c_string(&inner.device()), devices.borrow_mut());
        let known = devices.iter().find(|known| **known == text).map(|known| known.as_ptr());
        known.unwrap_or_else(|| devices.push_mut(text).as_ptr())
    })
}

/// Queries another model from now on, with the same threads and device.
#[unsafe(no_mangle)]
pub extern "C" fn bspn_evaluator_set_model(
    evaluator: Option<&mut bspn_evaluator>,
    model: Option<&bspn_model>,
) -> Option<repr_c::Box<bspn_error>> {
    guard(|| required("evaluator", evaluator)?.inner.set_model(read_model(model)?))
}

/// Decides, by one of `BSPN_OUT_OF_DOMAIN_*`, what later queries make of a cell that is not one of its
/// variable's values, such as an unseen category. The two layer queries always refuse one.
#[unsafe(no_mangle)]
pub extern "C" fn bspn_evaluator_set_out_of_domain(
    evaluator: Option<&mut bspn_evaluator>,
    policy: u32,
) -> Option<repr_c::Box<bspn_error>> {
    guard(|| {
        required("evaluator", evaluator)?.inner.set_out_of_domain(match policy {
            BSPN_OUT_OF_DOMAIN_ERROR => OutOfDomain::Error,
            BSPN_OUT_OF_DOMAIN_MISSING => OutOfDomain::Missing,
            BSPN_OUT_OF_DOMAIN_IMPOSSIBLE => OutOfDomain::Impossible,
            other => return Err(unknown("policy", other, "BSPN_OUT_OF_DOMAIN_*")),
        });
        Ok(())
    })
}

/// Frees an evaluator, with its threads and scratch memory.
#[unsafe(no_mangle)]
pub extern "C" fn bspn_evaluator_free(evaluator: Option<repr_c::Box<bspn_evaluator>>) {
    guard_or((), || drop(evaluator));
}

/// log p(observed cells) for each row; -inf exactly where the probability is zero. `len` is at least the
/// number of rows, which may be 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_log_likelihood(
    evaluator: Option<&mut bspn_evaluator>,
    data: *const bspn_matrix,
    out: *mut f64,
    len: size_t,
) -> Option<repr_c::Box<bspn_error>> {
    guard(|| {
        let evaluator = &mut required("evaluator", evaluator)?.inner;
        // SAFETY: `data` describes the only input, and `out` has room for `len` elements.
        unsafe {
            let Matrix { data, span } = Matrix::new("data", data)?;
            Output::new(out, len).fill(data.rows(), &[span], |out| evaluator.log_likelihood_into(data, out))
        }
    })
}

/// The log value of each node of a layer, as `[scope, decomposition, row, node]` with no padding.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_layer_log_values(
    evaluator: Option<&mut bspn_evaluator>,
    data: *const bspn_matrix,
    layer: bspn_layer,
    out: *mut f64,
    capacity: size_t,
    needed: *mut size_t,
) -> Option<repr_c::Box<bspn_error>> {
    // SAFETY: `data` describes its cells, `out` has room for `capacity` elements, and `needed` is writable.
    guard(|| unsafe {
        query_layer(evaluator, data, layer, Output::new(out, capacity), needed, Evaluator::layer_log_values)
    })
}

/// log(d root / d node) for each node of a layer, laid out like `bspn_layer_log_values`. A node that several
/// grid positions share has its whole derivative at each of them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_layer_log_gradients(
    evaluator: Option<&mut bspn_evaluator>,
    data: *const bspn_matrix,
    layer: bspn_layer,
    out: *mut f64,
    capacity: size_t,
    needed: *mut size_t,
) -> Option<repr_c::Box<bspn_error>> {
    // SAFETY: `data` describes its cells, `out` has room for `capacity` elements, and `needed` is writable.
    guard(|| unsafe {
        query_layer(
            evaluator,
            data,
            layer,
            Output::new(out, capacity),
            needed,
            Evaluator::layer_log_gradients,
        )
    })
}

/// # Safety
/// As for [`Matrix::new`] and [`Output::sized`].
unsafe fn query_layer<'a>(
    evaluator: Option<&mut bspn_evaluator>,
    data: *const bspn_matrix,
    layer: bspn_layer,
    out: Output<f64>,
    needed: *mut usize,
    query: fn(&mut Evaluator, Data<'a>, bspn_layer, &mut [f64]) -> Result<()>,
) -> Result<()> {
    let evaluator = &mut required("evaluator", evaluator)?.inner;
    // SAFETY: the caller's promise is the same, and `data` is the query's only input.
    unsafe {
        let Matrix { data, span } = Matrix::new("data", data)?;
        let len = evaluator.layer_len(layer, data.rows())?;
        out.sized(needed, len, |out| out.fill(len, &[span], |out| query(evaluator, data, layer, out)))
    }
}
