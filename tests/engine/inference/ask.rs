//! Each query as a function that returns its results.

use blockspn::Evaluator;
use ndarray::Array2;

pub type Table = Array2<f64>;

/// No result, so that a cell which a query did not write is noticed.
const UNWRITTEN: f64 = 12_345.678;

fn filled(rows: usize, columns: usize, fill: impl FnOnce(&mut Table) -> blockspn::Result<()>) -> Table {
    let mut out = Table::from_elem((rows, columns), UNWRITTEN);
    fill(&mut out).unwrap();
    out
}

pub fn conditional(evaluator: &mut Evaluator, query: &Table, given: &Table) -> Vec<f64> {
    let mut out = vec![UNWRITTEN; query.nrows()];
    evaluator.log_conditional(query, given, &mut out).unwrap();
    out
}

pub fn interval(
    evaluator: &mut Evaluator,
    lower: &Table,
    upper: &Table,
    weights: Option<&Table>,
) -> Vec<f64> {
    let mut out = vec![UNWRITTEN; lower.nrows()];
    evaluator.log_interval(lower, upper, weights.map(Into::into), &mut out).unwrap();
    out
}

pub fn interval_given(
    evaluator: &mut Evaluator,
    lower: &Table,
    upper: &Table,
    weights: Option<&Table>,
    given: &Table,
) -> Vec<f64> {
    let mut out = vec![UNWRITTEN; lower.nrows()];
    evaluator.log_interval_given(lower, upper, weights.map(Into::into), given, &mut out).unwrap();
    out
}

/// The probability of each range of one column, where NaN is open.
pub fn shares(evaluator: &mut Evaluator, column: usize, ranges: &[[f64; 2]]) -> Vec<f64> {
    let shape = (ranges.len(), evaluator.model().variables().len());
    let [lower, upper] = [0, 1].map(|side| {
        Table::from_shape_fn(shape, |(row, own)| if own == column { ranges[row][side] } else { f64::NAN })
    });
    interval(evaluator, &lower, &upper, None).into_iter().map(f64::exp).collect()
}

pub fn quantiles(evaluator: &mut Evaluator, data: &Table, column: usize, levels: &[f64]) -> Table {
    filled(data.nrows(), levels.len(), |out| evaluator.quantiles(data, column, levels, out))
}

pub fn imputed(evaluator: &mut Evaluator, data: &Table) -> Table {
    filled(data.nrows(), data.ncols(), |out| evaluator.impute(data, out))
}

/// The rows' scores and the cells'.
pub fn anomalies(evaluator: &mut Evaluator, data: &Table) -> (Vec<f64>, Table) {
    let mut rows = vec![UNWRITTEN; data.nrows()];
    let cells = filled(data.nrows(), data.ncols(), |out| {
        evaluator.anomaly_scores(data, Some(&mut rows), Some(out.into()))
    });
    (rows, cells)
}

pub fn posterior(evaluator: &mut Evaluator, data: &Table, column: usize) -> Table {
    let values = evaluator.model().variables()[column].num_values().unwrap() as usize;
    filled(data.nrows(), values, |out| evaluator.posterior(data, column, out))
}

/// The means and the variances.
pub fn moments(evaluator: &mut Evaluator, data: &Table) -> (Table, Table) {
    let mut variances = Table::from_elem(data.dim(), UNWRITTEN);
    (
        filled(data.nrows(), data.ncols(), |means| {
            evaluator.moments(data, means, Some((&mut variances).into()))
        }),
        variances,
    )
}

pub fn cell_conditionals(evaluator: &mut Evaluator, data: &Table) -> Table {
    filled(data.nrows(), data.ncols(), |out| evaluator.cell_log_conditionals(data, out))
}

pub fn mpe(evaluator: &mut Evaluator, data: &Table) -> Table {
    filled(data.nrows(), data.ncols(), |out| evaluator.mpe(data, out))
}

pub fn samples(evaluator: &mut Evaluator, evidence: Option<&Table>, seed: u64, rows: usize) -> Table {
    let columns = evaluator.model().variables().len();
    filled(rows, columns, |out| evaluator.sample(evidence.map(Into::into), seed, 0, out))
}
