//! What a cell is likely to hold, given the rest of its row.

use std::ops::Range;

use super::column_mixture::ColumnMixture;
use super::evaluator::{Evaluator, derive};
use super::evidence::Predicted;
use super::runner::{NamedOutput, Outputs};
use crate::backend::request::LeafPosterior;
use crate::base::error::{Result, error};
use crate::data::{DataMut, Input};
use crate::model::Model;

impl Evaluator {
    /// `out[row, v] = P(column = v | the row's other observed cells)`, whatever that cell holds.
    pub fn posterior<'a, 'o>(
        &mut self,
        data: impl Into<Input<'a>>,
        column: usize,
        out: impl Into<DataMut<'o>>,
    ) -> Result<()> {
        let variable = self.model.variable(column)?;
        let values = variable.num_values().ok_or_else(|| {
            error!(
                Argument,
                "{} is {variable:?} and has no list of values; ask for its quantiles or moments",
                self.model.definition().column_title(column)
            )
        })?;
        let out = NamedOutput { name: "out", table: out.into(), columns: values as usize };
        self.describe_cell(data.into(), column, out, |_, masses, out| out.copy_from_slice(masses))
    }

    /// `out[row, i]` is the least `x` with `P(column <= x | the row's other observed cells) >= levels[i]`, whatever that
    /// cell holds. Levels 0 and 1 give the ends of the possible values, which may be infinite.
    pub fn quantiles<'a, 'o>(
        &mut self,
        data: impl Into<Input<'a>>,
        column: usize,
        levels: &[f64],
        out: impl Into<DataMut<'o>>,
    ) -> Result<()> {
        self.model.variable(column)?;
        if let Some(index) = levels.iter().position(|level| !(0.0..=1.0).contains(level)) {
            return Err(error!(Argument, "levels[{index}] is {:?}, not a number from 0 to 1", levels[index]));
        }
        let out = NamedOutput { name: "out", table: out.into(), columns: levels.len() };
        self.describe_cell(data.into(), column, out, |mixture, masses, out| {
            out.iter_mut().zip(levels).for_each(|(out, &level)| *out = mixture.quantile(masses, level));
        })
    }

    /// The rows with every missing cell filled by its best single guess, given the row's observed cells: a category's
    /// likeliest value, or a number's median, which is a value that the column can hold.
    pub fn impute<'a, 'o>(&mut self, data: impl Into<Input<'a>>, out: impl Into<DataMut<'o>>) -> Result<()> {
        let (model, columns) = (&self.model, self.model.variables().len());
        let request = leaf_posterior(model, &mut self.derived.leaf_posterior, 0..columns)?;
        let tables = &mut [NamedOutput { name: "out", table: out.into(), columns }];
        let scratch = (0..columns).map(|column| ColumnMixture::num_masses(model, column)).max().unwrap_or(0);
        let outputs = Outputs { scratch, predicted: Predicted::Gaps, ..Outputs::completing(tables) };
        self.runner.fill(
            model,
            data.into(),
            outputs,
            |_| request,
            |row, answer, out, scratch| {
                row.complete(out, |column| {
                    let mixture = ColumnMixture::new(model, column, request.of(column), answer.flows);
                    mixture.best_guess(mixture.masses(scratch))
                });
            },
        )
    }

    /// Lets `describe` write each possible row's results, from one column's distribution and its masses.
    fn describe_cell(
        &mut self,
        data: Input,
        column: usize,
        out: NamedOutput,
        describe: impl Fn(ColumnMixture, &[f64], &mut [f64]) + Sync,
    ) -> Result<()> {
        let (model, tables) = (&self.model, &mut [out]);
        let request = leaf_posterior(model, &mut self.derived.leaf_posterior, column..column + 1)?;
        let outputs = Outputs {
            scratch: ColumnMixture::num_masses(model, column),
            predicted: Predicted::Column(column),
            ..Outputs::new(tables)
        };
        self.runner.fill(
            model,
            data,
            outputs,
            |_| request,
            |row, answer, out, scratch| {
                if !row.is_possible() {
                    return out.fill(f64::NAN);
                }
                let mixture = ColumnMixture::new(model, column, request.of(column), answer.flows);
                describe(mixture, mixture.masses(scratch), out);
            },
        )
    }
}

/// The request about some columns, which is kept until one about others is needed.
fn leaf_posterior<'a>(
    model: &Model,
    known: &'a mut Option<LeafPosterior>,
    columns: Range<usize>,
) -> Result<&'a LeafPosterior> {
    known.take_if(|known| known.columns != columns);
    derive(model, known, |model| Ok(LeafPosterior::new(model, columns)))
}
