//! Whole rows: the most probable, or random ones. Each follows a path from the root to a leaf per variable.

use ndarray::aview2;

use super::evaluator::{Evaluator, derive};
use super::runner::{NamedOutput, Outputs};
use crate::backend::answer::LeafId;
use crate::backend::request::{Choice, Path};
use crate::base::error::{Result, error};
use crate::base::random::{self, Purpose};
use crate::data::{Data, DataMut, Input};
use crate::model::{Model, SummedOut};

impl Evaluator {
    /// The rows completed by max-product: their missing cells are those of the most probable joint state of
    /// cells and sums.
    pub fn mpe<'a, 'o>(&mut self, data: impl Into<Input<'a>>, out: impl Into<DataMut<'o>>) -> Result<()> {
        let (model, derived) = (&self.model, &mut self.derived);
        let summaries = derive(model, &mut derived.summaries, Model::leaf_summaries)?;
        let summed_out = derive(model, &mut derived.summed_out, |model| {
            SummedOut::new(model.graph(), model.flat_parameters())
        })?;
        let choice = Choice::Best {
            summed_out: summed_out.as_ref().map(|own| &own.parameters),
            modes: Some(summaries),
        };
        let request = Path { choice, variables: model.variables().len(), edges: 0 };

        let tables = &mut [NamedOutput { name: "out", table: out.into(), columns: model.variables().len() }];
        self.runner.fill(
            model,
            data.into(),
            Outputs::completing(tables),
            |_| request,
            |row, path, out, _| {
                row.complete(out, |column| {
                    let LeafId { block, node } = path.leaves[column];
                    summaries[model.graph()[block as usize].first_leaf + node as usize].mode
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
            Some(Input::Output(_)) | None => Data::from(nothing),
        };
        let input = match evidence {
            Some(Input::Output(index)) => Input::Output(index),
            Some(Input::Table(_)) | None => Input::Table(given.repeated(rows).ok_or_else(|| {
                error!(
                    Argument,
                    "evidence has {} rows, but needs one or as many as out, {rows}",
                    given.rows()
                )
            })?),
        };

        let (key, has_evidence) = (random::key(seed, Purpose::Paths), evidence.is_some());
        let number = |row: usize| first_row.wrapping_add(row as u64);
        let request = |row| Path {
            variables: columns,
            choice: Choice::Random { key, first_row: number(row), has_evidence },
            edges: 0,
        };
        let tables = &mut [NamedOutput { name: "out", table: out, columns }];
        self.runner.fill(model, input, Outputs::completing(tables), request, |row, path, out, _| {
            let mut rng = random::row_stream(seed, number(row.index));
            row.complete(out, |column| {
                let LeafId { block, node } = path.leaves[column];
                model.leaves(&model.graph()[block as usize]).sample(node as usize, &mut rng)
            });
        })
    }
}
