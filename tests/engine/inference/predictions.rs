//! Quantiles and imputation, held to their definitions by the reference's ranges.

use blockspn::{ErrorKind, Model, Variable};
use ndarray::{ArrayView1, array};

use super::ask::{self, Table};
use super::cases::{
    agreeing_columns, all_close, any_column, check_completed, model_of_any_family, rows_for, tolerance_at,
    with_cell,
};
use super::masses::log_mass_of;
use crate::support::reference::{LOG_ZERO, Reference};
use crate::support::{MISSING, check, evaluator, for_random_cases, models};

/// One column given the rest of a row.
struct Cell<'a> {
    model: &'a Model,
    reference: &'a Reference,
    row: ArrayView1<'a, f64>,
    column: usize,
}

impl Cell<'_> {
    fn log_total(&self) -> f64 {
        self.reference.log_likelihood(with_cell(self.row, self.column, MISSING).view())
    }

    fn probability(&self, low: f64, high: f64) -> f64 {
        (log_mass_of(self.reference, self.row, self.column, low, high) - self.log_total()).exp()
    }

    /// `P(cell < x) <= level <= P(cell <= x)`, and `x` is a value of the column.
    fn check_quantile(&self, x: f64, level: f64) {
        let what = format!("{x} at level {level} of column {} in {}", self.column, self.row);
        if self.log_total() == LOG_ZERO {
            return assert!(x.is_nan(), "{what}");
        }
        let step = match self.model.variables()[self.column] {
            Variable::Gaussian => None,
            Variable::Histogram => self.model.bins(self.column).unwrap().step,
            _ => Some(1.0),
        };
        let before = step.map_or(x.next_down(), |step| x - step / 2.0);
        let [below, up_to] = [before, x].map(|high| self.probability(f64::NAN, high));
        let tolerance = level * tolerance_at(self.log_total()) + 1e-7;
        assert!(below - tolerance <= level && level <= up_to + tolerance, "{what}: from {below} to {up_to}");
        assert!(step.is_none() || self.probability(x, x) > 0.0, "{what} is no value of its column");
    }

    fn check_mode(&self, x: f64, values: u32) {
        let probability = |value: f64| self.probability(value, value);
        let best = (0..values).map(f64::from).map(probability).fold(0.0, f64::max);
        assert!(probability(x) >= best - tolerance_at(self.log_total()), "{x} in {}", self.row);
    }
}

#[test]
fn quantiles_have_their_levels() {
    const LEVELS: [f64; 5] = [0.5, 1e-3, 0.97, 0.2, 0.9995];
    for_random_cases(64, |rng| {
        let model = &model_of_any_family(rng);
        let (reference, data) = (&Reference::new(model), rows_for(rng, model));
        let column = any_column(rng, model, |_| true).unwrap();
        let found = ask::quantiles(&mut evaluator(model), &data, column, &LEVELS);
        for (row, found) in data.outer_iter().zip(found.outer_iter()).step_by(4) {
            let cell = Cell { model, reference, row, column };
            found.iter().zip(LEVELS).for_each(|(&x, level)| cell.check_quantile(x, level));
        }
    });
}

#[test]
fn imputing_gives_likeliest_labels_and_median_numbers() {
    for_random_cases(35, |rng| {
        let model = &model_of_any_family(rng);
        let (reference, data) = (&Reference::new(model), rows_for(rng, model));
        let found = ask::imputed(&mut evaluator(model), &data);
        for (row, found) in data.outer_iter().zip(found.outer_iter()).step_by(4) {
            check_completed(reference, row, found);
            for column in (0..row.len()).filter(|&column| row[column].is_nan() && !found[column].is_nan()) {
                let cell = Cell { model, reference, row, column };
                match model.variables()[column] {
                    Variable::Indicator(values) | Variable::Categorical(values) => {
                        cell.check_mode(found[column], values)
                    }
                    _ => cell.check_quantile(found[column], 0.5),
                }
            }
        }
    });
}

#[test]
fn quantiles_reach_far_into_the_tails_and_to_their_ends() {
    let variables = [Variable::Gaussian, Variable::Poisson, Variable::Categorical(4), Variable::Binomial(7)];
    let leaves = [1.7e9, 2.0, 1e6, 0.0, 0.5, 0.5, 0.0, 0.5];
    let mut evaluator = evaluator(&models::mixture(&variables, &[1.0], &leaves));
    let (nothing, infinity) = (Table::from_elem((1, 4), MISSING), f64::INFINITY);
    let mut check = |column, levels: &[f64], expected: &[f64]| {
        all_close(&ask::quantiles(&mut evaluator, &nothing, column, levels), expected);
    };
    let normal_scores = [-infinity, -21.273_453_56, -7.034_483_83, 0.0, 5.997_807_02, infinity];
    check(0, &[0.0, 1e-100, 1e-12, 0.5, 1.0 - 1e-9, 1.0], &normal_scores.map(|z| 1.7e9 + 2.0 * z));
    // By Cornish and Fisher, a Poisson's is the ceiling of `rate + z sqrt(rate) + (z² - 1) / 6 - 1/2`.
    check(1, &[0.0, 0.025, 0.5, 0.975], &[0.0, 998_041.0, 1e6, 1_001_960.0]);
    // The median is the least value that reaches half, and the ends are values that have mass.
    check(2, &[0.0, 0.5, 0.500_001, 1.0], &[1.0, 1.0, 2.0, 2.0]);
    check(3, &[0.0, 0.015, 0.016, 1.0], &[0.0, 0.0, 1.0, 6.0]);
}

#[test]
fn an_impossible_row_has_no_quantiles_and_is_not_filled() {
    let (mut evaluator, nan) = (evaluator(&agreeing_columns()), f64::NAN);
    let data = array![[0.0, 0.0, MISSING], [0.0, 1.0, MISSING], [1.0, MISSING, MISSING]];
    all_close(&ask::quantiles(&mut evaluator, &data, 2, &[0.5]), &[0.0, nan, 1.0]);
    all_close(&ask::imputed(&mut evaluator, &data), &[0.0, 0.0, 0.0, 0.0, 1.0, nan, 1.0, 1.0, 1.0]);
}

#[test]
fn ill_fitting_levels_and_columns_are_refused() {
    let (mut evaluator, data) = (evaluator(&agreeing_columns()), Table::zeros((1, 3)));
    for (column, levels, words) in [
        (0, &[0.5, 1.5][..], "levels[1] is 1.5"),
        (0, &[f64::NAN, 0.5], "levels[0] is NaN"),
        (0, &[0.5], "out"),
        (3, &[0.1, 0.9], "does not exist"),
    ] {
        let refused = evaluator.quantiles(&data, column, levels, &mut Table::zeros((1, 2)));
        check::refused(refused, ErrorKind::Argument, &[words]);
    }
}
