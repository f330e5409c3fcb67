//! Range queries.

use super::evaluator::{Evaluator, start_of};
use super::evidence::{self, Predicted};
use super::ranges::Bounds;
use super::runner::QueryRunner;
use crate::backend::request::Request;
use crate::base::error::{Result, ensure};
use crate::base::memory;
use crate::data::{Batch, Data};

impl Evaluator {
    /// `log P(lower <= X <= upper)` for each row, into the start of `out`. A bound is any number, and NaN
    /// leaves that side open. `value_weights` has a column for each value of each finite variable, in order,
    /// which multiplies that value's probability.
    pub fn log_interval<'a, 'b>(
        &mut self,
        lower: impl Into<Data<'a>>,
        upper: impl Into<Data<'b>>,
        value_weights: Option<Data>,
        out: &mut [f64],
    ) -> Result<()> {
        let (lower, upper) = (lower.into(), upper.into());
        let bounds = Bounds::new(&self.model, &lower, &upper, value_weights.as_ref())?;
        let (out, layout) = (start_of(out, lower.rows())?, bounds.layout());
        let len = layout.len();

        let _headroom = self.model.graph().assume_headroom();
        for piece in evidence::pieces(out.len(), self.runner.rows_for(0, len + 1)) {
            let QueryRunner { engine, numbers, .. } = &mut self.runner;
            memory::reserve(numbers, piece.len() * (len + 1), "working memory")?;
            let (ranges, logs) = numbers[..piece.len() * (len + 1)].split_at_mut(piece.len() * len);
            for (row, ranges) in piece.clone().zip(ranges.chunks_mut(len)) {
                out[row] = bounds.write_ranges(row, None, ranges)?;
            }
            engine.ask(Request::Range(layout), &Batch::of_cells(ranges, len), logs)?;
            out[piece].iter_mut().zip(logs).for_each(|(out, log)| *out += *log);
        }
        Ok(())
    }

    /// [`Self::log_interval`], conditioned on each row's observed cells in `given`. Such a cell is certain to lie in
    /// a range that holds it.
    pub fn log_interval_given<'a, 'b, 'c>(
        &mut self,
        lower: impl Into<Data<'a>>,
        upper: impl Into<Data<'b>>,
        value_weights: Option<Data>,
        given: impl Into<Data<'c>>,
        out: &mut [f64],
    ) -> Result<()> {
        let (lower, upper, given, variables) =
            (lower.into(), upper.into(), given.into(), self.model.variables());
        let bounds = Bounds::new(&self.model, &lower, &upper, value_weights.as_ref())?;
        let (rows, layout) = (lower.rows(), bounds.layout());
        ensure!(given.rows() == rows, Argument, "lower has {rows} rows but given has {}", given.rows());
        let (out, len) = (start_of(out, rows)?, layout.len());
        self.runner
            .policy
            .check(given, &self.model, Predicted::Nothing)
            .map_err(|error| error.within("given"))?;

        let _headroom = self.model.graph().assume_headroom();
        // Each of the caller's rows makes two for the engine: the ranges with the given cells, and those cells alone.
        for piece in evidence::pieces(rows, self.runner.rows_for(variables.len(), len + 1).div_ceil(2)) {
            let QueryRunner { engine, numbers, evidence, policy, .. } = &mut self.runner;
            evidence.read(given, piece.clone(), &self.model, *policy, Predicted::Nothing)?;
            let engine_rows = 2 * piece.len();
            memory::reserve(numbers, engine_rows * (len + 1), "working memory")?;
            let (pairs, logs) = numbers[..engine_rows * (len + 1)].split_at_mut(engine_rows * len);
            for (position, (row, pair)) in piece.clone().zip(pairs.chunks_mut(2 * len)).enumerate() {
                let (condition, (joint, alone)) = (evidence.row(position), pair.split_at_mut(len));
                let log_factor = bounds.write_ranges(row, Some(condition.cells), joint)?;
                bounds.write_points(condition.cells, alone);
                if log_factor == f64::NEG_INFINITY {
                    // The ratio is then 1, or NaN if the condition is impossible.
                    joint.copy_from_slice(alone);
                }
                out[row] = if condition.out_of_domain.is_empty() { log_factor } else { f64::NAN };
            }
            engine.log_ratios(Request::Range(layout), &Batch::of_cells(pairs, len), logs)?;
            out[piece].iter_mut().zip(logs.as_chunks().0).for_each(|(out, [ratio, _])| *out += ratio);
        }
        Ok(())
    }
}
