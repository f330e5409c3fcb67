//! A table as a CSV file.

use std::fmt::Write as _;
use std::io::{self, Write};
use std::path::Path;

use csv::{QuoteStyle, WriterBuilder};

use super::escape::escape;
use super::separator::SEPARATORS;
use super::survey::{Shape, shape_of};
use crate::base::error::Result;
use crate::io::file;
use crate::table::spelling::MISSING_WORDS;
use crate::table::{Column, Table, Value};

impl Table {
    /// Writes a CSV file in UTF-8, with commas and a header. Whatever happens, `path` holds either its earlier contents
    /// or all the new. Gap flags are left out, and text that a spreadsheet would run is marked as text.
    pub fn write_csv(&self, path: impl AsRef<Path>) -> Result<()> {
        file::write_with(path.as_ref(), |out| write(self, out))
    }
}

fn write(table: &Table, out: &mut dyn Write) -> io::Result<()> {
    let columns = table.schema().without_flags();
    let has_separator = |text: &str| text.bytes().any(|byte| SEPARATORS.contains(&byte));
    let names = columns.clone().map(|(_, column)| column.name());
    // A reader takes the separator that splits the header too. If the commas alone do not show it, all text is quoted.
    let quotes_text = (names.clone().count() == 1 || names.clone().any(has_separator))
        && columns.clone().any(|(_, column)| column.labels().any(has_separator));
    // Quotes above bare cells tell a reader that these are names, where they look like cells.
    let is_like_a_cell = |column: &Column| {
        shape_of(column.name()) != Shape::Word || column.labels.find_exactly(column.name()).is_some()
    };
    let quotes_names = quotes_text
        || columns.clone().any(|(_, column)| is_like_a_cell(column) || has_separator(column.name()));

    let style = if quotes_names { QuoteStyle::Always } else { QuoteStyle::Necessary };
    let mut header = WriterBuilder::new().quote_style(style).from_writer(&mut *out);
    header.write_record(names.map(|name| escape(name).into_owned()))?;
    header.flush()?;
    drop(header);

    let style = if quotes_text { QuoteStyle::NonNumeric } else { QuoteStyle::Necessary };
    let (mut writer, mut text) = (WriterBuilder::new().quote_style(style).from_writer(out), String::new());
    for row in 0..table.rows() {
        // A line of empty cells would be passed over.
        let is_blank = columns.clone().all(|(place, _)| table.value(row, place) == Value::Missing);
        for (place, column) in columns.clone() {
            match table.value(row, place) {
                Value::Missing if is_blank => writer.write_field(missing_word(column))?,
                Value::Text(label) => writer.write_field(&*escape(label))?,
                value @ Value::Boolean(_) => {
                    writer.write_field(&*escape(&column.spell(value).to_string()))?
                }
                value @ (Value::Missing | Value::Number(_) | Value::LongInteger(_) | Value::Time(_)) => {
                    text.clear();
                    write!(text, "{}", column.spell(value)).map_err(io::Error::other)?;
                    writer.write_field(&text)?;
                }
            }
        }
        writer.write_record(None::<&[u8]>)?;
    }
    writer.flush()
}

fn missing_word(column: &Column) -> &'static str {
    MISSING_WORDS.into_iter().find(|word| column.labels.find_exactly(word).is_none()).unwrap_or("")
}
