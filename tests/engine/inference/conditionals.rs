//! Conditionals, posteriors and cell conditionals, as ratios of the reference's likelihoods.

use blockspn::{Evaluator, Model, Variable};
use ndarray::{Zip, array};
use rand::RngExt;

use super::ask::{self, Table};
use super::cases::{
    FAR, agreeing_columns, agrees_with, all_close, any_column, close, rows_for, tolerance_at, with_cell,
};
use crate::support::reference::{LOG_ZERO, Reference, log_sum};
use crate::support::structures::{any_model, finite_model, histogram_model};
use crate::support::{MISSING, Rng, check, evaluator, for_random_cases, models, tables};

#[track_caller]
fn check_ratio(found: f64, joint: f64, given: f64, what: impl std::fmt::Display) {
    close(found, joint - given, tolerance_at(joint) + 1e-5 * (joint - given).abs(), what);
}

pub fn check_posteriors(evaluator: &mut Evaluator, data: &Table, column: usize) {
    let (found, reference) = (ask::posterior(evaluator, data, column), Reference::new(evaluator.model()));
    for (row, found) in data.outer_iter().zip(found.outer_iter()) {
        let joint = |value| reference.log_likelihood(with_cell(row, column, value as f64).view());
        let joints: Vec<f64> = (0..found.len()).map(joint).collect();
        let total = log_sum(joints.iter().copied());
        for (&found, joint) in found.iter().zip(joints) {
            let expected = (joint - total).exp();
            let tolerance = if joint > LOG_ZERO { expected * tolerance_at(total) + 1e-9 } else { 0.0 };
            close(found, expected, tolerance, format_args!("column {column} of {row}"));
        }
        close(found.sum(), if total > LOG_ZERO { 1.0 } else { f64::NAN }, 1e-12, "the total");
    }
}

pub fn check_cell_conditionals(evaluator: &mut Evaluator, data: &Table) {
    let (found, reference) = (ask::cell_conditionals(evaluator, data), Reference::new(evaluator.model()));
    for (row, found) in data.outer_iter().zip(found.outer_iter()) {
        let joint = reference.log_likelihood(row);
        for (column, &found) in found.iter().enumerate() {
            let others = || reference.log_likelihood(with_cell(row, column, MISSING).view());
            let given = if row[column].is_nan() { f64::NAN } else { others() };
            check_ratio(found, joint, given, format_args!("column {column} of {row}"));
        }
    }
}

#[test]
fn a_conditional_matches_enumeration() {
    for_random_cases(30, |rng| {
        let model = finite_model(rng);
        let (reference, states) = (Reference::new(&model), tables::all_states(model.variables()));
        let logs: Vec<f64> = states.outer_iter().map(|state| reference.log_likelihood(state)).collect();
        let [query, given] = [(); 2].map(|()| {
            tables::complete(rng, model.variables(), 20)
                .mapv(|cell| if rng.random() { cell } else { MISSING })
        });
        for (i, found) in ask::conditional(&mut evaluator(&model), &query, &given).into_iter().enumerate() {
            let mass = |events: &[&Table]| {
                let holds = |state| events.iter().all(|event| agrees_with(states.row(state), event.row(i)));
                log_sum((0..logs.len()).filter(|&state| holds(state)).map(|state| logs[state]))
            };
            check_ratio(found, mass(&[&query, &given]), mass(&[&given]), format_args!("row {i}"));
        }
    });
}

fn check_conditionals(rng: &mut Rng, model: &Model) {
    let (reference, joint) = (Reference::new(model), rows_for(rng, model));
    let given = joint.mapv(|cell| if rng.random() { cell } else { MISSING });
    let query = Zip::from(&joint)
        .and(&given)
        .map_collect(|&cell, given| if given.is_nan() || rng.random_bool(0.2) { cell } else { MISSING });
    for (i, found) in ask::conditional(&mut evaluator(model), &query, &given).into_iter().enumerate() {
        let [joint, given] = [&joint, &given].map(|table| reference.log_likelihood(table.row(i)));
        check_ratio(found, joint, given, format_args!("row {i}"));
    }
}

#[test]
fn a_conditional_matches_the_reference() {
    for (cases, make) in [(30, any_model as fn(&mut Rng) -> Model), (15, histogram_model)] {
        for_random_cases(cases, |rng| {
            let model = make(rng);
            check_conditionals(rng, &model);
        });
    }
}

#[test]
fn a_posterior_matches_enumeration() {
    for_random_cases(41, |rng| {
        let model = any_model(rng);
        let (mut evaluator, data) = (evaluator(&model), rows_for(rng, &model));
        // The second column must not be answered with what was kept of the first.
        for column in [(); 2].map(|()| any_column(rng, &model, |variable| variable.num_values().is_some())) {
            column.into_iter().for_each(|column| check_posteriors(&mut evaluator, &data, column));
        }
    });
}

#[test]
fn cell_conditionals_match_the_reference() {
    for_random_cases(60, |rng| {
        let model = any_model(rng);
        check_cell_conditionals(&mut evaluator(&model), &rows_for(rng, &model));
    });
}

#[test]
fn a_posterior_sums_to_one_however_unlikely_its_row() {
    let leaves = [1.0, 0.0, 0.0, 1.0, -1.0, 1.0, 1.0, 1.0, 0.0, 1.0, 0.0, 1.0];
    let variables = [Variable::Categorical(2), Variable::Gaussian, Variable::Gaussian];
    let mut evaluator = evaluator(&models::mixture(&variables, &[0.7, 0.3], &leaves));
    let second = 0.3 * 1f64.exp() / (0.7 + 0.3 * 1f64.exp());
    for (cell, log_likelihood) in [(15.35, -120.0), (100.0, -5000.0), (FAR, -5e9)] {
        let row = array![[MISSING, 0.5, cell]];
        close(evaluator.log_likelihood(&row).unwrap()[0], log_likelihood, 3.0, "the row");
        let found = ask::posterior(&mut evaluator, &row, 0);
        all_close(&found, &[1.0 - second, second]);
        close(found.sum(), 1.0, 1e-12, "the total");
    }
}

#[test]
fn a_far_cell_is_scored_by_the_component_that_explains_the_others() {
    // The last cell suits only the second component, and the others only the first.
    let leaves = [0.0, 1.0, 10.0, 1.0, 0.0, 1.0, 10.0, 1.0, 0.0, 1.0, 40.0, 1.0];
    let mut evaluator = evaluator(&models::mixture(&[Variable::Gaussian; 3], &[0.5, 0.5], &leaves));
    let data = array![[0.0, 0.0, 40.0], [-10.0, -30.0, 40.0], [0.0, 0.0, 0.0]];
    let (found, peak) = (ask::cell_conditionals(&mut evaluator, &data), -0.5 * std::f64::consts::TAU.ln());
    all_close(found.column(2), &[peak - 100.0, peak - 500.0, peak]);
    check_cell_conditionals(&mut evaluator, &data);
}

#[test]
fn a_query_that_contradicts_its_evidence_is_impossible() {
    let query =
        array![[1.0, MISSING, MISSING], [MISSING, 1.0, MISSING], [0.0, MISSING, MISSING], [0.0, 0.0, 1.0]];
    let given = array![[0.0, MISSING, MISSING]].broadcast((4, 3)).unwrap().to_owned();
    let found = ask::conditional(&mut evaluator(&agreeing_columns()), &query, &given);
    all_close(&found, &[LOG_ZERO, LOG_ZERO, 0.0, 0.1f64.ln()]);
}

#[test]
fn an_impossible_row_leaves_the_others_right() {
    let (mut evaluator, nan) = (evaluator(&agreeing_columns()), f64::NAN);
    let data = array![[0.0, 0.0, MISSING], [0.0, 1.0, MISSING], [1.0, 1.0, MISSING]];
    let query = array![[MISSING, MISSING, 1.0]].broadcast((3, 3)).unwrap().to_owned();
    all_close(&ask::conditional(&mut evaluator, &query, &data), &[0.1f64.ln(), nan, 0.8f64.ln()]);
    all_close(&ask::interval(&mut evaluator, &data, &data, None), &[0.6f64.ln(), LOG_ZERO, 0.4f64.ln()]);
    all_close(&ask::posterior(&mut evaluator, &data, 2), &[0.9, 0.1, nan, nan, 0.2, 0.8]);
    all_close(ask::cell_conditionals(&mut evaluator, &data).column(1), &[0.0, LOG_ZERO, 0.0]);
    let (means, variances) = ask::moments(&mut evaluator, &data);
    all_close(&means, &[0.0, 0.0, 0.1, 0.0, 1.0, nan, 1.0, 1.0, 0.8]);
    all_close(&variances, &[0.0, 0.0, 0.09, 0.0, 0.0, nan, 0.0, 0.0, 0.16]);
    all_close(&ask::mpe(&mut evaluator, &data), &[0.0, 0.0, 0.0, 0.0, 1.0, nan, 1.0, 1.0, 1.0]);
    let drawn = ask::samples(&mut evaluator, Some(&data), 0, 3);
    assert_eq!(drawn.column(2).mapv(f64::is_nan), array![false, true, false]);
}

#[test]
fn a_posterior_needs_a_finite_column() {
    let mut evaluator = evaluator(&models::small_trees(&models::EVERY_FAMILY));
    let (data, mut out) = (Table::zeros((1, 5)), Table::zeros((1, 3)));
    for (column, words) in [(3, "moments"), (4, "moments"), (5, "does not exist"), (1, "not 1 and 4")] {
        check::refused(evaluator.posterior(&data, column, &mut out), blockspn::ErrorKind::Argument, &[words]);
    }
}
