//! Workers on threads, which must train as one process does and must never be left waiting.

use std::ops::ControlFlow;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use blockspn::{
    BatchSize, EmOptions, ErrorKind, FitOptions, Method, Model, Result, State, Team, Trainer, Variable, fit,
};
use ndarray::{Array2, ArrayView2, s};

use crate::support::models::{EVERY_FAMILY, small_trees};
use crate::support::{MISSING, all_parameters, architecture, check, device, fitted, rng, tables, updates};

/// Unequal shards, one of them empty.
const SHARDS: [std::ops::Range<usize>; 3] = [0..70, 70..70, 70..300];

#[derive(Default)]
struct Exchange {
    /// Each worker's arrays so far.
    sent: Mutex<[Vec<Vec<f64>>; 3]>,
    changed: Condvar,
}

fn allreduce(exchange: &Exchange, rank: usize, values: &mut [f64]) -> std::result::Result<(), String> {
    let mut sent = exchange.sent.lock().unwrap();
    let call = sent[rank].len();
    sent[rank].push(values.to_vec());
    exchange.changed.notify_all();
    let is_early = |sent: &mut [Vec<Vec<f64>>; 3]| sent.iter().any(|own| own.len() <= call);
    let (sent, wait) = exchange.changed.wait_timeout_while(sent, Duration::from_secs(120), is_early).unwrap();
    assert!(!wait.timed_out(), "worker {rank} was left waiting");
    assert!(sent.iter().all(|own| own[call].len() == values.len()), "the workers are out of step");
    values.iter_mut().enumerate().for_each(|(i, value)| *value = sent.iter().map(|own| own[call][i]).sum());
    Ok(())
}

fn on_workers<T: Send>(work: impl Fn(usize, Team) -> T + Sync) -> [T; 3] {
    on_workers_as(|rank| (rank as u32, 3), work)
}

fn on_workers_as<T: Send>(claim: fn(usize) -> (u32, u32), work: impl Fn(usize, Team) -> T + Sync) -> [T; 3] {
    let (exchange, work) = (Arc::new(Exchange::default()), &work);
    std::thread::scope(|scope| {
        let start = |rank| {
            let (exchange, (claimed, size)) = (exchange.clone(), claim(rank));
            scope.spawn(move || {
                work(
                    rank,
                    Team::new(claimed, size, Box::new(move |values| allreduce(&exchange, rank, values))),
                )
            })
        };
        [0, 1, 2].map(start).map(|thread| thread.join().unwrap())
    })
}

fn setting() -> (Model, Array2<f64>) {
    (small_trees(&EVERY_FAMILY), tables::complete(&mut rng(1), &EVERY_FAMILY, 300))
}

fn shard(data: &Array2<f64>, rank: usize) -> ArrayView2<'_, f64> {
    data.slice(s![SHARDS[rank].clone(), ..])
}

#[track_caller]
fn all_equal(models: [Model; 3], alone: &Model, tolerance: f64) {
    assert!(models.iter().all(|model| model.to_bytes().unwrap() == models[0].to_bytes().unwrap()));
    check::near(&all_parameters(&models[0]).concat(), &all_parameters(alone).concat(), tolerance);
}

#[track_caller]
fn all_refused<T>(results: [Result<T>; 3], kind: ErrorKind, parts: &[&str]) {
    results.into_iter().for_each(|result| drop(check::refused(result, kind, parts)));
}

#[test]
fn workers_train_as_one_process_does() {
    let (model, data) = setting();
    for (method, batch, tolerance) in [
        (Method::Em, BatchSize::Fraction(1.0), 1e-5),
        (Method::Em, BatchSize::Rows(40), 1e-4),
        (Method::HardEm, BatchSize::Fraction(1.0), 1e-5),
        (Method::Discriminative, BatchSize::Rows(40), 2e-3),
    ] {
        let em = EmOptions { method, target_column: Some(1), dropout: Some(0.0), ..Default::default() };
        let options = || FitOptions { em, batch, ..updates(5) };
        let models =
            on_workers(|rank, team| fitted(&model, shard(&data, rank), FitOptions { team, ..options() }));
        all_equal(models, &fitted(&model, &data, options()), tolerance);
    }
}

#[test]
fn workers_draw_weighted_rows_as_one_process_does() {
    let (model, data) = setting();
    let weights: Vec<f64> = (0..300).map(|row| if row < 70 { 1.0 } else { f64::from(row % 4) }).collect();
    let options = |weights| FitOptions { row_weights: weights, batch: BatchSize::Rows(40), ..updates(5) };
    let models = on_workers(|rank, team| {
        let own = (rank == 2).then(|| &weights[SHARDS[rank].clone()]);
        fitted(&model, shard(&data, rank), FitOptions { team, ..options(own) })
    });
    all_equal(models, &fitted(&model, &data, options(Some(&weights))), 1e-4);
}

#[test]
fn workers_stop_early_together_on_held_out_or_given_rows() {
    let (model, data) = setting();
    let validation = tables::complete(&mut rng(2), &EVERY_FAMILY, 40);
    for given in [None, Some(&validation)] {
        let options = |given: Option<_>| FitOptions {
            validation: given.map(blockspn::Data::from),
            ..Default::default()
        };
        let models = on_workers(|rank, team| {
            fitted(&model, shard(&data, rank), FitOptions { team, ..options(given.filter(|_| rank == 1)) })
        });
        all_equal(models, &fitted(&model, &data, options(given)), 1e-3);
    }
}

#[test]
fn workers_trainers_update_as_one() {
    let (model, data) = setting();
    let train = |rows: ArrayView2<f64>, team| {
        let mut trainer =
            Trainer::with_team(&model, Some(rows.into()), &EmOptions::default(), &device(), team).unwrap();
        for _ in 0..3 {
            for piece in rows.axis_chunks_iter(ndarray::Axis(0), 100) {
                trainer.accumulate(piece, None).unwrap();
            }
            trainer.update(0.5).unwrap();
        }
        trainer
    };
    let models = on_workers(|rank, team| {
        let mut trainer = train(shard(&data, rank), team);
        check::refused(
            trainer.update([0.5, 0.5, 0.25][rank]),
            ErrorKind::Argument,
            &["0 and 2", "step_size"],
        );
        check::refused(trainer.update([0.5, 7.0, 0.5][rank]), ErrorKind::Argument, &["step_size is 7"]);
        trainer.model().unwrap()
    });
    all_equal(models, &train(data.view(), Team::default()).model().unwrap(), 1e-5);
}

#[test]
fn workers_place_the_bins_that_one_process_does() {
    let variables = [Variable::Histogram, Variable::Categorical(3), Variable::Histogram, Variable::Histogram];
    let (model, mut data) = (small_trees(&variables), tables::realistic(&mut rng(1), &variables, 300));
    // Only the first worker sees a negative cell in one column, and only the last sees another column at all.
    data.column_mut(2).mapv_inplace(f64::abs);
    data[(5, 2)] = -1.0;
    data.slice_mut(s![SHARDS[0].clone(), 3]).fill(MISSING);
    let weights: Vec<f64> = (0..300).map(|row| f64::from(row % 3) / 4.0).collect();
    for (method, weights) in
        [(Method::Em, None), (Method::Em, Some(&weights)), (Method::Discriminative, None)]
    {
        let em = EmOptions { method, target_column: Some(1), dropout: Some(0.0), ..Default::default() };
        let options = |rows: std::ops::Range<usize>| FitOptions {
            em,
            row_weights: weights.map(|all| &all[rows]),
            batch: BatchSize::Rows(60),
            ..updates(3)
        };
        let models = on_workers(|rank, team| {
            fitted(&model, shard(&data, rank), FitOptions { team, ..options(SHARDS[rank].clone()) })
        });
        let alone = fitted(&model, &data, options(0..300));
        assert_eq!(architecture::of(&models[0]), architecture::of(&alone));
        all_equal(models, &alone, if method == Method::Em { 1e-4 } else { 2e-3 });
    }
}

#[test]
fn all_workers_measure_a_constant_column_again_when_one_sees_it_vary() {
    let model = small_trees(&[Variable::Histogram, Variable::Gaussian]);
    let (constant, varying) = (Array2::from_elem((20, 2), 5.0), tables::clusters(&mut rng(1), 100, 2));
    let train = |has_rows: bool, team| {
        let mut trainer = Trainer::with_team(
            &model,
            has_rows.then(|| (&constant).into()),
            &EmOptions::default(),
            &device(),
            team,
        )
        .unwrap();
        for _ in 0..2 {
            if has_rows {
                trainer.accumulate(&varying, None).unwrap();
            }
            trainer.update(0.5).unwrap();
        }
        trainer.model().unwrap()
    };
    let alone = train(true, Team::default());
    assert!(alone.bins(0).unwrap().edges.len() > 10);
    all_equal(on_workers(|rank, team| train(rank == 2, team)), &alone, 1e-5);
}

#[test]
fn one_workers_mistake_is_everyones_error() {
    let (model, mut data) = setting();
    let train =
        |model: &Model, data: &Array2<f64>, rank, options| fit(model, shard(data, rank), options, &device());
    let other = fitted(&model, &data, updates(1));
    let results = on_workers(|rank, team| {
        train([&model, &other, &model][rank], &data, rank, FitOptions { team, ..updates(2) })
    });
    all_refused(results, ErrorKind::Argument, &["workers 0 and 1 differ in their model"]);
    let results =
        on_workers(|rank, team| train(&model, &data, rank, FitOptions { team, ..updates(2 + rank / 2) }));
    all_refused(results, ErrorKind::Argument, &["workers 0 and 2 differ in their options"]);

    let plainly =
        |data: &Array2<f64>, rank, team| train(&model, data, rank, FitOptions { team, ..updates(2) });
    let results =
        on_workers_as(|rank| (rank as u32, [3, 3, 4][rank]), |rank, team| plainly(&data, rank, team));
    all_refused(results, ErrorKind::Argument, &["num_workers is 4"]);
    let results = on_workers_as(|rank| (rank.min(1) as u32, 3), |rank, team| plainly(&data, rank, team));
    all_refused(results, ErrorKind::Argument, &["several workers have rank 1"]);

    data[(75, 1)] = 9.0;
    let [first, second, third] = on_workers(|rank, team| plainly(&data, rank, team));
    assert_eq!(check::refused(third, ErrorKind::Data, &["row 5, column 1"]).row(), Some(5));
    for bystander in [first, second] {
        assert_eq!(check::refused(bystander, ErrorKind::Data, &["worker 2: row 5, column 1"]).row(), None);
    }
}

#[test]
fn one_workers_cancellation_or_time_limit_stops_all() {
    let (model, data) = setting();
    for (cancelled, max_seconds, expected) in
        [(3, None, (3, State::Cancelled)), (0, Some(1e-9), (1, State::Time))]
    {
        let endings = on_workers(|rank, team| {
            let mut last = None;
            let mut report = |progress: &blockspn::Progress| {
                last = Some((progress.iteration, progress.state));
                if rank == 1 && progress.iteration == cancelled {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            };
            let max_seconds = max_seconds.filter(|_| rank == 2);
            fitted(
                &model,
                shard(&data, rank),
                FitOptions { team, max_seconds, progress: Some(&mut report), ..updates(50) },
            );
            last
        });
        assert_eq!(endings, [Some(expected); 3]);
    }
}

#[test]
fn a_failed_allreduce_is_reported() {
    let (model, data) = setting();
    let team =
        Team::new(0, 1, Box::new(|values| if values.len() < 50 { Ok(()) } else { Err("too long".into()) }));
    check::refused(
        fit(&model, &data, FitOptions { team, ..updates(2) }, &device()),
        ErrorKind::Callback,
        &["too long"],
    );
}
