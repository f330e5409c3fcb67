//! Hard EM's statistics. A path touches few parameters, so the host counts them for every backend.

use crate::backend::reference::Subject;
use crate::backend::request::most_edges;
use crate::backend::{Choice, Request, leaf_of};
use crate::data::Batch;
use crate::model::SummedOut;
use crate::optim::Statistics;
use crate::plan::Plan;

/// Missing cells are summed out. Taking their modes would favour narrow leaves.
pub(super) fn request<'a>(plan: &Plan, summed_out: Option<&'a SummedOut>) -> Request<'a> {
    let summed_out = summed_out.map(|summed_out| &summed_out.parameters);
    Request::Path { choice: Choice::Best { summed_out, peaks: None }, edges: most_edges(plan) }
}

/// Counts the answers to [`request`].
pub(super) fn tally(
    Subject { circuit, parameters }: Subject,
    summed_out: Option<&SummedOut>,
    batch: &Batch,
    paths: &[f64],
    statistics: &mut Statistics,
) {
    let mut cells = vec![0.0; circuit.variables.len()];
    let paths = paths.chunks(paths.len() / batch.len()).enumerate();
    for (position, path) in paths.filter(|(_, path)| path[0] > f64::NEG_INFINITY) {
        let (flow, (leaves, edges)) = (batch.weight(position), path[1..].split_at(cells.len()));
        batch.data.read_row(batch.row(position), &mut cells);
        for (&cell, &leaf) in cells.iter().zip(leaves).filter(|(cell, _)| !cell.is_nan()) {
            let (block, node) = leaf_of(leaf);
            let block = &circuit.graph[block];
            let own = statistics.of(block);
            parameters.leaves(block).observe(node, cell, flow, own.weights, own.components);
        }
        let counts = &mut statistics.counts;
        for &edge in edges.iter().take_while(|&&edge| edge >= 0.0) {
            match summed_out {
                Some(summed_out) => summed_out.spread(edge as usize, flow, &parameters.weights, counts),
                None => counts[edge as usize] += flow,
            }
        }
    }
}
