//! The plain path's answers, laid out as a backend's are once judged.

use super::{LOG_ZERO, Pass, Subject, factor_nodes};
use crate::backend::request::leaf_code;
use crate::backend::{Choice, Quantity, Request};
use crate::circuit::{Block, BlockId, Graph, Kind};
use crate::data::Data;
use crate::leaf::LeafSummary;
use crate::numeric::math::log_add;

impl Pass {
    /// Answers for a row whose cells are valid.
    pub fn answer(&mut self, model: Subject, request: Request, data: &Data, row: usize, out: &mut [f64]) {
        let model = Subject { parameters: request.summed_out().unwrap_or(model.parameters), ..model };
        let graph = &model.circuit.graph;
        let blocks = match request {
            Request::Nodes { blocks, .. } => blocks,
            _ => &[model.circuit.root],
        };
        if request.needs_gradients() {
            self.gradients(model, data, row);
        } else {
            self.values(model, request, (data, row), blocks.iter().copied().max().unwrap_or(0));
        }
        if let Request::Nodes { quantity, .. } = request {
            let found = blocks.iter().flat_map(|&block| self.logs(&graph[block], quantity));
            return out.iter_mut().zip(found).for_each(|(out, found)| *out = *found);
        }

        out.fill(0.0);
        let (root, out) = out.split_first_mut().expect("an answer starts with the root");
        *root = self.log_likelihood(model);
        match request {
            Request::Conditionals => self.conditionals(graph, out.as_chunks_mut().0),
            _ if *root == LOG_ZERO => {}
            Request::Moments(summaries) => self.moments(graph, summaries, out.as_chunks_mut().0),
            Request::LeafPosterior(focus) => {
                let logs =
                    focus.blocks.iter().flat_map(|&block| self.logs(&graph[block], Quantity::Gradient));
                let top = logs.clone().copied().fold(LOG_ZERO, f64::max);
                out[1..].iter_mut().zip(logs).for_each(|(share, log)| *share = (log - top).exp());
                let total: f64 = out.iter().sum();
                out.iter_mut().for_each(|share| *share /= total);
            }
            Request::Path { choice, .. } => self.path(model, choice, row, out),
            Request::Nodes { .. } | Request::Flows | Request::Range { .. } => {}
        }
    }

    /// Each leaf block with its column, its values, and its gradients relative to the column's greatest.
    fn leaves<'a>(
        &'a self,
        graph: &'a Graph,
    ) -> Vec<(&'a Block, usize, impl Iterator<Item = (f64, f64)> + Clone + 'a)> {
        let blocks = graph.blocks.iter().filter_map(|block| match block.kind {
            Kind::Leaf { column, .. } => Some((block, column)),
            _ => None,
        });
        let mut tops = vec![f64::MIN; self.cells.len()];
        for (block, column) in blocks.clone() {
            tops[column] = self.gradients[block.nodes()].iter().copied().fold(tops[column], f64::max);
        }
        let with_nodes = |(block, column): (&'a Block, usize)| {
            let top: f64 = tops[column];
            (block, column, block.nodes().map(move |node| (self.values[node], self.gradients[node] - top)))
        };
        blocks.map(with_nodes).collect()
    }

    /// Given the other cells, a column's leaves are mixed in proportion to their gradients.
    fn conditionals(&self, graph: &Graph, out: &mut [[f64; 2]]) {
        out.fill([LOG_ZERO; 2]);
        for (_, column, nodes) in self.leaves(graph) {
            for (value, gradient) in nodes {
                out[column] = [log_add(out[column][0], value + gradient), log_add(out[column][1], gradient)];
            }
        }
        out.iter_mut().for_each(|[with_cell, without]| *with_cell -= *without);
    }

    fn moments(&self, graph: &Graph, summaries: &[LeafSummary], out: &mut [[f64; 3]]) {
        for (block, column, nodes) in self.leaves(graph) {
            let [mean, squares, total] = &mut out[column];
            let shares = nodes.map(|(_, gradient)| gradient.exp()).zip(&summaries[block.first_leaf..]);
            for (share, leaf) in shares.filter(|(share, _)| *share > 0.0) {
                let (distance, own) = (leaf.mean - *mean, share / (*total + share));
                *squares += share * leaf.variance + *total * own * distance * distance;
                // Moving from the heavier of the two means keeps its digits.
                *mean = if own < 0.5 {
                    *mean + own * distance
                } else {
                    leaf.mean - *total / (*total + share) * distance
                };
                *total += share;
            }
        }
        out.iter_mut().for_each(|[_, squares, total]| *squares /= std::mem::take(total));
    }

    fn path(&self, model: Subject, choice: Choice, row: usize, out: &mut [f64]) {
        let graph = &model.circuit.graph;
        let (leaves, edges) = out.split_at_mut(model.circuit.variables.len());
        edges.fill(-1.0);
        let mut edges = edges.iter_mut();
        let mut chosen = vec![None; model.circuit.root + 1];
        chosen[model.circuit.root] = Some(0);
        for id in (0..chosen.len()).rev() {
            let (block, Some(node)) = (&graph[id], chosen[id]) else { continue };
            let input = match block.kind {
                Kind::Dummy => continue,
                Kind::Leaf { column, .. } => {
                    leaves[column] = leaf_code(id, node);
                    continue;
                }
                Kind::Permute | Kind::Reduce => {
                    for (&child, factor) in block.children.iter().rev().zip(factor_nodes(graph, block, node))
                    {
                        chosen[child] = Some(factor - graph[child].nodes().start);
                    }
                    continue;
                }
                Kind::Concat => node,
                Kind::Sum { .. } => {
                    let weights =
                        model.parameters.weights[block.parameters()][node..].iter().step_by(block.width);
                    let inputs = block.children.iter().flat_map(|&child| &self.values[graph[child].nodes()]);
                    let logs = inputs.zip(weights).map(|(input, &weight)| input + f64::from(weight).ln());
                    let top = logs.clone().fold(f64::MIN, f64::max);
                    let input = choice.pick(logs.map(|log| (log - top).exp()), row, id);
                    if let Some(edge) = edges.next() {
                        *edge = (block.parameters().start + input * block.width + node) as f64;
                    }
                    input
                }
            };
            let (child, node) = child_at(graph, block, input);
            chosen[child] = Some(node);
        }
    }
}

/// The child, and its node, at a place in the concatenation of a block's children.
fn child_at(graph: &Graph, block: &Block, mut input: usize) -> (BlockId, usize) {
    for &child in &block.children {
        if input < graph[child].width {
            return (child, input);
        }
        input -= graph[child].width;
    }
    unreachable!("the input is one of the block's")
}
