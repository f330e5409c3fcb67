//! Ready-made structures with hidden states, and inferred variables.

use blockspn::{ErrorKind, Model, Product, Structure, StructureOptions, Variable, infer_variables};
use ndarray::{Array2, array};
use rand::RngExt;
use rand::seq::SliceRandom;

use crate::support::check::{self, live_layers};
use crate::support::models::EVERY_FAMILY;
use crate::support::structures::pick;
use crate::support::{MISSING, Rng, for_random_cases, rng, tables};

fn options(structure: Structure, product: Product) -> StructureOptions {
    StructureOptions { structure, product, width: Some(3), ..Default::default() }
}

/// The scope of every block.
pub fn scopes(model: &Model) -> Vec<Vec<u32>> {
    let of_layer = |layer| {
        (0..model.grid(layer).unwrap().0).map(move |scope| model.block_scope(layer, scope, 0).unwrap())
    };
    live_layers(model).into_iter().flat_map(of_layer).collect()
}

/// Whether the model's regions are the stretches from either end of a path, whichever variable is its root.
fn follows(model: &Model, path: &[u32]) -> bool {
    let scopes = scopes(model);
    let has = |stretch: &[u32]| {
        scopes.iter().any(|scope| scope.len() == stretch.len() && stretch.iter().all(|c| scope.contains(c)))
    };
    (1..path.len()).all(|cut| has(&path[..cut]) || has(&path[cut..]))
}

/// A Markov chain along a path, seen through every family, with cells missing.
fn markov_rows(rng: &mut Rng, variables: &[Variable], path: &[u32], rows: usize) -> Array2<f64> {
    let mut data = Array2::zeros((rows, path.len()));
    for mut row in data.outer_iter_mut() {
        let mut state = rng.random_bool(0.5);
        for &column in path {
            state ^= rng.random_bool(0.15);
            row[column as usize] = match variables[column as usize] {
                _ if rng.random_bool(0.1) => MISSING,
                Variable::Gaussian => 1e9 + 8.0 * f64::from(state) + tables::normal(rng),
                Variable::Poisson => f64::from(40 * u32::from(state) + rng.random_range(0..20)),
                _ => 2.0 * f64::from(state),
            };
        }
    }
    data
}

#[test]
fn a_chow_liu_tree_finds_a_shuffled_chain_in_mixed_columns_with_missing_cells() {
    for_random_cases(5, |rng| {
        let (variables, mut path) = (EVERY_FAMILY.repeat(3), (0..15).collect::<Vec<u32>>());
        path.shuffle(rng);
        let data = markov_rows(rng, &variables, &path, 3000);
        let model =
            Model::for_data(&variables, &data, &options(Structure::HiddenChowLiu, Product::Reduce)).unwrap();
        assert!(follows(&model, &path));
        path.swap(3, 9);
        assert!(!follows(&model, &path));
    });
}

#[test]
fn a_chain_follows_the_columns() {
    for product in [Product::Reduce, Product::Permute] {
        let model = Model::new(&EVERY_FAMILY.repeat(2), &options(Structure::Chain, product)).unwrap();
        assert!(follows(&model, &(0..10).collect::<Vec<_>>()));
    }
}

#[test]
fn structures_with_hidden_states_score_exactly_on_any_rows() {
    for_random_cases(40, |rng| {
        let variables: Vec<_> = (0..rng.random_range(1..=12)).map(|_| pick(rng, &EVERY_FAMILY)).collect();
        let structure = pick(rng, &[Structure::HiddenChowLiu, Structure::Chain]);
        let options = StructureOptions {
            repetitions: Some(rng.random_range(1..=3)),
            ..options(structure, pick(rng, &[Product::Auto, Product::Permute]))
        };
        let rows = pick(rng, &[1, 2, 50]);
        let model = Model::for_data(&variables, &tables::messy(rng, &variables, rows), &options).unwrap();
        check::likelihoods(&model, &tables::messy(rng, &variables, 17));
        check::exact(
            crate::support::scores(&model, &Array2::from_elem((1, variables.len()), MISSING))[0],
            0.0,
            "the mass",
        );
    });
}

#[test]
fn a_hub_of_many_columns_stays_small_with_permute_products() {
    let (variables, rng) = ([Variable::Categorical(2); 200], &mut rng(0));
    let data = Array2::from_shape_fn((500, 200), |(row, column)| {
        u8::from((row % 2 == 0) ^ (column > 0 && rng.random_bool(0.2)))
    });
    let model =
        Model::for_data(&variables, &data, &options(Structure::HiddenChowLiu, Product::Permute)).unwrap();
    assert!(model.num_parameters() < 200 * 2 * 27);
}

#[test]
fn a_chow_liu_tree_needs_valid_rows_and_takes_no_depth() {
    let (variables, tree) = ([Variable::Categorical(2); 2], options(Structure::HiddenChowLiu, Product::Auto));
    check::refused(Model::new(&variables, &tree), ErrorKind::Argument, &["data is needed"]);
    check::refused(
        Model::for_data(&variables, &array![[0, 1], [2, 0]], &tree),
        ErrorKind::Data,
        &["row 1, column 0"],
    );
    let deep = StructureOptions { depth: Some(2), ..tree };
    check::refused(Model::for_data(&variables, &array![[0, 1]], &deep), ErrorKind::Argument, &["depth"]);
}

#[test]
fn variables_are_categorical_only_for_small_whole_numbers() {
    use Variable::{Categorical, Histogram};
    let data =
        array![[0.0, 31.0, 32.0, -1.0, 0.5, MISSING, 0.0], [0.0, 2.0, 2.0, 1.0, 1.0, MISSING, MISSING]];
    let expected =
        [Categorical(2), Categorical(32), Histogram, Histogram, Histogram, Histogram, Categorical(2)];
    assert_eq!(infer_variables(&data).unwrap(), expected);
    let many = Array2::from_shape_fn((13_000, 2), |(row, column)| (row % (256 + column)) as i32);
    assert_eq!(infer_variables(&many).unwrap(), [Categorical(256), Histogram]);
    check::refused(infer_variables(&array![[1.0], [f64::INFINITY]]), ErrorKind::Data, &["row 1, column 0"]);
    check::refused(infer_variables(&Array2::<u8>::zeros((0, 3))), ErrorKind::Data, &["no cells"]);
}

#[test]
fn a_frequent_value_hides_no_dependence_wherever_it_lies() {
    for frequent in [0, 5, 11] {
        let (rng, path) = (&mut rng(1), [3, 0, 4, 1, 5, 2]);
        let mut data = Array2::<u8>::zeros((4000, 6));
        for mut row in data.outer_iter_mut() {
            let mut value = frequent;
            for (step, column) in path.into_iter().enumerate() {
                if step == 0 || rng.random_bool(0.3) {
                    value = if rng.random_bool(0.9) { frequent } else { rng.random_range(0..12) };
                }
                row[column as usize] = value;
            }
        }
        let tree = options(Structure::HiddenChowLiu, Product::Reduce);
        assert!(
            follows(&Model::for_data(&[Variable::Categorical(12); 6], &data, &tree).unwrap(), &path),
            "{frequent}"
        );
    }
}
