//! Models with nothing to tune.

use libc::size_t;
use safer_ffi::prelude::repr_c;

use super::data::{bspn_matrix, bspn_variable, read_variables};
use super::device::bspn_device_options;
use super::error::{bspn_error, guard};
use super::fit::bspn_fit_options;
use super::matrix::Matrix;
use super::model::bspn_model;
use super::options;
use super::pointer::{Output, new_handle};
use super::structure::bspn_structure_options;
use super::table::{bspn_table, bspn_table_cells, read_table};
use crate::base::error::{Result, ensure};
use crate::data::{Data, infer_variables};
use crate::train::{FitOptions, learn, learn_table};

/// A variable for each column: categorical where it holds only whole numbers from 0 to 31 (to 255, given 50
/// cells per value), and otherwise a histogram. `count` is at least the number of columns.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_infer_variables(
    data: *const bspn_matrix,
    out: *mut bspn_variable,
    count: size_t,
) -> Option<repr_c::Box<bspn_error>> {
    // SAFETY: `data` describes its cells, which are read before `out`, with room for `count`, is written.
    guard(|| unsafe {
        let variables = infer_variables(Matrix::new("data", data)?.data)?;
        Output::new(out, count).copy(&variables.into_iter().map(bspn_variable::from).collect::<Vec<_>>())
    })
}

/// Structure, size and parameters in one call, with nothing to tune: an equal mixture of members that are
/// trained one by one. `hints` is NULL, or fixes what the caller knows, where `repetitions` is the number of
/// members. Of the options, `num_iter` counts each member's updates, and `allreduce` must be NULL. The
/// validation figure in progress reports is that of the best member tried.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_learn(
    variables: *const bspn_variable,
    count: size_t,
    data: *const bspn_matrix,
    hints: *const bspn_structure_options,
    options: *const bspn_fit_options,
    device: *const bspn_device_options,
    out: *mut Option<repr_c::Box<bspn_model>>,
) -> Option<repr_c::Box<bspn_error>> {
    // SAFETY: as for `bspn_fit`, and `variables` has `count` elements.
    unsafe {
        new_handle(out, || {
            let options = read_for_one_worker(options)?;
            let read = || Ok((read_variables(variables, count)?, options::read("hints", hints)?.convert()?));
            let run = |(variables, hints): (Vec<_>, _), data: Data, options: FitOptions, device: &_| {
                learn(&variables, data, &hints, options, device)
            };
            options.train(data, device, read, run)
        })
    }
}

/// `bspn_learn`, with the variables taken from the table's schema. The model's own schema pools rare labels and leaves
/// out ids and free text, so conform a table to it before a query. `class_column`, `target_column` and `validation` are
/// in this table's columns and codes, and whole numbers in either column become labels.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_learn_table(
    table: Option<&bspn_table>,
    hints: *const bspn_structure_options,
    options: *const bspn_fit_options,
    device: *const bspn_device_options,
    out: *mut Option<repr_c::Box<bspn_model>>,
) -> Option<repr_c::Box<bspn_error>> {
    // SAFETY: as for `bspn_fit`, and the table's matrix describes its cells.
    unsafe {
        new_handle(out, || {
            let (own, cells) = (read_table("table", table)?, bspn_table_cells(table));
            let read = || options::read("hints", hints)?.convert();
            let run =
                |hints, _: Data, options: FitOptions, device: &_| learn_table(own, &hints, options, device);
            read_for_one_worker(options)?.train(&raw const cells, device, read, run)
        })
    }
}

/// # Safety
/// As for [`options::read`].
unsafe fn read_for_one_worker(options: *const bspn_fit_options) -> Result<bspn_fit_options> {
    // SAFETY: the caller's promise is the same.
    let options = unsafe { options::read("options", options) }?;
    ensure!(options.allreduce.is_none(), Argument, "allreduce is set, but bspn_learn runs on one worker");
    Ok(options)
}
