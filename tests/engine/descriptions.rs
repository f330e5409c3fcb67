//! A model's summary and its drawing.

use std::collections::HashSet;
use std::fs;

use blockspn::{Builder, Model, Variable};

use crate::support::structures::any_model;
use crate::support::{for_random_cases, models};

/// A drawing's labels and how many lines it has, each of which must join two of its boxes.
fn drawing(model: &Model) -> (Vec<String>, usize) {
    let file = tempfile::NamedTempFile::new().unwrap();
    model.export_dot(&file).unwrap();
    let text = fs::read_to_string(&file).unwrap();
    assert!(text.starts_with("digraph model {\n") && text.ends_with("}\n"));
    let statements = || text.lines().map(|line| line.trim().trim_end_matches(';'));
    let boxes: Vec<_> = statements().filter_map(|line| line.split_once(" [label=\"")).collect();
    let lines: Vec<_> = statements().filter_map(|line| line.split_once(" -> ")).collect();
    let names: HashSet<_> = boxes.iter().map(|&(name, _)| name).collect();
    assert!(lines.iter().all(|(from, to)| names.contains(from) && names.contains(to)), "{text}");
    let labels = boxes.iter().map(|(_, rest)| rest.split('"').next().unwrap().replace("\\n", " | "));
    (labels.collect(), lines.len())
}

/// It has a dummy, blocks of unequal widths and a layer that is not under the root.
fn small_model() -> Model {
    let mut builder =
        Builder::new(&[Variable::Indicator(3), Variable::Gaussian, Variable::Gaussian], 0).unwrap();
    let leaves = builder.leaves(&[0, 1, 2], 2).unwrap();
    builder.sum(leaves, 5).unwrap();
    let order = builder.decompositions(leaves, 1, Some(&[1, 0, 2])).unwrap();
    let joint = builder.permute_product(order, 4).unwrap();
    let root = builder.root_sum(joint).unwrap();
    builder.build(root).unwrap()
}

#[test]
fn the_summary_lists_every_layer_of_a_small_model() {
    let expected = "\
3 variables: 2 Gaussian, 1 indicator
5 layers, 44 parameters; the root is layer 4

layer  kind             inputs  grid    width  nodes  parameters
    0  leaves                   [3, 1]    2-3      7           8
    1  sum              0       unused      0      0           0
    2  decompositions   0       [4, 1]    2-3     10           0
    3  permute product  2       [1, 1]     36     36           0
    4  root sum         3       [1, 1]      1      1          36
";
    assert_eq!(small_model().summary(), expected);
}

#[test]
fn the_summary_of_a_long_model_shows_its_ends_and_totals() {
    let summary = models::chain(Variable::Categorical(2), 2000, 2, None).summary();
    let lines: Vec<_> =
        summary.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")).collect();
    assert!(lines.len() < 50, "{summary}");
    for line in [
        "0 leaves [1, 1] 2 2 4",
        "... (5,970 more)",
        "5999 root sum 5998 [1, 1] 1 1 2",
        "sum 2,000 4,000 8,000",
    ] {
        assert!(lines.contains(&line.into()), "{summary} lacks {line}");
    }
}

#[test]
fn a_small_model_is_drawn_block_by_block() {
    let expected = [
        "indicator | {0} | layer 0, 3 nodes",
        "Gaussian | {1} | layer 0, 2 nodes",
        "Gaussian | {2} | layer 0, 2 nodes",
        "dummy | {} | layer 2, 3 nodes",
        "permute product | {0-2} | layer 3, 36 nodes",
        "sum | {0-2} | layer 4, 1 node",
    ];
    assert_eq!(drawing(&small_model()), (expected.map(String::from).to_vec(), 5));
}

#[test]
fn a_large_model_is_drawn_layer_by_layer() {
    let wide = models::mixture(&[Variable::Poisson; 1000], &[0.5; 2], &[1.0; 2000]);
    let expected = [
        "0: leaves | [1000, 1], width 2 | 2,000 parameters",
        "1: reduce product | [1, 1], width 2",
        "2: root sum | [1, 1], width 1 | 2 parameters",
    ];
    assert_eq!(drawing(&wide), (expected.map(String::from).to_vec(), 2));

    let (labels, _) = drawing(&models::chain(Variable::Categorical(2), 2000, 2, None));
    assert_eq!(labels.len(), 151);
    assert!(labels[0].starts_with("5,850 earlier layers"), "{}", labels[0]);
}

#[test]
fn random_models_are_drawn_in_one_piece() {
    for_random_cases(20, |rng| {
        let (labels, lines) = drawing(&any_model(rng));
        assert!(!labels.is_empty() && lines >= labels.len() - 1);
    });
}
