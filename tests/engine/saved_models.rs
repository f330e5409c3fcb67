//! Whatever can be saved can be loaded, and is then the same model.

use blockspn::{Builder, EmOptions, Init, Method, Model, Product, Trainer, Variable};
use ndarray::{Array2, array};
use rand::RngExt;

use crate::support::structures::{any_model, histogram_model, pick};
use crate::support::{
    Rng, all_parameters, check, device, fitted, for_random_cases, models, rng, scores, tables, updates,
};

pub const METHODS: [Method; 4] = [Method::Em, Method::EmBlend, Method::HardEm, Method::Discriminative];

/// A class root over two leaves on column 0, each with two likely values and many of probability `rare`.
fn classifier(values: u32, rare: f64) -> Model {
    let mut builder = Builder::new(&[Variable::Categorical(values), Variable::Categorical(2)], 0).unwrap();
    let probabilities: Vec<f64> = (0..values).map(|value| if value < 2 { 0.5 } else { rare }).collect();
    let leaves = [(); 2].map(|()| builder.leaves(&[0], 1).unwrap());
    leaves.iter().for_each(|&layer| builder.set_parameters(layer, &probabilities).unwrap());
    let classes = builder.stack(&leaves).unwrap();
    let root = builder.class_root(classes, 1).unwrap();
    builder.build(root).unwrap()
}

/// Checks after each update that the model's file opens, and gives the same parameters.
fn check_every_update(
    model: &Model,
    data: &Array2<f64>,
    weights: Option<&[f64]>,
    options: EmOptions,
    steps: &[f64],
) {
    let mut trainer = Trainer::new(model, Some(data.into()), &options, &device()).unwrap();
    for &step in steps {
        trainer.accumulate(data, weights).unwrap();
        trainer.update(step).unwrap();
        let trained = trainer.model().unwrap();
        let loaded = Model::from_bytes(&trained.to_bytes().unwrap()).unwrap();
        assert!(all_parameters(&loaded) == all_parameters(&trained), "loading changed the parameters");
    }
}

#[test]
fn many_weights_at_their_floor_still_sum_to_one() {
    for method in METHODS {
        for rare in [1e-9, 3e-9, 1e-30, 1e-40] {
            let options =
                EmOptions { method, pseudocount: Some(0.0), dropout: Some(0.0), ..Default::default() };
            check_every_update(
                &classifier(8192, rare),
                &array![[0.0, 0.0], [1.0, 1.0]],
                None,
                options,
                &[1.0; 4],
            );
        }
    }
}

/// With random settings, on random rows.
fn check_every_method(rng: &mut Rng, model: &Model) {
    let rows = pick(rng, &[1, 3, 40]);
    let data = tables::messy(rng, model.variables(), rows);
    let weights: Vec<f64> = (0..rows).map(|_| pick(rng, &[0.0, 1e-60, 1.0, 1.0, 1e60])).collect();
    for method in METHODS {
        let options = EmOptions {
            method,
            seed: rng.random(),
            init: pick(rng, &[Init::Auto, Init::Keep, Init::Random]),
            pseudocount: pick(rng, &[None, Some(0.0), Some(1e-300), Some(1e70)]),
            target_column: Some(rng.random_range(0..model.variables().len() as u32)),
            dropout: pick(rng, &[None, Some(0.0)]),
        };
        let steps = [(); 4].map(|()| pick(rng, &[1.0, 1.0, 0.3, 1e-9]));
        check_every_update(model, &data, rng.random_bool(0.3).then_some(&weights), options, &steps);
    }
}

#[test]
fn every_method_leaves_a_model_that_loads() {
    for_random_cases(80, |rng| {
        let model =
            if rng.random_bool(0.4) { classifier(5000, pick(rng, &[1e-6, 1e-9])) } else { any_model(rng) };
        check_every_method(rng, &model);
    });
}

#[test]
fn every_method_leaves_histograms_that_load() {
    for_random_cases(30, |rng| {
        let mut model = histogram_model(rng);
        if rng.random() {
            model = models::small_trees(model.variables());
        }
        check_every_method(rng, &model);
    });
}

#[test]
fn a_file_whose_floored_weights_exceed_one_opens_normalised() {
    let model = Model::from_bytes(include_bytes!("../files/adam-floor/model.bspn")).unwrap();
    let rows = array![[0.0, 0.0], [1.0, 0.0], [5.0, 1.0]];
    check::near(&scores(&model, &rows), &[-1.057128, -4.625729, -21.165266], 1e-5);
    for layer in [0, 1] {
        check::near(&[model.parameters(layer).unwrap().iter().sum()], &[1.0], 1e-7);
    }
    let again = Model::from_bytes(&model.to_bytes().unwrap()).unwrap();
    assert!(all_parameters(&again) == all_parameters(&model));
}

#[test]
fn only_setting_or_training_keeps_a_loaded_models_leaves_from_starting_again() {
    let data = tables::complete(&mut rng(1), &[Variable::Gaussian; 2], 30) + 100.0;
    let start = |model: &Model| {
        let mut trainer =
            Trainer::new(model, Some((&data).into()), &EmOptions::default(), &device()).unwrap();
        trainer.model().unwrap().parameters(0).unwrap()
    };
    let untrained = models::trees(&[Variable::Gaussian; 2], Product::Reduce, 3, 1);
    let set = untrained.with_parameters(0, &untrained.parameters(0).unwrap()).unwrap();
    let trained = fitted(&untrained, &data, updates(2));
    for (model, is_kept) in [(untrained, false), (set, true), (trained, true)] {
        let loaded = Model::from_bytes(&model.to_bytes().unwrap()).unwrap();
        assert_eq!(start(&loaded), start(&model));
        assert_eq!(start(&loaded) == model.parameters(0).unwrap(), is_kept);
    }
}
