//! Whole rows: the most probable, or random ones. Each follows a path from the root to a leaf per variable.

use ndarray::aview2;

use super::evaluator::{Evaluator, summaries_of};
use super::fill::Outputs;
use crate::backend::{Choice, Request, leaf_of};
use crate::base::error::{Result, error};
use crate::base::random::{self, Purpose};
use crate::data::{Data, DataMut, Input};
use crate::model::SummedOut;

impl Evaluator {
    /// The rows completed by max-product: their missing cells are those of the most probable joint state of
    /// cells and sums.
    pub fn mpe<'a, 'o>(&mut self, data: impl Into<Input<'a>>, out: impl Into<DataMut<'o>>) -> Result<()> {
        let (model, derived) = (&self.model, &mut self.derived);
        let (graph, summaries) = (model.graph(), summaries_of(model, &mut derived.summaries)?);
        let summed_out = derived.summed_out.take().map_or_else(
            || graph.spare().and_then(|_spare| SummedOut::new(graph, model.flat_parameters())),
            Ok,
        )?;
        let summed_out = derived.summed_out.insert(summed_out).as_ref().map(|own| &own.parameters);
        let request = Request::Path { choice: Choice::Best { summed_out, peaks: Some(summaries) }, edges: 0 };

        let outputs =
            Outputs { tables: &mut [("out", out.into())], columns: model.variables().len(), ignored: None };
        self.desk.fill(
            (model, data.into()),
            outputs,
            |_| request,
            |row, out| {
                row.complete(out, |column| {
                    let (block, node) = leaf_of(row.answer[column]);
                    summaries[graph[block].first_leaf + node].mode
                });
            },
        )
    }

    /// Fills `out` with exact samples, given evidence that has one row or as many as `out`. On one device,
    /// row `i` depends only on the seed, on `first_row + i` and on its evidence.
    pub fn sample<'o>(
        &mut self,
        evidence: Option<Input>,
        seed: u64,
        first_row: u64,
        out: impl Into<DataMut<'o>>,
    ) -> Result<()> {
        let (model, out) = (&self.model, out.into());
        let (rows, columns) = (out.view().rows(), model.variables().len());
        let nothing = aview2(&[[f32::NAN]]);
        let nothing = nothing.broadcast((1, columns)).expect("one cell fills any row");
        let given = match &evidence {
            Some(Input::Table(data)) => data.reborrow(),
            _ => Data::from(nothing),
        };
        let input = match evidence {
            Some(Input::Output(index)) => Input::Output(index),
            _ => Input::Table(given.repeated(rows).ok_or_else(|| {
                error!(
                    Argument,
                    "evidence has {} rows, but needs one or as many as out, {rows}",
                    given.rows()
                )
            })?),
        };

        let (key, has_evidence) = (random::key(seed, Purpose::Paths), evidence.is_some());
        let number = |row: usize| first_row.wrapping_add(row as u64);
        let request = |row| Request::Path {
            choice: Choice::Random { key, first_row: number(row), has_evidence },
            edges: 0,
        };
        let outputs = Outputs { tables: &mut [("out", out)], columns, ignored: None };
        self.desk.fill((model, input), outputs, request, |row, out| {
            let mut rng = random::row_stream(seed, number(row.index));
            row.complete(out, |column| {
                let (block, node) = leaf_of(row.answer[column]);
                model.flat_parameters().leaves(&model.graph()[block]).sample(node, &mut rng)
            });
        })
    }
}
