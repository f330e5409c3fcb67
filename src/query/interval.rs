//! Range queries.

use super::evaluator::{Evaluator, start_of};
use super::evidence;
use crate::backend::request::Request;
use crate::base::error::{Result, ensure, error};
use crate::base::limits::MAX_ROW_WEIGHT;
use crate::base::memory;
use crate::data::{Batch, Data};
use crate::leaf::Variable;

/// A count's lower bound is cut off here, which keeps its factorial's logarithm finite.
const FARTHEST_COUNT: f64 = 1e300;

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
        let (lower, upper, variables) = (lower.into(), upper.into(), self.model.variables());
        let (rows, columns) = (lower.rows(), variables.len());
        lower.check_columns(variables).map_err(|error| error.within("lower"))?;
        upper.check_columns(variables).map_err(|error| error.within("upper"))?;
        ensure!(upper.rows() == rows, Argument, "lower has {rows} rows but upper has {}", upper.rows());
        let starts = value_weights.map(|_| weight_starts(variables));
        let len = starts.as_ref().map_or(2 * columns, |starts| starts[columns]);
        if let Some(weights) = value_weights {
            let (shape, values) = ((weights.rows(), weights.columns()), len - 2 * columns);
            ensure!(
                shape == (rows, values),
                Argument,
                "value_weights has {} rows and {} columns, not {rows} and one for each of {values} values",
                shape.0,
                shape.1
            );
        }
        let out = start_of(out, rows)?;

        let _headroom = self.model.graph().assume_headroom();
        let mut empty_rows = Vec::new();
        for piece in evidence::pieces(rows, self.runner.rows_for(0, len + 1)) {
            memory::reserve(&mut self.runner.numbers, piece.len() * len, "working memory")?;
            let ranges = &mut self.runner.numbers[..piece.len() * len];
            for (row, ranges) in piece.clone().zip(ranges.chunks_mut(len)) {
                let (bounds, weights) = ranges.split_at_mut(2 * columns);
                let (lows, highs) = bounds.split_at_mut(columns);
                lower.read_row(row, &mut *lows);
                upper.read_row(row, &mut *highs);
                if let Some(given) = value_weights {
                    given.read_row(row, &mut *weights);
                    check_weights(weights, row)?;
                }
                if !normalize_bounds(variables, lows, highs, weights) {
                    // Its later bounds are still raw, and a tile's kernels read all its rows' bounds together.
                    bounds.fill(f64::NAN);
                    memory::grow(&mut empty_rows, 1, "working memory")?;
                    empty_rows.push(row);
                }
            }
            let request = Request::Range { weight_starts: starts.as_deref() };
            self.runner.engine.ask(request, &Batch::of_cells(ranges, len), &mut out[piece])?;
            empty_rows.drain(..).for_each(|row| out[row] = f64::NEG_INFINITY);
        }
        Ok(())
    }
}

fn check_weights(weights: &[f64], row: usize) -> Result<()> {
    let Some(column) = weights.iter().position(|weight| !(0.0..=MAX_ROW_WEIGHT).contains(weight)) else {
        return Ok(());
    };
    let error = error!(Data, "{:?} is not a number from 0 to {MAX_ROW_WEIGHT:e}", weights[column]);
    Err(error.at(row, Some(column)).within("value_weights"))
}

/// Brings a row's bounds into the form that passes read, and says whether every range holds something.
fn normalize_bounds(
    variables: &[Variable],
    lows: &mut [f64],
    highs: &mut [f64],
    mut weights: &[f64],
) -> bool {
    for ((variable, low), high) in variables.iter().zip(lows).zip(highs) {
        let values = variable.num_values().unwrap_or(0) as usize;
        let own = weights.split_off(..values).unwrap_or_default();
        let (least, most) = variable.support().into_inner();
        // These take the number where the bound is NaN.
        (*low, *high) = (low.max(least), high.min(most));
        if !variable.domain().whole {
            if *low >= *high {
                return false;
            }
        } else {
            if low.ceil() > high.floor() || *low == f64::INFINITY {
                return false;
            }
            (*low, *high) = (low.ceil().min(FARTHEST_COUNT), high.floor());
        }
        if (*low, *high) == (least, most) && own.iter().all(|&weight| weight == 1.0) {
            (*low, *high) = (f64::NAN, f64::NAN);
        }
    }
    true
}

/// Where each variable's weights start in a row of ranges, and last where they all end.
fn weight_starts(variables: &[Variable]) -> Vec<usize> {
    let counts = variables.iter().map(|variable| variable.num_values().unwrap_or(0) as usize).chain([0]);
    counts.scan(2 * variables.len(), |next, count| Some(std::mem::replace(next, *next + count))).collect()
}
