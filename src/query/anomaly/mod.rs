//! Anomaly scores of rows and cells. `docs/queries.md` gives their formulas.

mod calibration;
mod marginals;

use ndarray::{ArrayViewMut2, Axis, aview_mut1};

use self::calibration::{Calibration, ColumnMeans, RowSums};
use self::marginals::{CellAlone, Marginals};
use super::evaluator::{Evaluator, derive, start_of};
use super::runner::{NamedOutput, Outputs};
use crate::backend::answer::{self, CellAnswers, CellConditional};
use crate::backend::request::{Conditionals, Request};
use crate::backend::{Device, DeviceOptions};
use crate::base::error::{Result, ensure};
use crate::base::memory;
use crate::base::random::{self, Purpose};
use crate::data::{Batch, DataMut, Input};
use crate::model::Model;
use crate::numeric::math::log_add;

/// A cell's rarity starts to count where fewer than 1 in 200 of its column's cells are as rare: `ln 200`.
const RARE: f64 = 5.298_317_366_548_036;
/// The samples that calibrate row scores. As a power of two, it is a multiple of the rows taken at a time.
const SAMPLES: usize = 1024;

impl Evaluator {
    /// How odd each row is, into the start of `rows`, and each cell given the rest of its row (NaN where it is missing).
    /// Higher is odder. Scores do not depend on the columns' units, and compare across columns and across rows with
    /// different gaps. The first call also scores about a thousand of the model's samples, on the CPU.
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

        let scales =
            derive(model, &mut self.derived.anomaly_scales, |model| AnomalyScales::new(model, &self.device))?;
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
                    sums.add(alone, scales.columns[column]);
                    if let Some(out) = cells.get_mut(column) {
                        *out = cell_score(alone, answer.cells[column]);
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
    /// It samples on the CPU whatever the device, so that all devices give the same scores.
    fn new(model: &Model, device: &DeviceOptions) -> Result<Self> {
        let mut evaluator = Evaluator::new(model, &DeviceOptions { device: Device::Cpu, ..*device })?;
        let (marginals, count) =
            (Marginals::new(model, &mut evaluator.runner.engine)?, model.variables().len());

        let mut columns = vec![ColumnMeans::default(); count];
        for_each_sample(&mut evaluator, Request::Conditionals(Conditionals), Gaps::None, |cells, words| {
            let conditionals = CellAnswers::<CellConditional>::new(words).cells;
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
            for_each_sample(&mut evaluator, Request::LogLikelihood, gaps, |cells, words| {
                let mut sums = RowSums::new(answer::log_root(words));
                marginals.observed(model, cells).for_each(|(column, alone)| sums.add(alone, columns[column]));
                all.push(sums);
            })?;
            Ok(all)
        };
        let calibration = Calibration::new(&sums_with(Gaps::None)?, &sums_with(Gaps::Random)?);
        Ok(Self { marginals, columns, calibration })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Gaps {
    None,
    /// Each row lacks its cells with a probability of its own, from 0 to 1.
    Random,
}

/// Calls `visit` with the cells of each sample, which are the same every time, and with the answer about it.
fn for_each_sample(
    evaluator: &mut Evaluator,
    request: Request,
    gaps: Gaps,
    mut visit: impl FnMut(&[f64], &mut [f64]),
) -> Result<()> {
    let (model, key) = (evaluator.model.clone(), random::key(0, Purpose::Gaps));
    let (columns, words) = (model.variables().len(), request.answer_len(model.circuit()));
    let rows = evaluator.runner.engine.rows_for(columns + words).min(SAMPLES);
    let mut cells: Vec<f64> = memory::zeros(rows * columns, "the model's samples")?;
    let mut answers: Vec<f64> = memory::zeros(rows * words, "the model's samples")?;
    for first in (0..SAMPLES as u64).step_by(rows) {
        evaluator.sample(
            None,
            0,
            first,
            ArrayViewMut2::from_shape((rows, columns), &mut cells).expect("it fits"),
        )?;
        for (row, cells) in (first..).zip(cells.chunks_mut(columns)) {
            let rate = if gaps == Gaps::Random { random::uniform(key, row, 0) } else { 0.0 };
            for ((draw, cell), variable) in (1..).zip(cells).zip(model.variables()) {
                // A leaf at the limits can draw a value beyond them.
                if random::uniform(key, row, draw) < rate || !variable.domain().admits(*cell) {
                    *cell = f64::NAN;
                }
            }
        }
        evaluator.runner.engine.ask(request, &Batch::of_cells(&cells, columns), &mut answers)?;
        cells.chunks(columns).zip(answers.chunks_mut(words)).for_each(|(cells, words)| visit(cells, words));
    }
    Ok(())
}
