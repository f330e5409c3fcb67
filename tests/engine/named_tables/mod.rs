//! Tables with names, and the models that carry their schemas.

mod arrow;
mod conversions;
mod csv_faults;
mod csv_forms;
mod csv_writing;
mod gap_flags;
mod models;

use std::io::Cursor;
use std::sync::Arc;

use blockspn::{
    ColumnKind, CsvOptions, FitOptions, Model, Result, Schema, StructureOptions, Table, learn_table,
};
use ndarray::Array2;

use crate::support::{cpu, evaluator, updates};

fn try_read(
    bytes: impl AsRef<[u8]> + Send,
    schema: Option<&Arc<Schema>>,
    options: &CsvOptions,
) -> Result<Table> {
    Table::from_csv(Cursor::new(bytes), schema, options)
}

fn read(bytes: impl AsRef<[u8]> + Send) -> Table {
    try_read(bytes, None, &CsvOptions::default()).unwrap()
}

fn read_as(bytes: &str, schema: &Arc<Schema>) -> Table {
    try_read(bytes, Some(schema), &CsvOptions::default()).unwrap()
}

/// A header, and a line for each number below `rows`.
fn lines(header: &str, rows: usize, line: impl FnMut(usize) -> String) -> String {
    [header.into()].into_iter().chain((0..rows).map(line)).map(|line| line + "\n").collect()
}

fn written(table: &Table) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    table.write_csv(&file).unwrap();
    std::fs::read_to_string(&file).unwrap()
}

fn kinds(table: &Table) -> Vec<ColumnKind> {
    table.schema().columns().iter().map(|column| column.kind()).collect()
}

fn names(schema: &Schema) -> Vec<&str> {
    schema.columns().iter().map(|column| column.name()).collect()
}

/// Each cell as text, or `None` if it is missing.
fn texts(table: &Table) -> Array2<Option<String>> {
    let text = |(row, column): (usize, usize)| {
        let cell = table.cells()[(row, column)];
        (!cell.is_nan()).then(|| table.schema().columns()[column].decode(cell).unwrap().to_string())
    };
    Array2::from_shape_fn(table.cells().dim(), text)
}

#[track_caller]
fn assert_same_cells(found: &Table, expected: &Table, what: &str) {
    assert_eq!(kinds(found), kinds(expected), "{what}");
    assert_eq!(found.cells().mapv(f64::to_bits), expected.cells().mapv(f64::to_bits), "{what}");
    for (found, expected) in found.schema().columns().iter().zip(expected.schema().columns()) {
        assert!(
            found.kind() != ColumnKind::Label || found.labels().eq(expected.labels()),
            "{what}: {found:?}"
        );
    }
}

#[track_caller]
fn assert_says<T: std::fmt::Debug>(result: Result<T>, parts: &[&str]) {
    let message = result.unwrap_err().to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message}\nlacks one of {parts:?}");
}

fn learn_with(table: &Table, hints: StructureOptions, options: FitOptions) -> Model {
    learn_table(table, &StructureOptions { width: Some(8), repetitions: Some(2), ..hints }, options, &cpu())
        .unwrap()
}

fn learned(table: &Table) -> Model {
    learn_with(table, StructureOptions::default(), updates(60))
}

fn samples(model: &Model, rows: usize) -> Table {
    let mut cells = Array2::<f64>::zeros((rows, model.variables().len()));
    evaluator(model).sample(None, 1, 0, &mut cells).unwrap();
    Table::new(model.schema().unwrap(), &cells).unwrap()
}

fn filled(model: &Model, table: &Table) -> Table {
    let rows = table.conform(model.schema().unwrap()).unwrap();
    let mut cells = rows.cells().to_owned();
    evaluator(model).impute(&rows, &mut cells).unwrap();
    table.fill(&Table::new(rows.schema(), &cells).unwrap()).unwrap()
}

fn penguins() -> Table {
    Table::read_csv("tests/data/penguins_raw.csv", None, &CsvOptions::default()).unwrap()
}
