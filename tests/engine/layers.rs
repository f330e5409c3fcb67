//! The shapes and scopes that layers make.

use blockspn::{Builder, ErrorKind, Layer, LayerId, Model, Product, StructureOptions, Variable};
use ndarray::array;

use crate::support::check::{self, live_layers};
use crate::support::reference::Reference;
use crate::support::structures::any_model;
use crate::support::{evaluator, for_random_cases, models, rng, scores};

fn scopes(model: &Model, layer: LayerId, decomposition: usize) -> Vec<Vec<u32>> {
    let count = model.grid(layer).unwrap().0;
    (0..count).map(|scope| model.block_scope(layer, scope, decomposition).unwrap()).collect()
}

#[test]
fn libspns_example_has_its_shapes_and_value() {
    let mut builder = Builder::new(&[Variable::Indicator(2); 3], 0).unwrap();
    let leaves = builder.leaves(&[0, 1, 2], 0).unwrap();
    let orders = builder.decompositions(leaves, 2, Some(&[0, 1, 2, 1, 0, 2])).unwrap();
    let pairs = builder.permute_product(orders, 2).unwrap();
    let sums = builder.sum(pairs, 2).unwrap();
    let joints = builder.permute_product(sums, 2).unwrap();
    let merged = builder.merge_decomps(joints, 1).unwrap();
    let root = builder.root_sum(merged).unwrap();
    builder.set_parameters(sums, &[1.0, 1.0, 2.0, 2.0, 3.0, 3.0, 4.0, 4.0].repeat(4)).unwrap();
    builder.set_parameters(root, &[1.0; 8]).unwrap();
    let model = builder.build(root).unwrap();

    let shape = |layer| (model.grid(layer).unwrap(), model.block_width(layer, 0, 0).unwrap());
    let expected =
        [((3, 1), 2), ((4, 2), 2), ((2, 2), 4), ((2, 2), 2), ((1, 2), 4), ((1, 1), 8), ((1, 1), 1)];
    assert_eq!([leaves, orders, pairs, sums, joints, merged, root].map(shape), expected);
    assert_eq!(scopes(&model, orders, 1), [vec![], vec![1], vec![0], vec![2]]);
    // p(a) p(b, c) and p(b) p(a, c), where the dummy's two nodes add up.
    check::exact(
        scores(&model, &array![[1u8, 0, 1]])[0],
        f64::ln(0.5 * 0.6 * 0.2 + 0.5 * 0.4 * 0.4),
        "(1, 0, 1)",
    );
}

#[test]
fn dummies_are_spread_evenly_and_as_wide_as_the_widest_input() {
    let variables = [2, 3, 2, 2, 2].map(Variable::Indicator);
    let mut builder = Builder::new(&variables, 0).unwrap();
    let leaves = builder.leaves(&[0, 1, 2, 3, 4], 0).unwrap();
    let orders = builder.decompositions(leaves, 1, Some(&[0, 1, 2, 3, 4])).unwrap();
    let all = builder.permute_product(orders, 8).unwrap();
    let root = builder.root_sum(all).unwrap();
    let model = builder.build(root).unwrap();
    assert_eq!(scopes(&model, orders, 0), [&[][..], &[0], &[], &[1], &[2], &[], &[3], &[4]]);
    assert_eq!(model.block_width(orders, 0, 0).unwrap(), 3);
}

#[test]
fn random_models_have_the_references_widths() {
    for_random_cases(50, |rng| {
        let model = any_model(rng);
        let reference = Reference::new(&model);
        for layer in live_layers(&model) {
            let decomps = model.grid(layer).unwrap().1;
            for (i, block) in reference.blocks(layer).enumerate() {
                assert_eq!(model.block_width(layer, i / decomps, i % decomps).unwrap(), block.len());
            }
        }
        assert!(scopes(&model, model.root(), 0)[0].iter().copied().eq(0..model.variables().len() as u32));
    });
}

#[test]
fn random_models_use_every_kind_of_layer() {
    let rng = &mut rng(1);
    let models: Vec<Model> = (0..50).map(|_| any_model(rng)).collect();
    let kinds: std::collections::HashSet<_> =
        models.iter().flat_map(Model::layers).map(std::mem::discriminant).collect();
    assert_eq!(kinds.len(), 12);
}

#[test]
fn a_layer_that_is_not_under_the_root_keeps_its_number() {
    let mut builder = Builder::new(&[Variable::Gaussian], 0).unwrap();
    let unused = builder.leaves(&[0], 5).unwrap();
    let leaves = builder.leaves(&[0], 2).unwrap();
    let root = builder.root_sum(leaves).unwrap();
    let above = builder.sum(root, 3).unwrap();
    let model = builder.build(root).unwrap();
    assert_eq!((model.layers().len(), model.root(), model.num_parameters()), (4, root, 6));
    assert_eq!([unused, above].map(|layer| model.grid(layer).unwrap()), [(0, 0); 2]);
    check::refused(evaluator(&model).layer_len(unused, 1), ErrorKind::Argument, &["layer 0", "not under"]);
    check::refused(model.block_width(leaves, 1, 0), ErrorKind::Argument, &["layer 1", "no block"]);
}

#[test]
fn ready_made_trees_have_leaves_of_their_own_and_no_dummies() {
    let (count, width, repetitions) = (7, 3, 4);
    for (product, inputs) in [(Product::Permute, width * width), (Product::Reduce, width)] {
        let model = models::trees(&vec![Variable::Poisson; count], product, width as u32, repetitions as u32);
        let per_tree = count * width + (count - 2) * inputs * width + inputs;
        assert_eq!(model.num_parameters(), repetitions * per_tree);
        assert!(live_layers(&model).iter().all(|&layer| !scopes(&model, layer, 0).contains(&vec![])));
    }
}

#[test]
fn depth_limits_the_splits() {
    for (depth, sums) in [(0, 0), (1, 0), (2, 2), (3, 6), (4, 14), (9, 14)] {
        let options = StructureOptions { depth: Some(depth), repetitions: Some(1), ..Default::default() };
        let model = Model::new(&[Variable::Gaussian; 16], &options).unwrap();
        let layers = (0..).zip(model.layers()).filter(|(_, layer)| matches!(layer, Layer::Sum { .. }));
        assert_eq!(layers.map(|(id, _)| model.grid(id).unwrap().0).sum::<usize>(), sums, "depth {depth}");
    }
}

#[test]
fn the_seed_decides_the_model() {
    let bytes = |seed| {
        let options = StructureOptions { seed, ..Default::default() };
        Model::new(&models::EVERY_FAMILY, &options).unwrap().to_bytes().unwrap()
    };
    assert!(bytes(1) == bytes(1) && bytes(1) != bytes(2));
}
