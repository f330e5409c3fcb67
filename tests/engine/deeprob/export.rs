//! Exported files: they keep to what DeeProb-kit's loader demands, and mean what the model means.

use std::collections::HashSet;
use std::fs;

use blockspn::{Builder, ErrorKind, Model, Product, Variable};
use serde_json::Value;

use super::import_text;
use crate::support::reference::Reference;
use crate::support::structures::{any_model, finite_model};
use crate::support::{check, for_random_cases, models, scores, tables};

/// The model as it comes back from its file.
pub fn round_trip(model: &Model) -> Model {
    let file = tempfile::NamedTempFile::new().unwrap();
    model.export_deeprob(&file).unwrap();
    let text = fs::read(&file).unwrap();
    check_loadable(&serde_json::from_slice(&text).unwrap());
    import_text(text).unwrap()
}

/// The demands of DeeProb-kit that the importer does not share.
fn check_loadable(file: &Value) {
    assert!(file["links"] == file["edges"]);
    let edges = file["edges"].as_array().unwrap();
    let ends: HashSet<_> = edges.iter().map(|edge| (&edge["source"], &edge["target"])).collect();
    assert_eq!(ends.len(), edges.len(), "NetworkX would drop a repeated edge");
    for (id, node) in file["nodes"].as_array().unwrap().iter().enumerate() {
        assert_eq!(node["id"], id);
        assert!(node["params"]["stddev"].as_f64().is_none_or(|deviation| deviation > 1e-5), "{node}");
        if let Some(probabilities) = node["weights"].as_array().or(node["params"]["probabilities"].as_array())
        {
            let probabilities: Vec<f64> = probabilities.iter().map(|p| p.as_f64().unwrap()).collect();
            check::near(&[probabilities.iter().sum()], &[1.0], 1e-6);
            assert!(probabilities.iter().all(|&p| p == 0.0 || (p as f32).is_normal()), "{node}");
        }
    }
}

#[track_caller]
fn check_round_trip(model: &Model, data: &ndarray::Array2<f64>) {
    let (back, reference) = (round_trip(model), Reference::new(model));
    let sizes =
        |model: &Model| Vec::from_iter(model.variables().iter().map(|variable| variable.num_values()));
    assert_eq!(sizes(&back), sizes(model));
    for (found, row) in scores(&back, data).into_iter().zip(data.outer_iter()) {
        check::exact(found, reference.log_likelihood(row), row);
    }
}

#[test]
fn random_models_score_alike_after_a_round_trip() {
    for_random_cases(30, |rng| {
        let has_no_poisson = |model: &Model| !model.variables().contains(&Variable::Poisson);
        let model = std::iter::repeat_with(|| any_model(rng)).find(has_no_poisson).unwrap();
        check_round_trip(&model, &tables::messy(rng, model.variables(), 17));
    });
    for_random_cases(20, |rng| {
        let model = finite_model(rng);
        check_round_trip(&model, &tables::all_states(model.variables()));
    });
}

#[test]
fn rare_values_stay_possible() {
    for (variable, leaf) in [
        (Variable::Binomial(256), &[0.5][..]),
        (Variable::Binomial(17), &[1e-12]),
        (Variable::Binomial(17), &[1.0 - 1e-12]),
        (Variable::Categorical(2), &[1e-30, 1.0]),
        (Variable::Categorical(2), &[1.0, 1e-30]),
    ] {
        check_round_trip(&models::mixture(&[variable], &[1.0], leaf), &tables::all_states(&[variable]));
    }
}

#[test]
fn a_deviation_at_deeprob_kits_floor_is_written_just_above_it() {
    check_round_trip(&models::mixture(&[Variable::Gaussian], &[1.0], &[0.0, 1e-5]), &ndarray::array![[3e-5]]);
}

#[test]
fn what_deeprob_kit_cannot_hold_is_refused_and_the_file_is_kept() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "earlier").unwrap();
    let refused =
        |model: Model, parts| check::refused(model.export_deeprob(&file), ErrorKind::Structure, parts);
    refused(models::small_trees(&models::EVERY_FAMILY), &["variable 3 is Poisson"]);
    refused(models::mixture(&[Variable::Gaussian], &[1.0], &[0.0, 1e-6]), &["layer 0", "deviation 1e-6"]);
    refused(models::mixture(&[Variable::Binomial(3)], &[1.0], &[1e-60]), &["success probability 1e-60"]);

    let mut builder = Builder::new(&[Variable::Gaussian; 2], 0).unwrap();
    let leaves = builder.leaves(&[0, 1], 2048).unwrap();
    let pairs = builder.permute_product(leaves, 2).unwrap();
    let root = builder.root_sum(pairs).unwrap();
    refused(builder.build(root).unwrap(), &["too large", "nodes"]);
    refused(models::trees(&[Variable::Gaussian; 64], Product::Permute, 64, 1), &["too large", "bytes"]);
    assert_eq!(fs::read_to_string(&file).unwrap(), "earlier");

    let nowhere = models::small_trees(&[Variable::Gaussian]).export_deeprob("absent/model.json");
    check::refused(nowhere, ErrorKind::Io, &["absent/model.json"]);
}
