//! Where a file's rows start, and what its fields are called.

use std::io::{self, Read};

use super::escape::unescape;
use super::header::{self, Verdict};
use super::options::CsvOptions;
use super::records::{Dialect, Record, Records, Source, unreadable};
use super::separator::Head;
use super::survey::{Shape, shape_of};
use crate::base::error::{Result, ensure, error};
use crate::table::Schema;
use crate::table::spelling::name_or_number;
use crate::table::spelling::number::is_digits;

pub(super) struct Layout {
    dialect: Dialect,
    /// Of the title and the header.
    bytes_before_rows: u64,
    lines_before_rows: u64,
    /// One for each field. It is empty where the file gives none.
    pub names: Vec<String>,
    pub has_header: bool,
    /// The fields that every row must have. Those after them may be no more than a trailing separator.
    pub required: usize,
}

impl Layout {
    pub fn detect(source: &mut dyn Source, schema: Option<&Schema>, options: &CsvOptions) -> Result<Self> {
        let head = Head::read(source, options)?;
        ensure!(!head.records.is_empty(), Data, "the file is empty");
        let start = count_title_records(&head, schema, options);
        let (first, below) = (&head.records[start], &head.records[start + 1..]);
        let has_header = match (options.header, verdict_on(&head, start, schema, options)) {
            (Some(has_header), _) => has_header,
            (None, Verdict::Names | Verdict::Words) => true,
            (None, Verdict::Cells) => false,
            (None, Verdict::Unclear) => {
                let line = first.line();
                return Err(error!(
                    Data,
                    "line {line} has numbers that may be names or cells; set the option header to say which"
                ));
            }
        };
        let mut names = vec![String::new(); first.len()];
        let mut required = first.used_len();
        if has_header {
            names = first.cells().map(|name| unescape(name).unwrap_or(name).into()).collect();
            if lacks_index_name(&head, first, below) {
                names.insert(0, String::new());
                required += 1;
            }
        } else {
            required = below.iter().map(Record::used_len).fold(required, usize::max).min(first.len());
        }
        let last_above = head.records[..start + usize::from(has_header)].last();
        Ok(Self {
            dialect: head.dialect,
            bytes_before_rows: last_above.map_or(0, |record| record.end_byte),
            lines_before_rows: last_above.map_or(0, |record| record.last_line),
            names,
            has_header,
            required,
        })
    }

    /// The file from its first row on.
    pub fn text_of_rows<'a>(&self, source: &'a mut dyn Source) -> Result<impl Read + use<'a>> {
        let mut text = self.dialect.text(source)?;
        io::copy(&mut (&mut text).take(self.bytes_before_rows), &mut io::sink()).map_err(unreadable)?;
        Ok(text)
    }

    pub fn lines_before_rows(&self) -> u64 {
        self.lines_before_rows
    }

    /// The records in some of that text.
    pub fn rows_in<'a>(&self, text: impl Read + 'a, lines_before: u64) -> Records<'a> {
        let mut records = Records::new(text, self.dialect.separator, lines_before);
        if self.names.len() == 1 {
            records.keep_quoted_gaps();
        }
        records
    }

    /// Refuses a row with too few cells, or with more that are not empty.
    #[inline]
    pub fn check_len(&self, record: &Record) -> Result<()> {
        let (len, expected) = (record.len(), self.required);
        ensure!(
            len >= expected && (len <= self.names.len() || record.used_len() <= self.names.len()),
            Data,
            "line {} has {len} {}, but the {} has {expected}",
            record.line(),
            if len == 1 { "cell" } else { "cells" },
            if self.has_header { "header" } else { "first row" }
        );
        Ok(())
    }

    pub fn separator(&self) -> u8 {
        self.dialect.separator
    }

    /// The field's name, or one made from its number.
    pub fn name(&self, field: usize) -> String {
        name_or_number(&self.names[field], field)
    }
}

fn verdict_on(head: &Head, start: usize, schema: Option<&Schema>, options: &CsvOptions) -> Verdict {
    let first = &head.records[start];
    let has_names_of = |schema: &Schema| {
        let known = first.cells().filter(|name| schema.position(unescape(name).unwrap_or(name)).is_some());
        2 * known.count() > schema.without_flags().count()
    };
    // R, and this library's writer, quote names and leave numbers bare.
    if (start == 0 && head.quoted_in_first >= first.len() && head.quoted_in_second < first.len())
        || schema.is_some_and(has_names_of)
    {
        return Verdict::Names;
    }
    header::judge(first, &head.records[start + 1..], options)
}

/// A title is passed over, so short or sparse records at the start count as one only if they cannot be a header or rows.
fn count_title_records(head: &Head, schema: Option<&Schema>, options: &CsvOptions) -> usize {
    let (title, table) = head.records.split_at(count_sparse_records(head));
    let Some(last) = title.last().filter(|_| options.header != Some(false)) else { return 0 };
    let is_lone_word = |record: &Record| record.used_len() == 1 && shape_of(record.cell(0)) == Shape::Word;
    let is_set_apart = table[0].line() > last.line() + 1 || (last.len() == 1 && table[0].len() > 2);
    let is_title = match verdict_on(head, title.len(), schema, options) {
        Verdict::Names | Verdict::Unclear => true,
        Verdict::Words => is_set_apart && title.iter().all(is_lone_word),
        Verdict::Cells => {
            is_set_apart && title.iter().all(|record| record.len() == 1 && is_lone_word(record))
        }
    };
    if is_title { title.len() } else { 0 }
}

/// How many records at the start are too short or too sparse to be the header.
fn count_sparse_records(head: &Head) -> usize {
    if lacks_index_name(head, &head.records[0], &head.records[1..]) {
        return 0;
    }
    let usual_len = head.usual_len();
    let usual = head.records.iter().filter(|record| record.len() == usual_len);
    let width = usual.map(Record::used_len).max().unwrap_or(0);
    let filled = |record: &Record| record.cells().filter(|cell| !cell.is_empty()).count();
    head.records.iter().position(|record| record.len() >= width && 2 * filled(record) > width).unwrap_or(0)
}

/// R's `write.table` has no cell in the header above its row names, which it quotes or counts from 1.
fn lacks_index_name(head: &Head, header: &Record, below: &[Record]) -> bool {
    let is_index = |(row, record): (usize, &Record)| {
        let name = record.cell(0);
        let is_quoted_text = head.quoted_in_first >= header.len() && head.quoted_in_second > 0;
        record.len() == header.len() + 1
            && (is_quoted_text || (is_digits(name) && name.parse() == Ok(row + 1)))
    };
    below.len() >= 2
        && below.iter().enumerate().all(is_index)
        && below.iter().any(|record| record.used_len() > header.len())
}
