//! The range of a single leaf: far out, very short, and at the ends of its parameters.

use blockspn::Variable;

use super::ask::{self, Table};
use super::masses::Range;
use crate::support::{check, evaluator, models};

const OPEN: f64 = f64::NAN;

#[track_caller]
fn log_masses(variable: Variable, parameters: &[f64], ranges: &[(f64, f64)]) -> Vec<f64> {
    let lower = Table::from_shape_fn((ranges.len(), 1), |(row, _)| ranges[row].0);
    let upper = Table::from_shape_fn((ranges.len(), 1), |(row, _)| ranges[row].1);
    ask::interval(&mut evaluator(&models::mixture(&[variable], &[1.0], parameters)), &lower, &upper, None)
}

#[track_caller]
fn check_leaf(variable: Variable, parameters: &[f64], ranges: &[(f64, f64)]) {
    for (found, &(low, high)) in log_masses(variable, parameters, ranges).into_iter().zip(ranges) {
        let what = format!("{variable:?} {parameters:?} from {low:?} to {high:?}");
        check::exact(found, Range::new(low, high).log_mass(variable, parameters), what);
    }
}

#[test]
fn gaussian_ranges_are_exact_at_any_distance_and_length() {
    let starts = [0.0, 1e-9, 0.3, 1.0, 3.0, 8.0, 27.0, 40.0, 1e3, 1e5, 1e9, 1e70];
    let lengths = [1e-300, 1e-15, 1e-9, 1e-5, 2e-4, 3e-3, 9e-3, 1.1e-2, 0.1, 1.0, 7.0, 1e4, f64::INFINITY];
    for [mean, deviation] in [[0.0, 1.0], [1.7e9, 60.0], [0.0, 1e-75], [-1e70, 1e75]] {
        let mut ranges = Vec::new();
        for (start, length) in starts.iter().flat_map(|start| lengths.map(|length| (start, length))) {
            let at = |deviations: f64| mean + deviation * deviations;
            ranges.extend([(at(*start), at(start + length)), (at(-start - length), at(-start))]);
            ranges.push((at(-start), at(length)));
        }
        check_leaf(Variable::Gaussian, &[mean, deviation], &ranges);
    }
}

#[test]
fn the_shortest_and_farthest_ranges_are_possible() {
    check_leaf(
        Variable::Gaussian,
        &[0.0, 1.0],
        &[(0.0, 5e-324), (1.0, 1f64.next_up()), (f64::MIN, f64::MAX)],
    );
    for (variable, parameters) in [(Variable::Gaussian, &[0.0, 1e-75][..]), (Variable::Poisson, &[3.0])] {
        let found = log_masses(variable, parameters, &[(1e200, OPEN), (1e307, f64::MAX), (f64::MAX, OPEN)]);
        assert!(found.iter().all(|log| (f64::MIN..-1e200).contains(log)), "{variable:?}: {found:?}");
    }
}

#[test]
fn poisson_ranges_are_exact_in_both_tails() {
    for rate in [0.0, 1e-12, 0.5, 4.0, 300.0, 1e6] {
        let points = [0.0, 1.0, 30.0, 1e3, 1e9, rate, rate + 3.0 * f64::sqrt(rate), 0.9 * rate, 2.0 * rate];
        let ranges = points.map(|point| [(point, OPEN), (OPEN, point), (point, point + 2.0)]);
        check_leaf(Variable::Poisson, &[rate], ranges.as_flattened());
    }
}

#[test]
fn binomial_ranges_are_exact_in_both_tails() {
    for (values, p) in
        [1, 2, 30, 5001].into_iter().flat_map(|n| [0.0, 1e-12, 0.3, 0.999, 1.0].map(|p| (n, p)))
    {
        let points =
            [0.0, 0.01, 0.3, 0.33, 0.9, 1.0].map(|fraction| (fraction * f64::from(values - 1)).round());
        let ranges =
            points.map(|point| [(point, OPEN), (OPEN, point), (point, point), (point - 1.5, point + 1.5)]);
        check_leaf(Variable::Binomial(values), &[p], ranges.as_flattened());
    }
}
