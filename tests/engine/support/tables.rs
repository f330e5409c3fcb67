//! Data to query and train on.

use blockspn::Variable;
use ndarray::Array2;
use rand::RngExt;
use rand_distr::StandardNormal;

use super::structures::pick;
use super::{MISSING, Rng};

/// Row counts that leave every size of tile partly empty.
pub const ROW_COUNTS: [usize; 5] = [1, 3, 17, 33, 100];

pub fn normal(rng: &mut Rng) -> f64 {
    rng.sample(StandardNormal)
}

/// Complete rows of ordinary values.
pub fn complete(rng: &mut Rng, variables: &[Variable], rows: usize) -> Array2<f64> {
    Array2::from_shape_fn((rows, variables.len()), |(_, column)| match variables[column] {
        Variable::Gaussian => 2.0 * normal(rng),
        // Some are on any lattice that a column has, and some are on none.
        Variable::Histogram => {
            let cell = 2.0 * normal(rng);
            pick(rng, &[cell, cell.round(), cell.round().abs(), (10.0 * cell).round() / 10.0, 0.0])
        }
        variable => rng.random_range(0..variable.num_values().unwrap_or(8)).into(),
    })
}

/// The kinds of number in real tables, each made from a standard normal one.
pub const NUMBERS: [fn(f64) -> f64; 10] = [
    // Real, whole, in tenths, and on a lattice that misses zero.
    |z| 2.0 * z,
    |z| (2.0 * z).round(),
    |z| (20.0 * z).round() / 10.0,
    |z| 2.0 * (2.0 * z).round() + 1.0,
    // Positive and skewed.
    |z| 0.5 + z.exp(),
    |z| (3.0 + 5.0 * z.exp()).round(),
    // Often zero, and capped.
    |z| 3.0 * z.max(0.0),
    |z| (2.0 * z).min(1.0),
    // With a code for "unknown", and with a gap.
    |z| if z > 1.0 { 999.0 } else { (4.0 * z).round() },
    |z| z / 10.0 + z.signum(),
];

/// Complete rows, in which each histogram column is one of the [`NUMBERS`].
pub fn realistic(rng: &mut Rng, variables: &[Variable], rows: usize) -> Array2<f64> {
    let mut data = complete(rng, variables, rows);
    for column in (0..variables.len()).filter(|&column| variables[column] == Variable::Histogram) {
        let kind = pick(rng, &NUMBERS);
        data.column_mut(column).mapv_inplace(|_| kind(normal(rng)));
    }
    data
}

/// A table whose rows are drawn one by one.
pub fn drawn<const N: usize>(
    seed: u64,
    rows: usize,
    mut row: impl FnMut(&mut Rng) -> [f64; N],
) -> Array2<f64> {
    let rng = &mut super::rng(seed);
    (0..rows).map(|_| row(rng)).collect::<Vec<_>>().into()
}

/// Rows that may have missing cells and outliers, few or many.
pub fn messy(rng: &mut Rng, variables: &[Variable], rows: usize) -> Array2<f64> {
    let (missing, outlying) = (pick(rng, &[0.0, 0.2, 0.8]), pick(rng, &[0.0, 0.0, 0.05, 0.3]));
    let mut data = complete(rng, variables, rows);
    for ((_, column), cell) in data.indexed_iter_mut() {
        if rng.random_bool(missing) {
            *cell = MISSING;
        } else if variables[column].num_values().is_none() && rng.random_bool(outlying) {
            *cell *= pick(rng, &[5.0, 30.0, 3000.0]);
        }
    }
    data
}

/// Every state of finite variables.
pub fn all_states(variables: &[Variable]) -> Array2<f64> {
    let sizes: Vec<usize> =
        variables.iter().map(|variable| variable.num_values().unwrap() as usize).collect();
    Array2::from_shape_fn((sizes.iter().product(), sizes.len()), |(state, column)| {
        (state / sizes[..column].iter().product::<usize>() % sizes[column]) as f64
    })
}

/// Rows from two clusters, with unit deviations about -2 and 2 in every column.
pub fn clusters(rng: &mut Rng, rows: usize, columns: usize) -> Array2<f64> {
    let centres: Vec<f64> = (0..rows).map(|_| pick(rng, &[-2.0, 2.0])).collect();
    Array2::from_shape_fn((rows, columns), |(row, _)| centres[row] + normal(rng))
}
