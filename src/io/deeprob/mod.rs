//! Exchange with DeeProb-kit, whose JSON files list a circuit node by node. See `docs/exchange.md`.

mod check;
mod export;
mod grouping;
mod import;
mod json;

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::file;
use crate::base::error::{ErrorKind, Result, error};
use crate::base::limits::MAX_DEEPROB_BYTES;
use crate::base::memory;
use crate::model::Model;

const ROOT_ID: u64 = 0;
/// A generous estimate of the memory that reading or writing a file takes, by its length.
const BYTES_PER_CHARACTER: usize = 6;

impl Model {
    /// Reads a file from DeeProb-kit's `save_spn_json`. Its leaves may be Bernoulli, Categorical, Gaussian
    /// or BinaryCLT. The parameters count as set, and zeros among them stay in training.
    pub fn import_deeprob(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let text = file::read(path, MAX_DEEPROB_BYTES)?;
        memory::ensure_room(text.len() * BYTES_PER_CHARACTER, "the file's nodes")?;
        let nodes = json::read(text);
        nodes.and_then(|nodes| import::model(&nodes)).map_err(|cause| {
            if cause.kind() == ErrorKind::Memory {
                cause
            } else {
                error!(Format, "{}: {cause}", path.display())
            }
        })
    }

    /// Writes a file for DeeProb-kit's `load_spn_json`, as atomically as [`Self::save`]. A model that
    /// DeeProb-kit could not load, or would score differently, is refused.
    pub fn export_deeprob(&self, path: impl AsRef<Path>) -> Result<()> {
        let nodes = export::nodes(self).map_err(|error| error.within("cannot export to DeeProb-kit"))?;
        file::write(path.as_ref(), &json::write(&nodes))
    }
}

/// One node of a file. In a list of nodes, children come before their parents and the root is last.
#[derive(Serialize, Deserialize)]
struct Node {
    id: u64,
    #[serde(flatten)]
    class: Class,
    scope: Vec<u32>,
    /// Places in the list of nodes. The file has them apart, as edges.
    #[serde(skip)]
    children: Vec<usize>,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "class")]
enum Class {
    Sum {
        weights: Vec<f64>,
    },
    Product,
    Bernoulli {
        params: Bernoulli,
    },
    Categorical {
        params: Categorical,
    },
    Gaussian {
        params: Gaussian,
    },
    #[serde(rename = "BinaryCLT")]
    ChowLiuTree {
        params: ChowLiuTree,
    },
}

impl Class {
    const NAMES: [&str; 6] = ["Sum", "Product", "Bernoulli", "Categorical", "Gaussian", "BinaryCLT"];
}

#[derive(Serialize, Deserialize)]
struct Bernoulli {
    p: f64,
}

#[derive(Serialize, Deserialize)]
struct Categorical {
    categories: Vec<i64>,
    probabilities: Vec<f64>,
}

#[derive(Serialize, Deserialize)]
struct Gaussian {
    mean: f64,
    stddev: f64,
}

/// A tree-shaped Bayesian network over binary variables, each known by its position in the node's scope.
#[derive(Serialize, Deserialize)]
struct ChowLiuTree {
    /// Each position's parent, or -1.
    #[serde(rename = "tree")]
    parents: Vec<i64>,
    /// `[position][parent's value][value]`.
    #[serde(rename = "params")]
    log_probabilities: Vec<[[f64; 2]; 2]>,
}

impl ChowLiuTree {
    fn parent(&self, position: usize) -> Option<usize> {
        self.parents[position].try_into().ok()
    }

    /// The positions that descend from the first root, parents first.
    fn downward_order(&self) -> Vec<usize> {
        let mut children = vec![Vec::new(); self.parents.len()];
        for position in 0..self.parents.len() {
            if let Some(siblings) = self.parent(position).and_then(|parent| children.get_mut(parent)) {
                siblings.push(position);
            }
        }
        let mut order = Vec::new();
        let mut pending = Vec::from_iter(self.parents.iter().position(|&parent| parent == -1));
        while let Some(position) = pending.pop() {
            order.push(position);
            pending.append(&mut children[position]);
        }
        order
    }
}
