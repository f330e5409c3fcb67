//! The upward and downward passes over one row.

use std::ops::Add;

use super::log_space::{Log, log_combine, log_maxima};
use crate::backend::request::{Quantity, Request};
use crate::base::error::Result;
use crate::base::memory;
use crate::circuit::{Block, BlockId, Circuit, Graph, Kind};
use crate::data::Data;
use crate::leaf::range::ValueRange;
use crate::model::Model;

/// What the passes of all threads may take together, unless one alone needs more.
const MEMORY_BUDGET: usize = 16 << 20;

/// One row, and the logs of every node's value and gradient on it.
pub(crate) struct RowPass {
    pub(super) cells: Vec<f64>,
    pub(super) values: Vec<Log>,
    pub(super) gradients: Vec<Log>,
    /// A number for each input of a sum, factor of a product, or variable.
    pub(super) scratch: Vec<Log>,
}

impl RowPass {
    pub fn new(circuit: &Circuit) -> Result<Self> {
        let buffer = |len| memory::zeros(len, "a pass in log space");
        let (graph, variables) = (&circuit.graph, circuit.variables.len());
        let most_inputs = graph.blocks.iter().map(|block| graph.total_width(&block.children)).max();
        Ok(Self {
            cells: memory::zeros(variables, "a pass in log space")?,
            values: buffer(graph.totals.nodes)?,
            gradients: buffer(graph.totals.nodes)?,
            scratch: buffer(most_inputs.unwrap_or(0).max(variables))?,
        })
    }

    /// How many of these fit the memory budget.
    pub fn affordable(circuit: &Circuit) -> usize {
        (MEMORY_BUDGET / (2 * size_of::<Log>() * circuit.graph.totals.nodes)).max(1)
    }

    /// Takes a row whose cells are valid.
    pub fn load(&mut self, data: &Data, row: usize) {
        self.cells.resize(data.columns(), 0.0);
        data.read_row(row, &mut self.cells);
    }

    /// Computes the values of the blocks up to `last`, as a request needs them.
    pub(super) fn compute_values(&mut self, model: &Model, request: Request, last: BlockId) {
        model.graph().blocks[..=last].iter().for_each(|block| self.upward(model, request, block));
    }

    /// The root's value for a valid row, for a request that needs no more.
    pub fn evaluate(&mut self, model: &Model, request: Request, data: &Data, row: usize) -> Log {
        self.load(data, row);
        self.compute_values(model, request, model.circuit().root);
        self.log_root(model)
    }

    /// Computes all values and gradients.
    pub fn compute_gradients(&mut self, model: &Model) {
        let graph = model.graph();
        self.compute_values(model, Request::Flows, graph.blocks.len() - 1);
        self.gradients.fill(Log::OF_ZERO);
        self.gradients[graph[model.circuit().root].nodes()].fill(Log::OF_ONE);
        graph.blocks.iter().rev().for_each(|block| self.downward(model, block));
    }

    pub fn logs(&self, block: &Block, quantity: Quantity) -> &[Log] {
        match quantity {
            Quantity::Value => &self.values[block.nodes()],
            Quantity::Gradient => &self.gradients[block.nodes()],
        }
    }

    pub fn log_root(&self, model: &Model) -> Log {
        self.values[model.graph()[model.circuit().root].nodes().start]
    }

    fn upward(&mut self, model: &Model, request: Request, block: &Block) {
        let graph = model.graph();
        let (below, rest) = self.values.split_at_mut(block.nodes().start);
        let out = &mut rest[..block.width];
        match block.kind {
            Kind::Dummy => out.fill(Log::OF_ONE),
            Kind::Leaf { column, .. } => leaf_values(model, request, block, &self.cells, column, out),
            Kind::Permute | Kind::Reduce => {
                for (node, out) in out.iter_mut().enumerate() {
                    *out = factor_nodes(graph, block, node)
                        .map(|factor| below[factor])
                        .fold(Log::OF_ONE, Log::add);
                }
            }
            Kind::Concat => {
                out.iter_mut().zip(input_nodes(graph, block)).for_each(|(out, input)| *out = below[input])
            }
            Kind::Sum { inputs } => {
                let inputs = &mut self.scratch[..inputs];
                inputs.iter_mut().zip(input_nodes(graph, block)).for_each(|(log, input)| *log = below[input]);
                let weights = request.parameters(model).of(block).weights;
                if request.maximises() {
                    log_maxima(inputs, weights, out);
                } else {
                    log_combine(inputs, |input, node| weights[input * block.width + node], out);
                }
            }
        }
    }

    fn downward(&mut self, model: &Model, block: &Block) {
        let graph = model.graph();
        let (below, rest) = self.gradients.split_at_mut(block.nodes().start);
        let own = &rest[..block.width];
        let mut add = |node: usize, gradient: Log| below[node] = below[node].log_add(gradient);
        match block.kind {
            Kind::Dummy | Kind::Leaf { .. } => {}
            Kind::Permute | Kind::Reduce => {
                // A factor's gradient is the product's times the factors before and after it. Dividing the product
                // by the factor would fail at zero.
                let prefixes = &mut self.scratch[..block.children.len()];
                for (node, &gradient) in own.iter().enumerate() {
                    let mut prefix = gradient;
                    for (slot, factor) in prefixes.iter_mut().zip(factor_nodes(graph, block, node)) {
                        *slot = prefix;
                        prefix = prefix + self.values[factor];
                    }
                    let (mut suffix, mut stride) = (Log::OF_ONE, block.width);
                    for (prefix, child) in
                        prefixes.iter().rev().zip(block.children.iter().map(|&id| &graph[id]))
                    {
                        stride = if let Kind::Permute = block.kind { stride / child.width } else { 1 };
                        let factor = child.nodes().start + node / stride % child.width;
                        add(factor, *prefix + suffix);
                        suffix = suffix + self.values[factor];
                    }
                }
            }
            Kind::Concat => {
                input_nodes(graph, block).zip(own).for_each(|(input, &gradient)| add(input, gradient))
            }
            Kind::Sum { inputs } => {
                let (weights, gradients) =
                    (model.flat_parameters().of(block).weights, &mut self.scratch[..inputs]);
                log_combine(own, |node, input| weights[input * block.width + node], gradients);
                input_nodes(graph, block).zip(gradients).for_each(|(input, gradient)| add(input, *gradient));
            }
        }
    }
}

fn leaf_values(
    model: &Model,
    request: Request,
    block: &Block,
    cells: &[f64],
    column: usize,
    out: &mut [Log],
) {
    let (leaves, cell) = (model.leaves(block), cells[column]);
    let mut fill = |log: &dyn Fn(usize) -> f64| {
        out.iter_mut().enumerate().for_each(|(node, out)| *out = Log::new(log(node)))
    };
    if cell.is_nan() {
        fill(&|node| request.modes().map_or(0.0, |modes| modes[block.first_leaf + node].log_mode_density));
    } else if let Request::Range(layout) = request {
        let (high, values, ends) =
            (cells[layout.high(column)], layout.value_weights(column), layout.end_weights(column));
        let weight = |value: usize| {
            let [at_low, at_high] = ends.map_or([1.0; 2], |ends| ends.map(|at| cells[at]));
            let own = values.as_ref().map_or(1.0, |values| cells[values.start + value]);
            own * if value == cell as usize { at_low } else { 1.0 }
                * if value == high as usize { at_high } else { 1.0 }
        };
        // A count's mass is summed value by value only if its values have weights.
        let has_weights = values.is_some() || block.parametric().is_none();
        let range = ValueRange { low: cell, high, weights: has_weights.then_some(&weight) };
        fill(&|node| leaves.log_mass(node, range));
    } else {
        fill(&|node| leaves.log_density(node, cell));
    }
}

/// The nodes of a block's children, in order.
pub(super) fn input_nodes<'a>(
    graph: &'a Graph,
    block: &'a Block,
) -> impl Iterator<Item = usize> + Clone + 'a {
    block.children.iter().flat_map(|&child| graph[child].nodes())
}

/// The nodes that one node of a product multiplies, last factor first.
pub(super) fn factor_nodes<'a>(
    graph: &'a Graph,
    block: &'a Block,
    mut node: usize,
) -> impl Iterator<Item = usize> + 'a {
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
