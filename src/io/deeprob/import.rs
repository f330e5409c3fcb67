//! From a file's nodes to blocks.

use super::grouping::{Grouping, PartId};
use super::{ChowLiuTree, Class, Node, check};
use crate::base::error::Result;
use crate::leaf::Variable;
use crate::model::Model;

pub(super) fn model(nodes: &[Node]) -> Result<Model> {
    let variables = check::variables(nodes)?;
    let indicators = vec![None; variables.len()];
    let mut importer = Importer { variables: &variables, grouping: Grouping::default(), indicators };
    let mut parts = Vec::with_capacity(nodes.len());
    for node in nodes {
        let children: Vec<PartId> = node.children.iter().map(|&child| parts[child]).collect();
        parts.push(importer.add(node, &children));
    }
    importer.grouping.build(variables)
}

struct Importer<'a> {
    variables: &'a [Variable],
    grouping: Grouping,
    /// Per column, the indicators of 0 and 1 that all Chow-Liu trees share.
    indicators: Vec<Option<PartId>>,
}

impl Importer<'_> {
    fn add(&mut self, node: &Node, children: &[PartId]) -> PartId {
        let column = node.scope[0];
        match &node.class {
            Class::Sum { weights } => self.grouping.sum(children, 1, weights),
            Class::Product => self.grouping.product(children),
            Class::Bernoulli { params } => self.binary_leaves(column, &[[1.0 - params.p, params.p]]),
            Class::Categorical { params } => {
                let mut probabilities = vec![0.0; self.num_values(column)];
                for (&category, &probability) in params.categories.iter().zip(&params.probabilities) {
                    probabilities[category as usize] = probability;
                }
                self.grouping.leaves(column, 1, &probabilities)
            }
            Class::Gaussian { params } => self.grouping.leaves(column, 1, &[params.mean, params.stddev]),
            Class::ChowLiuTree { params } => self.tree(&node.scope, params),
        }
    }

    /// Each variable becomes a block with a node per value of its parent: the probability of the variable's
    /// subtree given that value.
    fn tree(&mut self, scope: &[u32], tree: &ChowLiuTree) -> PartId {
        let mut subtrees = vec![Vec::new(); scope.len()];
        let mut part = 0;
        for position in tree.downward_order().into_iter().rev() {
            let (column, parent) = (scope[position], tree.parent(position));
            let probabilities = tree.log_probabilities[position].map(|logs| logs.map(f64::exp));
            let rows = if parent.is_some() { &probabilities[..] } else { &probabilities[..1] };
            let mut factors = std::mem::take(&mut subtrees[position]);
            part = if factors.is_empty() {
                self.binary_leaves(column, rows)
            } else {
                factors.push(self.indicators(column));
                let joint = self.grouping.product(&factors);
                let weights: Vec<f64> =
                    (0..2).flat_map(|value| rows.iter().map(move |row| row[value])).collect();
                self.grouping.sum(&[joint], rows.len() as u32, &weights)
            };
            if let Some(parent) = parent {
                subtrees[parent].push(part);
            }
        }
        part
    }

    /// Categorical leaves, since other nodes need the variable to be one. Training keeps their zeros.
    fn indicators(&mut self, column: u32) -> PartId {
        let known = self.indicators[column as usize];
        let part = known.unwrap_or_else(|| self.binary_leaves(column, &[[1.0, 0.0], [0.0, 1.0]]));
        self.indicators[column as usize] = Some(part);
        part
    }

    /// A leaf per row of probabilities of 0 and 1. The variable's other values are impossible.
    fn binary_leaves(&mut self, column: u32, rows: &[[f64; 2]]) -> PartId {
        let values = self.num_values(column);
        let mut probabilities = vec![0.0; rows.len() * values];
        probabilities.chunks_mut(values).zip(rows).for_each(|(leaf, row)| leaf[..2].copy_from_slice(row));
        self.grouping.leaves(column, rows.len() as u32, &probabilities)
    }

    fn num_values(&self, column: u32) -> usize {
        self.variables[column as usize].num_values().unwrap_or(0) as usize
    }
}
