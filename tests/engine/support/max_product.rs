//! The reference with maxima in place of sums, once its dummies are summed out.

use std::collections::{BTreeMap, HashMap};

use blockspn::Variable;
use ndarray::ArrayView1;

use super::reference::{LOG_ZERO, NodeId, Op, Reference, log_density};

pub struct MaxProduct<'a> {
    pub reference: &'a Reference,
    /// Per sum, its inputs' positions, in groups that differ only in their dummies.
    groups: Vec<Vec<Vec<usize>>>,
}

/// A node on a path.
pub struct Visit {
    pub node: NodeId,
    /// For a sum: the positions in its best group, each with its fraction of the group's weight.
    pub fractions: Vec<(usize, f64)>,
    /// By how many nats that group won.
    pub margin: f64,
}

impl<'a> MaxProduct<'a> {
    pub fn new(reference: &'a Reference) -> Self {
        // Nodes of one kind differ only in their dummies. Those with no variable have no kind.
        let mut kinds: Vec<Option<NodeId>> = Vec::new();
        let (mut products, mut copies, mut groups) = (HashMap::new(), HashMap::new(), Vec::new());
        let blocks = block_of_each_node(reference);
        for (id, node) in reference.nodes.iter().enumerate() {
            groups.push(if let Op::Sum(inputs) = &node.op { group(inputs, &kinds) } else { vec![] });
            kinds.push(match &node.op {
                Op::Product(children) | Op::Sum(children) if children.iter().all(|&c| kinds[c].is_none()) => {
                    None
                }
                Op::Product(factors) => {
                    let copy =
                        *copies.entry((blocks[id], factors)).and_modify(|copy| *copy += 1).or_insert(0);
                    let factors: Vec<_> = factors.iter().map(|&factor| kinds[factor]).collect();
                    Some(*products.entry((blocks[id], factors, copy)).or_insert(id))
                }
                _ => Some(id),
            });
        }
        Self { reference, groups }
    }

    /// The log-probability of the best joint state of the sums and the missing cells.
    pub fn best(&self, row: ArrayView1<f64>) -> f64 {
        self.values(row, log_peak)[self.reference.root]
    }

    /// The best path when a missing cell's leaves are 1. An impossible row has none.
    pub fn path(&self, row: ArrayView1<f64>) -> Vec<Visit> {
        let (values, root) = (self.values(row, |_, _| 0.0), self.reference.root);
        let (mut path, mut pending) = (vec![], Vec::from_iter((values[root] > LOG_ZERO).then_some(root)));
        while let Some(id) = pending.pop() {
            let (node, mut visit) =
                (&self.reference.nodes[id], Visit { node: id, fractions: vec![], margin: f64::INFINITY });
            match &node.op {
                Op::Product(factors) => pending.extend(factors),
                Op::Sum(inputs) => {
                    let mut ranked: Vec<_> =
                        self.group_values(id, inputs, &values).zip(&self.groups[id]).collect();
                    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
                    let (best, group) = ranked[0];
                    let weight: f64 = group.iter().map(|&input| node.parameters[input]).sum();
                    visit.fractions =
                        group.iter().map(|&input| (input, node.parameters[input] / weight)).collect();
                    visit.margin = best - ranked.get(1).map_or(LOG_ZERO, |second| second.0);
                    pending.push(inputs[group[0]]);
                }
                _ => {}
            }
            path.push(visit);
        }
        path
    }

    fn values(&self, row: ArrayView1<f64>, if_missing: impl Fn(Variable, &[f64]) -> f64) -> Vec<f64> {
        let (mut logs, codes) = (self.reference.values(row), self.reference.encode(row));
        for (id, node) in self.reference.nodes.iter().enumerate() {
            logs[id] = match node.op {
                Op::Leaf { column, variable } if row[column].is_nan() => {
                    if_missing(variable, &node.parameters)
                }
                // A histogram's leaves are compared by the probabilities of their bins.
                Op::Leaf { column, .. } => logs[id] - codes[column].1,
                Op::Product(ref factors) => factors.iter().map(|&factor| logs[factor]).sum(),
                Op::Sum(ref inputs) => self.group_values(id, inputs, &logs).fold(LOG_ZERO, f64::max),
                _ => logs[id],
            };
        }
        logs
    }

    /// The weighted log value of each of a sum's groups.
    fn group_values(&self, sum: NodeId, inputs: &[NodeId], logs: &[f64]) -> impl Iterator<Item = f64> {
        let weights = &self.reference.nodes[sum].parameters;
        let weight = move |group: &[usize]| group.iter().map(|&input| weights[input]).sum::<f64>();
        self.groups[sum].iter().map(move |group| logs[inputs[group[0]]] + weight(group).ln())
    }
}

/// A node that a sum lists twice stands for two of its states, so copies are kept apart.
fn group(inputs: &[NodeId], kinds: &[Option<NodeId>]) -> Vec<Vec<usize>> {
    let (mut copies, mut groups) = (HashMap::new(), BTreeMap::<_, Vec<usize>>::new());
    for (position, &input) in inputs.iter().enumerate() {
        let copy = *copies.entry(input).and_modify(|copy| *copy += 1).or_insert(0);
        groups.entry(kinds[input].map(|kind| (kind, copy))).or_default().push(position);
    }
    groups.into_values().collect()
}

/// A block is named by its first node. A node inside a class root is a block of its own.
fn block_of_each_node(reference: &Reference) -> Vec<NodeId> {
    let mut firsts: Vec<NodeId> = (0..reference.nodes.len()).collect();
    for block in (0..=reference.nodes[reference.root].layer).flat_map(|layer| reference.blocks(layer)) {
        block.iter().for_each(|&node| firsts[node] = block[0]);
    }
    firsts
}

fn log_peak(variable: Variable, parameters: &[f64]) -> f64 {
    if variable == Variable::Gaussian {
        return log_density(variable, parameters, parameters[0]);
    }
    let values = match variable {
        Variable::Histogram => parameters.len() as u32,
        _ => variable.num_values().unwrap_or(parameters[0] as u32 + 3),
    };
    (0..values).map(|value| log_density(variable, parameters, value.into())).fold(LOG_ZERO, f64::max)
}
