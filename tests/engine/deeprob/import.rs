//! The shapes that real files take.

use blockspn::{Method, Model, Variable};
use ndarray::array;

use super::{
    bernoulli, categorical, document, gaussian, import, import_text, product, small_mixture, sum, tree,
};
use crate::support::{MISSING, check, keeping, scores, tables, trainer};

/// The probability of every state, with the first column varying fastest.
fn probabilities(model: &Model) -> Vec<f64> {
    scores(model, &tables::all_states(model.variables())).into_iter().map(f64::exp).collect()
}

/// The model after a full, smoothed update on every state once.
fn trained_on_all_states(model: &Model) -> Model {
    let mut trainer = trainer(model, keeping(Method::Em, 1.0));
    trainer.accumulate(&tables::all_states(model.variables()), None).unwrap();
    trainer.update(1.0).unwrap();
    trainer.model().unwrap()
}

#[test]
fn spacing_and_the_order_of_entries_do_not_matter() {
    let mut file = document(small_mixture());
    let compact = file.to_string();
    for list in ["nodes", "edges"] {
        file[list].as_array_mut().unwrap().reverse();
    }
    let from_windows = format!("\u{feff}{file:#}\n").replace('\n', "\r\n");
    for text in [compact.replace("edges", "links"), compact, from_windows] {
        let model = import_text(text).unwrap();
        check::near(&probabilities(&model), &[0.45, 0.05, 0.45, 0.05], 1e-6);
        // The shared leaf stays one leaf.
        assert_eq!(model.num_parameters(), 2 + 3 * 2);
    }
}

#[test]
fn the_root_may_be_a_leaf_or_a_product() {
    check::near(&probabilities(&import([bernoulli(0, 0.3)]).unwrap()), &[0.7, 0.3], 1e-6);
    check::near(
        &probabilities(&import([product(&[0], &[1]), bernoulli(0, 1.0)]).unwrap()),
        &[0.0, 1.0],
        1e-6,
    );
    let model = import([product(&[0, 1], &[1, 2]), gaussian(1, 5.0, 2.0), bernoulli(0, 0.3)]).unwrap();
    assert_eq!(model.variables(), [Variable::Categorical(2), Variable::Gaussian]);
    let expected = 0.3f64.ln() - 0.5 - (2.0 * std::f64::consts::TAU.sqrt()).ln();
    check::near(&scores(&model, &array![[1.0, 7.0]]), &[expected], 1e-5);
}

#[test]
fn a_variable_takes_the_categories_of_all_its_leaves_and_unlisted_ones_stay_impossible() {
    let leaves = [bernoulli(0, 0.2), categorical(0, &[5, 1, 3], &[0.5, 0.3, 0.2])];
    let model = import([sum(&[0], &[0.5, 0.5], &[1, 2])].into_iter().chain(leaves)).unwrap();
    assert_eq!(model.variables(), [Variable::Categorical(6)]);
    check::near(&probabilities(&model), &[0.4, 0.25, 0.0, 0.1, 0.0, 0.25], 1e-6);
    let is_possible: Vec<_> =
        probabilities(&trained_on_all_states(&model)).iter().map(|&p| p > 0.0).collect();
    assert_eq!(is_possible, [true, true, false, true, false, true]);
}

#[test]
fn rounded_weights_are_normalised() {
    let leaves = [0.0, 0.5, 1.0].map(|p| bernoulli(0, p));
    let model = import([sum(&[0], &[0.33; 3], &[1, 2, 3])].into_iter().chain(leaves)).unwrap();
    check::near(&probabilities(&model), &[0.5, 0.5], 1e-6);
}

#[test]
fn a_chow_liu_tree_scores_and_trains_as_its_network() {
    // Variable 3 is the root, with the children 0 and 2; variable 1 hangs from 2.
    let (scope, parents) = ([2, 0, 3, 1], [2, 2, -1, 0]);
    let ones = [[0.1, 0.7], [0.4, 0.9], [0.3, 0.3], [0.2, 0.5]];
    let model = import([tree(&scope, &parents, &ones)]).unwrap();
    let probability = |state: usize| {
        let value = |position: usize| state >> scope[position] & 1;
        let factor = |position: usize| {
            let one = ones[position][usize::try_from(parents[position]).map_or(0, value)];
            if value(position) == 1 { one } else { 1.0 - one }
        };
        (0..4).map(factor).product()
    };
    check::near(&probabilities(&model), &(0..16).map(probability).collect::<Vec<f64>>(), 1e-6);
    let marginal = scores(&model, &array![[1.0, MISSING, MISSING, MISSING]]);
    check::near(&marginal, &[f64::ln(0.7 * 0.4 + 0.3 * 0.9)], 1e-5);
    check::near(&probabilities(&trained_on_all_states(&model)), &[1.0 / 16.0; 16], 1e-6);
}

#[test]
fn pythons_spelling_of_the_log_of_zero_is_read() {
    let text = document([tree(&[0, 1], &[-1, 0], &[[0.25, 0.25], [0.0, 1.0]])]).to_string();
    let model = import_text(text.replace("null", "-Infinity")).unwrap();
    check::near(&probabilities(&model), &[0.75, 0.0, 0.0, 0.25], 1e-6);
}

#[test]
fn like_nodes_share_a_layer() {
    let count = 500;
    let products: Vec<usize> = (0..count).map(|k| 1 + 3 * k).collect();
    let component =
        |&id: &usize| [product(&[0, 1], &[id + 1, id + 2]), bernoulli(0, 0.5), gaussian(1, 0.0, 1.0)];
    let root = sum(&[0, 1], &vec![1.0 / count as f64; count], &products);
    let model = import([root].into_iter().chain(products.iter().flat_map(component))).unwrap();
    assert_eq!((model.layers().len(), model.num_parameters()), (6, 5 * count));
}

#[test]
fn heavy_chain_of_a_hundred_thousand_sums_is_exchanged_on_a_small_stack() {
    let exchange = || {
        let depth = 100_000;
        let sums = (0..depth).map(|id| sum(&[0], &[0.99999, 0.00001], &[id + 1, depth + 1]));
        let model = import(sums.chain([bernoulli(0, 1.0), bernoulli(0, 0.0)])).unwrap();
        let probability = 0.99999f64.powi(depth as i32);
        check::near(&probabilities(&model), &[1.0 - probability, probability], 1e-2);
        check::near(&probabilities(&super::export::round_trip(&model)), &probabilities(&model), 1e-4);
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(exchange).unwrap().join().unwrap();
}
