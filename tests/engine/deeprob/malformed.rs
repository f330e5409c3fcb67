//! Files that are refused, and what the refusal says.

use blockspn::limits::MAX_DEEPROB_BYTES;
use blockspn::{ErrorKind, Model};
use serde_json::{Value, json};

use super::{
    Node, bernoulli, categorical, document, gaussian, import, import_text, leaf, product, small_mixture, sum,
    tree,
};
use crate::support::check;

/// The small mixture is refused for this node's sake.
#[track_caller]
fn refused_with(id: usize, node: Node, words: &str) {
    let mut nodes = small_mixture();
    nodes[id] = node;
    check::refused(import(nodes), ErrorKind::Format, &[&format!("node {id}"), words]);
}

#[track_caller]
fn refused_after(edit: impl FnOnce(&mut Value), words: &str) {
    let mut file = document(small_mixture());
    edit(&mut file);
    check::refused(import_text(file.to_string()), ErrorKind::Format, &[words]);
}

#[test]
fn other_leaves_are_refused_by_name() {
    refused_with(4, leaf("Uniform", &[1], json!({"start": 0.0, "width": 1.0})), "Uniform is not supported");
    refused_with(5, leaf("Isotonic", &[1], json!({})), "Isotonic is not supported");
}

#[test]
fn a_broken_graph_is_refused() {
    refused_with(1, product(&[0, 1], &[3, 1]), "is in a cycle");
    refused_after(|file| file["edges"][2]["source"] = 0.into(), "node 0 is in a cycle");
    refused_with(1, product(&[0, 1], &[3, 9]), "node 9 is missing");
    refused_with(1, product(&[0, 1], &[]), "its children are missing");
    refused_with(4, (bernoulli(1, 0.5).0, vec![5]), "a leaf cannot have children");
    refused_after(|file| file["edges"][0]["target"] = 9.into(), "node 9 is missing");
    refused_after(|file| file["nodes"][5]["id"] = 4.into(), "node 4 is listed twice");
    refused_after(|file| file["nodes"][5]["id"] = "five".into(), "entry 5 of nodes has no valid id");
    refused_after(|file| file["edges"][1]["idx"] = 0.into(), "node 0: the idx 0 is repeated");
    refused_after(
        |file| file["edges"][1]["idx"] = i64::MAX.into(),
        "node 0: the child with idx 1 is missing",
    );
    refused_after(|file| file["edges"][1]["idx"] = Value::Null, "node 0: the edge from node 2 has no idx");
    refused_after(|file| file["links"] = json!([]), "links and edges disagree");
    refused_after(|file| file["edges"] = Value::Null, "neither links nor edges");
    check::refused(import([]), ErrorKind::Format, &["the root, node 0, is missing"]);
    let unreachable = import([bernoulli(0, 0.5), bernoulli(0, 0.5)]);
    check::refused(unreachable, ErrorKind::Format, &["node 1 is not under the root"]);
}

#[test]
fn wrong_scopes_are_refused() {
    refused_with(0, sum(&[0, 1], &[0.5, 0.5], &[1, 3]), "its child, node 3, is variable 0");
    refused_with(1, product(&[0, 1], &[3, 4, 5]), "share variable 1");
    refused_with(1, product(&[0], &[3, 4]), "lacks variable 1");
    refused_with(1, product(&[0, 1, 2], &[3, 4]), "variable 2, which no child has");
    refused_with(1, product(&[0, 1, 1], &[3, 4]), "lists variable 1 twice");
    refused_with(1, product(&[], &[3, 4]), "scope is empty");
    refused_with(4, leaf("Bernoulli", &[0, 1], json!({"p": 0.5})), "2 variables, not one");
    refused_with(4, gaussian(1, 0.0, 1.0), "both Gaussian and discrete leaves");
    check::refused(import([bernoulli(u32::MAX, 0.5)]), ErrorKind::Format, &["node 0", "lacks variable 0"]);
}

#[test]
fn parameters_that_do_not_fit_are_refused() {
    let root = |weights| sum(&[0, 1], weights, &[1, 2]);
    refused_with(0, root(&[1.0]), "1 weights for 2 children");
    refused_with(0, sum(&[0, 1], &[0.5, 0.5], &[1]), "2 weights for 1 children");
    refused_with(0, root(&[0.5, 0.25]), "sum to 0.75");
    refused_with(0, root(&[1.5, -0.5]), "-0.5");
    refused_with(4, bernoulli(1, 1.5), "p is 1.5");
    refused_with(4, leaf("Bernoulli", &[1], json!({})), "missing field `p`");
    refused_with(4, gaussian(1, 0.0, 0.0), "standard deviation");
    refused_with(4, categorical(1, &[0, 1], &[1.0]), "1 probabilities for 2 categories");
    refused_with(4, categorical(1, &[], &[]), "probabilities sum to");
    refused_with(4, categorical(1, &[-1, 1], &[0.5, 0.5]), "category -1");
    refused_with(4, categorical(1, &[1, 1], &[0.5, 0.5]), "category 1 is listed twice");
    for parents in [[-1, -1], [1, 0], [-1, 1], [-1, 2], [-1, -2]] {
        refused_with(1, tree(&[0, 1], &parents, &[[0.5; 2]; 2]), "must have one root");
    }
    refused_with(1, tree(&[0, 1], &[-1, 0], &[[0.5; 2]]), "its params 1");
    refused_with(4, leaf("BinaryCLT", &[1], json!({"tree": [-1], "params": [[[0, 0], [0, 0]]]})), "sum to 2");
    for number in ["NaN", "Infinity", "-Infinity", "1e999"] {
        let text = document(small_mixture()).to_string().replace("0.75", number);
        check::refused(import_text(text), ErrorKind::Format, &["node 0"]);
    }
}

#[test]
fn what_is_not_the_json_of_a_model_is_refused() {
    let text = document(small_mixture()).to_string();
    for len in 0..text.len() {
        check::refused(import_text(&text[..len]), ErrorKind::Format, &["not DeeProb-kit's JSON"]);
    }
    check::refused(import_text(b"\xff\xfe{\0"), ErrorKind::Format, &["not UTF-8"]);
    check::refused(Model::import_deeprob("absent.json"), ErrorKind::Io, &["absent.json"]);

    let deep = "[".repeat(100_000) + &"]".repeat(100_000);
    check::refused(import_text(text.replace("0.6", &deep)), ErrorKind::Format, &["node 5", "recursion"]);
    check::refused(import_text(text.replace("{}", &deep)), ErrorKind::Format, &["recursion"]);
    check::refused(import_text(deep), ErrorKind::Format, &["not DeeProb-kit's JSON"]);
}

#[test]
fn what_is_too_large_is_refused_before_memory_is_taken() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(MAX_DEEPROB_BYTES + 1).unwrap();
    check::refused(Model::import_deeprob(&file), ErrorKind::Format, &["exceed"]);

    refused_with(4, categorical(1, &[1 << 40], &[1.0]), "category 1099511627776");
    let root = sum(&[0], &[0.001; 1000], &Vec::from_iter(1..=1000));
    let nodes = [root, categorical(0, &[16_000_000], &[1.0])].into_iter().chain(vec![bernoulli(0, 0.5); 999]);
    check::refused(import(nodes), ErrorKind::Format, &["node 1:", "too large"]);
}
