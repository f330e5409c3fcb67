//! Random models with histograms, against the reference.

use blockspn::{ErrorKind, Evaluator, Variable};
use ndarray::array;

use crate::em::check_random_update;
use crate::inference::ask;
use crate::inference::evaluators::check_all;
use crate::support::structures::{histogram_model, pick};
use crate::support::tables::{self, ROW_COUNTS};
use crate::support::{check, device, evaluator, for_random_cases, models, rng, with_threads};

#[test]
fn likelihoods_match_the_reference() {
    for_random_cases(40, |rng| {
        let (model, rows) = (histogram_model(rng), pick(rng, &ROW_COUNTS));
        check::likelihoods(&model, &tables::messy(rng, model.variables(), rows));
    });
}

#[test]
fn layers_values_and_gradients_match_the_reference() {
    for_random_cases(12, |rng| {
        let (model, rows) = (histogram_model(rng), pick(rng, &[1, 17]));
        let data = tables::messy(rng, model.variables(), rows);
        check::queries(&mut evaluator(&model), &data, &check::live_layers(&model));
    });
}

#[test]
fn ranges_moments_completions_and_conditionals_match_the_reference() {
    for_random_cases(36, |rng| {
        let model = histogram_model(rng);
        check_all(rng, &mut evaluator(&model));
    });
}

#[test]
fn an_update_matches_the_reference() {
    for_random_cases(45, |rng| {
        let (model, rows) = (histogram_model(rng), pick(rng, &ROW_COUNTS));
        check_random_update(rng, &model, rows, &device());
    });
}

#[test]
fn rows_that_several_threads_code_match_the_reference() {
    let (rng, variables) = (&mut rng(1), [Variable::Histogram, Variable::Poisson, Variable::Histogram]);
    let model =
        models::with_bins(&models::small_trees(&variables), &tables::realistic(rng, &variables, 3000));
    let data = tables::messy(rng, &variables, 1100);
    check::queries(&mut Evaluator::new(&model, &with_threads(3)).unwrap(), &data, &[]);
    check_random_update(rng, &model, 1100, &with_threads(3));
}

#[test]
fn cells_beyond_the_limits_are_refused_with_or_without_bins() {
    let (rng, variables) = (&mut rng(1), [Variable::Histogram; 2]);
    let untrained = models::small_trees(&variables);
    for model in [models::with_bins(&untrained, &tables::realistic(rng, &variables, 50)), untrained] {
        let mut evaluator = evaluator(&model);
        for cell in [f64::INFINITY, f64::NEG_INFINITY, 1e76] {
            let data = array![[0.0, 1.0], [0.0, cell]];
            check::refused(evaluator.log_likelihood(&data), ErrorKind::Data, &["row 1, column 1"]);
            check::refused(
                evaluator.impute(&data, &mut ask::Table::zeros((2, 2))),
                ErrorKind::Data,
                &["row 1"],
            );
        }
    }
}
