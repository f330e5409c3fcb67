//! Whole trainings, checked by what they learn.

use blockspn::{Builder, FitOptions, Model, Product, StructureOptions, Variable, fit};
use ndarray::Array2;
use rand::RngExt;
use rand_distr::{Binomial, Poisson};

use crate::support::models::{self, LEAVES, WEIGHTS};
use crate::support::{MISSING, Rng, check, cpu, fitted, mean_score, rng, scores, tables};

const VARIABLES: [Variable; 4] =
    [Variable::Categorical(2), Variable::Binomial(11), Variable::Poisson, Variable::Gaussian];
const TRUE_WEIGHTS: [f64; 2] = [0.3, 0.7];
const TRUE_LEAVES: [f64; 12] = [0.9, 0.1, 0.2, 0.8, 0.2, 0.6, 1.0, 6.0, -1.0, 0.5, 2.0, 1.5];

/// Rows of the true mixture, with a tenth of their cells missing.
fn draw(rng: &mut Rng, rows: usize) -> Array2<f64> {
    let components: Vec<usize> = (0..rows).map(|_| rng.random_bool(TRUE_WEIGHTS[1]).into()).collect();
    Array2::from_shape_fn((rows, 4), |(row, column)| {
        let k = components[row];
        match column {
            _ if rng.random_bool(0.1) => MISSING,
            0 => rng.random_bool(TRUE_LEAVES[2 * k + 1]).into(),
            1 => rng.sample(Binomial::new(10, TRUE_LEAVES[4 + k]).unwrap()) as f64,
            2 => rng.sample(Poisson::new(TRUE_LEAVES[6 + k]).unwrap()),
            _ => TRUE_LEAVES[8 + 2 * k] + TRUE_LEAVES[9 + 2 * k] * tables::normal(rng),
        }
    })
}

#[test]
fn em_recovers_a_known_mixture() {
    let vague = [0.6, 0.4, 0.4, 0.6, 0.4, 0.5, 3.0, 4.0, 0.0, 3.0, 1.0, 3.0];
    let start = models::mixture(&VARIABLES, &[0.5, 0.5], &vague);
    let model = fitted(&start, &draw(&mut rng(1), 30_000), FitOptions::default());
    check::near(&model.parameters(WEIGHTS).unwrap(), &TRUE_WEIGHTS, 0.02);
    check::near(&model.parameters(LEAVES).unwrap(), &TRUE_LEAVES, 0.1);
}

#[test]
fn the_defaults_come_close_to_the_truth_on_new_rows() {
    let rng = &mut rng(2);
    let (train, test) = (draw(rng, 5000), draw(rng, 5000));
    let truth = mean_score(&models::mixture(&VARIABLES, &TRUE_WEIGHTS, &TRUE_LEAVES), &test);
    for product in [Product::Permute, Product::Reduce] {
        let start = Model::new(&VARIABLES, &StructureOptions { product, ..Default::default() }).unwrap();
        let found = mean_score(&fit(&start, &train, FitOptions::default(), &cpu()).unwrap(), &test);
        assert!(found > truth - 0.05, "{product:?}: {found}, where the truth has {truth}");
    }
}

#[test]
fn a_class_root_learns_its_prior_and_classifies() {
    let mut builder =
        Builder::new(&[Variable::Indicator(2), Variable::Gaussian, Variable::Gaussian], 0).unwrap();
    let classes = [(); 2].map(|()| {
        let leaves = builder.leaves(&[1, 2], 2).unwrap();
        builder.permute_product(leaves, 2).unwrap()
    });
    let stack = builder.stack(&classes).unwrap();
    let root = builder.class_root(stack, 0).unwrap();

    let rng = &mut rng(3);
    let mut data = Array2::from_shape_fn((2000, 3), |(row, column)| {
        let class = f64::from(row % 4 == 0);
        if column == 0 { class } else { 5.0 * class + tables::normal(rng) }
    });
    let model = fitted(&builder.build(root).unwrap(), &data, FitOptions::default());
    check::near(&model.parameters(root).unwrap()[..2], &[0.75, 0.25], 0.03);

    let right = scores(&model, &data);
    data.column_mut(0).mapv_inplace(|class| 1.0 - class);
    let mistakes = right.iter().zip(scores(&model, &data)).filter(|(right, wrong)| *right < wrong).count();
    assert!(mistakes < 10, "{mistakes} mistakes");
}
