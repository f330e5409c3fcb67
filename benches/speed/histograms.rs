//! Damaged rows beside ordinary ones on a default model, and histogram leaves beside Gaussian ones.

use std::time::{Duration, Instant};

use blockspn::Product::{Permute, Reduce};
use blockspn::Structure::{HiddenChowLiu, RandomTrees};
use blockspn::{DeviceOptions, Evaluator, FitOptions, Model, Result, StructureOptions, Variable, fit, learn};
use ndarray::{Array2, Axis};
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

const COLUMNS: usize = 12;
const TRAINING_ROWS: usize = 8192;
const BATCH: usize = 2048;
/// The rows that are scored one at a time.
const SINGLE_ROWS: usize = 256;

pub fn report(device: &DeviceOptions) -> Result<()> {
    let rng = &mut Xoshiro256PlusPlus::seed_from_u64(0);
    let (training, rows) = (table(TRAINING_ROWS, rng), table(BATCH, rng));
    report_damage(&training, &rows, rng, device)?;
    report_leaves(&training, &rows, device)
}

/// Smooth, skewed, whole, rounded and mostly zero columns, each close to the one before it.
fn table(rows: usize, rng: &mut Xoshiro256PlusPlus) -> Array2<f64> {
    let mut cause = 0.0_f64;
    Array2::from_shape_fn((rows, COLUMNS), |(_, column)| {
        let noise: f64 = rng.sample(StandardNormal);
        cause = if column == 0 { noise } else { 0.9 * cause + 0.436 * noise };
        match column % 6 {
            0 => cause,
            1 => 1e4 * cause.exp(),
            2 => (40.0 + 10.0 * cause).round(),
            3 => (650.0 + 20.0 * cause).round() / 10.0,
            4 => (1e3 * (cause - 1.0)).max(0.0),
            _ => 2e-3 + 1e-4 * cause,
        }
    })
}

fn report_damage(
    training: &Array2<f64>,
    rows: &Array2<f64>,
    rng: &mut Xoshiro256PlusPlus,
    device: &DeviceOptions,
) -> Result<()> {
    let variables = [Variable::Histogram; COLUMNS];
    let model = learn(&variables, training, &StructureOptions::default(), FitOptions::default(), device)?;
    let (mut sentinel, mut tenfold, mut shuffled) = (rows.clone(), rows.clone(), rows.clone());
    for row in 0..BATCH {
        sentinel[(row, rng.random_range(0..COLUMNS))] = -999.0;
        tenfold[(row, rng.random_range(0..COLUMNS))] *= 10.0;
    }
    for mut column in shuffled.columns_mut() {
        let mut cells = column.to_vec();
        cells.shuffle(rng);
        column.iter_mut().zip(cells).for_each(|(cell, other)| *cell = other);
    }
    let mut swapped = rows.clone();
    for mut row in swapped.rows_mut() {
        row.as_slice_mut().expect("a row is contiguous").shuffle(rng);
    }
    let cases = [
        ("ordinary", rows),
        ("one cell of -999", &sentinel),
        ("one cell ten times too large", &tenfold),
        ("all cells ten times too large", &(rows * 10.0)),
        ("each column shuffled", &shuffled),
        ("cells in the wrong columns", &swapped),
    ];

    let (evaluator, mut scores) = (&mut Evaluator::new(&model, device)?, vec![0.0; BATCH]);
    let scoring =
        least_seconds(cases.len(), |case| evaluator.log_likelihood_into(cases[case].1, &mut scores))?;
    let anomalies =
        least_seconds(cases.len(), |case| evaluator.anomaly_scores(cases[case].1, Some(&mut scores), None))?;
    println!(
        "A default model of {} parameters takes {:.1} µs to score an ordinary row, and {:.1} µs for its anomaly score.\n",
        model.num_parameters(),
        scoring[0] * 1e6 / BATCH as f64,
        anomalies[0] * 1e6 / BATCH as f64
    );
    println!("| Time over an ordinary row's | Scoring | Anomaly scores |\n|---|---|---|");
    for (case, (name, _)) in cases.iter().enumerate().skip(1) {
        println!("| {name} | {:.2} | {:.2} |", scoring[case] / scoring[0], anomalies[case] / anomalies[0]);
    }
    Ok(())
}

fn report_leaves(training: &Array2<f64>, rows: &Array2<f64>, device: &DeviceOptions) -> Result<()> {
    println!("\n| Time with histograms over that with Gaussians | A batch | One row |\n|---|---|---|");
    for (name, structure, product, repetitions, width) in [
        ("Chow-Liu trees", HiddenChowLiu, Reduce, 1, 8),
        ("Chow-Liu trees", HiddenChowLiu, Reduce, 1, 32),
        ("Chow-Liu trees", HiddenChowLiu, Reduce, 8, 32),
        ("Chow-Liu trees", HiddenChowLiu, Reduce, 1, 128),
        ("random trees", RandomTrees, Permute, 8, 8),
    ] {
        let name = format!("{name} {COLUMNS}, {repetitions}, {width}");
        let (repetitions, width) = (Some(repetitions), Some(width));
        let options = StructureOptions { structure, product, repetitions, width, ..Default::default() };
        let trained = |leaf| {
            let model = Model::for_data(&[leaf; COLUMNS], training, &options)?;
            let options = FitOptions { num_iter: Some(100), ..Default::default() };
            Evaluator::new(&fit(&model, training, options, device)?, device)
        };
        let (mut evaluators, mut scores) =
            ([trained(Variable::Histogram)?, trained(Variable::Gaussian)?], vec![0.0; BATCH]);
        let batch = least_seconds(2, |leaf| evaluators[leaf].log_likelihood_into(rows, &mut scores))?;
        let single = least_seconds(2, |leaf| {
            let mut rows = rows.axis_chunks_iter(Axis(0), 1).take(SINGLE_ROWS);
            rows.try_for_each(|row| evaluators[leaf].log_likelihood_into(row, &mut scores))
        })?;
        println!("| {name} | {:.2} | {:.2} |", batch[0] / batch[1], single[0] / single[1]);
    }
    Ok(())
}

/// The least time of each of some cases. They take turns, so that other work on the machine slows all alike.
fn least_seconds(cases: usize, mut call: impl FnMut(usize) -> Result<()>) -> Result<Vec<f64>> {
    let (mut least, mut rounds) = (vec![f64::INFINITY; cases], 0);
    let end = Instant::now() + Duration::from_secs(3);
    while rounds < 20 || Instant::now() < end {
        for (case, least) in least.iter_mut().enumerate() {
            let start = Instant::now();
            call(case)?;
            *least = least.min(start.elapsed().as_secs_f64());
        }
        rounds += 1;
    }
    Ok(least)
}
