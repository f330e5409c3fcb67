//! Exchange with DeeProb-kit.

mod export;
mod import;
mod malformed;
mod vectors;

use std::fs;

use blockspn::{Model, Result};
use serde_json::{Value, json};

/// A node's fields, and its children's ids.
type Node = (Value, Vec<usize>);

fn sum(scope: &[u32], weights: &[f64], children: &[usize]) -> Node {
    (json!({"class": "Sum", "scope": scope, "weights": weights}), children.to_vec())
}

fn product(scope: &[u32], children: &[usize]) -> Node {
    (json!({"class": "Product", "scope": scope}), children.to_vec())
}

fn leaf(class: &str, scope: &[u32], params: Value) -> Node {
    (json!({"class": class, "scope": scope, "params": params}), Vec::new())
}

fn bernoulli(column: u32, p: f64) -> Node {
    leaf("Bernoulli", &[column], json!({"p": p}))
}

fn categorical(column: u32, categories: &[i64], probabilities: &[f64]) -> Node {
    leaf("Categorical", &[column], json!({"categories": categories, "probabilities": probabilities}))
}

fn gaussian(column: u32, mean: f64, deviation: f64) -> Node {
    leaf("Gaussian", &[column], json!({"mean": mean, "stddev": deviation}))
}

/// `ones[position][parent's value]` is the probability of a 1.
fn tree(scope: &[u32], parents: &[i64], ones: &[[f64; 2]]) -> Node {
    let logs: Vec<_> = ones.iter().map(|ones| ones.map(|p| [(1.0 - p).ln(), p.ln()])).collect();
    leaf("BinaryCLT", scope, json!({"tree": parents, "params": logs}))
}

/// A file's contents. Each node's id is its place in the list.
fn document(nodes: impl IntoIterator<Item = Node>) -> Value {
    let (mut listed, mut edges) = (Vec::new(), Vec::new());
    for (id, (mut fields, children)) in nodes.into_iter().enumerate() {
        fields["id"] = id.into();
        listed.push(fields);
        let edge = |(idx, child)| json!({"idx": idx, "source": child, "target": id});
        edges.extend(children.into_iter().enumerate().map(edge));
    }
    let mut document = json!({"directed": true, "multigraph": false, "graph": {}});
    (document["nodes"], document["edges"]) = (listed.into(), edges.into());
    document
}

fn import_text(text: impl AsRef<[u8]>) -> Result<Model> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    Model::import_deeprob(&file)
}

fn import(nodes: impl IntoIterator<Item = Node>) -> Result<Model> {
    import_text(document(nodes).to_string())
}

/// A mixture of two products, which share the leaf of variable 0.
fn small_mixture() -> Vec<Node> {
    vec![
        sum(&[0, 1], &[0.25, 0.75], &[1, 2]),
        product(&[0, 1], &[3, 4]),
        product(&[1, 0], &[5, 3]),
        bernoulli(0, 0.1),
        bernoulli(1, 0.2),
        bernoulli(1, 0.6),
    ]
}
