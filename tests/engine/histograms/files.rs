//! Histograms in model files.

use blockspn::{ErrorKind, Model, Product, Variable};
use rand::RngExt;
use safetensors::SafeTensors;
use serde_json::{Value, json};

use super::{OPEN, small};
use crate::inference::ask::{self, Table};
use crate::inference::cases::{bits, close};
use crate::support::structures::{histogram_model, pick};
use crate::support::tables::{self, normal};
use crate::support::{
    MISSING, all_parameters, architecture, check, evaluator, fitted, for_random_cases, models, scores,
    updates,
};

fn reloaded(model: &Model) -> Model {
    Model::from_bytes(&model.to_bytes().unwrap()).unwrap()
}

/// A column on a lattice, with three bins from 6.5 to 9.5, and a positive real one.
fn tiny() -> Model {
    let mut data = tables::drawn(1, 18, |rng| [0.0, 3.0 + normal(rng).abs()]);
    (0..18).for_each(|row| data[(row, 0)] = (7 + row % 3) as f64);
    small(&data)
}

fn edited(model: &Model, pointer: &str, value: Value) -> blockspn::Result<Model> {
    let mut architecture = architecture::of(model);
    let (parent, key) = pointer.rsplit_once('/').unwrap();
    match architecture.pointer_mut(parent).unwrap() {
        Value::Array(items) => items[key.parse::<usize>().unwrap()] = value,
        object => object[key] = value,
    }
    Model::from_bytes(&architecture::replaced(model, &architecture))
}

#[test]
fn random_models_survive_a_round_trip() {
    for_random_cases(15, |rng| {
        let model = histogram_model(rng);
        let (loaded, data) = (reloaded(&model), tables::messy(rng, model.variables(), 5));
        assert!(loaded.to_bytes().unwrap() == model.to_bytes().unwrap());
        assert_eq!(scores(&loaded, &data), scores(&model, &data));
        let [found, expected] =
            [&loaded, &model].map(|model| ask::samples(&mut evaluator(model), None, 1, 5));
        assert_eq!(bits(&found), bits(&expected));
    });
}

#[test]
fn the_bins_of_any_cells_load_and_find_those_cells_possible() {
    const CELLS: [f64; 12] = [0.0, -0.0, 1.0, -1.0, 0.1, 5e-324, 1e-300, 1e-9, 4.6e15, 9.97e36, 1e75, -1e75];
    for_random_cases(300, |rng| {
        let (rows, unit) = (pick(rng, &[1, 2, 3, 7, 30, 200]), pick(rng, &CELLS[2..10]));
        let (kind, odd) = (pick(rng, &tables::NUMBERS), [(); 3].map(|()| pick(rng, &CELLS)));
        let rate = pick(rng, &[0.0, 0.02, 0.3, 1.0]);
        let data = Table::from_shape_simple_fn((rows, 1), || {
            if rng.random_bool(rate) { pick(rng, &odd) } else { unit * kind(normal(rng)) }
        });
        let placed = models::with_bins(&models::trees(&[Variable::Histogram], Product::Reduce, 1, 1), &data);
        let model = Model::from_bytes(&placed.to_bytes().unwrap())
            .unwrap_or_else(|error| panic!("{error}: {}", architecture::of(&placed)["histograms"]));
        assert!(scores(&model, &data).iter().all(|score| score.is_finite()), "{data}");
        check_distribution(&model, &data);
    });
}

#[test]
fn edges_where_floats_run_out_of_halves_load() {
    let data = Table::from_shape_fn((2, 1), |(row, _)| [-2e15, 2e15][row]);
    let model = reloaded(&models::with_bins(&models::small_trees(&[Variable::Histogram]), &data));
    assert_eq!(model.bins(0).unwrap().edges, [-(2f64.powi(52)), 2f64.powi(52)]);
    check_distribution(&model, "huge numbers");
}

#[test]
fn training_goes_on_after_loading_as_it_would_have() {
    // The columns are varying, constant and missing at first.
    let first = tables::drawn(1, 40, |rng| [normal(rng), 2.5, MISSING]);
    let (model, later) = (small(&first), tables::drawn(2, 40, |rng| [(); 3].map(|()| normal(rng))));
    let [direct, loaded] = [&model, &reloaded(&model)].map(|model| fitted(model, &later, updates(2)));
    assert!((0..3).all(|column| loaded.bins(column).unwrap().edges.len() > 5));
    assert_eq!(architecture::of(&loaded), architecture::of(&direct));
    check::near(&all_parameters(&loaded).concat(), &all_parameters(&direct).concat(), 1e-6);
}

#[test]
fn a_file_has_the_least_version_that_holds_its_model() {
    for (variable, version) in [(Variable::Gaussian, "1"), (Variable::Histogram, "2")] {
        let bytes = models::small_trees(&[variable]).to_bytes().unwrap();
        let (_, header) = SafeTensors::read_metadata(&bytes).unwrap();
        assert_eq!(header.metadata().as_ref().unwrap()["blockspn_format_version"], version);
    }
}

#[test]
fn a_damaged_layout_is_refused_with_its_cause() {
    let model = tiny();
    assert!(edited(&model, "/histograms/0/bins/edges", json!([5.5, 7.5, 8.5, 9.5])).is_ok());
    for (pointer, value, cause) in [
        ("0/bins/edges", json!([6.5, 7.5, 8.5]), "edges"),
        ("0/bins/edges", json!([6.5, 8.5, 7.5, 9.5]), "edges"),
        ("0/bins/edges", json!([6.5, 7.25, 8.5, 9.5]), "edges"),
        ("0/bins/edges", json!([6.5, 7.5, 7.5, 9.5]), "edges"),
        ("0/bins/edges/3", json!(1e300), "edges"),
        ("0/bins/rows", json!([]), "0 pieces"),
        ("0/bins/rows", json!(vec![1; 5000]), "5000 pieces"),
        ("0/bins/rows/1", json!(0), "rows are out of range"),
        ("0/bins/rows/1", json!(null), "null"),
        ("0/bins/pieces_per_bin", json!([1, 1]), "do not divide"),
        ("0/bins/pieces_per_bin", json!([2, 0, 1]), "do not divide"),
        ("0/bins/pieces_per_bin", json!([2, 1]), "the tensor weights"),
        ("0/bins/spikes", json!([3]), "a spike"),
        ("0/bins/lattice/step", json!(0), "step"),
        ("0/bins/lattice/offset", json!(2), "step"),
        ("0/bins/lower_tail/scale", json!(0), "a tail"),
        ("0/bins/upper_tail/rows", json!(-1), "a tail"),
        ("0/bins/colour", json!(1), "unknown field"),
        ("1/bins/lower_tail/scale", json!(1e70), "a tail"),
        ("1/columns", json!([0]), "has bins already"),
        ("1/columns", json!([2]), "no histogram"),
        ("1/columns", json!([]), "the tensor weights"),
    ] {
        let loaded = edited(&model, &format!("/histograms/{pointer}"), value.clone());
        assert!(loaded.is_err(), "{pointer} may be {value}");
        check::refused(loaded, ErrorKind::Format, &[cause]);
    }
    check::refused(
        edited(&model, "/variables/0/family", json!("gaussian")),
        ErrorKind::Format,
        &["no histogram"],
    );
    for pixels in [json!([1, 0]), json!([0, 2])] {
        check::refused(edited(&model, "/pixels", pixels), ErrorKind::Format, &["pixels"]);
    }
}

/// Each column's mass is 1, however it is split at zero, and the model finds its own samples possible.
fn check_distribution(model: &Model, what: impl std::fmt::Display) {
    let mut evaluator = evaluator(model);
    for column in 0..model.variables().len() {
        let [below, above, at] =
            ask::shares(&mut evaluator, column, &[[OPEN, 0.0], [0.0, OPEN], [0.0, 0.0]])[..]
        else {
            unreachable!()
        };
        close(below + above - at, 1.0, 1e-4, &what);
    }
    let drawn = ask::samples(&mut evaluator, None, 1, 30);
    assert!(
        evaluator.log_likelihood(&drawn).unwrap().iter().all(|score| score.is_finite()),
        "{what}: {drawn}"
    );
}

#[test]
fn a_layout_with_any_number_changed_is_refused_or_is_a_distribution() {
    let (model, mut accepted) = (tiny(), 0);
    let shared = [
        "edges/0",
        "edges/1",
        "edges/3",
        "rows/0",
        "lower_tail/scale",
        "lower_tail/rows",
        "upper_tail/scale",
    ];
    let pointers = (0..2).flat_map(|index| shared.map(|field| format!("/histograms/{index}/bins/{field}")));
    for pointer in pointers
        .chain(["offset", "step", "divisor"].map(|field| format!("/histograms/0/bins/lattice/{field}")))
    {
        for number in [0.0, -0.5, 7.5, 1e-310, 3e-308, 1e-99, 1e17, -1e70, 1e77, 1e99] {
            match edited(&model, &pointer, json!(number)) {
                Ok(loaded) => {
                    check_distribution(&loaded, format_args!("{pointer} as {number:e}"));
                    accepted += 1;
                }
                Err(error) => assert_eq!(error.kind(), ErrorKind::Format, "{error}"),
            }
        }
    }
    assert!(accepted > 30, "{accepted}");
}

#[test]
fn an_export_to_deeprob_is_refused_with_the_remedy() {
    let folder = tempfile::tempdir().unwrap();
    let refused = tiny().export_deeprob(folder.path().join("model.json"));
    check::refused(refused, ErrorKind::Structure, &["variable 0 is a histogram", "declare it Gaussian"]);
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 0);
}
