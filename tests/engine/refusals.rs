//! Structures that are invalid or too large, and what is said about them.

use blockspn::ErrorKind::{Argument, Structure};
use blockspn::limits::{MAX_VARIABLES, MAX_WIDTH};
use blockspn::{BlockRef, Builder, LayerId, Model, Product, StructureOptions, Variable};

use crate::support::check::refused;

/// A builder whose layer 0 has leaves of this width for all its variables.
fn with_leaves(variables: u32, width: u32) -> (Builder, LayerId) {
    let mut builder = Builder::new(&vec![Variable::Gaussian; variables as usize], 0).unwrap();
    let leaves = builder.leaves(&(0..variables).collect::<Vec<_>>(), width).unwrap();
    (builder, leaves)
}

/// A single node over these columns.
fn node(builder: &mut Builder, columns: &[u32]) -> LayerId {
    let leaves = builder.leaves(columns, 1).unwrap();
    builder.reduce_product(leaves, columns.len() as u32).unwrap()
}

#[test]
fn an_incomplete_sum_is_named_with_its_variables() {
    let (mut builder, _) = with_leaves(3, 1);
    let inputs = [node(&mut builder, &[0, 1]), node(&mut builder, &[0, 2])];
    let root = builder.mixture(&inputs, 1).unwrap();
    refused(
        builder.build(root),
        Structure,
        &["layer 5 (mixture)", "not complete", "differ in variables 1, 2"],
    );
}

#[test]
fn an_overlapping_product_is_named_with_its_variables() {
    let (mut builder, _) = with_leaves(4, 1);
    let inputs = [node(&mut builder, &[0, 1, 2]), node(&mut builder, &[1, 2, 3])];
    let product = builder.product(&inputs, Product::Auto).unwrap();
    let root = builder.root_sum(product).unwrap();
    refused(builder.build(root), Structure, &["layer 5 (product)", "not decomposable", "variables 1, 2"]);
}

#[test]
fn a_block_times_itself_is_refused_however_often_it_is_squared() {
    for squarings in [1, 200] {
        let (mut builder, leaf) = with_leaves(1, 1);
        let root = (0..squarings).fold(leaf, |layer, _| builder.product(&[layer; 2], Product::Auto).unwrap());
        refused(builder.build(root), Structure, &["layer 1 (product)", "not decomposable", "variable 0"]);
    }
}

#[test]
fn a_sums_later_child_cannot_hide_a_variable_by_squaring_it() {
    let (mut builder, _) = with_leaves(2, 1);
    let [first, second] = [0, 1].map(|column| node(&mut builder, &[column]));
    let power = (0..128).fold(second, |layer, _| builder.product(&[layer; 2], Product::Auto).unwrap());
    let hiding = builder.product(&[first, power], Product::Auto).unwrap();
    let sum = builder.mixture(&[first, hiding], 1).unwrap();
    let root = builder.product(&[sum, second], Product::Auto).unwrap();
    refused(builder.build(root), Structure, &["layer 5 (product)", "not decomposable", "variable 1"]);
}

#[test]
fn the_root_must_be_one_node_over_every_variable() {
    let (mut builder, leaves) = with_leaves(3, 2);
    refused(builder.build(leaves), Structure, &["layer 0 (leaves)", "single node"]);
    refused(builder.build(9), Argument, &["layer 9"]);
    let partial = node(&mut builder, &[1]);
    refused(builder.build(partial), Structure, &["layer 2", "lacks variables 0, 2"]);
}

#[test]
fn a_decomposition_needs_enough_factors_and_one_count_of_them() {
    let (mut builder, leaves) = with_leaves(5, 1);
    let orders = builder.decompositions(leaves, 1, None).unwrap();
    let [two, six, eight] = [2, 6, 8].map(|factors| builder.reduce_product(orders, factors).unwrap());
    refused(
        builder.build(two),
        Structure,
        &["layer 1 (decompositions)", "5 scopes", "3 times as many factors"],
    );
    let both = builder.mixture(&[six, eight], 1).unwrap();
    refused(builder.build(both), Structure, &["layer 1 (decompositions)", "6 scopes", "8 on another"]);
}

#[test]
fn a_refused_layer_leaves_the_builder_as_it_was() {
    let finish = |mut builder: Builder| {
        let product = builder.reduce_product(0, 3).unwrap();
        let root = builder.root_sum(product).unwrap();
        builder.build(root).unwrap().to_bytes().unwrap()
    };
    let start = || {
        let (mut builder, leaves) = with_leaves(3, 2);
        let (wider, single) = (builder.leaves(&[0, 1, 2], 3).unwrap(), node(&mut builder, &[0]));
        (builder, [leaves, wider, single])
    };
    let (mut builder, [leaves, wider, single]) = start();
    refused(builder.leaves(&[3], 1), Argument, &["layer 4 (leaves)", "column 3"]);
    refused(builder.leaves(&[0], 0), Argument, &["num_components"]);
    refused(builder.leaves(&[], 1), Argument, &["columns"]);
    refused(builder.sum(7, 1), Argument, &["input layer 7"]);
    refused(builder.sum(leaves, 0), Argument, &["num_sums"]);
    refused(builder.permute_product(leaves, 0), Argument, &["num_factors"]);
    refused(builder.permute_product(leaves, 2), Structure, &["3 scopes", "groups of 2"]);
    refused(builder.decompositions(leaves, 1, Some(&[0, 1, 1])), Argument, &["row 0 of permutations"]);
    refused(builder.decompositions(leaves, 2, Some(&[0, 1, 2])), Argument, &["3 entries"]);
    refused(builder.product(&[leaves, wider], Product::Reduce), Structure, &["equally wide", "2 and 3"]);
    refused(builder.mixture(&[leaves, single], 1), Structure, &["[3, 1]", "[1, 1]"]);
    refused(builder.stack(&[leaves, single]), Structure, &["equal scope counts"]);
    refused(builder.stack(&[]), Argument, &["inputs"]);
    refused(builder.root_sum(leaves), Structure, &["one scope"]);
    refused(builder.merge_decomps(single, 2), Structure, &["merge evenly"]);
    refused(builder.class_root(single, 1), Structure, &["class column 1"]);
    refused(builder.selection(&[BlockRef { layer: leaves, index: 3 }], 1), Structure, &["no block 3"]);
    refused(builder.sum(leaves, u32::MAX), Structure, &["too large"]);
    assert!(finish(builder) == finish(start().0));
}

#[test]
fn a_structure_too_large_to_hold_is_refused_before_it_is_made() {
    for factors in [8, 64] {
        let (mut builder, leaves) = with_leaves(factors, 64);
        refused(
            builder.permute_product(leaves, factors),
            Structure,
            &["layer 1 (permute product)", "too large"],
        );
        let orders = builder.decompositions(leaves, 1, None).unwrap();
        let product = builder.permute_product(orders, factors).unwrap();
        let root = builder.root_sum(product).unwrap();
        refused(builder.build(root), Structure, &["layer 2 (permute product)", "too large"]);
    }

    let (mut builder, leaves) = with_leaves(1, MAX_WIDTH as u32);
    refused(builder.sum(leaves, MAX_WIDTH as u32), Structure, &["parameters"]);
    refused(builder.mixture(&[leaves; 1000], MAX_WIDTH as u32), Structure, &["parameters"]);
    refused(builder.leaves(&[0; 100], MAX_WIDTH as u32), Structure, &["too large"]);

    for (decomps, levels) in [(u32::MAX, 0), (1, 1), (u32::MAX, 5)] {
        let (mut builder, leaves) = with_leaves(1, 1);
        let orders = builder.decompositions(leaves, decomps, None).unwrap();
        let top = (0..levels).fold(orders, |layer, _| builder.reduce_product(layer, u32::MAX).unwrap());
        refused(builder.build(top), Structure, &["layer 1 (decompositions)", "blocks"]);
    }
}

#[test]
fn ready_made_structures_check_their_sizes() {
    let trees = |variables: &[Variable], width, repetitions| {
        let (width, repetitions) = (Some(width), Some(repetitions));
        Model::new(variables, &StructureOptions { width, repetitions, ..Default::default() })
    };
    let few = [Variable::Gaussian; 4];
    refused(trees(&few, 0, 1), Argument, &["width"]);
    refused(trees(&few, 1, 0), Argument, &["repetitions"]);
    refused(trees(&few, 1 << 16, 1), Structure, &["too large"]);
    refused(trees(&few, u32::MAX, 1), Structure, &["too large"]);
    refused(trees(&few, 1, u32::MAX), Structure, &["too large"]);
    refused(trees(&[], 1, 1), Argument, &["at least one variable"]);
    refused(
        trees(&[Variable::Poisson, Variable::Categorical(0)], 1, 1),
        Argument,
        &["variable 1", "num_values"],
    );
    refused(trees(&vec![Variable::Poisson; MAX_VARIABLES + 1], 1, 1), Structure, &["variables exceed"]);
}
