//! The query for anomaly scores.

use ndarray::{Axis, aview_mut1};

use super::anomaly::AnomalyScales;
use super::evaluator::{Evaluator, derive, start_of};
use super::runner::{NamedOutput, Outputs};
use crate::backend::request::Conditionals;
use crate::backend::{Device, DeviceOptions};
use crate::base::error::{Result, ensure};
use crate::data::{DataMut, Input};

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
            // On the CPU, since devices draw different rows from one seed.
            let cpu = DeviceOptions { device: Device::Cpu, threads: Some(1), ..self.device };
            let mut sampler = Self::new(model, &cpu)?;
            AnomalyScales::new(model, &mut self.runner, &mut |first, out| sampler.sample(None, 0, first, out))
        })?;
        self.runner.fill(
            model,
            data,
            Outputs::new(tables),
            |_| Conditionals,
            |row, answer, out, _| {
                let (cells, score) = out.split_at_mut(cells_len);
                let own = scales.score(model, row.row, row.log_root, answer.cells, cells);
                for cell in row.row.out_of_domain.iter().filter(|_| cells_len > 0) {
                    cells[cell.column] = f64::INFINITY;
                }
                if has_rows {
                    score[0] = if row.is_possible() { own } else { f64::INFINITY };
                }
            },
        )
    }
}
