//! Between a list of nodes and NetworkX's node-link JSON.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Class, Node, ROOT_ID};
use crate::base::error::{Result, ensure, error};

/// What Python writes for numbers that JSON lacks, and what is read instead. The first is the log of zero
/// in a BinaryCLT; the others are refused with their node.
const PYTHON_NUMBERS: [(&str, &str); 3] =
    [("-Infinity", "-1.0e+300"), ("Infinity", "1.0e+300"), ("NaN", "null")];

#[derive(Serialize, Deserialize)]
#[serde(expecting = "an object with nodes and edges")]
struct Document<N, E> {
    #[serde(skip_deserializing)]
    directed: bool,
    #[serde(skip_deserializing)]
    multigraph: bool,
    #[serde(default)]
    graph: Value,
    nodes: N,
    /// NetworkX has renamed `links` to `edges`, and each version reads only its own word.
    links: Option<E>,
    edges: Option<E>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Edge {
    #[serde(rename = "source")]
    child: u64,
    #[serde(rename = "target")]
    parent: u64,
    #[serde(rename = "idx")]
    position: Option<i64>,
}

pub(super) fn write(nodes: &[Node]) -> Vec<u8> {
    let mut edges = Vec::new();
    for node in nodes.iter().rev() {
        let edge = |(position, &child): (i64, &usize)| Edge {
            child: nodes[child].id,
            parent: node.id,
            position: Some(position),
        };
        edges.extend((0..).zip(&node.children).map(edge));
    }
    let document = Document {
        directed: true,
        multigraph: false,
        graph: serde_json::json!({}),
        nodes: Vec::from_iter(nodes.iter().rev()),
        links: Some(&edges),
        edges: Some(&edges),
    };
    serde_json::to_vec(&document).expect("nodes and edges hold only numbers and names")
}

/// The nodes of an acyclic graph. Their scopes and parameters are not checked yet.
pub(super) fn read(bytes: Vec<u8>) -> Result<Vec<Node>> {
    let mut text = String::from_utf8(bytes).map_err(|cause| {
        let valid = &cause.as_bytes()[..cause.utf8_error().valid_up_to()];
        error!(Format, "not UTF-8 text at line {}", valid.split(|&byte| byte == b'\n').count())
    })?;
    for (python, json) in PYTHON_NUMBERS {
        if text.contains(python) {
            text = text.replace(python, json);
        }
    }
    let document: Document<Vec<&RawValue>, Vec<Edge>> =
        serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|cause| error!(Format, "not DeeProb-kit's JSON: {cause}"))?;
    let edges = match (document.links, document.edges) {
        (Some(links), Some(edges)) if links != edges => Err(error!(Format, "links and edges disagree")),
        (links, edges) => links.or(edges).ok_or_else(|| error!(Format, "there is neither links nor edges")),
    }?;
    let mut nodes = document
        .nodes
        .into_iter()
        .enumerate()
        .map(|(entry, text)| read_node(entry, text))
        .collect::<Result<Vec<_>>>()?;
    let root = link(&mut nodes, edges)?;
    sorted(nodes, root)
}

fn read_node(entry: usize, text: &RawValue) -> Result<Node> {
    #[derive(Deserialize)]
    #[serde(expecting = "a node")]
    struct Identity {
        id: u64,
    }
    // The parser sees this entry alone, and counts lines and columns from its start.
    let Identity { id } = serde_json::from_str(text.get())
        .map_err(|cause| error!(Format, "entry {entry} of nodes has no valid id: {cause} of that entry"))?;
    let fields: Value = serde_json::from_str(text.get())
        .map_err(|cause| error!(Format, "node {id}: {cause} of its entry"))?;
    if let Some(class) = fields["class"].as_str() {
        let known = Class::NAMES;
        ensure!(
            known.contains(&class),
            Format,
            "node {id}: the class {class:.80} is not supported, only {}",
            known.join(", ")
        );
    }
    serde_json::from_value(fields).map_err(|cause| error!(Format, "node {id}: {cause}"))
}

/// Gives the nodes their children, and finds the root.
fn link(nodes: &mut [Node], mut edges: Vec<Edge>) -> Result<usize> {
    let mut places = HashMap::with_capacity(nodes.len());
    for (place, Node { id, .. }) in nodes.iter().enumerate() {
        ensure!(places.insert(*id, place).is_none(), Format, "node {id} is listed twice");
    }
    edges.sort_by_key(|edge| edge.position);
    for Edge { child, parent, position } in edges {
        let (Some(&child_place), Some(&parent_place)) = (places.get(&child), places.get(&parent)) else {
            let absent = if places.contains_key(&child) { parent } else { child };
            return Err(error!(
                Format,
                "node {parent} has node {child} as a child, but node {absent} is missing"
            ));
        };
        let position =
            position.ok_or_else(|| error!(Format, "node {parent}: the edge from node {child} has no idx"))?;
        let children = &mut nodes[parent_place].children;
        let next = children.len() as i64;
        ensure!(position <= next, Format, "node {parent}: the child with idx {next} is missing");
        ensure!(position == next, Format, "node {parent}: the idx {position} is repeated or negative");
        children.push(child_place);
    }
    places.get(&ROOT_ID).copied().ok_or_else(|| error!(Format, "the root, node {ROOT_ID}, is missing"))
}

/// The nodes with children before their parents. Any that are not under the root follow it.
fn sorted(mut nodes: Vec<Node>, root: usize) -> Result<Vec<Node>> {
    #[derive(Clone, Copy, PartialEq)]
    enum Visit {
        Due,
        Begun,
        Done,
    }
    let mut visits = vec![Visit::Due; nodes.len()];
    let mut ranks = vec![0; nodes.len()];
    let mut num_done = 0;
    let mut pending: Vec<(usize, bool)> = (0..nodes.len()).chain([root]).map(|top| (top, false)).collect();
    while let Some((place, has_children_done)) = pending.pop() {
        if has_children_done {
            (visits[place], ranks[place]) = (Visit::Done, num_done);
            num_done += 1;
        } else if visits[place] != Visit::Done {
            ensure!(visits[place] == Visit::Due, Format, "node {} is in a cycle", nodes[place].id);
            visits[place] = Visit::Begun;
            pending.push((place, true));
            pending.extend(nodes[place].children.iter().rev().map(|&child| (child, false)));
        }
    }
    nodes.iter_mut().flat_map(|node| &mut node.children).for_each(|child| *child = ranks[*child]);
    let mut ranked: Vec<_> = ranks.into_iter().zip(nodes).collect();
    ranked.sort_unstable_by_key(|&(rank, _)| rank);
    Ok(ranked.into_iter().map(|(_, node)| node).collect())
}
