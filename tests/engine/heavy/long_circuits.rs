//! Circuits so deep that recursion would overflow the stack, and rounding errors add up.

use std::ops::ControlFlow;

use blockspn::{Builder, EmOptions, FitOptions, Layer, LayerId, Model, Product, Progress, Variable, fit};
use ndarray::{Array2, s};
use rand::RngExt;

use crate::support::models::Tied;
use crate::support::reference::Reference;
use crate::support::{
    MISSING, all_parameters, check, cpu, evaluator, fitted, mean_score, models, rng, scores, tables, updates,
};

/// A row with nothing observed, rows with one cell, and a row of zeros.
fn nearly_certain_rows(columns: usize) -> Array2<f64> {
    Array2::from_shape_fn(
        (5, columns),
        |(row, column)| if row == 4 || row == column + 1 { 0.0 } else { MISSING },
    )
}

fn sum_layers(model: &Model) -> Vec<LayerId> {
    let is_sum = |layer: &Layer| matches!(layer, Layer::Sum { .. } | Layer::RootSum { .. });
    (0..).zip(model.layers()).filter_map(|(id, layer)| is_sum(layer).then_some(id)).collect()
}

fn with_uniform_weights(model: &Model) -> Model {
    sum_layers(model).into_iter().fold(model.clone(), |model, layer| {
        model.with_parameters(layer, &vec![1.0; model.layer_parameters(layer).unwrap()]).unwrap()
    })
}

/// With uniform weights and nothing observed, a block's nodes are equal, so one node of each will do.
fn log_mass_of_uniform_tree(model: &Model) -> f64 {
    let log_mass = |layer| {
        let weights = model.parameters(layer).unwrap();
        let inputs = weights.len() / model.layer_nodes(layer).unwrap();
        model.grid(layer).unwrap().0 as f64 * (inputs as f64 * weights[0]).ln()
    };
    sum_layers(model).into_iter().map(log_mass).sum()
}

#[test]
fn a_chain_of_ten_thousand_blocks_trains_on_a_small_stack() {
    let train = || {
        let model = models::chain(Variable::Categorical(2), 10_000, 2, None);
        for rows in [3, 70] {
            let data = tables::complete(&mut rng(1), model.variables(), rows);
            let trained = Model::from_bytes(&fitted(&model, &data, updates(2)).to_bytes().unwrap()).unwrap();
            assert!(all_parameters(&trained).concat().iter().all(|parameter| parameter.is_finite()));
            assert!(mean_score(&trained, &data) > mean_score(&model, &data));
            assert_eq!(trained.block_scope(trained.root(), 0, 0).unwrap().len(), 10_000);
        }
        check::queries(&mut evaluator(&model), &tables::complete(&mut rng(2), model.variables(), 5), &[0]);
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(train).unwrap().join().unwrap();
}

#[test]
fn tied_parameters_stay_exact_along_a_chain() {
    for (states, length) in [(2, 300), (3, 700), (3, 10_000), (7, 500), (10, 600), (30, 300), (47, 90)] {
        let emissions = [0.9999, 0.0001].repeat(states);
        let by_input = |weight: fn(usize) -> f64| (0..states * states).map(|i| weight(i / states)).collect();
        // Beside a weight near 1, a term of 2.9e-8 < 2^-25 is under half an ulp, and so is lost in an f32 sum.
        let shapes: [Vec<f64>; 3] = [
            by_input(|_| 1.0),
            by_input(|input| 1.0 + input as f64),
            by_input(|input| if input == 0 { 1.0 } else { 2.9e-8 }),
        ];
        for transitions in shapes {
            let model = models::chain(
                Variable::Categorical(2),
                length,
                states as u32,
                Some(Tied { emissions: &emissions, transitions: &transitions }),
            );
            check::likelihoods(&model, &nearly_certain_rows(length as usize));
        }
    }
}

#[test]
fn tied_leaves_stay_exact_where_densities_are_near_one() {
    let (length, deviation) = (850, 0.35);
    let emissions = [0.0, deviation];
    let model = models::chain(
        Variable::Gaussian,
        length,
        1,
        Some(Tied { emissions: &emissions, transitions: &[1.0] }),
    );
    check::likelihoods(
        &model,
        &Array2::from_shape_fn((60, length as usize), |(row, _)| 0.17 + 3e-4 * row as f64),
    );

    // Only the lesser leaf has weight, so its mantissa is rounded far below the top of its block.
    let (length, emissions) = (600, [0.18, 1e-13, 0.0, deviation]);
    let model = models::chain(
        Variable::Gaussian,
        length,
        2,
        Some(Tied { emissions: &emissions, transitions: &[0.0, 0.0, 1.0, 1.0] }),
    );
    check::likelihoods(
        &model,
        &Array2::from_shape_fn((60, length as usize), |(row, _)| 0.18 + 3e-15 * row as f64),
    );
}

#[test]
fn tiny_weights_stay_exact_though_no_two_are_equal() {
    let rng = &mut rng(4);
    let mut model = models::chain(Variable::Categorical(2), 120, 47, None);
    for layer in sum_layers(&model) {
        let (count, width) = (model.layer_parameters(layer).unwrap(), model.layer_nodes(layer).unwrap());
        let weight = |i| if i < width { 1.0 } else { rng.random_range(2e-8..2.9e-8) };
        model = model.with_parameters(layer, &(0..count).map(weight).collect::<Vec<_>>()).unwrap();
    }
    check::likelihoods(&model, &nearly_certain_rows(120));
}

#[test]
fn trained_models_stay_exact() {
    // Columns that are nearly always zero leave many weights tiny and the likelihood near one.
    let (rng, columns) = (&mut rng(3), 300);
    let data = Array2::from_shape_fn((1000, columns), |_| u8::from(rng.random_bool(0.002)));
    for (product, width, pseudocount) in [(Product::Permute, 8, None), (Product::Reduce, 40, Some(1e-4))] {
        let start = models::trees(&vec![Variable::Categorical(2); columns], product, width, 1);
        let em = EmOptions { pseudocount, ..EmOptions::default() };
        let model = fit(&start, &data, FitOptions { em, ..updates(60) }, &cpu()).unwrap();
        check::likelihoods(&model, &nearly_certain_rows(columns));
    }
}

#[test]
fn uniform_weights_stay_exact_in_a_tree() {
    let reduce = (3..130).step_by(12).map(|width| (Product::Reduce, width));
    for (product, width) in reduce.chain((3..32).step_by(4).map(|width| (Product::Permute, width))) {
        for variables in [70, 140, 280] {
            let model =
                with_uniform_weights(&models::trees(&vec![Variable::Gaussian; variables], product, width, 1));
            for rows in [1, 4] {
                let found = scores(&model, &Array2::from_elem((rows, variables), MISSING))[0];
                let what = format_args!("{variables} variables, {product:?} of width {width}, {rows} rows");
                check::exact(found, log_mass_of_uniform_tree(&model), what);
            }
        }
    }
}

#[test]
fn very_wide_sums_are_exact_upward_and_downward() {
    for width in [3000, 30_011, 300_007] {
        let mut builder = Builder::new(&[Variable::Gaussian], 0).unwrap();
        let leaf = builder.leaves(&[0], 1).unwrap();
        let copies = builder.sum(leaf, width).unwrap();
        let root = builder.root_sum(copies).unwrap();
        let model = with_uniform_weights(&builder.build(root).unwrap());
        check::queries(&mut evaluator(&model), &nearly_certain_rows(1), &[leaf]);
    }
}

#[test]
fn a_sum_over_a_very_wide_outer_product_is_exact() {
    for widths in [[2, 30_011], [30_011, 2]] {
        let mut builder = Builder::new(&[Variable::Gaussian; 2], 0).unwrap();
        let sides = [0, 1].map(|column| builder.leaves(&[column], widths[column as usize]).unwrap());
        let product = builder.product(&sides, Product::Permute).unwrap();
        let root = builder.root_sum(product).unwrap();
        let model = with_uniform_weights(&builder.build(root).unwrap());
        check::queries(&mut evaluator(&model), &nearly_certain_rows(2), &sides);
    }
}

#[test]
fn validation_stays_exact_when_training_makes_blocks_equal() {
    let (model, data) =
        (models::chain(Variable::Categorical(2), 10_000, 3, None), nearly_certain_rows(10_000));
    let validation = data.slice(s![..4, ..]);
    // So much smoothing makes every block's weights uniform, and then all blocks round the same way.
    let em = EmOptions { pseudocount: Some(1e30), ..Default::default() };
    let mut reported = None;
    let mut report = |progress: &Progress| {
        reported = progress.validation_log_likelihood;
        ControlFlow::Continue(())
    };
    let options =
        FitOptions { em, validation: Some(validation.into()), progress: Some(&mut report), ..updates(1) };
    let reference = Reference::new(&fitted(&model, &data, options));
    let exact = validation.outer_iter().map(|row| reference.log_likelihood(row)).sum::<f64>() / 4.0;
    check::exact(reported.unwrap(), exact, "the validation score");
}
