//! What a histogram makes of a column, judged by its queries alone.

use blockspn::{ErrorKind, HistogramBins, Model, Variable};
use ndarray::{Axis, array, s};
use rand::RngExt;

use super::{OPEN, small};
use crate::inference::ask::{self, Table};
use crate::inference::cases::close;
use crate::support::tables::{self, NUMBERS, normal};
use crate::support::{MISSING, Rng, architecture, check, evaluator, mean_score, models, scores};

fn column(rows: usize, cell: impl Fn(&mut Rng) -> f64) -> Table {
    tables::drawn(rows as u64, rows, |rng| [cell(rng)])
}

fn bins_of(data: &Table) -> HistogramBins {
    models::with_bins(&models::small_trees(&[Variable::Histogram]), data).bins(0).unwrap()
}

/// A model of each kind of number, and of columns that have next to no values.
fn every_kind() -> Vec<Model> {
    let few = [array![[0.3]], array![[-1.0], [0.0]], Table::from_elem((50, 1), 7.5), Table::zeros((50, 1))];
    NUMBERS
        .iter()
        .map(|kind| column(500, |rng| kind(normal(rng))))
        .chain(few)
        .map(|data| small(&data))
        .collect()
}

/// A distribution as points with masses, from its likelihoods. Between its edges, spikes and zero, a density is
/// integrated by the midpoint rule. Distances in the tails are `scale (1 / t - 1)` for evenly spaced `t`.
fn points(model: &Model) -> Vec<(f64, f64)> {
    const STEPS: u32 = 1000;
    let HistogramBins { mut edges, step } = model.bins(0).unwrap();
    let mut points: Vec<(f64, f64)> = Vec::new();
    if let Some(step) = step {
        points.extend((-3000..=3000).map(|k| (edges[0] + (f64::from(k) + 0.5) * step, 1.0)));
    } else {
        // The file has the edges within the bins too.
        let mut layout = architecture::of(model)["histograms"][0]["bins"].take();
        edges = serde_json::from_value(layout["edges"].take()).unwrap();
        let scales = ["lower_tail", "upper_tail"].map(|tail| layout[tail]["scale"].as_f64().unwrap());
        let (least, most) = (edges[0], edges[edges.len() - 1]);
        for pair in edges.windows(2) {
            // Two points, placed as by Gauss, give a uniform piece its mean and variance.
            let (middle, length) = (pair[0].midpoint(pair[1]), pair[1] - pair[0]);
            let weight = if length > 0.0 { length / 2.0 } else { 0.5 };
            points.extend([-1.0, 1.0].map(|side| (middle + side * length / 12f64.sqrt(), weight)));
        }
        let width = 1.0 / f64::from(STEPS);
        for t in (0..STEPS).map(|step| (f64::from(step) + 0.5) * width) {
            let (distance, weight) = (1.0 / t - 1.0, width / (t * t));
            points.push((least.min(0.0) - scales[0] * distance, scales[0] * weight));
            points.push((most + scales[1] * distance, scales[1] * weight));
            points.extend((least > 0.0).then_some((t * least, width * least)));
        }
    }
    let cells = Table::from_shape_fn((points.len(), 1), |(row, _)| points[row].0);
    points.iter().zip(scores(model, &cells)).map(|(&(x, weight), log)| (x, weight * log.exp())).collect()
}

#[test]
fn new_rows_of_a_smooth_column_score_nearly_as_under_the_truth() {
    let new_rows = column(5001, normal);
    let truth = -0.5 * (new_rows.mapv(|cell| cell * cell).mean().unwrap() + std::f64::consts::TAU.ln());
    for (rows, allowed_loss) in [(1000, 0.045), (10_000, 0.02)] {
        let loss = truth - mean_score(&small(&column(rows, normal)), &new_rows);
        assert!(loss < allowed_loss, "{rows} rows: {loss}");
    }
}

#[test]
fn the_mass_sums_to_one_and_gives_the_moments() {
    for (kind, model) in every_kind().iter().enumerate() {
        let points = points(model);
        let mean_of = |of: &dyn Fn(f64) -> f64| points.iter().map(|&(x, mass)| mass * of(x)).sum::<f64>();
        close(mean_of(&|_| 1.0), 1.0, 2e-5, format_args!("the mass of kind {kind}"));
        let (means, variances) = ask::moments(&mut evaluator(model), &array![[MISSING]]);
        let (mean, variance) = (means[(0, 0)], variances[(0, 0)]);
        close(mean_of(&|x| x), mean, 1e-3 * variance.sqrt() + 1e-6, format_args!("the mean of kind {kind}"));
        // A tail's variance converges only as the reciprocal of the distance.
        close(
            mean_of(&|x| (x - mean).powi(2)),
            variance,
            0.02 * variance,
            format_args!("the variance of kind {kind}"),
        );
    }
}

#[test]
fn ranges_quantiles_and_samples_agree() {
    const DRAWS: usize = 2000;
    const LEVELS: [f64; 7] = [1e-4, 0.02, 0.3, 0.5, 0.81, 0.99, 0.9999];
    for (kind, model) in every_kind().iter().enumerate() {
        let (mut evaluator, step) = (evaluator(model), model.bins(0).unwrap().step);
        let drawn = ask::samples(&mut evaluator, None, 1, DRAWS);
        let quantiles = ask::quantiles(&mut evaluator, &array![[MISSING]], 0, &LEVELS);
        for (&x, level) in quantiles.iter().zip(LEVELS) {
            let gap = step.map_or(1e-6 * x.abs() + 1e-9, |step| step / 2.0);
            let ranges = [[OPEN, x - gap], [OPEN, x], [x + gap, OPEN]];
            let [below, up_to, above] = ask::shares(&mut evaluator, 0, &ranges)[..] else { unreachable!() };
            let what = format!("kind {kind}, {x} at level {level}");
            assert!(below <= level * 1.00001 && level <= up_to * 1.00001, "{what}: from {below} to {up_to}");
            close(up_to + above, 1.0, 1e-4, &what);
            let count = drawn.iter().filter(|&&cell| cell <= x).count() as f64;
            let deviation = (DRAWS as f64 * up_to * above).sqrt();
            close(count, DRAWS as f64 * up_to, 4.5 * deviation + 2.0, what);
        }
    }
}

#[test]
fn any_number_has_a_finite_score_that_falls_with_its_distance() {
    let tiny =
        [small(&column(200, |rng| 1e-300 * rng.random::<f64>())), small(&Table::from_elem((9, 1), 1e-290))];
    for (kind, model) in every_kind().iter().chain(&tiny).enumerate() {
        for side in [-1.0, 1.0] {
            let cells = array![[1e4], [1e5], [1e15], [1e40], [1e75]] * side + 1.0;
            let scores = scores(model, &cells);
            assert!(
                scores.is_sorted_by(|near, far| near > far) && scores[4].is_finite(),
                "kind {kind}: {scores:?}"
            );
        }
    }
}

#[test]
fn only_log_densities_depend_on_units() {
    // A real column, one that is often zero, and one on a lattice.
    let draw = |seed, rows| {
        tables::drawn(seed, rows, |rng| {
            let z = normal(rng);
            [z + normal(rng) / 2.0, (z + normal(rng)).max(0.0), (3.0 * z).round()]
        })
    };
    let (data, mut test) = (draw(1, 400), draw(2, 20));
    test[(0, 0)] = 40.0;
    let mut with_gaps = test.clone();
    (0..20).for_each(|row| with_gaps[(row, row % 3)] = MISSING);
    let answers = |unit: f64| {
        let (mut evaluator, test, with_gaps) =
            (evaluator(&small(&(&data * unit))), &test * unit, &with_gaps * unit);
        let densities = test.outer_iter().map(|row| if row[1] > 0.0 { 2.0 } else { 1.0 });
        let logs = evaluator.log_likelihood(&test).unwrap().into_iter().zip(densities);
        let (rows, cells) = ask::anomalies(&mut evaluator, &with_gaps);
        let (means, variances) = ask::moments(&mut evaluator, &with_gaps);
        let values = [
            means,
            variances.mapv(f64::sqrt),
            ask::imputed(&mut evaluator, &with_gaps),
            ask::mpe(&mut evaluator, &with_gaps),
            ask::quantiles(&mut evaluator, &test, 0, &[0.001, 0.7]),
            ask::samples(&mut evaluator, None, 1, 20),
        ];
        let mut answers = vec![
            logs.map(|(log, densities)| log + densities * unit.ln()).collect(),
            ask::interval(&mut evaluator, &(&test - 0.7 * unit), &with_gaps, None),
            rows,
            cells.into_iter().filter(|score| !score.is_nan()).collect(),
        ];
        answers.extend(values.map(|table| table.iter().map(|value| value / unit).collect::<Vec<_>>()));
        answers
    };
    let expected = answers(1.0);
    for unit in [1e-30, 1e-9, 0.01, 2.54, 1e12] {
        for (query, (found, expected)) in answers(unit).iter().zip(&expected).enumerate() {
            for (&found, &expected) in found.iter().zip(expected) {
                close(found, expected, 1e-3, format_args!("query {query} in units of {unit}"));
            }
        }
    }
}

#[test]
fn a_step_is_found_through_rounding_and_stray_cells() {
    for (origin, step) in
        [(0.0, 1.0), (0.0, 0.01), (0.5, 1.0), (3.0, 5.0), (0.0, 0.25), (0.0, 1.0 / 60.0), (-7.0, 2.54)]
    {
        let exact = column(3000, |rng| origin + step * (30.0 * normal(rng)).round());
        let mut with_strays = exact.clone();
        with_strays.slice_mut(s![..3, 0]).assign(&(array![0.123_456_7, 7.654_321, -3.271_828] * step));
        for data in [exact.mapv(|cell| f64::from(cell as f32)), with_strays, exact] {
            close(bins_of(&data).step.unwrap_or(0.0), step, 1e-6 * step, "the step");
        }
    }
}

#[test]
fn no_step_is_found_where_there_is_none() {
    let kinds: [fn(&mut Rng) -> f64; 9] = [
        normal,
        |rng| (5.0 * normal(rng)).exp(),
        |rng| normal(rng).max(0.0),
        // Floats are themselves evenly spaced, within each power of two.
        |rng| f64::from(rng.random_range(1000.0..1001.0f32)),
        |rng| rng.random_range(1.7e9..1.7e9 + 100.0),
        // All of these are as near to a whole number as rounding could have left them.
        |rng| 1e-9 * normal(rng),
        |rng| if rng.random_bool(0.1) { -999.0 } else { 1e-12 * normal(rng) },
        |rng| 1e9 + 0.01 * normal(rng),
        // Whole numbers are only half of this column.
        |rng| if rng.random() { (9.0 * normal(rng)).round() } else { 9.0 * normal(rng) },
    ];
    for (kind, cell) in kinds.into_iter().enumerate() {
        for rows in [30, 300, 10_000] {
            assert_eq!(bins_of(&column(rows, cell)).step, None, "kind {kind} in {rows} rows");
        }
    }
}

#[test]
fn a_cell_is_on_its_lattice_as_an_f32_too_and_unlikely_off_it() {
    let model = small(&column(1000, |rng| (100.0 + 5.0 * normal(rng)).round() / 100.0));
    let mut evaluator = evaluator(&model);
    let [on, rounded, off] = scores(&model, &array![[1.03], [f64::from(1.03f32)], [1.032]])[..] else {
        unreachable!()
    };
    check::near(&[rounded, off], &[on, on + 1e-6f64.ln()], 1e-5);
    let ranges = [[1.03, 1.03], [f64::from(1.03f32); 2], [1.021, 1.039], [1.031, 1.039]];
    check::near(&ask::shares(&mut evaluator, 0, &ranges), &[on.exp(), on.exp(), on.exp(), 0.0], 1e-6);
    // Samples are the very f64s that their decimals are read as.
    let drawn = ask::samples(&mut evaluator, None, 1, 500);
    assert!(drawn.iter().all(|cell| format!("{cell:.2}").parse() == Ok(*cell)));
}

#[test]
fn a_model_keeps_no_cell_that_only_one_or_two_rows_hold() {
    for rows in [1, 2, 5, 40, 1000] {
        let once = column(rows, |rng| (2.0 * normal(rng)).exp());
        for data in [ndarray::concatenate![Axis(0), once, once], once] {
            let bins = architecture::of(&small(&data))["histograms"][0]["bins"].take();
            let edges: Vec<f64> = serde_json::from_value(bins["edges"].clone()).unwrap();
            assert!(edges.iter().all(|edge| data.iter().all(|cell| cell != edge)), "{} rows", data.nrows());
        }
    }
}

#[test]
fn only_a_histogram_has_bins_and_only_once_it_has_seen_cells() {
    let model = models::small_trees(&[Variable::Histogram, Variable::Gaussian]);
    assert_eq!(model.bins(0).unwrap(), HistogramBins::default());
    check::refused(model.bins(1), ErrorKind::Argument, &["only a histogram has bins"]);
    check::refused(model.bins(2), ErrorKind::Argument, &["does not exist"]);
    let data = Table::from_shape_fn((90, 1), |(row, _)| (row % 3 + 7) as f64);
    assert_eq!(bins_of(&data), HistogramBins { edges: vec![6.5, 7.5, 8.5, 9.5], step: Some(1.0) });
}
