//! The training loop: batches, validation, progress and stopping.

use std::ops::ControlFlow;

use blockspn::{
    BatchSize, EmOptions, ErrorKind, FitOptions, Init, Method, Model, Progress, State, Variable, fit,
};
use ndarray::{Array2, Axis, array};

use crate::support::models::{self, LEAVES};
use crate::support::{
    all_parameters, check, device, fitted, keeping, mean_score, rng, tables, trainer, updates,
};

fn untrained() -> Model {
    models::small_trees(&[Variable::Gaussian; 3])
}

fn clusters(seed: u64, rows: usize) -> Array2<f64> {
    tables::clusters(&mut rng(seed), rows, 3)
}

/// Trains, and returns the running reports and the last one too.
fn watch(
    data: &Array2<f64>,
    options: FitOptions,
    cancel_at: Option<usize>,
) -> (Model, Vec<Progress>, Progress) {
    let mut reports = Vec::new();
    let mut listen = |progress: &Progress| {
        reports.push(*progress);
        if Some(progress.iteration) == cancel_at { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let FitOptions { em, num_iter, batch, step_size, max_seconds, row_weights, validation, .. } = options;
    let validation = validation.map(|rows| match rows {
        blockspn::Data::F64(rows) => rows.reborrow().into(),
        _ => unreachable!("these tests validate on f64 rows"),
    });
    let progress = Some(&mut listen as _);
    let options = FitOptions {
        em,
        num_iter,
        batch,
        step_size,
        max_seconds,
        row_weights,
        validation,
        progress,
        team: Default::default(),
    };
    let model = fitted(&untrained(), data, options);
    let last = reports.pop().unwrap();
    assert!(reports.iter().all(|report| report.state == State::Running));
    assert!(reports.iter().map(|report| report.iteration).eq(1..=last.iteration));
    assert!(reports.iter().chain([&last]).is_sorted_by_key(|report| report.seconds));
    (model, reports, last)
}

#[test]
fn deeprob_kits_loop_learns() {
    let data = clusters(1, 200);
    let options = FitOptions {
        em: EmOptions { method: Method::EmBlend, init: Init::Random, ..EmOptions::default() },
        batch: BatchSize::Fraction(0.1),
        step_size: Some(0.5),
        ..updates(100)
    };
    let (model, reports, last) = watch(&data, options, None);
    assert_eq!((last.state, last.iteration, last.num_iter), (State::Iterations, 100, Some(100)));
    assert!(reports.iter().all(|report| report.batch_log_likelihood.is_finite()));
    assert_eq!((last.validation_log_likelihood, last.best_iteration), (None, 100));
    // The truth scores -4.95 on average, and independent columns -6.2.
    let score = mean_score(&model, &data);
    assert!(score > -5.5, "{score}");
}

#[test]
fn a_full_batch_is_the_trainers_loop() {
    let data = clusters(2, 40);
    let em = keeping(Method::Em, 0.5);
    let options = FitOptions { em, batch: BatchSize::Fraction(1.0), ..updates(3) };
    let (model, reports, _) = watch(&data, options, None);

    let mut trainer = blockspn::Trainer::new(&untrained(), Some((&data).into()), &em, &device()).unwrap();
    for report in reports {
        check::exact(
            report.batch_log_likelihood,
            trainer.accumulate(&data, None).unwrap(),
            "the batch's mean",
        );
        trainer.update(1.0).unwrap();
    }
    check::near(&all_parameters(&model).concat(), &all_parameters(&trainer.model().unwrap()).concat(), 1e-6);
}

#[test]
fn an_epoch_draws_each_row_once() {
    let model = models::mixture(&[Variable::Categorical(12)], &[1.0], &[1.0; 12]);
    let data = Array2::from_shape_fn((12, 1), |(row, _)| row as u8);
    let (em, batch) = (keeping(Method::EmBlend, 0.0), BatchSize::Rows(4));
    let trained = fitted(&model, &data, FitOptions { em, batch, step_size: Some(0.5), ..updates(3) });
    let mut found = trained.parameters(LEAVES).unwrap();
    found.sort_by(f64::total_cmp);
    // An update makes `p / 2 + 1/8` for its four rows' values and `p / 2` for the others. From 1/12, a value
    // drawn in update `k` of 0, 1, 2 ends at `1/96 + 2^k / 32`.
    let expected: Vec<f64> = (0..12).map(|i| 1.0 / 96.0 + f64::from(1 << (i / 4)) / 32.0).collect();
    check::near(&found, &expected, 1e-6);
}

#[test]
fn row_weights_count_as_repeats() {
    let (data, repeats) = (clusters(3, 30), |row: usize| row % 3);
    let weights: Vec<f64> = (0..30).map(|row| repeats(row) as f64).collect();
    let repeated = data.select(Axis(0), &(0..30).flat_map(|row| vec![row; repeats(row)]).collect::<Vec<_>>());
    let options = || FitOptions { em: keeping(Method::Em, 0.5), step_size: Some(0.7), ..updates(3) };
    let weighted = fitted(&untrained(), &data, FitOptions { row_weights: Some(&weights), ..options() });
    let plain = fitted(&untrained(), &repeated, options());
    check::near(&all_parameters(&weighted).concat(), &all_parameters(&plain).concat(), 1e-4);
}

#[test]
fn validation_picks_the_best_model() {
    // So few rows overfit within a few updates.
    let (data, validation) = (clusters(4, 12), clusters(5, 50));
    let em = EmOptions { pseudocount: Some(0.0), ..EmOptions::default() };
    let (model, reports, last) =
        watch(&data, FitOptions { em, validation: Some((&validation).into()), ..updates(20) }, None);
    let score = |report: &Progress| report.validation_log_likelihood.unwrap();
    let best = reports.iter().max_by(|a, b| score(a).total_cmp(&score(b))).unwrap();
    assert!(best.iteration < 20);
    assert_eq!((last.best_iteration, score(&last)), (best.iteration, score(best)));
    check::exact(mean_score(&model, &validation), score(best), "the returned model's score");
}

#[test]
fn open_ended_training_stops_by_itself() {
    let (model, _, last) = watch(&clusters(6, 150), FitOptions::default(), None);
    assert_eq!((last.state, last.num_iter), (State::Converged, None));
    assert!(last.validation_log_likelihood.is_some() && last.best_iteration <= last.iteration);
    let score = mean_score(&model, &clusters(7, 100));
    assert!(score > -5.5, "{score}");
}

#[test]
fn cancelling_returns_the_latest_model() {
    let data = clusters(8, 40);
    let options = |count| FitOptions { step_size: Some(0.5), ..updates(count) };
    let (model, _, last) = watch(&data, options(1000), Some(3));
    assert_eq!((last.state, last.iteration), (State::Cancelled, 3));
    check::near(
        &all_parameters(&model).concat(),
        &all_parameters(&fitted(&untrained(), &data, options(3))).concat(),
        1e-6,
    );
}

#[test]
fn cancelling_within_an_epoch_still_validates() {
    let (data, validation) = (clusters(9, 100), clusters(10, 20));
    let options =
        FitOptions { batch: BatchSize::Rows(10), validation: Some((&validation).into()), ..updates(100) };
    let (model, _, last) = watch(&data, options, Some(2));
    check::exact(mean_score(&model, &validation), last.validation_log_likelihood.unwrap(), "the last report");
}

#[test]
fn a_time_limit_stops_training() {
    let options = FitOptions { max_seconds: Some(0.02), ..updates(usize::MAX) };
    let (_, reports, last) = watch(&clusters(11, 40), options, None);
    assert_eq!(last.state, State::Time);
    assert!(last.seconds >= 0.02 && reports.iter().rev().skip(1).all(|report| report.seconds < 0.02));
}

#[test]
fn chosen_smoothing_keeps_unseen_values_possible() {
    let (model, seen) =
        (models::small_trees(&[Variable::Categorical(3), Variable::Binomial(4)]), array![[0u8, 0]]);
    let mut streaming = trainer(&model, EmOptions::default());
    streaming.accumulate(&seen, None).unwrap();
    streaming.update(1.0).unwrap();
    for trained in [fitted(&model, &seen, updates(5)), streaming.model().unwrap()] {
        let score = mean_score(&trained, &array![[2u8, 0]]);
        assert!(score > -10.0, "{score}");
    }
}

#[test]
fn options_out_of_range_are_named() {
    let (data, narrow, empty) = (clusters(12, 3), Array2::<f64>::zeros((3, 2)), Array2::<f64>::zeros((0, 3)));
    let cases = [
        ("num_iter", updates(0)),
        ("batch_size", FitOptions { batch: BatchSize::Rows(0), ..updates(1) }),
        ("batch_fraction", FitOptions { batch: BatchSize::Fraction(1.5), ..updates(1) }),
        ("step_size", FitOptions { step_size: Some(0.0), ..updates(1) }),
        ("step_size", FitOptions { step_size: Some(f64::NAN), ..updates(1) }),
        ("max_seconds", FitOptions { max_seconds: Some(-1.0), ..updates(1) }),
        ("pseudocount", FitOptions { em: keeping(Method::Em, f64::INFINITY), ..updates(1) }),
        ("row_weights", FitOptions { row_weights: Some(&[1.0; 2]), ..updates(1) }),
        ("row_weights", FitOptions { row_weights: Some(&[0.0; 3]), ..updates(1) }),
        ("row 1: row_weights", FitOptions { row_weights: Some(&[1.0, f64::NAN, 1.0]), ..updates(1) }),
    ];
    for (name, options) in cases {
        check::refused(fit(&untrained(), &data, options, &device()), ErrorKind::Argument, &[name]);
    }
    for rows in [&narrow, &empty] {
        let options = FitOptions { validation: Some(rows.into()), ..updates(1) };
        check::refused(fit(&untrained(), &data, options, &device()), ErrorKind::Data, &["validation"]);
    }
    check::refused(fit(&untrained(), &empty, updates(1), &device()), ErrorKind::Data, &["no rows"]);
}
