//! Distributions of some cells given the others.

use super::evaluator::{Evaluator, derive, start_of};
use super::evidence::{self, Predicted};
use super::runner::{NamedOutput, Outputs, QueryRunner};
use crate::backend::request::{ConditionalMoments, Conditionals, Request};
use crate::base::error::{Result, ensure};
use crate::base::memory;
use crate::data::{Batch, Data, DataMut, Input};
use crate::model::{Model, UNSEEN_PROBABILITY};

impl Evaluator {
    /// `log p(query's observed cells | given's observed cells)` for each row, into the start of `out`. A cell
    /// that both observe is certain if they agree on it, and impossible if not.
    pub fn log_conditional<'a, 'b>(
        &mut self,
        query: impl Into<Data<'a>>,
        given: impl Into<Data<'b>>,
        out: &mut [f64],
    ) -> Result<()> {
        let (query, given, variables) = (query.into(), given.into(), self.model.variables());
        let (rows, columns) = (query.rows(), variables.len());
        // Each of the caller's rows makes two for the engine.
        let piece_rows = self.runner.rows_for(columns, columns + 1).div_ceil(2);
        let QueryRunner { engine, policy, evidence: conditions, events, numbers, .. } = &mut self.runner;
        ensure!(given.rows() == rows, Argument, "query has {rows} rows but given has {}", given.rows());
        let out = start_of(out, rows)?;
        policy.check(query, &self.model, Predicted::Nothing).map_err(|error| error.within("query"))?;
        policy.check(given, &self.model, Predicted::Nothing).map_err(|error| error.within("given"))?;

        let _headroom = self.model.graph().assume_headroom();
        for piece in evidence::pieces(rows, piece_rows) {
            events.read(query, piece.clone(), &self.model, *policy, Predicted::Nothing)?;
            conditions.read(given, piece.clone(), &self.model, *policy, Predicted::Nothing)?;
            let (out, len) = (&mut out[piece.clone()], 2 * piece.len());
            memory::reserve(numbers, len * (columns + 1), "working memory")?;
            let (pairs, logs) = numbers[..len * (columns + 1)].split_at_mut(len * columns);
            for (row, (pair, out)) in pairs.chunks_mut(2 * columns).zip(&mut *out).enumerate() {
                let (event, condition) = (events.row(row), conditions.row(row));
                let (joint, alone) = pair.split_at_mut(columns);
                alone.copy_from_slice(condition.cells);
                let mut is_impossible = !event.out_of_domain.is_empty();
                for ((joint, &asked), &known) in joint.iter_mut().zip(event.cells).zip(condition.cells) {
                    is_impossible |= (asked - known).abs() > 0.0;
                    *joint = if known.is_nan() { asked } else { known };
                }
                *out = if is_impossible { f64::NEG_INFINITY } else { event.log_unseen() };
                *out = if condition.out_of_domain.is_empty() { *out } else { f64::NAN };
            }
            engine.log_ratios(Request::LogLikelihood, &Batch::of_cells(pairs, columns), logs)?;
            out.iter_mut().zip(logs.as_chunks().0).for_each(|(out, [ratio, _])| *out += ratio);
        }
        Ok(())
    }

    /// The mean and variance of every cell, given its row's observed cells. An observed cell is its own
    /// mean, with variance 0.
    pub fn moments<'a, 'o>(
        &mut self,
        data: impl Into<Input<'a>>,
        mean: impl Into<DataMut<'o>>,
        mut variance: Option<DataMut>,
    ) -> Result<()> {
        let (summaries, columns) = (
            derive(&self.model, &mut self.derived.summaries, Model::leaf_summaries)?,
            self.model.variables().len(),
        );
        let mut mean = mean.into();
        let tables: &mut [_] = match &mut variance {
            Some(variance) => &mut [
                NamedOutput { name: "mean", table: mean.reborrow(), columns },
                NamedOutput { name: "variance", table: variance.reborrow(), columns },
            ],
            None => &mut [NamedOutput { name: "mean", table: mean.reborrow(), columns }],
        };
        let circuit = self.model.circuit();
        self.runner.fill(
            &self.model,
            data.into(),
            Outputs::completing(tables),
            |_| ConditionalMoments { summaries },
            |row, answer, out, _| {
                let (means, variances) = out.split_at_mut(columns);
                let known = |column: usize| (!circuit.lacks_bins(column)).then(|| answer.cells[column]);
                row.complete(means, |column| known(column).map_or(f64::NAN, |cell| cell.mean));
                if !variances.is_empty() {
                    row.complete(variances, |column| known(column).map_or(f64::NAN, |cell| cell.variance));
                    let observed = variances.iter_mut().zip(row.row.cells).filter(|(_, cell)| !cell.is_nan());
                    observed.for_each(|(variance, _)| *variance = 0.0);
                    row.row.set_aside().for_each(|cell| variances[cell.column] = 0.0);
                }
            },
        )
    }

    /// `out[row, column] = log p(that cell | the row's other observed cells)`, or NaN where it is missing.
    pub fn cell_log_conditionals<'a, 'o>(
        &mut self,
        data: impl Into<Input<'a>>,
        out: impl Into<DataMut<'o>>,
    ) -> Result<()> {
        let circuit = self.model.circuit();
        let tables = &mut [NamedOutput { name: "out", table: out.into(), columns: circuit.variables.len() }];
        self.runner.fill(
            &self.model,
            data.into(),
            Outputs::new(tables),
            |_| Conditionals,
            |row, answer, out, _| {
                let out_of_domain = row.row.out_of_domain;
                for (column, (out, &cell)) in out.iter_mut().zip(row.row.cells).enumerate() {
                    *out = if cell.is_nan() || circuit.lacks_bins(column) || !out_of_domain.is_empty() {
                        f64::NAN
                    } else {
                        let within_bin =
                            circuit.bins[column].as_ref().map_or(0.0, |bins| bins.encode_one(cell).1);
                        answer.cells[column].log_probability() + within_bin
                    };
                }
                row.row.unseen.iter().for_each(|cell| out[cell.column] = f64::from(UNSEEN_PROBABILITY).ln());
                if let ([only], true) = (out_of_domain, row.log_root.is_finite()) {
                    out[only.column] = f64::NEG_INFINITY;
                }
            },
        )
    }
}
