//! The plain path: one row at a time, every block of the circuit, in f64 log space.
//!
//! It redoes the rows that a backend cannot vouch for, and is the reference that backends are tested on.

mod answers;

use super::{Quantity, Request};
use crate::base::error::Result;
use crate::base::memory;
use crate::circuit::{Block, BlockId, Circuit, Graph, Kind};
use crate::data::Data;
use crate::leaf::range::ValueRange;
use crate::model::Parameters;
use crate::numeric::math::log_add;
use crate::optim::statistics::BlockStatistics;

/// Roughly how many times slower than the fast path this one is.
pub(crate) const SLOWDOWN: usize = 100;
/// What the passes of all threads may take together, unless one alone needs more.
const MEMORY_BUDGET: usize = 16 << 20;
const LOG_ZERO: f64 = f64::NEG_INFINITY;

#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub circuit: &'a Circuit,
    pub parameters: &'a Parameters,
}

/// One row, and the logs of every node's value and gradient on it.
pub(crate) struct Pass {
    cells: Vec<f64>,
    values: Vec<f64>,
    gradients: Vec<f64>,
}

pub(crate) fn affordable_passes(circuit: &Circuit) -> usize {
    (MEMORY_BUDGET / (2 * size_of::<f64>() * circuit.graph.totals.nodes)).max(1)
}

impl Pass {
    pub fn new(circuit: &Circuit) -> Result<Self> {
        let buffer = |len| memory::zeros(len, "a pass in log space");
        let nodes = circuit.graph.totals.nodes;
        Ok(Self {
            cells: buffer(circuit.variables.len())?,
            values: buffer(nodes)?,
            gradients: buffer(nodes)?,
        })
    }

    /// Computes the values of the blocks up to `last` as a question needs them, for a valid row.
    fn values(&mut self, model: Subject, request: Request, (data, row): (&Data, usize), last: BlockId) {
        self.cells.resize(data.columns(), 0.0);
        data.read_row(row, &mut self.cells);
        model.circuit.graph.blocks[..=last].iter().for_each(|block| self.upward(model, request, block));
    }

    /// Computes all values and gradients, for a row whose cells are valid.
    pub fn gradients(&mut self, model: Subject, data: &Data, row: usize) {
        let graph = &model.circuit.graph;
        self.values(model, Request::Flows, (data, row), graph.blocks.len() - 1);
        self.gradients.fill(LOG_ZERO);
        self.gradients[graph[model.circuit.root].nodes()].fill(0.0);
        graph.blocks.iter().rev().for_each(|block| self.downward(model, block));
    }

    pub fn logs(&self, block: &Block, quantity: Quantity) -> &[f64] {
        match quantity {
            Quantity::Value => &self.values[block.nodes()],
            Quantity::Gradient => &self.gradients[block.nodes()],
        }
    }

    pub fn log_likelihood(&self, model: Subject) -> f64 {
        self.values[model.circuit.graph[model.circuit.root].nodes().start]
    }

    fn upward(&mut self, model: Subject, request: Request, block: &Block) {
        let graph = &model.circuit.graph;
        let (below, rest) = self.values.split_at_mut(block.nodes().start);
        let out = &mut rest[..block.width];
        match block.kind {
            Kind::Dummy => out.fill(0.0),
            Kind::Leaf { column, .. } if self.cells[column].is_nan() => match request.peaks() {
                Some(summaries) => out
                    .iter_mut()
                    .zip(&summaries[block.first_leaf..])
                    .for_each(|(out, leaf)| *out = leaf.log_mode_density),
                None => out.fill(0.0),
            },
            Kind::Leaf { column, .. } => {
                let (leaves, cell) = (model.parameters.leaves(block), self.cells[column]);
                if let Request::Range { weight_starts } = request {
                    let weight =
                        weight_starts.map(|starts| |value: usize| self.cells[starts[column] + value]);
                    let range = ValueRange {
                        low: cell,
                        high: self.cells[model.circuit.variables.len() + column],
                        weights: weight.as_ref().map(|weight| weight as _),
                    };
                    out.iter_mut().enumerate().for_each(|(node, out)| *out = leaves.log_mass(node, range));
                } else {
                    out.iter_mut().enumerate().for_each(|(node, out)| *out = leaves.log_density(node, cell));
                }
            }
            Kind::Permute | Kind::Reduce => {
                for (node, out) in out.iter_mut().enumerate() {
                    *out = factor_nodes(graph, block, node).map(|factor| below[factor]).sum();
                }
            }
            Kind::Concat => {
                out.iter_mut().zip(input_nodes(graph, block)).for_each(|(out, input)| *out = below[input])
            }
            Kind::Sum { .. } => {
                let inputs: Vec<f64> = input_nodes(graph, block).map(|input| below[input]).collect();
                let weights = &model.parameters.weights[block.parameters()];
                if request.maximises() {
                    log_maxima(&inputs, weights, out);
                } else {
                    log_combine(&inputs, |input, node| weights[input * block.width + node], out);
                }
            }
        }
    }

    fn downward(&mut self, model: Subject, block: &Block) {
        let graph = &model.circuit.graph;
        let (below, rest) = self.gradients.split_at_mut(block.nodes().start);
        let own = &rest[..block.width];
        let mut add = |node: usize, gradient: f64| below[node] = log_add(below[node], gradient);
        match block.kind {
            Kind::Dummy | Kind::Leaf { .. } => {}
            Kind::Permute | Kind::Reduce => {
                // Products before and after a factor stand in for dividing by it, which fails at zero.
                let mut befores = Vec::with_capacity(block.children.len());
                for (node, &gradient) in own.iter().enumerate() {
                    factor_nodes(graph, block, node).fold(gradient, |before, factor| {
                        befores.push((factor, before));
                        before + self.values[factor]
                    });
                    befores.drain(..).rfold(0.0, |after, (factor, before)| {
                        add(factor, before + after);
                        after + self.values[factor]
                    });
                }
            }
            Kind::Concat => {
                input_nodes(graph, block).zip(own).for_each(|(input, &gradient)| add(input, gradient))
            }
            Kind::Sum { inputs } => {
                let weights = &model.parameters.weights[block.parameters()];
                let mut gradients = vec![0.0; inputs];
                log_combine(own, |node, input| weights[input * block.width + node], &mut gradients);
                input_nodes(graph, block).zip(gradients).for_each(|(input, gradient)| add(input, gradient));
            }
        }
    }

    /// Adds the row's flows through one block. An impossible row has none.
    pub fn tally(&self, model: Subject, block: &Block, row_weight: f64, tally: &mut BlockStatistics) {
        let root = self.log_likelihood(model);
        if root == LOG_ZERO {
            return;
        }
        let gradients = &self.gradients[block.nodes()];
        // A flow is at most 1, but logs of 1e20 and beyond do not cancel exactly.
        let flow = |log_flow: f64| row_weight * (log_flow - root).min(0.0).exp();
        let flows =
            self.values[block.nodes()].iter().zip(gradients).map(|(value, gradient)| flow(value + gradient));
        match block.kind {
            Kind::Leaf { column, .. } if self.cells[column].is_nan() => {}
            Kind::Leaf { column, .. } => {
                let leaves = model.parameters.leaves(block);
                for (node, flow) in flows.enumerate() {
                    leaves.observe(node, self.cells[column], flow, tally.weights, tally.components);
                }
            }
            _ => {
                let weights = model.parameters.weights[block.parameters()].chunks(block.width);
                let inputs = input_nodes(&model.circuit.graph, block).map(|input| self.values[input]);
                // One `exp` per input and one per node serve all edges, unless their product could underflow.
                let shift = gradients.iter().copied().fold(f64::MIN, f64::max);
                let shifted: Vec<f64> = gradients.iter().map(|gradient| (gradient - shift).exp()).collect();
                for ((counts, weights), input) in
                    tally.weights.chunks_mut(block.width).zip(weights).zip(inputs)
                {
                    let edges = counts.iter_mut().zip(weights.iter().map(|&weight| f64::from(weight)));
                    let scale = (input + shift - root).exp();
                    if scale < 1e100 {
                        edges.zip(&shifted).for_each(|((count, weight), shifted)| {
                            *count += row_weight * (weight * shifted * scale).min(1.0)
                        });
                    } else {
                        edges.zip(gradients).for_each(|((count, weight), gradient)| {
                            *count += flow(weight.ln() + input + gradient)
                        });
                    }
                }
            }
        }
    }
}

/// The nodes of a block's children, in order.
fn input_nodes<'a>(graph: &'a Graph, block: &'a Block) -> impl Iterator<Item = usize> + 'a {
    block.children.iter().flat_map(|&child| graph[child].nodes())
}

/// The nodes that one node of a product multiplies, last factor first.
fn factor_nodes<'a>(graph: &'a Graph, block: &'a Block, mut node: usize) -> impl Iterator<Item = usize> + 'a {
    block.children.iter().rev().map(move |&child| {
        let (first, width) = (graph[child].nodes().start, graph[child].width);
        if let Kind::Reduce = block.kind {
            return first + node;
        }
        let digit = node % width;
        node /= width;
        first + digit
    })
}

/// `out[o] = ln Σ_i exp(logs[i]) * weight(i, o)`.
fn log_combine(logs: &[f64], weight: impl Fn(usize, usize) -> f32, out: &mut [f64]) {
    /// A sum above this has lost nothing to underflow.
    const SAFE: f64 = 1e-250;
    let shift = logs.iter().copied().fold(f64::MIN, f64::max);
    out.fill(0.0);
    for (i, log) in logs.iter().enumerate() {
        let value = (log - shift).exp();
        out.iter_mut().enumerate().for_each(|(o, out)| *out += value * f64::from(weight(i, o)));
    }
    for (o, out) in out.iter_mut().enumerate() {
        let terms = logs.iter().enumerate().map(|(i, log)| log + f64::from(weight(i, o)).ln());
        *out = if *out > SAFE { out.ln() + shift } else { terms.fold(LOG_ZERO, log_add) };
    }
}

/// `out[o] = ln max_i exp(logs[i]) * weights[i, o]`.
fn log_maxima(logs: &[f64], weights: &[f32], out: &mut [f64]) {
    out.fill(LOG_ZERO);
    for (&log, weights) in logs.iter().zip(weights.chunks(out.len())) {
        // No weight is above 1 by more than rounding, so most inputs need no logarithm.
        for (out, &weight) in out.iter_mut().zip(weights).filter(|(out, _)| log > **out) {
            *out = out.max(log + f64::from(weight).ln());
        }
    }
}
