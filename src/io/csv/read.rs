//! A table from a CSV file.

use std::io::{Read, Seek};
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

use super::layout::Layout;
use super::options::CsvOptions;
use super::plan::Planner;
use super::records::Source;
use super::survey::Survey;
use super::{batches, rows};
use crate::base::error::{ErrorKind, Result};
use crate::base::limits::MAX_CSV_BYTES;
use crate::io::file;
use crate::table::{Schema, Table};

/// The first survey ends after so many bytes.
const FIRST_SURVEY_BYTES: usize = if cfg!(fuzzing) { 1 } else { 1 << 17 };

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
        mut source: impl Read + Seek + Send,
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
        rows::read(source, &layout, plan, options)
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
    let is_complete = batches::for_each(source, layout, |batch| {
        for record in batch {
            for (survey, text) in fields.iter_mut().zip(record.cells()) {
                survey.add(text, options, || record.line());
            }
            bytes += record.bytes();
        }
        Ok(if bytes < max_bytes { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
    })?;
    Ok(Surveys { fields, is_complete })
}
