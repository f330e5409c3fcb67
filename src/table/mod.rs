//! Tables with names: a schema, and a matrix of cells that every query takes as it is.

mod builder;
mod column;
mod convert;
mod labels;
mod modelled;
mod schema;
pub(crate) mod spelling;
mod value;

use std::sync::Arc;

use chrono::TimeDelta;
use ndarray::ArrayView2;

pub(crate) use builder::{NewColumn, TableBuilder};
pub use column::{Column, ColumnKind};
pub(crate) use column::{Dictionary, ValueType};
pub(crate) use labels::Labels;
pub use schema::Schema;
pub(crate) use schema::{GapFlag, LeftOut};
pub(crate) use value::Value;

use crate::base::error::{Result, ensure};
use crate::base::limits::MAX_TABLE_CELLS;
use crate::base::memory;
use crate::data::Data;

/// Named columns and their cells. It never changes, and loses nothing that it read.
#[derive(Clone, Debug)]
pub struct Table {
    schema: Arc<Schema>,
    /// Row after row. Each has passed its column's check, and is missing where its gap flag is 1.
    cells: Arc<Vec<f64>>,
    /// Per column, the nanoseconds by which each row's timestamp differs from what its cell stands for. The zeros at
    /// the end are left out, which for most columns is all.
    nanoseconds: Arc<[Vec<i32>]>,
}

impl Table {
    /// Copies the cells: the way back from samples and fills to labels and dates. A cell whose gap flag is 1 becomes
    /// missing.
    pub fn new<'a>(schema: &Arc<Schema>, cells: impl Into<Data<'a>>) -> Result<Self> {
        let (given, columns) = (cells.into(), schema.columns());
        let (count, expected) = (given.columns(), columns.len());
        ensure!(count == expected, Data, "the cells have {count} columns but the schema has {expected}");
        let mut cells = memory::zeros(count_cells(given.rows(), count)?, "the table")?;
        for (row, cells) in cells.chunks_mut(count).enumerate() {
            given.read_row(row, &mut *cells);
            for (place, (column, &cell)) in columns.iter().zip(&*cells).enumerate() {
                column.check_cell(cell).map_err(|error| schema.name_in(error.at(row, Some(place))))?;
            }
            schema.gap_flags().iter().for_each(|flag| flag.blank(cells));
        }
        let nanoseconds = memory::collect((0..count).map(|_| Vec::new()), "the table")?.into();
        Ok(Self { schema: schema.clone(), cells: Arc::new(cells), nanoseconds })
    }

    /// Its columns.
    pub fn schema(&self) -> &Arc<Schema> {
        &self.schema
    }

    /// A row for each record. NaN means missing.
    pub fn cells(&self) -> ArrayView2<'_, f64> {
        ArrayView2::from_shape((self.rows(), self.schema.columns().len()), &self.cells).expect("it fits")
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.cells.len() / self.schema.columns().len()
    }

    #[inline]
    pub(crate) fn cell(&self, row: usize, column: usize) -> f64 {
        self.cells[row * self.schema.columns().len() + column]
    }

    #[inline]
    pub(crate) fn value(&self, row: usize, column: usize) -> Value<'_> {
        let mut value = self.schema.columns()[column].value(self.cell(row, column));
        if let (Value::Time(time), Some(&nanoseconds)) = (&mut value, self.nanoseconds[column].get(row)) {
            time.instant += TimeDelta::nanoseconds(nanoseconds.into());
        }
        value
    }
}

impl<'a> From<&'a Table> for Data<'a> {
    fn from(table: &'a Table) -> Self {
        table.cells().into()
    }
}

impl GapFlag {
    /// Makes the column's cell missing if the flag says that it is.
    pub fn blank(self, row: &mut [f64]) {
        if row[self.flag] == 1.0 {
            row[self.column] = f64::NAN;
        }
    }
}

/// Refuses a table beyond the limit.
pub(crate) fn count_cells(rows: usize, columns: usize) -> Result<usize> {
    let cells = rows.saturating_mul(columns);
    ensure!(
        cells as u64 <= MAX_TABLE_CELLS,
        Data,
        "the table has more cells than the limit of {MAX_TABLE_CELLS}"
    );
    Ok(cells)
}
