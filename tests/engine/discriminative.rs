//! Training on the conditional likelihood, against Adam on finite differences of the reference.

use std::ops::ControlFlow;

use blockspn::Variable::{Binomial, Categorical, Gaussian, Poisson};
use blockspn::{
    EmOptions, ErrorKind, FitOptions, Method, Model, Product, Progress, Structure, StructureOptions, Trainer,
    Variable, fit, learn,
};
use ndarray::Array2;
use rand::RngExt;

use crate::images::{accuracy, bars, quad};
use crate::support::models::{self, EVERY_FAMILY};
use crate::support::reference::{Node, Op, Reference};
use crate::support::structures::pick;
use crate::support::{
    MISSING, all_parameters, check, device, fitted, for_random_cases, keeping, rng, scores, tables, trainer,
    updates,
};

const STEP: f64 = 0.01;

fn predicting(target: u32, dropout: f64) -> EmOptions {
    EmOptions { target_column: Some(target), dropout: Some(dropout), ..keeping(Method::Discriminative, 0.0) }
}

/// The weighted mean of `log p(target | the rest)` over the rows that have a target.
fn conditional(reference: &Reference, data: &Array2<f64>, weights: &[f64], target: usize) -> f64 {
    let (mut sum, mut total) = (0.0, 0.0);
    for (row, weight) in data.outer_iter().zip(weights).filter(|(row, _)| !row[target].is_nan()) {
        let mut rest = row.to_owned();
        rest[target] = MISSING;
        sum += weight * (reference.log_likelihood(row) - reference.log_likelihood(rest.view()));
        total += weight;
    }
    sum / total
}

/// A node's parameters after moves along the coordinates that `docs/training.md` names.
fn moved(node: &Node, moves: &[f64]) -> Vec<f64> {
    let own = &node.parameters;
    let unit = |variance: f64| variance.min(variance.sqrt());
    match node.op {
        Op::Leaf { variable: Gaussian, .. } => vec![own[0] + moves[0] * own[1], own[1] * moves[1].exp()],
        Op::Leaf { variable: Poisson, .. } => vec![own[0] + moves[0] * unit(own[0])],
        Op::Leaf { variable: Binomial(values), .. } => {
            let trials = f64::from(values - 1);
            vec![own[0] + moves[0] * unit(trials * own[0] * (1.0 - own[0])) / trials]
        }
        _ => {
            let weights: Vec<f64> =
                own.iter().zip(moves).map(|(weight, along)| weight * along.exp()).collect();
            weights.iter().map(|weight| weight / weights.iter().sum::<f64>()).collect()
        }
    }
}

/// By central differences, for each coordinate of one node.
fn gradient(reference: &mut Reference, node: usize, objective: impl Fn(&Reference) -> f64) -> Vec<f64> {
    let own = reference.nodes[node].parameters.clone();
    let mut at = |index: usize, offset: f64| {
        let moves: Vec<f64> = (0..own.len()).map(|i| if i == index { offset } else { 0.0 }).collect();
        reference.nodes[node].parameters = moved(&reference.nodes[node], &moves);
        let value = objective(reference);
        reference.nodes[node].parameters = own.clone();
        value
    };
    (0..own.len()).map(|index| (at(index, 1e-5) - at(index, -1e-5)) / 2e-5).collect()
}

/// Adam's first move shows only a gradient's sign. Its second, on other rows, shows the ratio of the two.
#[test]
fn two_steps_follow_the_finite_differences() {
    for_random_cases(8, |rng| {
        let (target, product) = (rng.random_range(0..5), pick(rng, &[Product::Permute, Product::Reduce]));
        let class_column = (target < 3 && rng.random()).then_some(target as u32);
        let options = StructureOptions {
            product,
            class_column,
            width: Some(3),
            repetitions: Some(2),
            ..Default::default()
        };
        let mut model = Model::new(&EVERY_FAMILY, &options).unwrap();
        let mut trainer = trainer(&model, predicting(target as u32, 0.0));
        let mut adam_moments: Vec<Vec<[f64; 2]>> =
            Reference::new(&model).nodes.iter().map(|node| vec![[0.0; 2]; node.slots.len()]).collect();
        let mut compared = 0;
        for update in 1..=2 {
            let mut data = tables::complete(rng, &EVERY_FAMILY, 20);
            data.iter_mut().filter(|_| rng.random_bool(0.15)).for_each(|cell| *cell = MISSING);
            let weights: Vec<f64> = (0..20).map(|_| pick(rng, &[0.5, 1.0, 3.0])).collect();
            let (objective, mut reference) =
                (|own: &Reference| conditional(own, &data, &weights, target), Reference::new(&model));
            check::near(
                &[trainer.accumulate(&data, Some(&weights)).unwrap()],
                &[objective(&reference)],
                1e-4,
            );
            trainer.update(STEP).unwrap();
            model = trainer.model().unwrap();

            let found = Reference::new(&model);
            for (node, adam_moments) in adam_moments.iter_mut().enumerate() {
                let mut moves = Vec::new();
                for (gradient, [mean, square]) in
                    gradient(&mut reference, node, objective).into_iter().zip(&mut *adam_moments)
                {
                    (*mean, *square) =
                        (0.9 * *mean + 0.1 * gradient, 0.999 * *square + 0.001 * gradient * gradient);
                    moves.push(
                        STEP * *mean
                            / (1.0 - 0.9f64.powi(update))
                            / (*square / (1.0 - 0.999f64.powi(update))).sqrt(),
                    );
                }
                // A move is `mean / sqrt(square)`, so an error `e` in a gradient `g` changes it by about
                // `e / |g|`. Nodes with some `|g|` below about 1e-4 are left out.
                if !moves.is_empty()
                    && adam_moments.iter().all(|[_, square]| *square > 0.001 * 1e-4f64.powi(2))
                {
                    check::near(
                        &found.nodes[node].parameters,
                        &moved(&reference.nodes[node], &moves),
                        0.02 * STEP,
                    );
                    compared += usize::from(update == 2);
                }
            }
        }
        assert!(compared >= 10, "{compared}");
    });
}

#[test]
fn dropout_marginalises_that_fraction_of_the_other_cells() {
    // The second cell determines the first, so a row scores ln 1/2 where it is dropped, and 0 where it is not.
    let model = models::mixture(&[Categorical(2); 2], &[0.5, 0.5], &[1.0, 0.0, 0.0, 1.0].repeat(2));
    let data = Array2::from_shape_fn((4000, 2), |(row, _)| (row % 2) as u8);
    for dropout in [0.0, 0.3, 0.8] {
        let mut trainer = trainer(&model, predicting(0, dropout));
        check::near(&[trainer.accumulate(&data, None).unwrap() / 0.5f64.ln()], &[dropout], 0.03);
        trainer.update(0.1).unwrap();
        assert_eq!(all_parameters(&trainer.model().unwrap())[0], all_parameters(&model)[0], "zeros stay");
    }
}

#[test]
fn heavy_fit_and_learn_classify_with_cells_missing() {
    let (data, test) = (bars(&mut rng(1), 1500), bars(&mut rng(2), 500));
    let structure =
        StructureOptions { class_column: Some(16), width: Some(8), ..quad(Structure::Auto, 4, 4, 1) };
    let em = EmOptions { method: Method::Discriminative, ..Default::default() };
    let mut last = None;
    let mut report = |progress: &Progress| {
        last = progress.validation_log_likelihood;
        ControlFlow::Continue(())
    };
    let options =
        FitOptions { em, validation: Some((&test).into()), progress: Some(&mut report), ..updates(100) };
    let trained = fitted(&Model::new(&[Categorical(2); 17], &structure).unwrap(), &data, options);
    check::near(&[last.unwrap()], &[conditional(&Reference::new(&trained), &test, &[1.0; 500], 16)], 1e-4);

    let hints = StructureOptions { class_column: None, ..structure };
    let options = FitOptions {
        em: EmOptions { target_column: Some(16), pseudocount: Some(0.01), ..em },
        ..updates(100)
    };
    let learned = learn(&[Categorical(2); 17], &data, &hints, options, &device()).unwrap();
    let incomplete = Array2::from_shape_fn(test.dim(), |(row, column)| {
        if column < 16 && (row + column) % 5 == 0 { MISSING } else { test[(row, column)] }
    });
    for model in [trained, learned] {
        assert!(accuracy(&model, &test) > 0.95 && accuracy(&model, &incomplete) > 0.9);
        check::exact(scores(&model, &Array2::from_elem((1, 17), MISSING))[0], 0.0, "the mass");
    }
}

#[test]
fn a_missing_or_wrong_target_is_named() {
    let (model, data) = (models::small_trees(&[Variable::Gaussian; 2]), ndarray::array![[1.0, MISSING]]);
    let refuses = |em: EmOptions, parts: &[&str]| {
        check::refused(Trainer::new(&model, None, &em, &device()), ErrorKind::Argument, parts);
    };
    refuses(EmOptions { target_column: None, ..predicting(0, 0.0) }, &["target_column", "class root"]);
    refuses(predicting(2, 0.0), &["target_column", "column 2"]);
    refuses(predicting(0, 1.0), &["dropout"]);
    let options = FitOptions { em: predicting(1, 0.0), ..updates(1) };
    check::refused(
        fit(&model, &data, options, &device()),
        ErrorKind::Data,
        &["column 1 is missing in every row"],
    );
}
