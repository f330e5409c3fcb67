//! Values that underflow, overflow or cancel in a naive implementation.

use blockspn::limits::{MAX_COUNT, MAX_MAGNITUDE};
use blockspn::{Builder, Method, Product, Variable};
use ndarray::{Array2, array};

use crate::support::check::{self, live_layers};
use crate::support::models::{self, LEAVES};
use crate::support::reference_em::Update;
use crate::support::{MISSING, device, evaluator, rng, scores, tables};

const TWO_GAUSSIANS: [Variable; 2] = [Variable::Gaussian; 2];
const FAR_APART: [f64; 8] = [0.0, 1.0, 30.0, 1.0, 0.0, 1.0, 30.0, 1.0];

#[test]
fn a_product_of_opposite_extremes_does_not_underflow() {
    let model = models::mixture(&TWO_GAUSSIANS, &[0.5, 0.5], &FAR_APART);
    check::exact(scores(&model, &array![[0.0, 30.0]])[0], -451.8379, "the point between");
    check::queries(&mut evaluator(&model), &array![[0.0, 30.0], [30.0, MISSING]], &live_layers(&model));
}

/// Sums that only copy their inputs keep the product out of the leaves' log space.
#[test]
fn opposite_extremes_survive_identity_sums_at_every_distance() {
    let mut builder = Builder::new(&TWO_GAUSSIANS, 0).unwrap();
    let leaves = builder.leaves(&[0, 1], 2).unwrap();
    let copies = builder.sum(leaves, 2).unwrap();
    let products = builder.reduce_product(copies, 2).unwrap();
    let root = builder.root_sum(products).unwrap();
    builder.set_parameters(leaves, &FAR_APART).unwrap();
    builder.set_parameters(copies, &[1.0, 0.0, 0.0, 1.0].repeat(2)).unwrap();
    let model = builder.build(root).unwrap();

    // The two leaves of a column go from equal to 100 nats apart, past every threshold of flushing.
    let data = Array2::from_shape_fn((100, 2), |(row, column)| 15.0 + row as f64 * [0.034, -0.031][column]);
    check::queries(&mut evaluator(&model), &data, &live_layers(&model));
    let update = Update {
        method: Method::Em,
        step: 1.0,
        pseudocount: 0.0,
        sample: &data,
        data: &data,
        pixels: &[],
        row_weights: None,
    };
    check::em_update(&model, &update, &device());
}

#[test]
fn outliers_have_finite_and_right_likelihoods() {
    let standard = models::mixture(&[Variable::Gaussian], &[1.0], &[0.0, 1.0]);
    check::near(&scores(&standard, &array![[1e4]]), &[-50_000_000.918_938_5], 1e-3);

    let distances = [4e3, 5e3, 1e4, 1.9e4, 2e4, 5.5e4, 1e6, 1e20, MAX_MAGNITUDE];
    for product in [Product::Permute, Product::Reduce] {
        let model = models::trees(&[Variable::Gaussian; 6], product, 3, 2);
        for outlying_columns in [1, 6] {
            let cell = |(row, column)| if column < outlying_columns { distances[row] } else { 0.5 };
            let data: Array2<f64> = Array2::from_shape_fn((distances.len(), 6), cell);
            check::likelihoods(&model, &data);
            check::queries(&mut evaluator(&model), &data, &live_layers(&model));
        }
    }
}

#[test]
fn a_narrow_leaf_far_from_its_columns_centre_is_exact() {
    let model = models::mixture(&[Variable::Gaussian], &[0.5, 0.5], &[0.0, 1.0, 1e6, 1e-3]);
    let data = Array2::from_shape_fn((20, 1), |(row, _)| 1e6 + 3e-4 * row as f64);
    check::likelihoods(&model, &data);
}

#[test]
fn parameters_and_cells_at_their_limits_are_exact() {
    let gaussians = [MAX_MAGNITUDE, 1e-75, 0.0, 1e-75, -MAX_MAGNITUDE, MAX_MAGNITUDE];
    let binomial = Variable::Binomial(1 << 24);
    let cases: [(Variable, &[f64], &[f64]); 3] = [
        (Variable::Gaussian, &gaussians, &[0.0, 1e-75, 1.0, MAX_MAGNITUDE, -MAX_MAGNITUDE]),
        (Variable::Poisson, &[0.0, 1e-300, MAX_COUNT], &[0.0, 1.0, 1e9, MAX_COUNT - 5e4, MAX_COUNT]),
        (binomial, &[0.0, 0.5, 1.0], &[0.0, 1.0, 8_388_000.0, 16_777_214.0, 16_777_215.0]),
    ];
    for (variable, leaves, cells) in cases {
        let model = models::mixture(&[variable], &[1.0; 3], leaves);
        let data = Array2::from_shape_fn((cells.len(), 1), |(row, _)| cells[row]);
        check::queries(&mut evaluator(&model), &data, &[LEAVES]);
    }
}

#[test]
fn only_a_probability_of_zero_is_minus_infinity() {
    let variables = [Variable::Categorical(3); 20];
    let model = models::mixture(&variables, &[1.0], &[1.0, 1e-300, 0.0].repeat(20));
    let data = Array2::from_shape_fn((3, 20), |(row, _)| row as f64);
    let found = scores(&model, &data);
    assert!(found[1].is_finite() && found[2] == f64::NEG_INFINITY, "{found:?}");
    check::likelihoods(&model, &data);
}

#[test]
fn an_outlier_trains_as_the_reference_does() {
    let model = models::small_trees(&[Variable::Gaussian; 4]);
    let sample = tables::clusters(&mut rng(1), 20, 4);
    for distance in [1e2, 1e4, 1e5] {
        let mut data = sample.clone();
        data[(7, 2)] = distance;
        let (sample, data) = (&sample, &data);
        let update = Update {
            method: Method::Em,
            step: 0.5,
            pseudocount: 0.0,
            sample,
            data,
            pixels: &[],
            row_weights: None,
        };
        check::em_update(&model, &update, &device());
    }
}
