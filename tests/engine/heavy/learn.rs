//! `learn`, on rows from known distributions.

use std::ops::ControlFlow;

use blockspn::{
    Data, ErrorKind, FitOptions, Layer, Model, Progress, State, StructureOptions, Variable, learn,
};
use ndarray::{Array2, Axis};
use rand::RngExt;

use crate::support::models::{self, EVERY_FAMILY};
use crate::support::{check, cpu, device, mean_score, rng, tables, updates};

const GAUSSIANS: [Variable; 4] = [Variable::Gaussian; 4];

fn members(count: u32) -> StructureOptions {
    StructureOptions { repetitions: Some(count), ..Default::default() }
}

/// The model over [`GAUSSIANS`], and every report, where `stops` may cancel.
fn watched(
    data: &Array2<f64>,
    hints: &StructureOptions,
    options: FitOptions,
    stops: impl Fn(&Progress) -> bool,
) -> (Model, Vec<Progress>) {
    let mut reports = Vec::new();
    let mut report = |progress: &Progress| {
        reports.push(*progress);
        if stops(progress) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let FitOptions { num_iter, max_seconds, validation, .. } = options;
    let validation = validation.as_ref().map(|rows| match rows {
        Data::F64(rows) => rows.view().into(),
        _ => unreachable!(),
    });
    let options =
        FitOptions { num_iter, max_seconds, validation, progress: Some(&mut report), ..Default::default() };
    let model = learn(&GAUSSIANS, data, hints, options, &cpu()).unwrap();
    assert!(reports[..reports.len() - 1].iter().all(|report| report.state == State::Running));
    (model, reports)
}

#[test]
fn the_defaults_come_close_to_the_truth_from_few_rows_or_more() {
    let truth = models::mixture(&GAUSSIANS, &[0.5, 0.5], &[-2.0, 1.0, 2.0, 1.0].repeat(4));
    let test = tables::clusters(&mut rng(1), 2000, 4);
    for (rows, tolerance) in [(50, 0.8), (1000, 0.1)] {
        let data = tables::clusters(&mut rng(2), rows, 4);
        let model =
            learn(&GAUSSIANS, &data, &StructureOptions::default(), FitOptions::default(), &cpu()).unwrap();
        let (found, best) = (mean_score(&model, &test), mean_score(&truth, &test));
        assert!(found > best - tolerance, "{rows} rows: {found}, where the truth has {best}");
    }
}

#[test]
fn awkward_tables_give_a_normalised_model_that_survives_its_file() {
    for (variables, rows) in
        [(&EVERY_FAMILY[..], 1), (&EVERY_FAMILY, 60), (&EVERY_FAMILY[4..], 60), (&EVERY_FAMILY[..1], 3)]
    {
        let data = tables::messy(&mut rng(rows as u64), variables, rows);
        let hints = StructureOptions { width: Some(4), ..members(2) };
        let model = learn(variables, &data, &hints, updates(4), &device()).unwrap();
        let model = Model::from_bytes(&model.to_bytes().unwrap()).unwrap();
        assert!(
            matches!(&model.layers()[model.root() as usize], Layer::Mixture { inputs, .. } if inputs.len() == 2)
        );
        check::likelihoods(&model, &data);
        check::exact(mean_score(&model, &data.mapv(|_| f64::NAN)), 0.0, "the mass");
        assert!(mean_score(&model, &data).is_finite());
    }
}

#[test]
fn rows_without_weight_do_not_count() {
    let mut data = tables::clusters(&mut rng(3), 400, 4);
    data.axis_iter_mut(Axis(0)).step_by(2).for_each(|mut row| row += 100.0);
    let weights = [0.0, 1.0].repeat(200);
    let options = FitOptions { row_weights: Some(&weights), ..Default::default() };
    let model = learn(&GAUSSIANS, &data, &members(2), options, &cpu()).unwrap();
    assert!(mean_score(&model, data.slice(ndarray::s![..;2, ..])) < -100.0);
    assert!(mean_score(&model, data.slice(ndarray::s![1..;2, ..])) > -7.0);
}

#[test]
fn a_run_repeats_and_reports_its_best_trial() {
    let (data, validation) = (tables::clusters(&mut rng(4), 300, 4), tables::clusters(&mut rng(5), 100, 4));
    let run = || {
        let options = FitOptions { validation: Some((&validation).into()), ..updates(10) };
        watched(&data, &members(3), options, |_| false)
    };
    let (model, reports) = run();
    assert_eq!(model.to_bytes().unwrap(), run().0.to_bytes().unwrap());
    let last = reports[reports.len() - 1];
    assert_eq!((last.state, last.iteration % 10), (State::Converged, 0));
    check::near(&[last.validation_log_likelihood.unwrap()], &[mean_score(&model, &validation)], 0.3);
}

#[test]
fn cancelling_or_running_out_of_time_returns_a_model() {
    let data = tables::clusters(&mut rng(6), 2000, 4);
    for after in [1, 30, 200] {
        let (model, reports) =
            watched(&data, &Default::default(), FitOptions::default(), |report| report.iteration == after);
        let last = reports[reports.len() - 1];
        assert_eq!((last.state, last.iteration), (State::Cancelled, after));
        assert!(mean_score(&model, &data) > -9.0);
    }
    let options = FitOptions { max_seconds: Some(1e-9), ..Default::default() };
    let (model, reports) = watched(&data, &Default::default(), options, |_| false);
    assert_eq!((reports[reports.len() - 1].state, reports[reports.len() - 1].iteration), (State::Time, 1));
    assert!(mean_score(&model, &data).is_finite());
}

#[test]
fn five_thousand_columns_find_their_copies() {
    let (variables, rng) = (vec![Variable::Categorical(2); 5000], &mut rng(7));
    let coins = Array2::from_shape_simple_fn((128, 2500), || u8::from(rng.random_bool(0.5)));
    let data = ndarray::concatenate![Axis(1), coins, coins];
    let hints = StructureOptions { width: Some(4), ..members(1) };
    let options = FitOptions {
        em: blockspn::EmOptions { pseudocount: Some(0.01), ..Default::default() },
        ..updates(20)
    };
    let model = learn(&variables, &data, &hints, options, &cpu()).unwrap();
    // Independent columns would have 5000 ln(1/2) = -3,466.
    let score = blockspn::Evaluator::new(&model, &cpu()).unwrap().log_likelihood(&data).unwrap()[0];
    assert!(score > -2500.0, "{score}");
}

#[test]
fn bad_arguments_are_refused() {
    let (data, hints) = (tables::clusters(&mut rng(8), 10, 4), StructureOptions::default());
    check::refused(
        learn(&GAUSSIANS[1..], &data, &hints, updates(1), &cpu()),
        ErrorKind::Data,
        &["4 columns"],
    );
    check::refused(
        learn(&GAUSSIANS, &Array2::<f64>::zeros((0, 4)), &hints, updates(1), &cpu()),
        ErrorKind::Data,
        &["no rows"],
    );
    check::refused(
        learn(&GAUSSIANS, &data, &members(u32::MAX), updates(1), &cpu()),
        ErrorKind::Structure,
        &["too large"],
    );
    let team = blockspn::Team::new(0, 1, Box::new(|_| Ok(())));
    check::refused(
        learn(&GAUSSIANS, &data, &hints, FitOptions { team, ..updates(1) }, &cpu()),
        ErrorKind::Argument,
        &["one worker"],
    );
}

#[test]
fn a_few_heavy_rows_count_by_their_weight() {
    let (variables, rng) = ([Variable::Categorical(2); 3], &mut rng(9));
    let data = Array2::from_shape_fn((20_000, 3), |(row, column)| {
        u8::from(if column == 0 { row % 500 == 0 } else { rng.random() })
    });
    let weights: Vec<f64> = (0..20_000).map(|row| if row % 500 == 0 { 499.0 } else { 1.0 }).collect();
    let options = |rest| FitOptions { row_weights: Some(&weights), ..rest };
    let hints = StructureOptions { width: Some(4), ..members(2) };
    let learned = learn(&variables, &data, &hints, options(FitOptions::default()), &cpu());
    let fitted = blockspn::fit(&models::small_trees(&variables), &data, options(updates(100)), &device());
    for model in [learned, fitted] {
        let probability = mean_score(&model.unwrap(), &ndarray::array![[1.0, f64::NAN, f64::NAN]]).exp();
        check::near(&[probability], &[0.5], 0.03);
    }
}

#[test]
fn under_fifty_rows_of_noise_are_not_overfitted() {
    let (variables, rng) = ([Variable::Categorical(2); 40], &mut rng(10));
    let [data, test] = [30, 500].map(|rows| tables::complete(rng, &variables, rows));
    let model =
        learn(&variables, &data, &StructureOptions::default(), FitOptions::default(), &cpu()).unwrap();
    let (found, truth) = (mean_score(&model, &test), 40.0 * 0.5f64.ln());
    assert!(found > truth - 1.0, "{found}, where the truth has {truth}");
}

#[test]
fn members_start_from_the_data_whatever_init_says() {
    let data = tables::clusters(&mut rng(11), 200, 4) + 1000.0;
    let bytes = |init| {
        let options = FitOptions { em: blockspn::EmOptions { init, ..Default::default() }, ..updates(3) };
        learn(&GAUSSIANS, &data, &members(1), options, &cpu()).unwrap().to_bytes().unwrap()
    };
    assert!(bytes(blockspn::Init::Keep) == bytes(blockspn::Init::Auto));
}
