//! Hard EM's E step. A path touches few parameters, so the host counts them for every backend.

use super::{Engine, ScoreSum};
use crate::backend::answer::{LeafId, NO_EDGE};
use crate::backend::request::{Choice, Path, TypedRequest};
use crate::base::error::Result;
use crate::base::memory;
use crate::data::Batch;
use crate::model::SummedOut;
use crate::plan::{Op, Plan, Term};

impl Engine {
    /// Like [`Self::accumulate`], but a row counts only along its max-product path.
    pub fn accumulate_hard(&mut self, batch: &Batch, scores: &mut ScoreSum) -> Result<()> {
        let model = self.backend.model()?.clone();
        let (graph, parameters) = (model.graph(), model.flat_parameters());
        let summed_out = SummedOut::new(graph, parameters)?;
        // Missing cells are summed out. Taking their modes would favour narrow leaves.
        let choice = Choice::Best { summed_out: summed_out.as_ref().map(|own| &own.parameters), modes: None };
        let path = Path { choice, variables: model.variables().len(), edges: most_edges(model.plan()) };
        let len = path.request().answer_len(model.circuit());
        let rows = self.rows_for(len).min(batch.len().max(1));
        let mut answers = memory::zeros(rows * len, "the paths")?;
        let mut cells = vec![0.0; path.variables];
        self.score(batch, scores)?;

        batch.pieces(rows).try_for_each(|piece| {
            self.with_codes(path.request(), &piece, |engine, coded| {
                let piece = &coded.rows;
                let answers = &mut answers[..piece.len() * len];
                engine.ask_coded(path.request(), coded, answers)?;
                let statistics = engine.backend.host_statistics()?;
                let answers = answers.chunks_mut(len).map(|words| path.answer(words)).enumerate();
                for (position, answer) in answers.filter(|(_, answer)| *answer.log_root > f64::NEG_INFINITY) {
                    let flow = piece.weight(position);
                    piece.data.read_row(piece.row(position), &mut cells);
                    for (&cell, &LeafId { block, node }) in
                        cells.iter().zip(&*answer.leaves).filter(|(cell, _)| !cell.is_nan())
                    {
                        let block = &graph[block as usize];
                        let own = statistics.of(block);
                        model.leaves(block).observe(node as usize, cell, flow, own.weights, own.components);
                    }
                    for edge in
                        answer.edges.iter().take_while(|&&edge| edge != NO_EDGE).map(|&edge| edge as usize)
                    {
                        match &summed_out {
                            Some(summed_out) => {
                                summed_out.distribute(edge, flow, &parameters.weights, &mut statistics.counts)
                            }
                            None => statistics.counts[edge] += flow,
                        }
                    }
                }
                Ok(())
            })
        })
    }
}

/// The most sums on any path.
fn most_edges(plan: &Plan) -> usize {
    let mut edges: Vec<usize> = Vec::with_capacity(plan.steps.len());
    for step in &plan.steps {
        let of_term = |term: Term| {
            let (left, right) = term.operands();
            edges[left] + right.map_or(0, |right| edges[right])
        };
        let most = match &step.op {
            Op::Ones | Op::Leaves(_) | Op::Lookup(_) => None,
            Op::Product(term) => Some(of_term(*term)),
            Op::Concat(parts) => parts.iter().map(|&part| edges[part]).max(),
            Op::Sum { summands, .. } => summands.iter().map(|summand| 1 + of_term(summand.term)).max(),
        };
        edges.push(most.unwrap_or(0).min(plan.steps.len()));
    }
    edges[plan.root()]
}
