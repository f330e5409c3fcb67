//! Range queries on whole circuits.

use blockspn::{ErrorKind, Evaluator, Model, Variable};
use ndarray::{Array1, array};
use rand::RngExt;

use super::ask::{self, Table};
use super::cases::{FAR, agreeing_columns, all_close, close, model_of_any_family, tolerance_at};
use super::masses::{self, Range};
use crate::support::reference::{LOG_ZERO, Reference, log_sum};
use crate::support::structures::{any_model, finite_model, pick};
use crate::support::{MISSING, Rng, check, evaluator, for_random_cases, models, tables};

const OPEN: f64 = f64::NAN;

pub struct Queries {
    lower: Table,
    upper: Table,
    weights: Option<Table>,
}

impl Queries {
    pub fn random(rng: &mut Rng, model: &Model) -> Self {
        let (variables, rows, open) = (model.variables(), pick(rng, &[1, 3, 17, 40]), pick(rng, &[0.2, 0.7]));
        let centres = tables::complete(rng, variables, rows);
        let [mut lower, mut upper] = [-1.0, 1.0].map(|side| {
            centres.mapv(|centre| match rng.random_bool(open) {
                true => pick(rng, &[OPEN, OPEN, side * f64::INFINITY]),
                false => centre + side * pick(rng, &[0.0, 1e-6, 0.5, 1.0, 2.5, 30.0]),
            })
        });
        // Some rows are empty, and some lie so far out that they take the f64 path.
        for row in 0..rows {
            let column = rng.random_range(0..variables.len());
            if rng.random_bool(0.25) {
                (lower[(row, column)], upper[(row, column)]) = (FAR, pick(rng, &[OPEN, FAR + 1.0, 0.0]));
            }
        }
        let values = variables.iter().filter_map(|variable| variable.num_values()).sum::<u32>() as usize;
        let weights = rng.random::<bool>().then(|| {
            Table::from_shape_simple_fn((rows, values), || {
                pick(rng, &[0.0, 1e-60, 0.3, 1.0, 1.0, 1.0, 7.0, 1e60])
            })
        });
        Self { lower, upper, weights }
    }

    fn ranges(&self, variables: &[Variable], row: usize) -> Vec<Range<'_>> {
        let mut weights = self.weights.as_ref().map_or(&[][..], |all| all.row(row).to_slice().unwrap());
        let range = |(column, variable): (usize, &Variable)| Range {
            weights: weights.split_off(..variable.num_values().unwrap_or(0) as usize).unwrap_or_default(),
            ..Range::new(self.lower[(row, column)], self.upper[(row, column)])
        };
        variables.iter().enumerate().map(range).collect()
    }

    fn compare(&self, evaluator: &mut Evaluator, truth: impl Fn(Vec<Range>) -> f64) {
        let found = ask::interval(evaluator, &self.lower, &self.upper, self.weights.as_ref());
        for (row, found) in found.into_iter().enumerate() {
            let what = format!("{} to {}", self.lower.row(row), self.upper.row(row));
            check::exact(found, truth(self.ranges(evaluator.model().variables(), row)), what);
        }
    }

    pub fn check(&self, evaluator: &mut Evaluator) {
        let (reference, nothing) =
            (Reference::new(evaluator.model()), Array1::from_elem(self.lower.ncols(), MISSING));
        self.compare(evaluator, |ranges| {
            masses::log_mass(&reference, nothing.view(), &ranges.into_iter().map(Some).collect::<Vec<_>>())
        });
    }
}

#[test]
fn a_range_matches_enumeration() {
    for_random_cases(33, |rng| {
        let model = finite_model(rng);
        let (reference, states) = (Reference::new(&model), tables::all_states(model.variables()));
        let logs: Vec<f64> = states.outer_iter().map(|state| reference.log_likelihood(state)).collect();
        Queries::random(rng, &model).compare(&mut evaluator(&model), |ranges| {
            log_sum(logs.iter().enumerate().map(|(state, log)| {
                log + ranges
                    .iter()
                    .zip(states.row(state))
                    .map(|(range, &cell)| range.log_weight(cell))
                    .sum::<f64>()
            }))
        });
    });
}

#[test]
fn a_range_matches_quadrature() {
    for_random_cases(50, |rng| {
        let model = any_model(rng);
        Queries::random(rng, &model).check(&mut evaluator(&model));
    });
}

#[test]
fn a_range_given_cells_matches_the_reference() {
    for_random_cases(52, |rng| {
        let model = model_of_any_family(rng);
        let (reference, queries) = (Reference::new(&model), Queries::random(rng, &model));
        let Queries { lower, upper, weights } = &queries;
        let given = tables::messy(rng, model.variables(), lower.nrows())
            .mapv(|cell| if rng.random() { cell } else { MISSING });
        let found = ask::interval_given(&mut evaluator(&model), lower, upper, weights.as_ref(), &given);
        for (i, row) in given.outer_iter().enumerate() {
            let all = || queries.ranges(model.variables(), i).into_iter().zip(row);
            let of_missing: Vec<_> = all().map(|(range, cell)| cell.is_nan().then_some(range)).collect();
            let of_given: f64 =
                all().filter(|(_, cell)| !cell.is_nan()).map(|(range, &cell)| range.log_weight(cell)).sum();
            let total = reference.log_likelihood(row);
            let expected = of_given + (masses::log_mass(&reference, row, &of_missing) - total);
            let what = format!("{} to {} given {row}", lower.row(i), upper.row(i));
            close(found[i], expected, tolerance_at(total) + 1e-5 * expected.abs(), what);
        }
    });
}

#[test]
fn a_given_cell_is_in_its_range_or_not_and_must_be_possible() {
    let (mut evaluator, open) = (evaluator(&agreeing_columns()), Table::from_elem((4, 3), OPEN));
    let lower = array![[1.0, OPEN, 1.0], [1.0, OPEN, 1.0], [OPEN, 1.0, OPEN], [OPEN, OPEN, 1.0]];
    let given =
        array![[1.0, MISSING, MISSING], [0.0, MISSING, MISSING], [0.0, MISSING, 1.0], [0.0, 1.0, MISSING]];
    let found = ask::interval_given(&mut evaluator, &lower, &open, None, &given);
    all_close(&found, &[0.8f64.ln(), LOG_ZERO, LOG_ZERO, f64::NAN]);

    let mut ask = |given: Table| evaluator.log_interval_given(&open, &open, None, &given, &mut [0.0; 4]);
    check::refused(ask(Table::zeros((3, 3))), ErrorKind::Argument, &["given has 3"]);
    check::refused(ask(Table::from_elem((4, 3), 2.0)), ErrorKind::Data, &["given", "row 0, column 0"]);
}

#[test]
fn an_empty_range_is_impossible() {
    let (mut evaluator, infinity) = (evaluator(&models::small_trees(&models::EVERY_FAMILY)), f64::INFINITY);
    let anywhere = [(2.0, 1.0), (infinity, OPEN), (OPEN, -infinity), (0.5, 0.5)];
    let discrete = [(0.25, 0.75), (OPEN, -0.5)];
    let cases = (0..5).flat_map(|column| anywhere.map(|range| (column, range)));
    let cases = cases.chain((0..4).flat_map(|column| discrete.map(|range| (column, range))));
    for (column, (low, high)) in cases.chain([(0, (2.5, OPEN)), (2, (6.0, 9.0)), (4, (1.0, 1.0))]) {
        let [mut lower, mut upper] = [(); 2].map(|()| Table::from_elem((2, 5), OPEN));
        (lower[(0, column)], upper[(0, column)]) = (low, high);
        all_close(&ask::interval(&mut evaluator, &lower, &upper, None), &[LOG_ZERO, 0.0]);
    }
}

#[test]
fn an_empty_row_with_an_infinite_bound_leaves_the_others_right() {
    let (mut lower, mut upper) = (Table::from_elem((8, 3), OPEN), Table::from_elem((8, 3), OPEN));
    upper.column_mut(2).fill(0.0);
    (lower[(0, 0)], upper[(0, 0)], upper[(0, 2)]) = (1.0, 0.0, f64::INFINITY);
    let found = ask::interval(&mut evaluator(&agreeing_columns()), &lower, &upper, None);
    all_close(&found, &[&[LOG_ZERO][..], &[0.62f64.ln(); 7]].concat());
}

#[test]
fn value_weights_express_in_not_equal_and_soft_evidence() {
    let leaves = [0.1, 0.2, 0.3, 0.4, 0.0, 1.0, 0.5];
    let variables = [Variable::Categorical(4), Variable::Gaussian, Variable::Binomial(3)];
    let weights = array![
        [1.0, 0.0, 1.0, 0.0, 1.0, 1.0, 1.0],
        [1.0, 1.0, 1.0, 1.0, 1.0, 0.0, 1.0],
        [0.5, 0.5, 2.0, 0.0, 4.0, 0.0, 0.0],
        [0.0, 0.0, 0.0, 0.0, 1.0, 1.0, 1.0],
    ];
    let (mut evaluator, open) =
        (evaluator(&models::mixture(&variables, &[1.0], &leaves)), Table::from_elem((4, 3), OPEN));
    all_close(
        &ask::interval(&mut evaluator, &open, &open, Some(&weights)),
        &[0.4, 0.5, 0.75, 0.0].map(f64::ln),
    );
}

#[test]
fn ill_fitting_bounds_and_weights_are_refused() {
    let (mut evaluator, open) = (evaluator(&agreeing_columns()), Table::from_elem((2, 3), OPEN));
    let mut ask = |upper: &Table, weights: &Table| {
        evaluator.log_interval(&open, upper, Some(weights.into()), &mut [0.0; 2])
    };
    let mut weights = Table::ones((2, 6));
    check::refused(ask(&Table::zeros((2, 2)), &weights), ErrorKind::Data, &["upper", "2 columns"]);
    check::refused(ask(&Table::zeros((1, 3)), &weights), ErrorKind::Argument, &["upper has 1"]);
    check::refused(ask(&open, &Table::ones((2, 5))), ErrorKind::Argument, &["value_weights", "6 values"]);
    for weight in [-1.0, f64::NAN, f64::INFINITY] {
        weights[(1, 4)] = weight;
        let error = check::refused(ask(&open, &weights), ErrorKind::Data, &["value_weights"]);
        assert_eq!((error.row(), error.column()), (Some(1), Some(4)));
    }
}
