//! Tables on which training must work as they come: tiny, constant, empty in places, or in odd units.

use blockspn::limits::{MAX_COUNT, MAX_MAGNITUDE};
use blockspn::{BatchSize, EmOptions, FitOptions, Model, Variable};
use ndarray::{Array2, array, s};

use crate::support::models::{self, EVERY_FAMILY};
use crate::support::{MISSING, check, fitted, mean_score, rng, scores, tables, updates};

/// Trains with smoothing and without. Each model must load again and find its rows possible.
fn train_both_ways(variables: &[Variable], data: &Array2<f64>) -> [Model; 2] {
    let unsmoothed =
        FitOptions { em: EmOptions { pseudocount: Some(0.0), ..EmOptions::default() }, ..updates(15) };
    [FitOptions::default(), unsmoothed].map(|options| {
        let model = fitted(&models::small_trees(variables), data, options);
        let model = Model::from_bytes(&model.to_bytes().unwrap()).unwrap();
        assert!(mean_score(&model, data).is_finite());
        check::likelihoods(&model, data);
        model
    })
}

#[test]
fn a_handful_of_rows_trains() {
    for rows in [1, 2, 5] {
        let data = tables::complete(&mut rng(1), &EVERY_FAMILY, rows);
        for model in train_both_ways(&EVERY_FAMILY, &data) {
            assert!(mean_score(&model, &data) > mean_score(&models::small_trees(&EVERY_FAMILY), &data));
        }
    }
}

#[test]
fn constant_columns_do_not_collapse_a_leaf() {
    for (constant, magnitude) in [(0.0, 1.0), (2.0, 2.0)] {
        let data = Array2::from_elem((20, 5), constant);
        for model in train_both_ways(&EVERY_FAMILY, &data) {
            let density = mean_score(&model, &array![[MISSING, MISSING, MISSING, MISSING, constant]]);
            let deviation = 1e-4 * magnitude / 12f64.sqrt();
            check::exact(density, -(deviation * std::f64::consts::TAU.sqrt()).ln(), "rounding to 4 digits");
            assert!(mean_score(&model, &Array2::<f64>::ones((1, 5))).is_finite());
        }
    }
}

#[test]
fn a_mostly_zero_column_does_not_collapse_a_leaf() {
    let mut data = tables::clusters(&mut rng(2), 60, 2);
    data.slice_mut(s![10.., 0]).fill(0.0);
    for model in train_both_ways(&[Variable::Gaussian; 2], &data) {
        let density = mean_score(&model, &array![[0.0, MISSING]]);
        assert!((0.0..4.0).contains(&density), "{density}");
    }
}

#[test]
fn wholly_missing_columns_and_rows_train() {
    for column in 0..EVERY_FAMILY.len() {
        let mut data = tables::complete(&mut rng(3), &EVERY_FAMILY, 20);
        data.column_mut(column).fill(MISSING);
        data.row_mut(4).fill(MISSING);
        for model in train_both_ways(&EVERY_FAMILY, &data) {
            check::exact(scores(&model, &data)[4], 0.0, "the missing row");
        }
    }
    train_both_ways(&EVERY_FAMILY, &Array2::from_elem((3, 5), MISSING));
}

#[test]
fn cells_at_the_limits_train() {
    let data = array![[MAX_MAGNITUDE, 1e-80, MAX_COUNT], [-MAX_MAGNITUDE, 3e-80, 0.0], [0.0, 0.0, 1.0]];
    train_both_ways(&[Variable::Gaussian, Variable::Gaussian, Variable::Poisson], &data);
}

#[test]
fn timestamps_keep_their_spread() {
    let rng = &mut rng(4);
    let data = Array2::from_shape_fn((100, 2), |_| 1.7e9 + 10.0 * tables::normal(rng));
    let truth =
        mean_score(&models::mixture(&[Variable::Gaussian; 2], &[1.0], &[1.7e9, 10.0, 1.7e9, 10.0]), &data);
    for model in train_both_ways(&[Variable::Gaussian; 2], &data) {
        check::near(&[mean_score(&model, &data)], &[truth], 0.4);
    }
}

#[test]
fn units_do_not_matter() {
    let model = models::small_trees(&[Variable::Gaussian; 3]);
    let mut data = tables::clusters(&mut rng(5), 60, 3);
    data.column_mut(1).mapv_inplace(f64::round);
    data.slice_mut(s![..;7, 2]).fill(MISSING);
    let train_and_score = |data: &Array2<f64>| {
        scores(&fitted(&model, data, FitOptions { batch: BatchSize::Rows(20), ..updates(9) }), data)
    };
    let original = train_and_score(&data);
    for (scale, offset) in [(1000.0, 0.0), (1e-30, 0.0), (-3.0, 5.0), (10.0, 1.7e9), (1e60, -1e62)] {
        let mut converted = train_and_score(&(&data * scale + offset));
        for (score, row) in converted.iter_mut().zip(data.outer_iter()) {
            *score += f64::ln(f64::abs(scale)) * row.iter().filter(|cell| !cell.is_nan()).count() as f64;
        }
        check::near(&converted, &original, 1e-3);
    }
}
