//! Anomaly scores: a cell's against its formula, and a row's by how it ranks.

use blockspn::{ErrorKind, Model, OutOfDomain, Product, Variable, fit};
use ndarray::{Array1, Axis, array};
use rand::RngExt;

use super::ask::{self, Table};
use super::cases::{agreeing_columns, bits, close, with_cell};
use super::masses::log_mass_of;
use crate::support::models::{self, EVERY_FAMILY};
use crate::support::reference::Reference;
use crate::support::tables::{self, normal};
use crate::support::{MISSING, check, cpu, evaluator, rng, updates};

/// The probability of a cell at least as rare as this one, in a column that is no histogram.
fn as_rare(reference: &Reference, variables: &[Variable], column: usize, cell: f64) -> f64 {
    let nothing = Array1::from_elem(variables.len(), MISSING);
    let share = |low, high| log_mass_of(reference, nothing.view(), column, low, high).exp();
    match variables[column] {
        Variable::Indicator(values) | Variable::Categorical(values) => {
            (0..values).map(f64::from).map(|other| share(other, other).min(share(cell, cell))).sum()
        }
        _ => (2.0 * share(f64::NAN, cell).min(share(cell, f64::NAN))).min(1.0),
    }
}

fn log_doubt(log_probability: f64) -> f64 {
    (1.001 - log_probability.exp()).ln()
}

#[test]
fn a_cells_score_is_its_contradiction_plus_its_rarity() {
    let (rng, variables) = (&mut rng(1), &[&EVERY_FAMILY[..], &[Variable::Histogram]].concat());
    let sample = tables::realistic(rng, variables, 200);
    let model = fit(&models::trees(variables, Product::Reduce, 3, 1), &sample, updates(20), &cpu()).unwrap();
    let (reference, nothing) = (Reference::new(&model), Array1::from_elem(variables.len(), MISSING));
    let mut data =
        tables::complete(rng, variables, 40).mapv(|cell| if rng.random_bool(0.2) { MISSING } else { cell });
    (data[(0, 3)], data[(1, 4)], data[(2, 4)]) = (25.0, 12.0, -9.0);

    let (_, found) = ask::anomalies(&mut evaluator(&model), &data);
    for ((i, column), &cell) in data.indexed_iter() {
        let (row, found, what) = (data.row(i), found[(i, column)], format!("row {i}, column {column}"));
        let log = |row, cell| reference.log_likelihood(with_cell(row, column, cell).view());
        let conditional = log(row, cell) - log(row, MISSING);
        let contradiction = log(nothing.view(), cell) - conditional;
        if cell.is_nan() {
            assert!(found.is_nan(), "{what}");
        } else if variables[column] == Variable::Histogram {
            assert!(found.is_finite() && found > contradiction + log_doubt(0.0), "{what}");
        } else {
            let rarity = (1.0 / (200.0 * as_rare(&reference, variables, column, cell))).ln_1p();
            let doubt = if variables[column] == Variable::Gaussian { 0.0 } else { log_doubt(conditional) };
            close(found, contradiction + doubt + rarity, 1e-3, what);
        }
    }
}

#[test]
fn a_histogram_cell_is_as_rare_as_the_bins_beyond_it() {
    // One column contradicts nothing. Each of its values has a bin.
    let data = Table::from_shape_fn((1023, 1), |(row, _)| f64::from((row + 1).ilog2()));
    let model = models::with_bins(&models::small_trees(&[Variable::Histogram]), &data);
    let (reference, nothing) = (Reference::new(&model), array![MISSING]);
    let cells = array![[3.0], [6.0], [8.0], [9.0], [10.0], [14.0], [300.0]];
    let (_, found) = ask::anomalies(&mut evaluator(&model), &cells);
    for (&cell, &found) in cells.iter().zip(&found) {
        let [below, above] = [[f64::NAN, cell], [cell, f64::NAN]]
            .map(|[low, high]| log_mass_of(&reference, nothing.view(), 0, low, high).exp());
        let bin = if cell > 9.0 { [10.0, f64::NAN] } else { [cell; 2] };
        let doubt = log_doubt(log_mass_of(&reference, nothing.view(), 0, bin[0], bin[1]));
        close(found, doubt + (1.0 / (200.0 * (2.0 * below.min(above)).min(1.0))).ln_1p(), 1e-3, cell);
    }
}

/// Columns of every family of number, which all follow one hidden group.
fn grouped(seed: u64, rows: usize) -> Table {
    tables::drawn(seed, rows, |rng| {
        let group = f64::from(rng.random_range(0..3u8));
        let mut near = |spread: f64| 10.0 * group + spread * normal(rng);
        [group, near(1.0), near(1.0).round(), near(0.5), near(2.0).round().abs(), near(1.0).max(0.0)]
    })
}

fn model_of_groups() -> Model {
    use Variable::{Categorical, Gaussian, Histogram, Poisson};
    let variables = [Categorical(3), Histogram, Histogram, Gaussian, Poisson, Histogram];
    fit(&models::trees(&variables, Product::Reduce, 6, 1), &grouped(1, 2000), updates(60), &cpu()).unwrap()
}

fn quantile(scores: &[f64], level: f64) -> f64 {
    let mut sorted = scores.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(level * sorted.len() as f64) as usize]
}

#[test]
fn extreme_and_contradictory_cells_are_blamed_and_their_rows_stand_out() {
    let (mut evaluator, ordinary) = (evaluator(&model_of_groups()), grouped(2, 200));
    let alarm = quantile(&ask::anomalies(&mut evaluator, &ordinary).0, 0.98);
    let usual = array![0.0, 0.3, 0.0, -0.2, 1.0, 0.0];
    // The second of each column's cells would be usual in another group.
    let wrong = [[1.0, 2.0], [-999.0, 20.1], [200.0, 20.0], [-30.0, 20.1], [90.0, 20.0], [-1.0, 20.1]];
    for (column, cells) in wrong.into_iter().enumerate() {
        let [first, second] = cells.map(|cell| with_cell(usual.view(), column, cell));
        let (rows, found) = ask::anomalies(&mut evaluator, &ndarray::stack![Axis(0), first, second]);
        for (score, found) in rows.into_iter().zip(found.outer_iter()) {
            assert!(score > alarm, "column {column}: {score} is below {alarm}");
            assert!(
                (0..6).all(|other| other == column || found[other] < found[column]),
                "column {column}: {found}"
            );
        }
    }
}

#[test]
fn rows_with_many_gaps_rank_neither_first_nor_last() {
    let (mut evaluator, complete, rng) = (evaluator(&model_of_groups()), grouped(2, 400), &mut rng(3));
    let (scores, _) = ask::anomalies(&mut evaluator, &complete);
    let (most_normal, oddest) = (quantile(&scores, 0.1), quantile(&scores, 0.9));
    for rate in [0.5, 0.8, 1.0] {
        let with_gaps = complete.mapv(|cell| if rng.random_bool(rate) { MISSING } else { cell });
        let (scores, _) = ask::anomalies(&mut evaluator, &with_gaps);
        let (low, high) = (quantile(&scores, 0.2), quantile(&scores, 0.8));
        assert!(most_normal < low && high < oddest, "{rate}: {low} to {high}, not {most_normal} to {oddest}");
    }
}

#[test]
fn impossible_rows_and_cells_outside_their_domain_are_the_oddest() {
    let mut evaluator = evaluator(&agreeing_columns());
    let data = array![[0.0, 1.0, 0.0], [0.0, 0.0, 7.0], [0.0, 0.0, 0.0]];
    let mut scores = [0.0; 3];
    check::refused(
        evaluator.anomaly_scores(&data, Some(&mut scores), None),
        ErrorKind::Data,
        &["row 1, column 2"],
    );
    evaluator.set_out_of_domain(OutOfDomain::Impossible);
    let (rows, cells) = ask::anomalies(&mut evaluator, &data);
    assert_eq!([rows[0], rows[1], cells[(0, 0)], cells[(0, 1)], cells[(1, 2)]], [f64::INFINITY; 5]);
    assert!(rows[2].is_finite() && cells.row(2).iter().all(|score| score.is_finite()));

    check::refused(evaluator.anomaly_scores(&data, None, None), ErrorKind::Argument, &["neither"]);
    check::refused(
        evaluator.anomaly_scores(&data, Some(&mut [0.0; 2]), None),
        ErrorKind::Argument,
        &["rows"],
    );
}

#[test]
fn scores_are_measured_against_the_evaluators_present_model() {
    let (data, model) = (array![[0.0, 0.0, 1.0], [1.0, MISSING, 1.0]], agreeing_columns());
    let mut reused = evaluator(&model.with_parameters(models::WEIGHTS, &[0.01, 0.99]).unwrap());
    let earlier = ask::anomalies(&mut reused, &data);
    reused.set_model(&model).unwrap();
    let (found, expected) =
        (ask::anomalies(&mut reused, &data), ask::anomalies(&mut evaluator(&model), &data));
    assert_ne!(earlier.0, expected.0);
    assert_eq!((found.0, bits(&found.1)), (expected.0, bits(&expected.1)));
}
