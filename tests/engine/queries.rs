//! Likelihoods, values and gradients of random models, and the reference that they are held to.

use blockspn::{Evaluator, Variable};
use ndarray::{Array2, array};
use rand::RngExt;

use crate::support::check::{self, live_layers};
use crate::support::reference::{LOG_ZERO, Reference, log_sum};
use crate::support::structures::{any_model, finite_model, pick};
use crate::support::tables::{self, ROW_COUNTS};
use crate::support::{MISSING, evaluator, for_random_cases, models, rng, scores};

#[test]
fn the_reference_has_mass_one_and_marginals_that_add_up() {
    for_random_cases(60, |rng| {
        let model = finite_model(rng);
        let (reference, states) = (Reference::new(&model), tables::all_states(model.variables()));
        let joints: Vec<f64> = states.outer_iter().map(|state| reference.log_likelihood(state)).collect();
        // Weights are reported as they are stored, in f32.
        check::near(&[log_sum(joints.clone())], &[0.0], 1e-6);
        for query in tables::messy(rng, model.variables(), 5).outer_iter() {
            let agrees = |i: &usize| states.row(*i).iter().zip(query).all(|(a, b)| b.is_nan() || a == b);
            let marginal = log_sum((0..joints.len()).filter(agrees).map(|i| joints[i]));
            check::near(&[reference.log_likelihood(query)], &[marginal], 1e-6);
        }
    });
}

#[test]
fn unbounded_families_have_mass_one() {
    let counts = Array2::from_shape_fn((80, 1), |(count, _)| count as f64);
    let poisson = models::mixture(&[Variable::Poisson], &[0.3, 0.7], &[0.5, 20.0]);
    check::exact(log_sum(scores(&poisson, &counts)), 0.0, "the Poisson's mass");

    let gaussian = models::mixture(&[Variable::Gaussian], &[0.3, 0.7], &[8.0, 0.5, 12.0, 1.5]);
    check::exact(log_sum(scores(&gaussian, &(counts * 0.25))) + 0.25f64.ln(), 0.0, "the Gaussian's mass");
}

#[test]
fn all_states_have_mass_one() {
    for_random_cases(30, |rng| {
        let model = finite_model(rng);
        check::exact(log_sum(scores(&model, &tables::all_states(model.variables()))), 0.0, "the mass");
    });
}

#[test]
fn likelihoods_match_the_reference() {
    for_random_cases(150, |rng| {
        let (model, rows) = (any_model(rng), pick(rng, &ROW_COUNTS));
        check::likelihoods(&model, &tables::messy(rng, model.variables(), rows));
    });
}

#[test]
fn layer_values_and_gradients_match_the_reference() {
    for_random_cases(100, |rng| {
        let (model, rows) = (any_model(rng), pick(rng, &ROW_COUNTS));
        let layers = live_layers(&model);
        let layers = [pick(rng, &layers), pick(rng, &layers), pick(rng, &layers)];
        check::queries(&mut evaluator(&model), &tables::messy(rng, model.variables(), rows), &layers);
    });
}

/// The root is linear in a node, so a difference is exact however long its step.
#[test]
fn gradients_match_finite_differences() {
    for_random_cases(40, |rng| {
        let model = any_model(rng);
        let (reference, layer) = (Reference::new(&model), pick(rng, &live_layers(&model)));
        let row = tables::complete(rng, model.variables(), 1);
        let mut found = vec![0.0; model.layer_nodes(layer).unwrap()];
        evaluator(&model).layer_log_gradients(&row, layer, &mut found).unwrap();

        let nodes: Vec<_> = reference.blocks(layer).flatten().copied().collect();
        for k in (0..4).map(|_| rng.random_range(0..nodes.len())) {
            let root_at = |value: f64| {
                reference.values_with(row.row(0), |id, log| if id == nodes[k] { value } else { log })
                    [reference.root]
            };
            // root(v) = root(0) + gradient * v. At v = e^100000, root(v) - root(0) does not cancel.
            let log_step = 1e5;
            let (before, after) = (root_at(LOG_ZERO), root_at(log_step));
            let slope = if after == before { LOG_ZERO } else { after + (-(before - after).exp()).ln_1p() };
            check::exact(found[k], slope - log_step, format_args!("layer {layer}, node {k}"));
        }
    });
}

#[test]
fn the_least_memory_gives_the_same_answers() {
    for_random_cases(15, |rng| {
        let model = any_model(rng);
        let (data, layer) = (tables::messy(rng, model.variables(), 40), pick(rng, &live_layers(&model)));
        let tight =
            check::tightest_device(|device| Evaluator::new(&model, device)?.log_likelihood(&data).map(drop));
        check::queries(&mut Evaluator::new(&model, &tight).unwrap(), &data, &[]);

        let tight = check::tightest_device(|device| {
            let mut evaluator = Evaluator::new(&model, device)?;
            let mut out = vec![0.0; evaluator.layer_len(layer, data.nrows())?];
            evaluator.layer_log_gradients(&data, layer, &mut out)
        });
        check::queries(&mut Evaluator::new(&model, &tight).unwrap(), &data, &[layer]);
    });
}

#[test]
fn one_evaluator_serves_model_after_model() {
    let rng = &mut rng(1);
    let mut evaluator = evaluator(&any_model(rng));
    for rows in [33, 1, 100, 3, 17, 1, 33] {
        let model = any_model(rng);
        evaluator.set_model(&model).unwrap();
        check::queries(&mut evaluator, &tables::messy(rng, model.variables(), rows), &[0]);
    }
}

#[test]
fn each_family_gives_its_textbook_value() {
    let cases: [(Variable, &[f64], f64, f64); 4] = [
        (Variable::Categorical(3), &[0.2, 0.3, 0.5], 1.0, 0.3),
        (Variable::Binomial(5), &[0.25], 2.0, 6.0 * 0.0625 * 0.5625),
        (Variable::Poisson, &[2.0], 3.0, 0.180_447_044),
        (Variable::Gaussian, &[1.0, 2.0], 3.0, 0.120_985_362),
    ];
    for (variable, parameters, cell, density) in cases {
        let found = scores(&models::mixture(&[variable], &[1.0], parameters), &array![[cell], [MISSING]]);
        check::exact(found[0], density.ln(), format_args!("{variable:?}"));
        check::exact(found[1], 0.0, format_args!("a missing {variable:?}"));
    }
}
