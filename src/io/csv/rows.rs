//! A file's rows into a table, by a plan.

use std::ops::Range;

use super::chunks;
use super::escape::unescape;
use super::layout::Layout;
use super::options::CsvOptions;
use super::plan::{NumberReading, Plan, Reading, Route, TimeReading};
use super::records::{Record, Records, Source};
use crate::base::error::{Error, Result, ensure, error};
use crate::table::spelling::number::{DecimalMark, is_long};
use crate::table::spelling::{self, OTHER_LABEL, quoted};
use crate::table::{ColumnKind, Table, TableBuilder, Value};

/// Rows that are split before their cells are converted: few enough to stay in the first-level cache.
const BATCH_ROWS: usize = 64;
/// What a spreadsheet's last row starts with if it adds up the others.
const TOTAL_WORDS: [&str; 4] = ["total", "totals", "grand total", "sum"];

pub(super) fn read(
    source: &mut dyn Source,
    layout: &Layout,
    plan: Plan,
    options: &CsvOptions,
) -> Result<Table> {
    let Plan { mut builder, routes, empty_fields, has_index } = plan;
    let reader = ChunkReader {
        layout,
        options,
        routes: &routes,
        empty_fields,
        has_index,
        empty: builder.empty_part(),
    };
    let mut total_line = None;
    let join = |part: Result<Part>| {
        let part = part.map_err(|error| error.below_rows(builder.rows()))?;
        total_line = if part.rows.rows() > 0 { part.total_line } else { total_line };
        builder.append(&part.rows)
    };
    chunks::for_each(source, layout, |records| reader.read(records), join)?;

    // The word is a label like any other if the schema lists it, or the caller has named its column.
    let is_inferred = builder.has_new_columns();
    let is_declared_label = |table: &Table| {
        let Some(Route { column, .. }) = routes.iter().find(|route| route.field == 0) else { return false };
        let is_listed = table.value(table.rows() - 1, *column) != Value::Text(OTHER_LABEL);
        if is_inferred { options.labels.contains(&layout.name(0).as_str()) } else { is_listed }
    };
    let table = builder.finish()?;
    match total_line.filter(|_| !is_declared_label(&table) && ends_in_sums(&table)) {
        Some(line) => Err(error!(
            Data,
            "line {line} adds up the rows above it; remove it, or name the first column in the option labels"
        )),
        None => Ok(table),
    }
}

/// The rows of one chunk.
struct Part {
    rows: TableBuilder,
    /// The last row's line, if it starts with a word for totals.
    total_line: Option<u64>,
}

struct ChunkReader<'a> {
    layout: &'a Layout,
    options: &'a CsvOptions<'a>,
    routes: &'a [Route],
    empty_fields: Range<usize>,
    has_index: bool,
    empty: TableBuilder,
}

impl ChunkReader<'_> {
    fn read(&self, records: &mut Records) -> Result<Part> {
        let mut part = Part { rows: self.empty.empty_part(), total_line: None };
        let (mut batch, mut reused) = (Vec::new(), Vec::new());
        loop {
            let split = self.split(records, part.rows.rows(), &mut reused, &mut batch);
            // The rows before a faulty one may have a fault of their own, which comes first.
            self.convert(&batch, &mut part)?;
            split?;
            if batch.len() < BATCH_ROWS {
                return Ok(part);
            }
            reused.append(&mut batch);
        }
    }

    fn split(
        &self,
        records: &mut Records,
        first_row: usize,
        reused: &mut Vec<Record>,
        batch: &mut Vec<Record>,
    ) -> Result<()> {
        while batch.len() < BATCH_ROWS {
            let Some(record) = records.next(reused.pop().unwrap_or_default())? else { break };
            self.layout.check_len(&record).map_err(|error| error.located(first_row + batch.len(), None))?;
            let is_gap = |field| self.options.is_missing(record.cell(field));
            ensure!(
                self.empty_fields.clone().all(is_gap),
                Data,
                "line {} has a cell after the last column",
                record.line()
            );
            let is_numbered = !self.has_index || is_gap(0) || record.cell(0).parse::<i64>().is_ok();
            ensure!(is_numbered, Data, "line {} has no row number in its first cell", record.line());
            batch.push(record);
        }
        Ok(())
    }

    fn convert(&self, batch: &[Record], Part { rows: builder, total_line }: &mut Part) -> Result<()> {
        let (first_row, options) = (builder.rows(), self.options);
        builder.add_rows(batch.len())?;
        // A column at a time, so that each loop does one thing. Of the faults, the one in the first row is reported.
        let faults = self
            .routes
            .iter()
            .filter_map(|route| ColumnReader { route, batch, first_row, options, builder }.read().err());
        if let Some(Fault { route, position, error }) = faults.min_by_key(|fault| fault.position) {
            let place =
                format!("line {}, column {}", batch[position].line(), quoted(&self.layout.name(route.field)));
            return Err(error.within(place).located(first_row + position, Some(route.column)));
        }
        if let Some(last) = batch.last() {
            let first_cell = last.cell(0).trim_end_matches(':');
            *total_line =
                TOTAL_WORDS.iter().any(|word| word.eq_ignore_ascii_case(first_cell)).then(|| last.line());
        }
        Ok(())
    }
}

/// Whether a column's last number is the sum of several above it, within rounding.
fn ends_in_sums(table: &Table) -> bool {
    let (cells, last) = (table.cells(), table.rows() - 1);
    let mut numbers = cells.columns().into_iter().zip(table.schema().columns());
    numbers.any(|(cells, column)| {
        let above = cells.iter().take(last).filter(|cell| cell.abs() > 0.0);
        let is_sum = (above.clone().sum::<f64>() / cells[last] - 1.0).abs() < 1e-3;
        column.kind() == ColumnKind::Number && above.count() > 1 && is_sum
    })
}

struct Fault<'a> {
    route: &'a Route,
    /// In the batch.
    position: usize,
    error: Error,
}

/// Reads one field of a batch's rows.
struct ColumnReader<'a, 'b> {
    route: &'a Route,
    batch: &'b [Record],
    first_row: usize,
    options: &'b CsvOptions<'b>,
    builder: &'b mut TableBuilder,
}

impl<'a> ColumnReader<'a, '_> {
    fn read(self) -> std::result::Result<(), Fault<'a>> {
        let (Route { reading, column, .. }, is_inferred) = (*self.route, self.builder.has_new_columns());
        let is_number = self.builder.schema().columns()[column].kind() == ColumnKind::Number;
        let misfit = |text: &str| misfit(text, reading, is_inferred);
        // A number that means missing must not be taken for a plain one.
        let has_usual_gaps = self.options.missing.is_none();
        let plain =
            |numbers: NumberReading| move |text: &[u8]| numbers.read_plain(text).filter(|_| has_usual_gaps);
        match reading {
            Reading::Number(numbers) if is_number => {
                self.for_each_cell_unless(plain(numbers), |builder, row, text| {
                    builder.store(row, column, numbers.read(text).ok_or_else(|| misfit(text))?);
                    Ok(())
                })
            }
            Reading::Number(numbers) => self.for_each_cell(|builder, row, text| {
                builder.set(row, column, Value::Number(numbers.read(text).ok_or_else(|| misfit(text))?))
            }),
            Reading::Time(times) => self.for_each_cell(|builder, row, text| {
                builder.set(row, column, Value::Time(times.read(text).ok_or_else(|| misfit(text))?))
            }),
            Reading::Boolean => self.for_each_cell(|builder, row, text| {
                builder.set(row, column, Value::Boolean(spelling::boolean(text).ok_or_else(|| misfit(text))?))
            }),
            Reading::Text => self.for_each_cell(|builder, row, text| {
                let cell = builder.encode_text(column, unescape(text).unwrap_or(text))?;
                builder.store(row, column, cell);
                Ok(())
            }),
        }
    }

    /// Visits the cells that are not missing, with their rows in the table.
    fn for_each_cell(
        self,
        visit: impl FnMut(&mut TableBuilder, usize, &str) -> Result<()>,
    ) -> std::result::Result<(), Fault<'a>> {
        self.for_each_cell_unless(|_| None, visit)
    }

    /// The same, but a cell that `shortcut` can make from the bare bytes is stored at once.
    fn for_each_cell_unless(
        self,
        shortcut: impl Fn(&[u8]) -> Option<f64>,
        mut visit: impl FnMut(&mut TableBuilder, usize, &str) -> Result<()>,
    ) -> std::result::Result<(), Fault<'a>> {
        let Self { route, batch, first_row, options, builder } = self;
        // A word such as NA is not missing where the schema has it as a label.
        let is_label = |builder: &TableBuilder, text: &str| {
            let labels = &builder.schema().columns()[route.column].labels;
            !text.is_empty() && options.missing.is_none() && labels.find_exactly(text).is_some()
        };
        for (position, record) in batch.iter().enumerate() {
            if let Some(cell) = shortcut(record.untrimmed_bytes(route.field)) {
                builder.store(first_row + position, route.column, cell);
                continue;
            }
            let text = record.cell(route.field);
            if !options.is_missing(text) || is_label(builder, text) {
                visit(builder, first_row + position, text).map_err(|error| Fault {
                    route,
                    position,
                    error,
                })?;
            }
        }
        Ok(())
    }
}

#[cold]
fn misfit(text: &str, reading: Reading, is_inferred: bool) -> Error {
    let expected = match reading {
        Reading::Number(_) if is_long(text) => "a number that 16 digits can hold",
        Reading::Number(NumberReading { mark: DecimalMark::Comma, .. }) => "a number with a decimal comma",
        Reading::Number(NumberReading { unit: Some(_), .. }) => "a number with the column's unit",
        Reading::Number(_) => "a number",
        Reading::Time(TimeReading { has_zone: Some(true), .. }) => "a timestamp with an offset from UTC",
        Reading::Time(TimeReading { takes_clock: false, .. }) => "a date like the column's others",
        Reading::Time(_) => "a date or timestamp like the column's others",
        Reading::Boolean => "true or false",
        Reading::Text => "text",
    };
    let as_labels = if is_inferred { ", or name the column in the option labels" } else { "" };
    let text = quoted(text);
    error!(
        Data,
        "{text} is not {expected}; correct it, or set the option missing if it means that{as_labels}"
    )
}
