//! One row's part of EM's statistics.

use super::log_space::Log;
use super::pass::{RowPass, input_nodes};
use crate::circuit::Block;
use crate::model::Model;
use crate::optim::statistics::BlockStatistics;

/// Nodes of a sum whose gradients are held in linear space at a time.
const NODE_GROUP: usize = 256;

impl RowPass {
    /// Adds the row's flows through one block, after both passes. An impossible row has none.
    pub fn add_statistics(&self, model: &Model, block: &Block, row_weight: f64, out: &mut BlockStatistics) {
        let root = self.log_root(model);
        if root.is_of_zero() {
            return;
        }
        let gradients = &self.gradients[block.nodes()];
        // A flow is at most 1, but several outliers' logs, added in different orders, may not cancel exactly.
        let flow = |log: Log| row_weight * log.minus(root).min(0.0).exp();
        if let Some(column) = block.column() {
            let (leaves, cell) = (model.leaves(block), self.cells[column]);
            if !cell.is_nan() {
                for (node, (value, gradient)) in self.values[block.nodes()].iter().zip(gradients).enumerate()
                {
                    leaves.observe(node, cell, flow(*value + *gradient), out.weights, out.components);
                }
            }
            return;
        }

        // An edge's flow is `weight × input × gradient / root`. One `exp` per input and one per node serve all
        // edges, unless their product could underflow.
        let weights = model.flat_parameters().of(block).weights;
        let shift = Log::greatest(gradients.iter().copied());
        let mut shifted = [0.0; NODE_GROUP];
        for (first, gradients) in (0..).step_by(NODE_GROUP).zip(gradients.chunks(NODE_GROUP)) {
            shifted.iter_mut().zip(gradients).for_each(|(out, gradient)| *out = gradient.minus(shift).exp());
            let of_inputs = out.weights.chunks_mut(block.width).zip(weights.chunks(block.width));
            for ((counts, weights), input) in of_inputs.zip(input_nodes(model.graph(), block)) {
                let input = self.values[input];
                let scale = (input + shift).minus(root).exp();
                let edges =
                    counts[first..].iter_mut().zip(&weights[first..]).zip(gradients.iter().zip(&shifted));
                for ((count, &weight), (gradient, shifted)) in edges {
                    let weight = f64::from(weight);
                    *count += if scale < 1e100 {
                        row_weight * (weight * shifted * scale).min(1.0)
                    } else {
                        flow(input.plus(weight.ln()) + *gradient)
                    };
                }
            }
        }
    }
}
