//! Setting and reading parameters.

use blockspn::{Builder, ErrorKind, Variable};
use ndarray::array;

use crate::support::models::{self, LEAVES, WEIGHTS};
use crate::support::structures::any_model;
use crate::support::{all_parameters, check, evaluator, for_random_cases, scores};

#[test]
fn leaves_are_listed_by_scope_then_component() {
    let variables = [Variable::Categorical(3), Variable::Gaussian, Variable::Poisson, Variable::Binomial(2)];
    let leaves = [0.5, 0.25, 0.25, 0.125, 0.125, 0.75, -1.0, 0.1, 2.0, 3.0, 4.0, 5.0, 0.1, 0.7];
    let model = models::mixture(&variables, &[1.0, 3.0], &leaves);
    assert_eq!(model.parameters(LEAVES).unwrap(), leaves);
    assert_eq!(model.parameters(WEIGHTS).unwrap(), [0.25, 0.75]);

    let mut logs = [0.0; 8];
    evaluator(&model).layer_log_values(&array![[2.0, -1.0, 0.0, 1.0]], LEAVES, &mut logs).unwrap();
    let expected = [0.25, 0.75, 3.989_423, 0.080_657, 0.018_316, 0.006_738, 0.1, 0.7];
    check::near(&logs, &expected.map(f64::ln), 1e-4);
}

#[test]
fn sums_are_listed_by_input_then_output_and_normalised() {
    let mut builder = Builder::new(&[Variable::Indicator(3)], 0).unwrap();
    let leaves = builder.leaves(&[0], 0).unwrap();
    let sums = builder.sum(leaves, 2).unwrap();
    let root = builder.root_sum(sums).unwrap();
    builder.set_parameters(sums, &[1.0, 0.0, 1.0, f64::MAX, 2.0, f64::MAX]).unwrap();
    builder.set_parameters(root, &[5e-324, 0.0]).unwrap();
    let model = builder.build(root).unwrap();
    assert_eq!(model.parameters(sums).unwrap(), [0.25, 0.0, 0.25, 0.5, 0.5, 0.5]);
    check::near(&scores(&model, &array![[0u8], [1], [2]]), &[0.25, 0.25, 0.5].map(f64::ln), 1e-4);
}

#[test]
fn a_class_root_lists_its_prior_first() {
    let mut builder = Builder::new(&[Variable::Indicator(2); 2], 0).unwrap();
    let leaves = builder.leaves(&[0], 0).unwrap();
    let classes = builder.stack(&[leaves; 2]).unwrap();
    let root = builder.class_root(classes, 1).unwrap();
    let values = [0.25, 0.75, 0.125, 0.875, 0.5, 0.5];
    builder.set_parameters(root, &values).unwrap();
    let model = builder.build(root).unwrap();
    assert_eq!(model.parameters(root).unwrap(), values);
    check::near(&scores(&model, &array![[1u8, 0], [0, 1]]), &[0.25 * 0.875, 0.75 * 0.5].map(f64::ln), 1e-4);
}

#[test]
fn parameters_that_were_read_can_be_set_again() {
    for_random_cases(30, |rng| {
        let model = any_model(rng);
        let layers = all_parameters(&model);
        assert_eq!(layers.concat().len(), model.num_parameters());
        for (layer, values) in (0..).zip(&layers) {
            check::near(
                &model.with_parameters(layer, values).unwrap().parameters(layer).unwrap(),
                values,
                1e-7,
            );
        }
    });
}

#[test]
fn setting_parameters_makes_a_new_model() {
    let model = models::mixture(&[Variable::Poisson], &[0.5, 0.5], &[1.0, 2.0]);
    let changed = model.with_parameters(LEAVES, &[3.0, 4.0]).unwrap();
    assert_eq!(all_parameters(&model).concat(), [1.0, 2.0, 0.5, 0.5]);
    assert_eq!(all_parameters(&changed).concat(), [3.0, 4.0, 0.5, 0.5]);
}

#[test]
fn values_that_are_no_parameters_are_refused() {
    let variables = [Variable::Binomial(3), Variable::Poisson, Variable::Gaussian];
    let model = models::mixture(&variables, &[1.0], &[0.5, 1.0, 0.0, 1.0]);
    let cases: [(u32, &[f64], &str); 10] = [
        (LEAVES, &[1.5, 1.0, 0.0, 1.0], "success probability"),
        (LEAVES, &[0.5, -1.0, 0.0, 1.0], "rate"),
        (LEAVES, &[0.5, 1.0, f64::NAN, 1.0], "mean"),
        (LEAVES, &[0.5, 1.0, 0.0, 0.0], "standard deviation"),
        (LEAVES, &[0.5], "4 parameters"),
        (1, &[1.0], "0 parameters"),
        (WEIGHTS, &[0.0], "is zero"),
        (WEIGHTS, &[-1.0], "not negative"),
        (WEIGHTS, &[f64::INFINITY], "finite"),
        (3, &[], "does not exist"),
    ];
    for (layer, values, cause) in cases {
        check::refused(
            model.with_parameters(layer, values),
            ErrorKind::Argument,
            &[&format!("layer {layer}"), cause],
        );
    }
}

#[test]
fn a_count_that_depends_on_the_root_is_checked_at_build() {
    let mut builder = Builder::new(&[Variable::Gaussian], 0).unwrap();
    let leaves = builder.leaves(&[0], 2).unwrap();
    let orders = builder.decompositions(leaves, 3, None).unwrap();
    let root = builder.root_sum(orders).unwrap();
    builder.set_parameters(root, &[1.0; 5]).unwrap();
    check::refused(builder.build(root), ErrorKind::Argument, &["layer 2", "6 parameters", "5 values"]);
}
