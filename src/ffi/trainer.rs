//! Training step by step.

use std::cell::RefCell;

use safer_ffi::prelude::repr_c;

use super::data::bspn_matrix;
use super::device::{bspn_device_options, read_device};
use super::error::{bspn_error, guard, guard_or};
use super::fit::bspn_fit_options;
use super::matrix::Matrix;
use super::model::{bspn_model, read_model};
use super::pointer::{new_handle, new_handle_if, optional_slice, put_optional, required};
use crate::train::Trainer;

/// EM driven by the host, for data that streams or does not fit in memory: any number of accumulates, then
/// one update.
pub struct bspn_trainer {
    /// Reading the model is `const` in C, but may fetch parameters from the device.
    inner: RefCell<Trainer>,
}

/// Starts training. `sample` is typical rows to initialise from, and may be NULL where nothing needs them.
/// Options that steer `bspn_fit`'s loop (iterations, batch, step, time, row weights, validation, progress)
/// are not used. With `allreduce`, which the trainer keeps with `user`, workers wait for each other here and in
/// `bspn_trainer_update`, and either call fails for all or for none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_trainer_new(
    model: Option<&bspn_model>,
    sample: *const bspn_matrix,
    options: *const bspn_fit_options,
    device: *const bspn_device_options,
    out: *mut Option<repr_c::Box<bspn_trainer>>,
) -> Option<repr_c::Box<bspn_error>> {
    // SAFETY: the structs describe themselves, `allreduce` takes `user`, and `out` is writable.
    unsafe {
        new_handle_if(out, |can_begin| {
            let options = bspn_fit_options::read_for_team(options, can_begin)?;
            let ((model, sample, options, device), team) = options.with_team(|| {
                let (model, sample) = (read_model(model)?, Matrix::optional("sample", sample)?);
                Ok((model, sample.map(|table| table.data), options.em()?, read_device(device)?))
            })?;
            Ok(bspn_trainer { inner: Trainer::with_team(model, sample, &options, &device, team)?.into() })
        })
    }
}

/// The E step. A refused batch leaves the statistics as they were. `row_weights` is NULL or has one element
/// per row. `mean_log_likelihood`, unless NULL, receives the rows' weighted mean, or 0 if none has weight.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_trainer_accumulate(
    trainer: Option<&mut bspn_trainer>,
    data: *const bspn_matrix,
    row_weights: *const f64,
    mean_log_likelihood: *mut f64,
) -> Option<repr_c::Box<bspn_error>> {
    // SAFETY: `data` describes its cells, `row_weights` has one element per row, and the mean is writable.
    guard(|| unsafe {
        put_optional("mean_log_likelihood", mean_log_likelihood, || {
            let trainer = required("trainer", trainer)?.inner.get_mut();
            let data = Matrix::new("data", data)?.data;
            trainer.accumulate(data, optional_slice("row_weights", row_weights, data.rows())?)
        })
    })
}

/// The M step, by the method's rule, with a step size in (0, 1]. It clears the statistics; without any, it
/// does nothing.
#[unsafe(no_mangle)]
pub extern "C" fn bspn_trainer_update(
    trainer: Option<&mut bspn_trainer>,
    step_size: f64,
) -> Option<repr_c::Box<bspn_error>> {
    guard(|| required("trainer", trainer)?.inner.get_mut().update(step_size))
}

/// The model as the last update left it. Later updates do not change it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_trainer_model(
    trainer: Option<&bspn_trainer>,
    out: *mut Option<repr_c::Box<bspn_model>>,
) -> Option<repr_c::Box<bspn_error>> {
    // SAFETY: `out` is writable.
    unsafe {
        new_handle(out, || required("trainer", trainer)?.inner.borrow_mut().model().map(bspn_model::new))
    }
}

/// Frees a trainer. The models that it returned are unaffected.
#[unsafe(no_mangle)]
pub extern "C" fn bspn_trainer_free(trainer: Option<repr_c::Box<bspn_trainer>>) {
    guard_or((), || drop(trainer));
}
