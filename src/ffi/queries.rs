//! Conditionals, ranges, quantiles, fills, anomaly scores and samples.

use libc::size_t;
use safer_ffi::prelude::repr_c;

use super::data::{bspn_matrix, bspn_matrix_mut};
use super::error::{bspn_error, guard};
use super::evaluator::bspn_evaluator;
use super::matrix::{Argument, Matrix, for_filling};
use super::pointer::{Output, required, slice};
use crate::base::error::{Result, ensure};
use crate::base::memory;
use crate::data::{DataMut, Input};
use crate::query::Evaluator;

/// log p(query's observed cells | given's observed cells) for each row. A cell that both observe is certain
/// if they agree on it, and impossible if not. Here and in the calls below, a result that is conditioned on
/// something of probability zero is NaN, and other rows are unaffected.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_log_conditional(
    evaluator: Option<&mut bspn_evaluator>,
    query: *const bspn_matrix,
    given: *const bspn_matrix,
    out: *mut f64,
    len: size_t,
) -> Option<repr_c::Box<bspn_error>> {
    guard(|| {
        let evaluator = &mut required("evaluator", evaluator)?.inner;
        // SAFETY: the matrices describe the only inputs, and `out` has room for `len` elements.
        unsafe {
            let (query, given) = (Matrix::new("query", query)?, Matrix::new("given", given)?);
            Output::new(out, len).fill(query.data.rows(), &[query.span, given.span], |out| {
                evaluator.log_conditional(query.data, given.data, out)
            })
        }
    })
}

/// log P(lower <= X <= upper) for each row. A bound is any number; NaN leaves that side open. An empty range,
/// or a single point of a Gaussian variable, gives -inf. `value_weights` is NULL, or has a column for each
/// value of each variable with `num_values`, in order, that multiplies its probability: IN, != and soft
/// evidence.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_log_interval(
    evaluator: Option<&mut bspn_evaluator>,
    lower: *const bspn_matrix,
    upper: *const bspn_matrix,
    value_weights: *const bspn_matrix,
    out: *mut f64,
    len: size_t,
) -> Option<repr_c::Box<bspn_error>> {
    guard(|| {
        let evaluator = &mut required("evaluator", evaluator)?.inner;
        // SAFETY: the matrices describe the only inputs, and `out` has room for `len` elements.
        unsafe {
            let (lower, upper) = (Matrix::new("lower", lower)?, Matrix::new("upper", upper)?);
            let (weights, span) =
                Matrix::optional("value_weights", value_weights)?.map(|own| (own.data, own.span)).unzip();
            Output::new(out, len).fill(
                lower.data.rows(),
                &[lower.span, upper.span, span.unwrap_or(0..0)],
                |out| evaluator.log_interval(lower.data, upper.data, weights, out),
            )
        }
    })
}

/// log P(lower <= X <= upper | `given`'s observed cells), with bounds and weights as in `bspn_log_interval`. A given
/// cell is certain to lie in a range that holds it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_log_interval_given(
    evaluator: Option<&mut bspn_evaluator>,
    lower: *const bspn_matrix,
    upper: *const bspn_matrix,
    value_weights: *const bspn_matrix,
    given: *const bspn_matrix,
    out: *mut f64,
    len: size_t,
) -> Option<repr_c::Box<bspn_error>> {
    guard(|| {
        let evaluator = &mut required("evaluator", evaluator)?.inner;
        // SAFETY: the matrices describe the only inputs, and `out` has room for `len` elements.
        unsafe {
            let (lower, upper, given) =
                (Matrix::new("lower", lower)?, Matrix::new("upper", upper)?, Matrix::new("given", given)?);
            let (weights, span) =
                Matrix::optional("value_weights", value_weights)?.map(|own| (own.data, own.span)).unzip();
            Output::new(out, len).fill(
                lower.data.rows(),
                &[lower.span, upper.span, given.span, span.unwrap_or(0..0)],
                |out| evaluator.log_interval_given(lower.data, upper.data, weights, given.data, out),
            )
        }
    })
}

/// `out[row, v]` = P(the column's cell is v | the row's other observed cells), whatever that cell holds:
/// classification. The variable must have `num_values`, and `out` as many columns.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_posterior(
    evaluator: Option<&mut bspn_evaluator>,
    data: *const bspn_matrix,
    column: u32,
    out: *const bspn_matrix_mut,
) -> Option<repr_c::Box<bspn_error>> {
    // SAFETY: the matrices describe their cells.
    guard(|| unsafe {
        fill(evaluator, Argument { name: "data", matrix: data }, out, |own, data, out| {
            own.posterior(required("data", data)?, column as usize, out)
        })
    })
}

/// `out[row, i]` = the least x with P(the column's cell <= x | the row's other observed cells) >= `levels[i]`,
/// whatever that cell holds, for any family. Levels 0 and 1 give the ends of the possible values, which may be infinite.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_quantiles(
    evaluator: Option<&mut bspn_evaluator>,
    data: *const bspn_matrix,
    column: u32,
    levels: *const f64,
    count: size_t,
    out: *const bspn_matrix_mut,
) -> Option<repr_c::Box<bspn_error>> {
    // SAFETY: the matrices describe their cells, and `levels` has `count` elements.
    guard(|| unsafe {
        // `out` may overlap them.
        let levels = memory::copy(slice("levels", levels, count)?, "the levels")?;
        fill(evaluator, Argument { name: "data", matrix: data }, out, |own, data, out| {
            own.quantiles(required("data", data)?, column as usize, &levels, out)
        })
    })
}

/// The rows with every missing cell filled by its best single guess, given the row's observed cells: a category's
/// likeliest value, or a number's median, which is a value that the column can hold.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_impute(
    evaluator: Option<&mut bspn_evaluator>,
    data: *const bspn_matrix,
    out: *const bspn_matrix_mut,
) -> Option<repr_c::Box<bspn_error>> {
    // SAFETY: the matrices describe their cells.
    guard(|| unsafe {
        fill(evaluator, Argument { name: "data", matrix: data }, out, |own, data, out| {
            own.impute(required("data", data)?, out)
        })
    })
}

/// How odd each row is, and each cell given the rest of its row (NaN where it is missing). Higher is odder. Scores do
/// not depend on the columns' units, and compare across columns and across rows with different gaps. One of `rows`
/// and `cells` may be NULL. An evaluator's first call also scores about a thousand of the model's samples.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_anomaly_scores(
    evaluator: Option<&mut bspn_evaluator>,
    data: *const bspn_matrix,
    rows: *mut f64,
    len: size_t,
    cells: *const bspn_matrix_mut,
) -> Option<repr_c::Box<bspn_error>> {
    guard(|| {
        let evaluator = &mut required("evaluator", evaluator)?.inner;

        let outputs = &[Argument { name: "cells", matrix: cells }][..usize::from(!cells.is_null())];
        // SAFETY: the matrices describe their cells and are the only other memory used, and `rows` has room for `len`
        // elements.
        unsafe {
            let (count, read) = Matrix::new("data", data).map(|table| (table.data.rows(), table.span))?;
            let written = Matrix::optional("cells", cells.cast())?.map_or(0..0, |table| table.span);
            let mut score = |rows: Option<&mut [f64]>| {
                let (data, mut outputs) = for_filling(Argument { name: "data", matrix: data }, outputs)?;
                evaluator.anomaly_scores(required("data", data)?, rows, outputs.pop())
            };
            ensure!(
                count == 0 || !(rows.is_null() && cells.is_null()),
                Argument,
                "rows and cells are both NULL"
            );
            if rows.is_null() && !cells.is_null() {
                score(None)
            } else {
                Output::new(rows, len).named("rows").fill(count, &[read, written], |rows| score(Some(rows)))
            }
        }
    })
}

/// The mean and variance of every cell, given its row's observed cells. An
/// observed cell is its own mean, with variance 0. `variance` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_moments(
    evaluator: Option<&mut bspn_evaluator>,
    data: *const bspn_matrix,
    mean: *const bspn_matrix_mut,
    variance: *const bspn_matrix_mut,
) -> Option<repr_c::Box<bspn_error>> {
    guard(|| {
        let evaluator = &mut required("evaluator", evaluator)?.inner;
        let outputs =
            &[Argument { name: "mean", matrix: mean }, Argument { name: "variance", matrix: variance }]
                [..2 - usize::from(variance.is_null())];
        // SAFETY: the matrices describe their cells.
        let (data, mut outputs) = unsafe { for_filling(Argument { name: "data", matrix: data }, outputs) }?;
        evaluator.moments(required("data", data)?, outputs.remove(0), outputs.pop())
    })
}

/// `out[row, c]` = log p(that cell | the row's other observed cells), or NaN where it is missing. To find a
/// wrong cell, use `bspn_anomaly_scores`, because these depend on the columns' units.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_cell_log_conditionals(
    evaluator: Option<&mut bspn_evaluator>,
    data: *const bspn_matrix,
    out: *const bspn_matrix_mut,
) -> Option<repr_c::Box<bspn_error>> {
    // SAFETY: the matrices describe their cells.
    guard(|| unsafe {
        fill(evaluator, Argument { name: "data", matrix: data }, out, |own, data, out| {
            own.cell_log_conditionals(required("data", data)?, out)
        })
    })
}

/// The rows completed by max-product: their missing cells are those of the most probable joint state of
/// cells and sums. Observed cells come back unchanged.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_mpe(
    evaluator: Option<&mut bspn_evaluator>,
    data: *const bspn_matrix,
    out: *const bspn_matrix_mut,
) -> Option<repr_c::Box<bspn_error>> {
    // SAFETY: the matrices describe their cells.
    guard(|| unsafe {
        fill(evaluator, Argument { name: "data", matrix: data }, out, |own, data, out| {
            own.mpe(required("data", data)?, out)
        })
    })
}

/// Exact samples. `evidence` is NULL, or has one row, or as many as `out`; its observed cells come back
/// unchanged. On one device, row i depends only on `seed`, on `first_row + i` and on its evidence.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_sample(
    evaluator: Option<&mut bspn_evaluator>,
    evidence: *const bspn_matrix,
    seed: u64,
    first_row: u64,
    out: *const bspn_matrix_mut,
) -> Option<repr_c::Box<bspn_error>> {
    // SAFETY: the matrices describe their cells.
    guard(|| unsafe {
        fill(evaluator, Argument { name: "evidence", matrix: evidence }, out, |own, evidence, out| {
            own.sample(evidence, seed, first_row, out)
        })
    })
}

/// Runs a query that has one table of results.
///
/// # Safety
/// As for [`for_filling`].
unsafe fn fill(
    evaluator: Option<&mut bspn_evaluator>,
    input: Argument<bspn_matrix>,
    out: *const bspn_matrix_mut,
    query: impl FnOnce(&mut Evaluator, Option<Input>, DataMut) -> Result<()>,
) -> Result<()> {
    let evaluator = &mut required("evaluator", evaluator)?.inner;
    // SAFETY: the caller's promise is the same.
    let (input, mut outputs) = unsafe { for_filling(input, &[Argument { name: "out", matrix: out }]) }?;
    query(evaluator, input, outputs.remove(0))
}
