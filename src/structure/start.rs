//! Starting weights that suit a structure with hidden states.

use rand::seq::IndexedRandom;

use super::dependence::resample;
use crate::base::random::{self, Purpose};
use crate::circuit::{Circuit, Graph, Kind};
use crate::data::Batch;
use crate::leaf::Leaf;
use crate::model::Parameters;

/// The fraction of a hidden state's weight that goes to the same state below it.
const SELF_TRANSITION: f32 = 0.9;
/// Rows from which a column's frequencies are measured.
const SAMPLE_ROWS: usize = 1024;
/// The fraction of a leaf's probability that goes to its prototype's value.
const PROTOTYPE_WEIGHT: f32 = 0.2;

/// Makes each hidden state likely to equal its parent's. With random transitions, a state would be forgotten
/// within a few links, and EM would not find dependences that reach further.
pub(super) fn favour_self_transitions(graph: &Graph, parameters: &mut Parameters) {
    for block in &graph.blocks {
        let is_square = block.children.iter().all(|&child| graph[child].width == block.width);
        if matches!(block.kind, Kind::Sum { .. }) && is_square {
            let (width, self_transition) = (block.width, SELF_TRANSITION / block.children.len() as f32);
            for (index, weight) in parameters.weights[block.parameters()].iter_mut().enumerate() {
                *weight = (1.0 - SELF_TRANSITION) * *weight
                    + if index / width % width == index % width { self_transition } else { 0.0 };
            }
        }
    }
}

/// Starts categorical leaves at their column's frequencies, shifted towards one random row per hidden state.
/// From random ones, sparse rows would all fall to the one state that best predicts their zeros.
pub(super) fn start_categories(circuit: &Circuit, parameters: &mut Parameters, table: &Batch, seed: u64) {
    let rows = resample(table, SAMPLE_ROWS.min(table.len()), None);
    // Training starts a histogram, once it has placed the bins.
    for (block, _) in
        circuit.graph.leaf_blocks().filter(|&(_, column)| !circuit.variables[column].is_number())
    {
        let Kind::Leaf { column, leaf: Leaf::Categorical { values } } = block.kind else { continue };
        let value_in = |&row: &usize| {
            Some(table.data.cell(row, column)).filter(|cell| !cell.is_nan()).map(|cell| cell as usize)
        };
        let mut counts = vec![0.5; values];
        rows.iter().filter_map(value_in).for_each(|value| counts[value] += 1.0);
        let total: f64 = counts.iter().sum();

        let weights = &mut parameters.weights[block.parameters()];
        let mut rng = random::stream(seed, Purpose::Prototypes, block.layer as usize);
        for node in 0..block.width {
            let Some(prototype) = rows.choose(&mut rng).and_then(value_in) else { continue };
            for (value, count) in counts.iter().enumerate() {
                let own = if value == prototype { PROTOTYPE_WEIGHT } else { 0.0 };
                weights[value * block.width + node] = (1.0 - PROTOTYPE_WEIGHT) * (count / total) as f32 + own;
            }
        }
    }
}
