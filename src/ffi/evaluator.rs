//! Queries.

use std::cell::OnceCell;
use std::ffi::CString;

use libc::{c_char, size_t};
use safer_ffi::prelude::repr_c;

use super::builder::bspn_layer;
use super::data::{Table, bspn_matrix};
use super::device::{bspn_device_options, read_device};
use super::error::{bspn_error, c_string, guard, guard_or};
use super::model::{bspn_model, read_model};
use super::pointer::{Output, new_handle, required};
use crate::{Data, Evaluator, Result};

/// A model on a device, with threads and scratch memory.
pub struct bspn_evaluator {
    inner: Evaluator,
    /// Made when first asked for, because that may open the GPU's driver.
    device: OnceCell<CString>,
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
            Ok(bspn_evaluator { inner, device: OnceCell::new() })
        })
    }
}

/// Where large calls run and why, starting with "cpu" or "cuda"; "" for NULL. The first call may open the
/// GPU's driver. The string is valid until the evaluator is freed.
#[unsafe(no_mangle)]
pub extern "C" fn bspn_evaluator_device(evaluator: Option<&bspn_evaluator>) -> *const c_char {
    let Some(bspn_evaluator { inner, device }) = evaluator else { return c"".as_ptr() };
    guard_or(c"", || device.get_or_init(|| c_string(&inner.device()))).as_ptr()
}

/// Queries another model from now on, with the same threads and device.
#[unsafe(no_mangle)]
pub extern "C" fn bspn_evaluator_set_model(
    evaluator: Option<&mut bspn_evaluator>,
    model: Option<&bspn_model>,
) -> Option<repr_c::Box<bspn_error>> {
    guard(|| required("evaluator", evaluator)?.inner.set_model(read_model(model)?))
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
            let Table { data, span } = Table::new("data", data)?;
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
/// As for [`Table::new`] and [`Output::sized`].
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
        let Table { data, span } = Table::new("data", data)?;
        let len = evaluator.layer_len(layer, data.rows())?;
        out.sized(needed, len, |out| out.fill(len, &[span], |out| query(evaluator, data, layer, out)))
    }
}
