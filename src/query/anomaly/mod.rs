//! Anomaly scores of rows and cells. `docs/queries.md` gives their formulas.

mod calibration;
mod marginals;
mod samples;

use ndarray::{Axis, aview_mut1};

use self::calibration::{Calibration, ColumnMeans, RowSums};
use self::marginals::{CellAlone, Marginals};
use self::samples::{Gaps, SAMPLES, Sample, Samples};
use super::evaluator::{Evaluator, derive, start_of};
use super::runner::{NamedOutput, Outputs, QueryRunner};
use crate::backend::DeviceOptions;
use crate::backend::answer::CellConditional;
use crate::backend::request::Conditionals;
use crate::base::error::{Result, ensure};
use crate::data::{DataMut, Input};
use crate::model::Model;
use crate::numeric::math::log_add;

/// A cell's rarity starts to count where fewer than 1 in 200 of its column's cells are as rare: `ln 200`.
const RARE: f64 = 5.298_317_366_548_036;

impl Evaluator {
    /// How odd each row is, into the start of `rows`, and each cell given the rest of its row (NaN where it is missing).
    /// Higher is odder. Scores do not depend on the columns' units, and compare across columns and across rows with
    /// different gaps. The first call also scores about a thousand of the model's samples.
    pub fn anomaly_scores<'a>(
        &mut self,
        data: impl Into<Input<'a>>,
        rows: Option<&mut [f64]>,
        mut cells: Option<DataMut>,
    ) -> Result<()> {
        let (model, data, columns) = (&self.model, data.into(), self.model.variables().len());
        ensure!(rows.is_some() || cells.is_some(), Argument, "neither rows nor cells is asked for");
        let count = match (&data, &cells) {
            (Input::Table(data), _) => data.rows(),
            (Input::Output(_), cells) => cells.as_ref().map_or(0, |cells| cells.view().rows()),
        };
        let rows =
            rows.map(|rows| start_of(rows, count).map_err(|error| error.within("rows"))).transpose()?;
        let rows = rows.map(|rows| NamedOutput {
            name: "rows",
            table: aview_mut1(rows).insert_axis(Axis(1)).into(),
            columns: 1,
        });
        let cells =
            cells.as_mut().map(|cells| NamedOutput { name: "cells", table: cells.reborrow(), columns });
        let (has_rows, cells_len) = (rows.is_some(), if cells.is_some() { columns } else { 0 });
        let tables: &mut [_] = match (cells, rows) {
            (Some(cells), Some(rows)) => &mut [cells, rows],
            (Some(only), None) | (None, Some(only)) => &mut [only],
            (None, None) => unreachable!("that was refused"),
        };

        let scales = derive(model, &mut self.derived.anomaly_scales, |model| {
            AnomalyScales::new(model, &mut self.runner, &self.device)
        })?;
        self.runner.fill(
            model,
            data,
            Outputs::new(tables),
            |_| Conditionals,
            |row, answer, out, _| {
                let (cells, score) = out.split_at_mut(cells_len);
                let mut sums = RowSums::new(row.log_root);
                cells.fill(f64::NAN);
                for (column, alone) in scales.marginals.observed(model, row.row.cells) {
                    let own = cell_score(alone, answer.cells[column]);
                    sums.add(alone, own, scales.columns[column]);
                    if let Some(out) = cells.get_mut(column) {
                        *out = own;
                    }
                }
                for cell in row.row.out_of_domain.iter().filter(|_| cells_len > 0) {
                    cells[cell.column] = f64::INFINITY;
                }
                if has_rows {
                    score[0] =
                        if row.is_possible() { scales.calibration.score(&sums) } else { f64::INFINITY };
                }
            },
        )
    }
}

/// `ln(q(cell) / p(cell | the rest))`, where `q` is what an error would put there: one of the column's own values, or
/// now and then a wild one. That is the column's distribution times `1 + exp(rarity - RARE)`.
fn cell_score(alone: CellAlone, conditional: CellConditional) -> f64 {
    if alone.log_probability == f64::NEG_INFINITY {
        return f64::INFINITY;
    }
    alone.log_probability - conditional.log_probability() + log_add(0.0, alone.rarity - RARE)
}

/// What a model's anomaly scores are measured against.
pub(super) struct AnomalyScales {
    marginals: Marginals,
    columns: Vec<ColumnMeans>,
    calibration: Calibration,
}

impl AnomalyScales {
    fn new(model: &Model, runner: &mut QueryRunner, device: &DeviceOptions) -> Result<Self> {
        let (marginals, count) = (Marginals::new(model, &mut runner.engine)?, model.variables().len());
        let mut samples = Samples::new(model, runner, device)?;

        let mut columns = vec![ColumnMeans::default(); count];
        samples.for_each(Gaps::None, |Sample { cells, conditionals, .. }| {
            for (column, alone) in marginals.observed(model, cells) {
                let (own, share) = (&mut columns[column], 1.0 / SAMPLES as f64);
                own.entropy += share * (alone.log_extent - alone.log_probability);
                own.rarity += share * alone.rarity;
                own.information += share * (conditionals[column].log_probability() - alone.log_probability);
            }
        })?;
        // The true mean is never negative.
        columns.iter_mut().for_each(|own| own.information = own.information.max(1e-6));

        let mut sums_with = |gaps| -> Result<Vec<RowSums>> {
            let mut all = Vec::with_capacity(SAMPLES);
            samples.for_each(gaps, |Sample { cells, log_root, conditionals }| {
                let mut sums = RowSums::new(log_root);
                for (column, alone) in marginals.observed(model, cells) {
                    sums.add(alone, cell_score(alone, conditionals[column]), columns[column]);
                }
                all.push(sums);
            })?;
            Ok(all)
        };
        let calibration = Calibration::new(&sums_with(Gaps::None)?, &sums_with(Gaps::Random)?);
        Ok(Self { marginals, columns, calibration })
    }
}
