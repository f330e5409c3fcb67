//! A table from a CSV file.

use std::io::{Read, Seek};
use std::path::Path;
use std::sync::Arc;

use super::layout::Layout;
use super::options::CsvOptions;
use super::plan::Planner;
use super::records::{Record, Source};
use super::rows;
use super::survey::{Shape, Survey};
use crate::base::error::{ErrorKind, Result};
use crate::base::limits::MAX_CSV_BYTES;
use crate::base::memory;
use crate::io::file;
use crate::table::{Column, ColumnKind, Schema, Table};

/// The first survey ends after so many bytes.
const FIRST_SURVEY_BYTES: u64 = if cfg!(fuzzing) { 1 } else { 1 << 17 };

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
    let read_after = |source: &mut dyn Source, surveys: &Surveys| {
        let planner = Planner::new(&layout, &surveys.fields, surveys.is_complete, options);
        let plan = schema.map_or_else(|| planner.infer(), |schema| planner.conform(schema))?;
        rows::read(source, &layout, plan, options)
    };
    let first = survey(source, &layout, options, FIRST_SURVEY_BYTES)?;
    match read_after(source, &first) {
        outcome if first.is_complete => return outcome,
        Ok(table) if schema.is_some() || has_right_labels(&table, options)? => return Ok(table),
        Err(error) if error.kind() != ErrorKind::Data => return Err(error),
        Ok(_) | Err(_) => {}
    }
    let whole = survey(source, &layout, options, u64::MAX)?;
    read_after(source, &whole)
}

/// Any cell can be read as a label. So this surveys the labels, to see whether all rows would have led to that plan.
fn has_right_labels(table: &Table, options: &CsvOptions) -> Result<bool> {
    let is_guessed =
        |column: &Column| column.kind() == ColumnKind::Label && !options.labels.contains(&column.name());
    for (place, column) in
        table.schema().columns().iter().enumerate().filter(|(_, column)| is_guessed(column))
    {
        let survey_with = |cells_of: &dyn Fn(usize) -> usize| {
            let mut survey = Survey::default();
            let mut labels = column.labels().enumerate();
            while let Some((code, label)) =
                labels.next().filter(|_| !survey.has_enough_words_for(table.rows()))
            {
                survey.add_many(label, cells_of(code), || 0);
            }
            survey
        };
        // Most columns are settled without counting their cells.
        let distinct = survey_with(&|_| 1);
        if !distinct.has_only_words() && !distinct.has_enough_words_for(table.rows()) {
            let mut counts: Vec<usize> = memory::zeros(column.labels().len() + 1, "the labels")?;
            table
                .cells()
                .column(place)
                .iter()
                .filter(|cell| !cell.is_nan())
                .for_each(|&code| counts[code as usize] += 1);
            if survey_with(&|code| counts[code]).shape() != Shape::Word {
                return Ok(false);
            }
        }
    }
    Ok(true)
}

struct Surveys {
    fields: Vec<Survey>,
    /// Whether they cover every row.
    is_complete: bool,
}

fn survey(source: &mut dyn Source, layout: &Layout, options: &CsvOptions, max_bytes: u64) -> Result<Surveys> {
    let mut records = layout.rows_in(layout.text_of_rows(source)?, layout.lines_before_rows());
    let (mut fields, mut reused, mut row) =
        (vec![Survey::default(); layout.names.len()], Record::default(), 0);
    while let Some(record) = records.next(reused)? {
        layout.check_len(&record).map_err(|error| error.located(row, None))?;
        for (survey, text) in fields.iter_mut().zip(record.cells()) {
            survey.add(text, options, || record.line());
        }
        if record.end_byte > max_bytes {
            return Ok(Surveys { fields, is_complete: false });
        }
        (reused, row) = (record, row + 1);
    }
    Ok(Surveys { fields, is_complete: true })
}
