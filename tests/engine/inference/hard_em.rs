//! Hard EM against counts along the reference's max-product paths.

use blockspn::{Method, Model, Variable};
use ndarray::{Axis, array};
use rand::RngExt;

use super::ask::Table;
use super::cases::{rows_for, tolerance_at};
use super::mpe::padded_indicator;
use crate::support::max_product::MaxProduct;
use crate::support::models::{self, LEAVES, WEIGHTS};
use crate::support::reference::Reference;
use crate::support::reference_em::Update;
use crate::support::structures::{any_model, histogram_model, pick};
use crate::support::{MISSING, Rng, check, device, for_random_cases, keeping, tables, trainer};

fn stepped(model: &Model, data: &Table) -> Model {
    let mut trainer = trainer(model, keeping(Method::HardEm, 0.0));
    trainer.accumulate(data, None).unwrap();
    trainer.update(1.0).unwrap();
    trainer.model().unwrap()
}

/// The rows whose paths no rounding could change.
fn without_ties(model: &Model, data: &Table) -> Table {
    let reference = Reference::new(model);
    let maxima = MaxProduct::new(&reference);
    let is_clear = |&row: &usize| {
        let least = tolerance_at(reference.log_likelihood(data.row(row)));
        maxima.path(data.row(row)).iter().all(|visit| visit.margin > least)
    };
    data.select(Axis(0), &(0..data.nrows()).filter(is_clear).collect::<Vec<_>>())
}

#[test]
fn an_update_matches_the_reference() {
    check_updates(63, any_model);
}

#[test]
fn an_update_of_histograms_matches_the_reference() {
    check_updates(20, histogram_model);
}

fn check_updates(cases: u32, make: fn(&mut Rng) -> Model) {
    for_random_cases(cases, |rng| {
        let model = make(rng);
        let data = without_ties(&model, &rows_for(rng, &model));
        let weights: Vec<f64> = (0..data.nrows()).map(|_| pick(rng, &[0.0, 0.01, 1.0, 7.5])).collect();
        let update = Update {
            method: Method::HardEm,
            step: pick(rng, &[1.0, 0.5]),
            pseudocount: pick(rng, &[0.0, 0.01, 2.0]),
            sample: &tables::complete(rng, model.variables(), 50),
            data: &data,
            pixels: &[],
            row_weights: rng.random::<bool>().then_some(&weights),
        };
        check::em_update(&model, &update, &device());
    });
}

#[test]
fn a_row_counts_wholly_for_its_best_component() {
    let model = models::mixture(&[Variable::Gaussian], &[0.5, 0.5], &[0.0, 1.0, 1.0, 1.0]);
    let trained = stepped(&model, &array![[-1.6], [0.4], [0.6], [0.6], [4.6], [4.6]]);
    check::near(&trained.parameters(WEIGHTS).unwrap(), &[1.0 / 3.0, 2.0 / 3.0], 1e-6);
    check::near(&trained.parameters(LEAVES).unwrap(), &[-0.6, 1.0, 2.6, 2.0], 1e-6);
}

#[test]
fn a_missing_cell_does_not_favour_a_narrow_leaf() {
    let leaves = [0.0, 1.0, 5.0, 0.1, 0.0, 1.0, 0.0, 1.0];
    let model = models::mixture(&[Variable::Gaussian; 2], &[0.7, 0.3], &leaves);
    let trained = stepped(&model, &array![[MISSING, -1.0], [MISSING, 3.0]]);
    check::near(&trained.parameters(WEIGHTS).unwrap(), &[1.0, 0.0], 1e-6);
    check::near(&trained.parameters(LEAVES).unwrap(), &[0.0, 1.0, 5.0, 0.1, 1.0, 2.0, 0.0, 1.0], 1e-6);
}

#[test]
fn weights_that_differ_only_in_dummies_keep_their_proportions() {
    let trained =
        stepped(&padded_indicator(&[0.3, 0.2, 0.1, 0.4]), &array![[0.0], [0.0], [0.0], [0.0], [1.0]]);
    check::near(&trained.parameters(trained.root()).unwrap(), &[0.6, 0.2 / 3.0, 0.2, 0.4 / 3.0], 1e-6);
}
