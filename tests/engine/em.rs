//! The step-by-step trainer: single updates against the reference, and the properties of EM.

use blockspn::{
    Builder, DeviceOptions, EmOptions, ErrorKind, Init, Method, Model, Product, Trainer, Variable,
};
use ndarray::{Array2, Axis, array, s};
use rand::RngExt;

use crate::support::models::{self, EVERY_FAMILY, LEAVES, WEIGHTS};
use crate::support::reference_em::Update;
use crate::support::structures::{any_model, pick};
use crate::support::tables::{self, ROW_COUNTS};
use crate::support::{
    Rng, all_parameters, check, device, for_random_cases, keeping, mean_score, rng, scores, trainer,
};

/// Holds an update with random settings to the reference.
pub fn check_random_update(rng: &mut Rng, model: &Model, rows: usize, device: &DeviceOptions) {
    check_random_update_of_image(rng, model, &[], rows, device);
}

/// The same, where these columns are an image's pixels.
pub fn check_random_update_of_image(
    rng: &mut Rng,
    model: &Model,
    pixels: &[usize],
    rows: usize,
    device: &DeviceOptions,
) {
    let scale = pick(rng, &[1.0, 1.0, 1e-20, 1e20]);
    let weights: Vec<f64> = (0..rows).map(|_| scale * pick(rng, &[0.0, 0.01, 1.0, 1.0, 7.5])).collect();
    let is_weighted: bool = rng.random();
    let update = Update {
        method: pick(rng, &[Method::Em, Method::EmBlend]),
        step: pick(rng, &[1.0, 0.5, 0.1]),
        pseudocount: pick(rng, &[0.0, 0.0, 0.01, 2.0]) * if is_weighted { scale } else { 1.0 },
        sample: &tables::complete(rng, model.variables(), 50),
        pixels,
        data: &tables::messy(rng, model.variables(), rows),
        row_weights: is_weighted.then_some(&weights),
    };
    check::em_update(model, &update, device);
}

fn stepped(mut trainer: Trainer, batches: &[&Array2<f64>]) -> Model {
    for &batch in batches {
        trainer.accumulate(batch, None).unwrap();
    }
    trainer.update(0.5).unwrap();
    trainer.model().unwrap()
}

#[test]
fn an_update_matches_the_reference() {
    for_random_cases(150, |rng| {
        let (model, rows) = (any_model(rng), pick(rng, &ROW_COUNTS));
        check_random_update(rng, &model, rows, &device());
    });
}

#[test]
fn an_update_in_the_least_memory_matches_the_reference() {
    for_random_cases(15, |rng| {
        let model = any_model(rng);
        let data = tables::complete(rng, model.variables(), 70);
        let tight = check::tightest_device(|device| {
            let mut trainer = Trainer::new(&model, None, &keeping(Method::Em, 0.0), device)?;
            trainer.accumulate(&data, None)?;
            trainer.update(0.5)
        });
        check_random_update(rng, &model, data.nrows(), &tight);
    });
}

#[test]
fn full_batch_em_never_lowers_the_likelihood() {
    for_random_cases(25, |rng| {
        let model = any_model(rng);
        let data = tables::messy(rng, model.variables(), 30);
        let possible: Vec<usize> = scores(&model, &data)
            .iter()
            .enumerate()
            .filter(|(_, score)| score.is_finite())
            .map(|(i, _)| i)
            .collect();
        let data = data.select(Axis(0), &possible);
        let options = keeping(pick(rng, &[Method::Em, Method::EmBlend]), 0.0);
        let mut trainer = Trainer::new(&model, Some((&data).into()), &options, &device()).unwrap();
        let mut before = f64::NEG_INFINITY;
        for iteration in 0..8 {
            let after = trainer.accumulate(&data, None).unwrap();
            assert!(after >= before - 1e-4 - 1e-5 * after.abs(), "update {iteration}: {before} to {after}");
            trainer.update(1.0).unwrap();
            before = after;
        }
    });
}

#[test]
fn batches_add_up_to_one_update() {
    let model = models::small_trees(&EVERY_FAMILY);
    let data = tables::complete(&mut rng(1), &EVERY_FAMILY, 90);
    let parts =
        [s![..1, ..], s![1..1, ..], s![1..70, ..], s![70.., ..]].map(|rows| data.slice(rows).to_owned());
    let [whole, split] = [&[&data][..], &parts.each_ref()]
        .map(|batches| all_parameters(&stepped(trainer(&model, keeping(Method::Em, 0.1)), batches)).concat());
    check::near(&split, &whole, 1e-5);
}

#[test]
fn an_update_clears_the_statistics_and_leaves_earlier_models_unchanged() {
    let rng = &mut rng(2);
    let model = models::small_trees(&EVERY_FAMILY);
    let batches = [(); 3].map(|()| tables::complete(rng, &EVERY_FAMILY, 20));
    let mut running = trainer(&model, keeping(Method::Em, 0.0));
    running.accumulate(&batches[0], None).unwrap();
    running.accumulate(&batches[1], None).unwrap();
    running.update(0.5).unwrap();
    let first = running.model().unwrap();
    let bytes = first.to_bytes().unwrap();

    running.update(0.5).unwrap();
    assert_eq!(running.model().unwrap().to_bytes().unwrap(), bytes, "an update with no rows does nothing");

    let batches = [&batches[2], &batches[0]];
    let continued = all_parameters(&stepped(running, &batches)).concat();
    let restarted = all_parameters(&stepped(trainer(&first, keeping(Method::Em, 0.0)), &batches)).concat();
    check::near(&continued, &restarted, 1e-6);
    assert_eq!(first.to_bytes().unwrap(), bytes);
}

#[test]
fn a_refused_batch_leaves_the_statistics_as_they_were() {
    let model = models::small_trees(&EVERY_FAMILY);
    let data = tables::complete(&mut rng(3), &EVERY_FAMILY, 100);
    let mut bad = data.clone();
    bad[(99, 1)] = 4.0;
    let start = || trainer(&model, keeping(Method::Em, 0.1));

    let mut disturbed = start();
    disturbed.accumulate(&data, None).unwrap();
    check::refused(disturbed.accumulate(&bad, None), ErrorKind::Data, &["row 99, column 1"]);
    check::refused(disturbed.accumulate(&data, Some(&[-1.0; 100])), ErrorKind::Argument, &["row_weights"]);
    check::refused(disturbed.update(0.0), ErrorKind::Argument, &["step_size"]);
    let [found, expected] =
        [stepped(disturbed, &[]), stepped(start(), &[&data])].map(|model| all_parameters(&model).concat());
    check::near(&found, &expected, 1e-6);
}

#[test]
fn an_impossible_row_adds_nothing_and_shows_in_the_mean() {
    let model = models::mixture(&[Variable::Categorical(3)], &[1.0], &[0.5, 0.5, 0.0]);
    let mut trainer = trainer(&model, keeping(Method::Em, 0.0));
    assert_eq!(trainer.accumulate(&array![[0u8], [2], [0], [0], [1]], None).unwrap(), f64::NEG_INFINITY);
    trainer.update(1.0).unwrap();
    check::near(&trainer.model().unwrap().parameters(LEAVES).unwrap(), &[0.75, 0.25, 0.0], 1e-6);
}

#[test]
fn zeros_stay_and_other_weights_never_become_zero() {
    let leaves = [[0.0, 0.5, 0.5], [0.2, 0.4, 0.4], [0.3, 0.3, 0.4]].concat();
    let model = models::mixture(&[Variable::Categorical(3)], &[0.5, 0.5, 0.0], &leaves);
    for (method, init, pseudocount) in
        [(Method::Em, Init::Auto, 0.0), (Method::Em, Init::Random, 1.0), (Method::EmBlend, Init::Keep, 1.0)]
    {
        let mut trainer = trainer(&model, EmOptions { init, ..keeping(method, pseudocount) });
        for step in [1.0, 0.5, 1.0] {
            trainer.accumulate(&array![[0u8], [1], [1]], None).unwrap();
            trainer.update(step).unwrap();
        }
        let is_zero =
            |model: &Model| all_parameters(model).concat().iter().map(|&p| p == 0.0).collect::<Vec<_>>();
        assert_eq!(is_zero(&trainer.model().unwrap()), is_zero(&model), "{method:?} from {init:?}");
    }
}

#[test]
fn a_rare_component_survives_small_batches() {
    let rng = &mut rng(4);
    let truth = models::mixture(&[Variable::Gaussian], &[0.95, 0.05], &[0.0, 1.0, 8.0, 1.0]);
    let mut trainer = trainer(&truth, EmOptions::default());
    for _ in 0..500 {
        let cell = |_| tables::normal(rng) + if rng.random_bool(0.05) { 8.0 } else { 0.0 };
        trainer.accumulate(&Array2::from_shape_fn((8, 1), cell), None).unwrap();
        trainer.update(0.01).unwrap();
    }
    let model = trainer.model().unwrap();
    check::near(&model.parameters(WEIGHTS).unwrap(), &[0.95, 0.05], 0.02);
    check::near(&model.parameters(LEAVES).unwrap(), &[0.0, 1.0, 8.0, 1.0], 0.4);
}

#[test]
fn two_sums_over_the_same_two_leaves_train() {
    let mut builder = Builder::new(&[Variable::Gaussian; 2], 0).unwrap();
    let leaves = [0, 0, 1, 1].map(|column| builder.leaves(&[column], 1).unwrap());
    let products = [(); 2].map(|()| {
        let sums = [&leaves[..2], &leaves[2..]].map(|pair| builder.mixture(pair, 1).unwrap());
        builder.product(&sums, Product::Auto).unwrap()
    });
    let root = builder.mixture(&products, 1).unwrap();
    let model = builder.build(root).unwrap();

    let data = tables::clusters(&mut rng(5), 100, 2);
    let update = Update {
        method: Method::Em,
        step: 0.5,
        pseudocount: 0.1,
        sample: &data,
        data: &data,
        pixels: &[],
        row_weights: None,
    };
    check::em_update(&model, &update, &device());
    let mut trainer = trainer(&model, keeping(Method::Em, 0.0));
    for _ in 0..40 {
        trainer.accumulate(&data, None).unwrap();
        trainer.update(1.0).unwrap();
    }
    // The truth scores -3.53 on average, and independent columns -4.1.
    let score = mean_score(&trainer.model().unwrap(), &data);
    assert!(score > -3.7, "{score}");
}

#[test]
fn only_parameters_that_were_never_set_start_from_the_data() {
    let data = tables::clusters(&mut rng(6), 50, 1) + 1000.0;
    let first_mean = |model: &Model, init| {
        let options = EmOptions { init, ..EmOptions::default() };
        let mut trainer = Trainer::new(model, Some((&data).into()), &options, &device()).unwrap();
        trainer.model().unwrap().parameters(0).unwrap()[0]
    };
    let drawn = models::trees(&[Variable::Gaussian], Product::Auto, 1, 1);
    let set = drawn.with_parameters(0, &[5.0, 1.0]).unwrap();
    assert!(first_mean(&drawn, Init::Auto) > 990.0);
    assert_eq!(first_mean(&drawn, Init::Keep), drawn.parameters(0).unwrap()[0]);
    assert_eq!(first_mean(&set, Init::Auto), 5.0);
    assert!(first_mean(&set, Init::Random) > 990.0);
    check::refused(
        Trainer::new(&drawn, None, &EmOptions::default(), &device()),
        ErrorKind::Argument,
        &["sample"],
    );
}
