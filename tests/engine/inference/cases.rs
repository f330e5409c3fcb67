//! The models, rows and assertions that this folder's tests share.

use std::fmt::Display;

use blockspn::{Model, Variable};
use ndarray::{Array1, ArrayView1};
use rand::RngExt;

use super::ask::Table;
use crate::support::reference::{LOG_ZERO, Reference};
use crate::support::structures::{any_model, histogram_model, pick};
use crate::support::{MISSING, Rng, models, tables};

/// A Gaussian cell this far out sends its row down the f64 path.
pub const FAR: f64 = 1e5;

/// Messy rows, of which about one in five has a Gaussian cell that is [`FAR`] out.
pub fn rows_for(rng: &mut Rng, model: &Model) -> Table {
    let (variables, rows) = (model.variables(), pick(rng, &[1, 3, 17, 40]));
    let mut data = tables::messy(rng, variables, rows);
    for mut row in data.outer_iter_mut() {
        row[rng.random_range(0..variables.len())] = MISSING;
        if let Some(column) = any_column(rng, model, |variable| variable == Variable::Gaussian)
            && rng.random_bool(0.2)
        {
            row[column] = FAR;
        }
    }
    data
}

/// Half of these have histograms.
pub fn model_of_any_family(rng: &mut Rng) -> Model {
    pick(rng, &[any_model, histogram_model])(rng)
}

pub fn any_column(rng: &mut Rng, model: &Model, suits: impl Fn(Variable) -> bool) -> Option<usize> {
    let columns: Vec<_> = (0..model.variables().len()).filter(|&c| suits(model.variables()[c])).collect();
    (!columns.is_empty()).then(|| pick(rng, &columns))
}

pub fn with_cell(row: ArrayView1<f64>, column: usize, cell: f64) -> Array1<f64> {
    let mut row = row.to_owned();
    row[column] = cell;
    row
}

pub fn agrees_with(state: ArrayView1<f64>, evidence: ArrayView1<f64>) -> bool {
    state.iter().zip(evidence).all(|(cell, given)| given.is_nan() || cell == given)
}

/// Three binary columns. The first two always agree, and the third leans their way.
pub fn agreeing_columns() -> Model {
    let leaves = [1.0, 0.0, 0.0, 1.0, 1.0, 0.0, 0.0, 1.0, 0.9, 0.1, 0.2, 0.8];
    models::mixture(&[Variable::Categorical(2); 3], &[0.6, 0.4], &leaves)
}

/// `1e-4 + 1e-14 |log_likelihood|`: how far a row's logs may be off, or its probabilities in proportion. The
/// contract's `1e-5 |log_likelihood|` would hide any fault in an outlier's row; this allows f64's rounding.
pub fn tolerance_at(log_likelihood: f64) -> f64 {
    1e-4 + if log_likelihood.is_finite() { 1e-14 * log_likelihood.abs() } else { 0.0 }
}

/// Also true of equal infinities, and of two NaNs.
#[track_caller]
pub fn close(found: f64, expected: f64, tolerance: f64, what: impl Display) {
    let is_same = found == expected || (found.is_nan() && expected.is_nan());
    let is_near = expected.is_finite() && (found - expected).abs() <= tolerance;
    assert!(is_same || is_near, "{what}: found {found:?}, not {expected:?}");
}

#[track_caller]
pub fn all_close<'a>(found: impl IntoIterator<Item = &'a f64>, expected: &[f64]) {
    let found: Vec<f64> = found.into_iter().copied().collect();
    assert_eq!(found.len(), expected.len());
    found
        .iter()
        .zip(expected)
        .for_each(|(&own, &expected)| close(own, expected, 1e-4, format_args!("{found:?}")));
}

pub fn bits(table: &Table) -> ndarray::Array2<u64> {
    table.mapv(f64::to_bits)
}

/// The observed cells are unchanged. The others are filled, unless the row is impossible.
#[track_caller]
pub fn check_completed(reference: &Reference, given: ArrayView1<f64>, completed: ArrayView1<f64>) {
    let is_possible = reference.log_likelihood(given) > LOG_ZERO;
    for (given_cell, cell) in given.iter().zip(completed) {
        let is_right = if given_cell.is_nan() {
            cell.is_nan() != is_possible
        } else {
            cell.to_bits() == given_cell.to_bits()
        };
        assert!(is_right, "{given} became {completed}");
    }
}
