//! Completion by max-product. Ties may go either way, so completions are compared by what they achieve.

use blockspn::{Builder, Evaluator, Model, Product, Variable};
use ndarray::{ArrayView1, array};
use rand::RngExt;

use super::ask::{self, Table};
use super::cases::{FAR, agrees_with, all_close, check_completed, close, rows_for, tolerance_at};
use crate::support::max_product::MaxProduct;
use crate::support::reference::{LOG_ZERO, Reference};
use crate::support::structures::{any_model, finite_model};
use crate::support::{MISSING, Rng, evaluator, for_random_cases, models, tables};

pub fn check_mpe(evaluator: &mut Evaluator, data: &Table) {
    let (completed, reference) = (ask::mpe(evaluator, data), Reference::new(evaluator.model()));
    let maxima = MaxProduct::new(&reference);
    for (row, completed) in data.outer_iter().zip(completed.outer_iter()) {
        check_completed(&reference, row, completed);
        let best = maxima.best(row);
        close(maxima.best(completed), best, tolerance_at(best), format_args!("{row} as {completed}"));
    }
}

/// No state that agrees with a row scores above its completion.
fn check_by_brute_force(rng: &mut Rng, model: &Model, score: impl Fn(ArrayView1<f64>) -> f64) {
    let states = tables::all_states(model.variables());
    let scores: Vec<f64> = states.outer_iter().map(&score).collect();
    let mut data = rows_for(rng, model);
    data.row_mut(0).fill(MISSING);
    for (row, completed) in data.outer_iter().zip(ask::mpe(&mut evaluator(model), &data).outer_iter()) {
        let rivals = states.outer_iter().zip(&scores).filter(|(state, _)| agrees_with(state.view(), row));
        let best = rivals.map(|(_, &score)| score).fold(LOG_ZERO, f64::max);
        close(score(completed), best, tolerance_at(best), format_args!("{row} as {completed}"));
    }
}

#[test]
fn mpe_achieves_the_maximum_of_the_reference() {
    for_random_cases(62, |rng| {
        let model = any_model(rng);
        check_mpe(&mut evaluator(&model), &rows_for(rng, &model));
    });
}

#[test]
fn mpe_is_the_best_joint_state() {
    for_random_cases(34, |rng| {
        let model = finite_model(rng);
        let reference = Reference::new(&model);
        let maxima = MaxProduct::new(&reference);
        check_by_brute_force(rng, &model, |state| maxima.best(state));
    });
}

#[test]
fn mpe_is_the_most_probable_row_of_a_deterministic_circuit() {
    for_random_cases(10, |rng| {
        // A Markov chain whose states are all observed.
        let mut builder = Builder::new(&[Variable::Indicator(3); 6], rng.random()).unwrap();
        let mut chain = builder.leaves(&[0], 3).unwrap();
        for column in 1..6 {
            let factors = [builder.leaves(&[column], 3).unwrap(), builder.sum(chain, 3).unwrap()];
            chain = builder.product(&factors, Product::Reduce).unwrap();
        }
        let root = builder.root_sum(chain).unwrap();
        let model = builder.build(root).unwrap();
        let reference = Reference::new(&model);
        check_by_brute_force(rng, &model, |state| reference.log_likelihood(state));
    });
}

#[test]
fn the_best_joint_state_need_not_hold_the_most_probable_row() {
    let leaves = [1.0, 0.0, 0.0, 1.0, 0.0, 1.0];
    let model = models::mixture(&[Variable::Categorical(2)], &[0.4, 0.3, 0.3], &leaves);
    assert_eq!(ask::mpe(&mut evaluator(&model), &array![[MISSING]]), array![[0.0]]);
}

#[test]
fn a_missing_cell_counts_at_its_mode() {
    // A component's peak is proportional to weight / deviation, and 0.3 / 0.1 > 0.7 / 1.
    let leaves = [0.0, 1.0, 5.0, 0.1, 0.0, 1.0, 0.0, 1.0];
    let model = models::mixture(&[Variable::Gaussian; 2], &[0.7, 0.3], &leaves);
    all_close(
        &ask::mpe(&mut evaluator(&model), &array![[MISSING, 0.0], [MISSING, FAR]]),
        &[5.0, 0.0, 5.0, FAR],
    );
}

/// One binary indicator times a dummy, under a root with these weights as `[dummy's node, value]`.
pub fn padded_indicator(weights: &[f64; 4]) -> Model {
    let mut builder = Builder::new(&[Variable::Indicator(2)], 0).unwrap();
    let leaves = builder.leaves(&[0], 1).unwrap();
    let padded = builder.decompositions(leaves, 1, None).unwrap();
    let products = builder.permute_product(padded, 2).unwrap();
    let root = builder.root_sum(products).unwrap();
    builder.set_parameters(root, weights).unwrap();
    builder.build(root).unwrap()
}

#[test]
fn dummies_are_summed_out_before_maximising() {
    let model = padded_indicator(&[0.4, 0.3, 0.0, 0.3]);
    assert_eq!(ask::mpe(&mut evaluator(&model), &array![[MISSING]]), array![[1.0]]);
}
