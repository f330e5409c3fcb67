//! Conditional means and variances.

use blockspn::{Evaluator, Variable};
use ndarray::{ArrayView1, array};

use super::ask::{self, Table};
use super::cases::{FAR, any_column, bits, check_completed, close, rows_for, tolerance_at, with_cell};
use crate::support::histogram::Histogram;
use crate::support::reference::{LOG_ZERO, Op, Reference};
use crate::support::structures::any_model;
use crate::support::{MISSING, evaluator, for_random_cases, models, tables};

#[derive(Clone, Copy)]
struct Moments {
    mean: f64,
    variance: f64,
}

struct Component {
    log_weight: f64,
    mean: f64,
    variance: f64,
}

/// `mean = Σ w m` and `variance = Σ w (v + (m - mean)²)`, with the weights `w` normalised.
fn mix(components: &[Component]) -> Moments {
    let top = components.iter().map(|component| component.log_weight).fold(LOG_ZERO, f64::max);
    let total = |of: &dyn Fn(&Component) -> f64| {
        components.iter().map(|component| (component.log_weight - top).exp() * of(component)).sum::<f64>()
    };
    let mean = total(&|component| component.mean) / total(&|_| 1.0);
    Moments {
        mean,
        variance: total(&|component| component.variance + (component.mean - mean).powi(2)) / total(&|_| 1.0),
    }
}

/// A column's leaves, weighted by their gradients.
fn leaves(reference: &Reference, gradients: &[f64], wanted: usize) -> Vec<Component> {
    let mut components = Vec::new();
    let of_codes = reference.histograms[wanted].as_ref().map(Histogram::moments).unwrap_or_default();
    for (node, &log) in reference.nodes.iter().zip(gradients) {
        let own = &node.parameters;
        let mut add = |log_weight, mean, variance| components.push(Component { log_weight, mean, variance });
        match node.op {
            Op::Indicator { column, value } if column == wanted => add(log, value as f64, 0.0),
            Op::Leaf { column, variable } if column == wanted => match variable {
                Variable::Gaussian => add(log, own[0], own[1] * own[1]),
                Variable::Histogram => own
                    .iter()
                    .zip(&of_codes)
                    .for_each(|(p, &(mean, variance))| add(log + p.ln(), mean, variance)),
                Variable::Poisson => add(log, own[0], own[0]),
                Variable::Binomial(values) => {
                    let mean = f64::from(values - 1) * own[0];
                    add(log, mean, mean * (1.0 - own[0]));
                }
                _ => own.iter().zip(0..).for_each(|(p, value)| add(log + p.ln(), f64::from(value), 0.0)),
            },
            _ => {}
        }
    }
    components
}

#[track_caller]
fn compare(found: Moments, components: &[Component], tolerance: f64, row: ArrayView1<f64>) {
    let Moments { mean, variance } = mix(components);
    let rounding = 1e-14 * mean.abs();
    close(found.mean, mean, tolerance * variance.sqrt() + rounding, format_args!("a mean of {row}"));
    close(
        found.variance,
        variance,
        tolerance * variance + rounding.powi(2) + 1e-300,
        format_args!("a variance of {row}"),
    );
}

pub fn check_moments(evaluator: &mut Evaluator, data: &Table) {
    let ((means, variances), reference) = (ask::moments(evaluator, data), Reference::new(evaluator.model()));
    for (i, row) in data.outer_iter().enumerate() {
        check_completed(&reference, row, means.row(i));
        let values = reference.values(row);
        let (gradients, tolerance) = (reference.gradients(&values), tolerance_at(values[reference.root]));
        for (column, cell) in row.iter().enumerate() {
            let found = Moments { mean: means[(i, column)], variance: variances[(i, column)] };
            if cell.is_nan() {
                compare(found, &leaves(&reference, &gradients, column), tolerance, row);
            } else {
                assert_eq!(found.variance, 0.0);
            }
        }
    }
}

#[test]
fn moments_match_the_reference() {
    for_random_cases(61, |rng| {
        let model = any_model(rng);
        check_moments(&mut evaluator(&model), &rows_for(rng, &model));
    });
}

#[test]
fn moments_match_enumeration_and_quadrature() {
    for_random_cases(32, |rng| {
        let model = any_model(rng);
        let (reference, column) = (Reference::new(&model), any_column(rng, &model, |_| true).unwrap());
        let mut data = tables::messy(rng, model.variables(), 1);
        data[(0, column)] = MISSING;
        let points: Vec<f64> = match model.variables()[column] {
            // With step h, the trapezoid rule errs by about 2 exp(-2 (π σ / h)²). Here σ > 1.3 h.
            Variable::Gaussian => (-250..=250).map(|step| f64::from(step) / 10.0).collect(),
            variable => (0..variable.num_values().unwrap_or(50)).map(f64::from).collect(),
        };
        let at = |x: f64| Component {
            log_weight: reference.log_likelihood(with_cell(data.row(0), column, x).view()),
            mean: x,
            variance: 0.0,
        };
        let (means, variances) = ask::moments(&mut evaluator(&model), &data);
        let (components, row) = (points.into_iter().map(at).collect::<Vec<_>>(), data.row(0));
        compare(
            Moments { mean: means[(0, column)], variance: variances[(0, column)] },
            &components,
            tolerance_at(reference.log_likelihood(row)),
            row,
        );
    });
}

#[test]
fn a_timestamp_keeps_its_variance() {
    for start in [1.7e9, 1.7e12] {
        let leaves = [start, 0.5, start + 4.0, 1.0, 0.0, 1.0, 0.0, 1.0];
        let model = models::mixture(&[Variable::Gaussian; 2], &[0.75, 0.25], &leaves);
        let (means, variances) =
            ask::moments(&mut evaluator(&model), &array![[MISSING, 0.0], [MISSING, FAR]]);
        for row in 0..2 {
            close(means[(row, 0)], start + 1.0, 1e-3, "the mean");
            close(variances[(row, 0)], 0.75 * 1.25 + 0.25 * 10.0, 1e-4, "the variance");
        }
    }
}

#[test]
fn a_constant_column_keeps_its_value_and_its_variance() {
    // Neighbouring f64s are 256 apart here, far more than the leaves' deviation.
    const NANOSECONDS: f64 = 1.700_000_000_123_456_8e18;
    let leaves =
        [[NANOSECONDS, 0.5].repeat(3), [0.0, 0.0, 0.0, 1.0].repeat(3), vec![0.0, 1.0, 1.0, 1.0, 2.0, 1.0]];
    let variables = [Variable::Gaussian, Variable::Categorical(4), Variable::Gaussian];
    let mut evaluator = evaluator(&models::mixture(&variables, &[0.7, 0.2, 0.1], &leaves.concat()));
    for (column, cell, variance) in [(0, NANOSECONDS, 0.25), (1, 3.0, 0.0)] {
        let mut data = Table::from_shape_fn((50, 3), |(row, c)| [NANOSECONDS, 3.0, row as f64 / 10.0][c]);
        data.column_mut(column).fill(MISSING);
        let (means, variances) = ask::moments(&mut evaluator, &data);
        assert_eq!(means.column(column).to_vec(), [cell; 50]);
        variances.column(column).for_each(|&found| close(found, variance, 1e-4 * variance, "the variance"));
    }
}

#[test]
fn a_remote_component_of_tiny_posterior_still_widens_the_variance() {
    // The second component's posterior is p = e^-50, and it lies d = 1e15 away: the variance is about p d².
    let leaves = [0.0, 1.0, 1e15, 1.0, 0.0, 1.0, 10.0, 1.0];
    let model = models::mixture(&[Variable::Gaussian; 2], &[0.5, 0.5], &leaves);
    let (_, variances) = ask::moments(&mut evaluator(&model), &array![[MISSING, 0.0]]);
    close(variances[(0, 0)] / (1e30 * (-50f64).exp()), 1.0, 1e-4, "the variance");
}

#[test]
fn means_do_not_depend_on_asking_for_variances() {
    let model = models::small_trees(&models::EVERY_FAMILY);
    let (mut evaluator, data) = (evaluator(&model), array![[MISSING, 1.0, MISSING, MISSING, 0.5]]);
    let mut means = Table::zeros(data.dim());
    evaluator.moments(&data, &mut means, None).unwrap();
    assert_eq!(bits(&means), bits(&ask::moments(&mut evaluator, &data).0));
}
