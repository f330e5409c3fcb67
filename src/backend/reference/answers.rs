//! The answers, laid out as a backend's are once the engine has checked them.

use super::log_space::Log;
use super::pass::{RowPass, factor_nodes, input_nodes};
use crate::backend::answer::{CellConditional, CellMoments, LeafId, NO_EDGE, PathAnswer};
use crate::backend::request::{LeafPosterior, Path, Quantity, Request, TypedRequest};
use crate::circuit::{Block, BlockId, Graph, Kind};
use crate::data::Data;
use crate::leaf::LeafSummary;
use crate::model::Model;
use crate::numeric::math::log_add;

impl RowPass {
    /// Answers for a row whose cells are valid.
    pub fn answer(&mut self, model: &Model, request: Request, data: &Data, row: usize, out: &mut [f64]) {
        let (graph, root) = (model.graph(), model.circuit().root);
        let blocks = if let Request::Nodes { blocks, .. } = request { blocks } else { &[root] };
        self.load(data, row);
        if request.needs_gradients() {
            self.compute_gradients(model);
        } else {
            self.compute_values(model, request, blocks.iter().copied().max().unwrap_or(0));
        }

        // The logs of the nodes, or of the root, start the answer.
        out.fill(0.0);
        let quantity = if let Request::Nodes { quantity, .. } = request { quantity } else { Quantity::Value };
        let logs = blocks.iter().flat_map(|&block| self.logs(&graph[block], quantity));
        out.iter_mut().zip(logs).for_each(|(out, log)| *out = log.to_f64());
        match request {
            Request::LogLikelihood | Request::Flows | Request::Range(_) | Request::Nodes { .. } => {}
            Request::Conditionals(request) => self.conditionals(graph, request.answer(out).cells),
            Request::Moments(_) | Request::LeafPosterior(_) | Request::Path(_)
                if self.log_root(model).is_of_zero() => {}
            Request::Moments(request) => self.moments(graph, request.summaries, request.answer(out).cells),
            Request::LeafPosterior(request) => self.leaf_posterior(graph, request, request.answer(out).flows),
            Request::Path(path) => self.path(model, path, row, path.answer(out)),
        }
    }

    /// Puts the greatest gradient among each column's leaves in the scratch memory.
    fn find_greatest_gradients(&mut self, graph: &Graph) {
        let greatest = &mut self.scratch[..self.cells.len()];
        greatest.fill(Log::OF_ZERO);
        for (block, column) in graph.leaf_blocks() {
            greatest[column] = self.gradients[block.nodes()].iter().copied().fold(greatest[column], Log::max);
        }
        greatest.iter_mut().for_each(|log| *log = Log::greatest([*log]));
    }

    /// `p(cell | the other cells) = Σ gradient × value / Σ gradient`, over the column's leaves.
    fn conditionals(&mut self, graph: &Graph, out: &mut [CellConditional]) {
        self.find_greatest_gradients(graph);
        out.fill(CellConditional { log_numerator: f64::NEG_INFINITY, log_denominator: f64::NEG_INFINITY });
        for (block, column) in graph.leaf_blocks() {
            let cell = &mut out[column];
            for node in block.nodes() {
                let gradient = self.gradients[node].minus(self.scratch[column]);
                cell.log_numerator = log_add(cell.log_numerator, self.values[node].to_f64() + gradient);
                cell.log_denominator = log_add(cell.log_denominator, gradient);
            }
        }
    }

    /// The moments of the mixture of each column's leaves, weighted by their gradients, in one pass.
    fn moments(&mut self, graph: &Graph, summaries: &[LeafSummary], out: &mut [CellMoments]) {
        self.find_greatest_gradients(graph);
        for (block, column) in graph.leaf_blocks() {
            // Until the end, the record holds the weighted sum of squares about the mean, and the total weight.
            let CellMoments { mean, variance: squares, underflow_bound: total } = &mut out[column];
            let weights = self.gradients[block.nodes()]
                .iter()
                .map(|gradient| gradient.minus(self.scratch[column]).exp());
            for (weight, leaf) in weights.zip(&summaries[block.leaves()]).filter(|(weight, _)| *weight > 0.0)
            {
                let (distance, fraction) = (leaf.mean - *mean, weight / (*total + weight));
                *squares += weight * leaf.variance + *total * fraction * distance * distance;
                // Moving from the heavier of the two means keeps its digits.
                *mean = if fraction < 0.5 {
                    *mean + fraction * distance
                } else {
                    leaf.mean - *total / (*total + weight) * distance
                };
                *total += weight;
            }
        }
        out.iter_mut().for_each(|cell| cell.variance /= std::mem::take(&mut cell.underflow_bound));
    }

    /// A missing cell's leaves are 1, so their flows are their gradients, normalised.
    fn leaf_posterior(&self, graph: &Graph, request: &LeafPosterior, all_flows: &mut [f64]) {
        for own in request
            .columns
            .clone()
            .filter(|&column| self.cells[column].is_nan())
            .map(|column| request.of(column))
        {
            let logs = own.blocks.iter().flat_map(|&block| self.logs(&graph[block], Quantity::Gradient));
            let (flows, greatest) = (&mut all_flows[own.flows.clone()], Log::greatest(logs.clone().copied()));
            flows.iter_mut().zip(logs).for_each(|(flow, log)| *flow = log.minus(greatest).exp());
            let total: f64 = flows.iter().sum();
            flows.iter_mut().for_each(|flow| *flow /= total);
        }
    }

    fn path(&mut self, model: &Model, path: Path, row: usize, out: PathAnswer) {
        let (graph, root) = (model.graph(), model.circuit().root);
        out.edges.fill(NO_EDGE);
        let mut edges = out.edges.iter_mut();
        // A path needs no gradients, so their memory notes each block's node on the path, counted from 1.
        let chosen: &mut [u64] = bytemuck::cast_slice_mut(&mut self.gradients[..=root]);
        chosen.fill(0);
        chosen[root] = 1;
        for id in (0..=root).rev() {
            let (block, Some(node)) = (&graph[id], (chosen[id] as usize).checked_sub(1)) else { continue };
            let input = match block.kind {
                Kind::Dummy => continue,
                Kind::Leaf { column, .. } => {
                    out.leaves[column] = LeafId { block: id as u32, node: node as u32 };
                    continue;
                }
                Kind::Permute | Kind::Reduce => {
                    for (&child, factor) in block.children.iter().rev().zip(factor_nodes(graph, block, node))
                    {
                        chosen[child] = (factor - graph[child].nodes().start) as u64 + 1;
                    }
                    continue;
                }
                Kind::Concat => node,
                Kind::Sum { .. } => {
                    let weights = path.request().parameters(model).of(block).weights[node..]
                        .iter()
                        .step_by(block.width);
                    let inputs = input_nodes(graph, block).map(|input| self.values[input]);
                    let logs = inputs.zip(weights).map(|(input, &weight)| input.plus(f64::from(weight).ln()));
                    let greatest = Log::greatest(logs.clone());
                    let input = path.choice.pick(logs.map(|log| log.minus(greatest).exp()), row, id);
                    if let Some(edge) = edges.next() {
                        *edge = (block.parameters().start + input * block.width + node) as u32;
                    }
                    input
                }
            };
            let (child, node) = child_at(graph, block, input);
            chosen[child] = node as u64 + 1;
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
