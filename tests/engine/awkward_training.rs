//! Random structures trained on random awkward tables. `BLOCKSPN_TEST_EFFORT=25` has `fit` train 1,000.

use std::ops::ControlFlow;

use blockspn::limits::MAX_COUNT;
use blockspn::{
    BatchSize, Device, DeviceOptions, EmOptions, FitOptions, Init, Method, Model, Progress, StructureOptions,
    Variable, fit, learn,
};
use ndarray::{Array1, Array2};
use rand::RngExt;

use crate::support::reference::Reference;
use crate::support::structures::{any_model, pick};
use crate::support::{MISSING, Rng, all_parameters, check, device, for_random_cases, tables, updates};

/// Each column is awkward in its own way, and then cells go missing and rows repeat.
fn awkward_table(rng: &mut Rng, variables: &[Variable], rows: usize) -> Array2<f64> {
    let mut data = tables::complete(rng, variables, rows);
    for (mut column, &variable) in data.columns_mut().into_iter().zip(variables) {
        let first = column[0];
        match rng.random_range(0..5) {
            0 => column.fill(first),
            1 => column.mapv_inplace(|cell| if rng.random_bool(0.9) { 0.0 } else { cell }),
            2 | 3 => {
                let heaviness = pick(rng, &[1, 3]);
                column.mapv_inplace(|cell| in_a_tail(rng, variable, cell, heaviness));
            }
            _ => {}
        }
    }
    let missing = pick(rng, &[0.0, 0.3, 0.95]);
    data.mapv_inplace(|cell| if rng.random_bool(missing) { MISSING } else { cell });
    let distinct = pick(rng, &[rows, rows, rows.div_ceil(10)]);
    Array2::from_shape_fn(data.dim(), |(row, column)| data[[row % distinct, column]])
}

/// The cell times a Pareto variate, which has no mean.
fn in_a_tail(rng: &mut Rng, variable: Variable, cell: f64, heaviness: i32) -> f64 {
    let stretched = cell / rng.random_range(1e-9..1f64).powi(heaviness);
    match variable {
        Variable::Gaussian => stretched,
        Variable::Poisson => stretched.round().min(MAX_COUNT),
        _ => cell,
    }
}

/// Zero for most rows or for some, but not for all.
fn awkward_weights(rng: &mut Rng, rows: usize) -> Vec<f64> {
    let (zeros, kept) = (pick(rng, &[0.3, 0.9]), rng.random_range(0..rows));
    let weight =
        |row| if row != kept && rng.random_bool(zeros) { 0.0 } else { pick(rng, &[1e-6, 1.0, 40.0]) };
    (0..rows).map(weight).collect()
}

struct Training {
    data: Array2<f64>,
    row_weights: Option<Vec<f64>>,
    em: EmOptions,
    batch: BatchSize,
    step_size: Option<f64>,
}

impl Training {
    fn random(rng: &mut Rng, variables: &[Variable]) -> Self {
        let rows = pick(rng, &[1, 3, 17, 33, 70]);
        Self {
            data: awkward_table(rng, variables, rows),
            row_weights: rng.random::<bool>().then(|| awkward_weights(rng, rows)),
            em: EmOptions {
                seed: rng.random(),
                method: pick(rng, &[Method::Em, Method::Em, Method::EmBlend, Method::HardEm]),
                init: pick(rng, &[Init::Keep, Init::Random, Init::Random]),
                pseudocount: pick(rng, &[None, None, Some(0.0), Some(1.0)]),
                ..EmOptions::default()
            },
            batch: pick(rng, &[BatchSize::Auto, BatchSize::Rows(8)]),
            step_size: pick(rng, &[None, Some(0.3), Some(1.0)]),
        }
    }

    fn run(&self, model: &Model, num_iter: Option<usize>, device: &DeviceOptions) -> Model {
        let mut watch = |report: &Progress| {
            let validation = report.validation_log_likelihood.unwrap_or(0.0);
            assert!(report.batch_log_likelihood < f64::INFINITY && validation < f64::INFINITY, "{report:?}");
            if report.iteration < 12 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        let options = FitOptions {
            em: self.em,
            num_iter,
            batch: self.batch,
            step_size: self.step_size,
            row_weights: self.row_weights.as_deref(),
            progress: Some(&mut watch),
            ..FitOptions::default()
        };
        fit(model, &self.data, options, device).unwrap()
    }
}

fn check_is_a_distribution(model: &Model) {
    assert!(all_parameters(model).concat().iter().all(|parameter| parameter.is_finite()));
    // Loading checks each node's weights and each leaf's range.
    Model::from_bytes(&model.to_bytes().unwrap()).unwrap();
    let nothing_observed = Array1::from_elem(model.variables().len(), MISSING);
    check::exact(Reference::new(model).log_likelihood(nothing_observed.view()), 0.0, "the log of the mass");
}

/// Two devices make the same update. Later ones could magnify their rounding without bound.
fn check_same_update(training: &Training, model: &Model, devices: [DeviceOptions; 2]) {
    let [own, other] = devices.map(|device| Reference::new(&training.run(model, Some(1), &device)));
    for (i, row) in training.data.outer_iter().enumerate() {
        let [own, other] = [&own, &other].map(|reference| reference.log_likelihood(row));
        let is_close = own.is_finite() && (own - other).abs() <= 1e-3 * (1.0 + own.abs());
        assert!(own == other || is_close, "row {i} scores {own} or {other}");
    }
}

#[test]
fn training_yields_a_distribution_on_which_the_devices_agree() {
    // Against the CPU itself, another thread count at least adds up in another order.
    let cpu = DeviceOptions { device: Device::Cpu, threads: Some(2), ..device() };
    for_random_cases(40, |rng| {
        let model = any_model(rng);
        let mut training = Training::random(rng, model.variables());
        let trained = training.run(&model, pick(rng, &[Some(3), Some(8), None]), &device());
        check_is_a_distribution(&trained);
        check::likelihoods(&trained, &training.data);

        check_same_update(&training, &model, [device(), cpu]);
        training.em.init = Init::Keep;
        check_same_update(&training, &trained, [device(), cpu]);
    });
}

#[test]
fn heavy_learning_of_the_structure_yields_a_distribution() {
    for_random_cases(8, |rng| {
        let variables = any_model(rng).variables().to_vec();
        let Training { data, row_weights, em, .. } = Training::random(rng, &variables);
        let options = FitOptions { em, row_weights: row_weights.as_deref(), ..updates(2) };
        let hints = StructureOptions { width: Some(3), repetitions: Some(2), ..Default::default() };
        let learned = learn(&variables, &data, &hints, options, &device()).unwrap();
        check_is_a_distribution(&learned);
        check::likelihoods(&learned, &data);
    });
}
