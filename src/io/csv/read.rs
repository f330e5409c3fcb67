//! A table from a CSV file.

use std::io::{Read, Seek};
use std::path::Path;
use std::sync::Arc;

use super::layout::Layout;
use super::options::CsvOptions;
use super::plan::{Plan, Planner, Reading, Route};
use super::records::Source;
use super::survey::Survey;
use crate::base::error::{ErrorKind, Result, error};
use crate::base::limits::MAX_CSV_BYTES;
use crate::io::file;
use crate::table::spelling::quoted;
use crate::table::{Schema, Table};

/// The first survey ends after so many bytes.
const FIRST_SURVEY_BYTES: usize = if cfg!(fuzzing) { 1 << 7 } else { 1 << 18 };

impl Table {
    /// Reads a CSV file. Without a schema, the kinds and labels come from the data. With one, columns are matched by
    /// name and labels by text; extra columns are passed over, and an absent one is an error.
    pub fn read_csv(
        path: impl AsRef<Path>,
        schema: Option<&Arc<Schema>>,
        options: &CsvOptions,
    ) -> Result<Self> {
        let path = path.as_ref();
        Self::from_csv(file::open(path, MAX_CSV_BYTES)?.file, schema, options)
            .map_err(|error| error.within(path.display()))
    }

    /// As [`Self::read_csv`], from the start of a file's contents, which may be read several times.
    pub fn from_csv(
        mut source: impl Read + Seek,
        schema: Option<&Arc<Schema>>,
        options: &CsvOptions,
    ) -> Result<Self> {
        read(&mut source, schema, options)
    }
}

fn read(source: &mut dyn Source, schema: Option<&Arc<Schema>>, options: &CsvOptions) -> Result<Table> {
    options.check()?;
    let layout = Layout::detect(source, schema.map(Arc::as_ref), options)?;
    let read_after = |source: &mut dyn Source, surveys: &[Survey]| {
        let planner = Planner::new(&layout, surveys, options);
        let plan = schema.map_or_else(|| planner.infer(), |schema| planner.conform(schema))?;
        read_rows(source, &layout, plan, options, schema.map(Arc::as_ref))
    };
    let first = survey(source, &layout, options, FIRST_SURVEY_BYTES)?;
    match read_after(source, &first.fields) {
        Err(error) if error.kind() == ErrorKind::Data && !first.is_complete => {
            let whole = survey(source, &layout, options, usize::MAX)?;
            read_after(source, &whole.fields)
        }
        table => table,
    }
}

struct Surveys {
    fields: Vec<Survey>,
    /// Whether they cover every row.
    is_complete: bool,
}

fn survey(
    source: &mut dyn Source,
    layout: &Layout,
    options: &CsvOptions,
    max_bytes: usize,
) -> Result<Surveys> {
    let (mut fields, mut bytes) = (vec![Survey::default(); layout.names.len()], 0);
    let is_complete = layout.for_each_row(source, |record| {
        fields
            .iter_mut()
            .zip(record.cells())
            .for_each(|(survey, text)| survey.add(text, options, || record.line()));
        bytes += record.bytes();
        Ok(bytes < max_bytes)
    })?;
    Ok(Surveys { fields, is_complete })
}

fn read_rows(
    source: &mut dyn Source,
    layout: &Layout,
    Plan { mut builder, routes }: Plan,
    options: &CsvOptions,
    schema: Option<&Schema>,
) -> Result<Table> {
    // A word such as NA is not missing in a column that has it as a label.
    let is_label = |column: Option<usize>, text: &str| {
        let labels = schema.zip(column).map(|(schema, column)| &schema.columns()[column].labels);
        !text.is_empty()
            && options.missing.is_none()
            && labels.is_some_and(|own| own.find_exactly(text).is_some())
    };
    let mut row = 0;
    layout.for_each_row(source, |record| {
        builder.add_rows(1)?;
        for &Route { field, reading, column } in &routes {
            let text = record.cell(field);
            if options.is_missing(text) && !is_label(column, text) {
                continue;
            }
            let stored = match (reading.read(text), column) {
                (Some(value), Some(column)) => builder.set(row, column, value),
                _ => Err(misfit(text, reading, schema.is_some())),
            };
            stored.map_err(|error| {
                let place = format!("line {}, column {}", record.line(), quoted(&layout.name(field)));
                error.within(place).located(row, column)
            })?;
        }
        row += 1;
        Ok(true)
    })?;
    builder.finish()
}

#[cold]
fn misfit(text: &str, reading: Reading, has_schema: bool) -> crate::base::error::Error {
    let as_labels = if has_schema { "" } else { ", or name the column in the option labels" };
    error!(
        Data,
        "{} is not {}; correct it, or set the option missing if it means that{as_labels}",
        quoted(text),
        reading.expectation()
    )
}
