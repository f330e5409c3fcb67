//! Look-up tables over small scopes, and the skipping of what is unobserved, against the reference.

use blockspn::{
    DeviceOptions, Evaluator, Image, Method, Model, Product, Structure, StructureOptions, Variable,
};
use ndarray::{Array2, Axis, s};
use rand::RngExt;

use crate::em::check_random_update;
use crate::support::reference::Reference;
use crate::support::reference_em::Update;
use crate::support::structures::{any_model, model_over, pick};
use crate::support::{
    MISSING, Rng, check, device, evaluator, for_random_cases, keeping, models, rng, tables, trainer,
    with_threads,
};

/// Any structure over variables with few values, and perhaps one without.
fn tabulated_model(rng: &mut Rng) -> Model {
    let families = [Variable::Indicator, Variable::Categorical, Variable::Categorical, Variable::Binomial];
    let mut variables: Vec<_> =
        (0..rng.random_range(2..=11)).map(|_| pick(rng, &families)(pick(rng, &[2, 2, 2, 3]))).collect();
    variables.extend(rng.random_bool(0.3).then_some(Variable::Gaussian));
    if rng.random_bool(0.8) {
        return model_over(rng, &variables);
    }
    let (structure, image) = (Structure::QuadGraph, Some(Image { height: 3, width: 4, channels: 1 }));
    let options =
        StructureOptions { structure, image, width: Some(pick(rng, &[3, 17])), ..Default::default() };
    Model::new(&[variables[0]; 12], &options).unwrap()
}

#[test]
fn heavy_scores_stay_exact_as_lookup_tables_grow() {
    for_random_cases(30, |rng| {
        let model = tabulated_model(rng);
        let rows = tables::messy(rng, model.variables(), 70);
        check::likelihoods(&model, &rows);
        let (reference, many) =
            (Reference::new(&model), rows.select(Axis(0), &(0..20_000).map(|i| i % 70).collect::<Vec<_>>()));
        let expected: Vec<f64> = rows.outer_iter().map(|row| reference.log_likelihood(row)).collect();
        let found = Evaluator::new(&model, &with_threads(2)).unwrap().log_likelihood(&many).unwrap();
        found.iter().enumerate().for_each(|(i, &found)| check::exact(found, expected[i % 70], i));
    });
}

#[test]
fn heavy_updates_on_lookup_tables_match_the_reference() {
    for_random_cases(40, |rng| {
        let (model, rows, threads) = (tabulated_model(rng), pick(rng, &[70, 300, 700]), pick(rng, &[1, 2]));
        check_random_update(rng, &model, rows, &with_threads(threads));
    });
}

#[test]
fn a_row_that_relies_on_a_tiny_weight_inside_a_lookup_table_still_counts() {
    let mut model = models::trees(&[Variable::Indicator(2); 8], Product::Permute, 8, 1);
    // Under every leaf's sum, a cell of 1 is all but impossible.
    let rare: Vec<f64> = (0..8 * 2 * 8).map(|i| if i / 8 % 2 == 0 { 1.0 } else { 1e-25 }).collect();
    model = model.with_parameters(1, &rare).unwrap();
    let data = &Array2::from_shape_fn((300, 8), |(row, column)| f64::from(row == 37 * column));
    let update = Update {
        method: Method::Em,
        step: 1.0,
        pseudocount: 0.0,
        sample: data,
        data,
        pixels: &[],
        row_weights: None,
    };
    check::em_update(&model, &update, &device());
}

#[test]
fn a_trained_model_is_not_scored_with_stale_lookup_tables() {
    let variables = [Variable::Categorical(2); 8];
    let (model, data) =
        (models::trees(&variables, Product::Permute, 8, 1), tables::complete(&mut rng(0), &variables, 40));
    let mut trainer = trainer(&model, keeping(Method::Em, 0.1));
    for _ in 0..3 {
        check::likelihoods(&trainer.model().unwrap(), &data);
        trainer.accumulate(&data, None).unwrap();
        trainer.update(1.0).unwrap();
    }
}

#[test]
fn heavy_scoring_changes_no_later_answer() {
    let variables = [Variable::Categorical(2); 26];
    let model = models::trees(&variables, Product::Permute, 16, 1);
    let mut own =
        Evaluator::new(&model, &DeviceOptions { device: blockspn::Device::Cpu, ..device() }).unwrap();
    let complete = tables::complete(&mut rng(0), &variables, 20_000);
    let mut incomplete = complete.clone();
    incomplete.iter_mut().step_by(7).for_each(|cell| *cell = MISSING);
    incomplete.slice_mut(s![..64, ..20]).fill(MISSING);
    for data in [complete, incomplete] {
        let mut ask = |rows: usize| own.log_likelihood(data.slice(s![..rows, ..])).unwrap();
        let before = [1, 193].map(&mut ask);
        ask(20_000);
        assert_eq!([1, 193].map(ask), before);
    }
}

#[test]
fn rows_that_lack_whole_columns_score_exactly() {
    for_random_cases(60, |rng| {
        let (model, fraction) = (any_model(rng), pick(rng, &[0.3, 0.8, 1.0]));
        let mut data = tables::messy(rng, model.variables(), 20);
        data.columns_mut()
            .into_iter()
            .filter(|_| rng.random_bool(fraction))
            .for_each(|mut column| column.fill(MISSING));
        check::likelihoods(&model, &data);
    });
}

#[test]
fn rows_that_each_observe_a_few_columns_score_exactly() {
    for variable in [Variable::Gaussian, Variable::Categorical(2)] {
        let (variables, rng) = ([variable; 40], &mut rng(0));
        let mut data = tables::complete(rng, &variables, 40);
        data.iter_mut().filter(|_| rng.random_bool(0.95)).for_each(|cell| *cell = MISSING);
        check::likelihoods(&models::trees(&variables, Product::Permute, 16, 1), &data);
    }
}

#[test]
fn lookup_tables_keep_to_a_memory_limit() {
    let variables = [Variable::Categorical(2); 16];
    let (model, data) =
        (models::trees(&variables, Product::Permute, 8, 2), tables::complete(&mut rng(0), &variables, 100));
    let tight =
        check::tightest_device(|device| Evaluator::new(&model, device)?.log_likelihood(&data).map(drop));
    let unlimited = evaluator(&model).log_likelihood(&data).unwrap();
    check::near(&Evaluator::new(&model, &tight).unwrap().log_likelihood(&data).unwrap(), &unlimited, 1e-4);
}
