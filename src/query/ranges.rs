//! From the caller's bounds to the [rows of ranges](crate::leaf::range) that passes read.

use crate::base::error::{Result, ensure, error};
use crate::base::limits::MAX_ROW_WEIGHT;
use crate::circuit::Circuit;
use crate::data::Data;
use crate::leaf::Variable;
use crate::leaf::histogram::CodedRange;
use crate::leaf::range::RangeLayout;
use crate::model::Model;
use crate::table::GapFlag;

/// A count's lower bound is cut off here, which keeps its factorial's logarithm finite.
const FARTHEST_COUNT: f64 = 1e300;

/// The tables of a range query, whose shapes have been checked.
pub(super) struct Bounds<'a> {
    circuit: &'a Circuit,
    gap_flags: &'a [GapFlag],
    lower: Data<'a>,
    upper: Data<'a>,
    value_weights: Option<Data<'a>>,
    weight_starts: Option<Vec<usize>>,
}

impl<'a> Bounds<'a> {
    pub fn new(
        model: &'a Model,
        lower: &'a Data,
        upper: &'a Data,
        value_weights: Option<&'a Data>,
    ) -> Result<Self> {
        let (rows, variables) = (lower.rows(), model.variables());
        lower.check_columns(variables).map_err(|error| error.within("lower"))?;
        upper.check_columns(variables).map_err(|error| error.within("upper"))?;
        ensure!(upper.rows() == rows, Argument, "lower has {rows} rows but upper has {}", upper.rows());
        let mut bounds = Self {
            circuit: model.circuit(),
            gap_flags: model.gap_flags(),
            lower: lower.reborrow(),
            upper: upper.reborrow(),
            value_weights: value_weights.map(Data::reborrow),
            weight_starts: None,
        };
        if let Some(weights) = value_weights {
            let first = bounds.layout().bounds_len();
            let counts =
                variables.iter().map(|variable| variable.num_values().unwrap_or(0) as usize).chain([0]);
            bounds.weight_starts = Some(
                counts.scan(first, |next, count| Some(std::mem::replace(next, *next + count))).collect(),
            );
            let (shape, values) = ((weights.rows(), weights.columns()), bounds.layout().len() - first);
            ensure!(
                shape == (rows, values),
                Argument,
                "value_weights has {} rows and {} columns, not {rows} and one for each of {values} values",
                shape.0,
                shape.1
            );
        }
        Ok(bounds)
    }

    pub fn layout(&self) -> RangeLayout<'_> {
        RangeLayout {
            variables: self.circuit.variables.len(),
            has_end_weights: self.circuit.has_histograms,
            weight_starts: self.weight_starts.as_deref(),
        }
    }

    /// Writes one row's ranges, with a point for each cell that is given. Returns the log of what their probability is
    /// to be multiplied by, which is `-inf` if a range is empty.
    pub fn write_ranges(&self, row: usize, given: Option<&[f64]>, out: &mut [f64]) -> Result<f64> {
        let layout = self.layout();
        let (bounds, weights) = out.split_at_mut(layout.bounds_len());
        let (lows, rest) = bounds.split_at_mut(layout.variables);
        let (highs, end_weights) = rest.split_at_mut(layout.variables);
        self.lower.read_row(row, &mut *lows);
        self.upper.read_row(row, &mut *highs);
        end_weights.fill(1.0);
        if let Some(given) = self.value_weights {
            given.read_row(row, &mut *weights);
            check_weights(weights, row)?;
        }

        // A cell that is asked about exists.
        for &GapFlag { flag, column } in self.gap_flags {
            if !out[column].is_nan() || !out[layout.high(column)].is_nan() || self.is_weighted(column, out) {
                out[layout.high(flag)] = out[layout.high(flag)].min(0.0);
            }
        }

        let mut log_factor = 0.0;
        for column in 0..layout.variables {
            log_factor += match given.map(|cells| cells[column]).filter(|cell| !cell.is_nan()) {
                Some(cell) => self.narrow_to_cell(column, cell, out),
                None => self.normalize(column, out).unwrap_or(f64::NEG_INFINITY),
            };
        }
        if log_factor == f64::NEG_INFINITY {
            // An empty range is still raw, and a tile's kernels read all its rows' bounds together.
            out[..2 * layout.variables].fill(f64::NAN);
        }
        Ok(log_factor)
    }

    /// Writes the ranges that hold only a row's observed cells.
    pub fn write_points(&self, cells: &[f64], out: &mut [f64]) {
        out.fill(1.0);
        for (column, &cell) in cells.iter().enumerate() {
            self.write_point(column, cell, out);
        }
    }

    fn write_point(&self, column: usize, cell: f64, out: &mut [f64]) {
        let point = match &self.circuit.bins[column] {
            Some(bins) if !cell.is_nan() => bins.encode_one(cell).0 as f64,
            None if self.circuit.lacks_bins(column) => f64::NAN,
            Some(_) | None => cell,
        };
        (out[column], out[self.layout().high(column)]) = (point, point);
    }

    /// Replaces a column's raw bounds by a given cell, and returns the log of the weight that they gave it.
    fn narrow_to_cell(&self, column: usize, cell: f64, out: &mut [f64]) -> f64 {
        let layout = self.layout();
        let is_outside = cell < out[column] || cell > out[layout.high(column)];
        let weight = layout
            .value_weights(column)
            .map_or(1.0, |own| std::mem::replace(&mut out[own][cell as usize], 1.0));
        self.write_point(column, cell, out);
        if is_outside { f64::NEG_INFINITY } else { weight.ln() }
    }

    fn is_weighted(&self, column: usize, ranges: &[f64]) -> bool {
        self.layout().value_weights(column).is_some_and(|own| ranges[own].iter().any(|&weight| weight != 1.0))
    }

    /// Brings a column's raw bounds into the form that passes read, and returns the log of the factor that is left
    /// over. `None` if the range holds nothing.
    fn normalize(&self, column: usize, out: &mut [f64]) -> Option<f64> {
        let (layout, variable) = (self.layout(), self.circuit.variables[column]);
        let (least, most) = variable.support().into_inner();
        // These take the number where the bound is NaN.
        let (mut low, mut high) = (out[column].max(least), out[layout.high(column)].min(most));
        if variable.domain().whole {
            (low, high) = (low.ceil(), high.floor());
        }
        let is_weighted = self.is_weighted(column, out);
        if low > high || low == f64::INFINITY || high == f64::NEG_INFINITY {
            return None;
        }

        let mut log_factor = 0.0;
        (out[column], out[layout.high(column)]) = match variable {
            _ if ((low, high) == (least, most) && !is_weighted) || self.circuit.lacks_bins(column) => {
                (f64::NAN, f64::NAN)
            }
            Variable::Indicator(_) | Variable::Categorical(_) | Variable::Binomial(_) | Variable::Poisson => {
                (low.min(FARTHEST_COUNT), high)
            }
            Variable::Gaussian => (low < high).then_some((low, high))?,
            Variable::Histogram => {
                let codes @ CodedRange { low, high, .. } =
                    self.circuit.bins[column].as_ref()?.encode_range(low, high)?;
                let [of_low, of_high] = layout.end_weights(column)?;
                (out[of_low], out[of_high], log_factor) =
                    (codes.low_weight, codes.high_weight, codes.log_factor);
                (low as f64, high as f64)
            }
        };
        Some(log_factor)
    }
}

fn check_weights(weights: &[f64], row: usize) -> Result<()> {
    let Some(column) = weights.iter().position(|weight| !(0.0..=MAX_ROW_WEIGHT).contains(weight)) else {
        return Ok(());
    };
    let error = error!(Data, "{:?} is not a number from 0 to {MAX_ROW_WEIGHT:e}", weights[column]);
    Err(error.at(row, Some(column)).within("value_weights"))
}
