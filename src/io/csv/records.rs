//! From a file's bytes to records of text.

use std::io::{self, Read, Seek};

use csv::{ByteRecord, ReaderBuilder, StringRecord, Terminator};
use encoding_rs::WINDOWS_1252;
use encoding_rs_io::DecodeReaderBytesBuilder;
use memchr::memchr;

use crate::base::error::{Error, Result, ensure, error};
use crate::base::limits::{MAX_RECORD_BYTES, MAX_VARIABLES};
use crate::base::memory;

const BUFFER_BYTES: usize = 1 << 14;
/// The most memory that a record takes for each of its bytes: an offset for each separator, in a list that doubles.
const MEMORY_PER_BYTE: usize = 32;
/// A record of its own that is added after the file. It ends up inside a cell if a quote is never closed.
const END: &str = "\0end";

pub(super) trait Source: Read + Seek {}

impl<T: Read + Seek> Source for T {}

/// The file from its start, without a byte order mark, and as UTF-8 if that mark says UTF-16.
pub(super) fn rewound(source: &mut dyn Source) -> Result<impl Read> {
    source.rewind().map_err(unreadable)?;
    Ok(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source))
}

pub(super) fn unreadable(cause: io::Error) -> Error {
    cause.downcast().unwrap_or_else(|cause| error!(Io, "cannot read the file: {cause}"))
}

#[derive(Clone, Copy)]
pub(super) struct Dialect {
    pub separator: u8,
    /// Whether lines end in a carriage return alone. Otherwise one before a line feed is trimmed like a space.
    pub ends_in_returns: bool,
}

impl Dialect {
    /// The file from its start, with a line feed at the end of each line.
    pub fn text(self, source: &mut dyn Source) -> Result<impl Read> {
        Ok(WithLineFeeds { text: rewound(source)?, ends_in_returns: self.ends_in_returns })
    }
}

struct WithLineFeeds<R> {
    text: R,
    ends_in_returns: bool,
}

impl<R: Read> Read for WithLineFeeds<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.text.read(buffer)?;
        if self.ends_in_returns {
            buffer[..len].iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
        }
        Ok(len)
    }
}

/// One line, or several if a quoted cell has line breaks.
#[derive(Clone, Default)]
pub(super) struct Record {
    fields: StringRecord,
    pub last_line: u64,
    /// Where the text after it starts.
    pub end_byte: u64,
}

impl Record {
    pub fn len(&self) -> usize {
        self.fields.len()
    }

    /// A cell without the spaces around it. Those beyond the record's end are empty.
    #[inline(always)]
    pub fn cell(&self, field: usize) -> &str {
        trimmed(self.fields.get(field).unwrap_or(""))
    }

    #[inline]
    pub fn cells(&self) -> impl DoubleEndedIterator<Item = &str> + Clone {
        (0..self.len()).map(|field| self.cell(field))
    }

    /// Without the empty cells at its end.
    pub fn used_len(&self) -> usize {
        self.len() - self.cells().rev().take_while(|cell| cell.is_empty()).count()
    }

    #[inline(always)]
    pub fn untrimmed_bytes(&self, field: usize) -> &[u8] {
        self.fields.as_byte_record().get(field).unwrap_or_default()
    }

    pub fn untrimmed(&self, field: usize) -> &str {
        self.fields.get(field).unwrap_or("")
    }

    pub fn bytes(&self) -> usize {
        self.fields.as_slice().len() + self.len()
    }

    /// Where it starts, counted from 1.
    pub fn line(&self) -> u64 {
        self.last_line.saturating_sub(self.fields.as_slice().matches('\n').count() as u64).max(1)
    }
}

#[inline]
fn trimmed(text: &str) -> &str {
    match text.as_bytes() {
        [b'!'..=b'~'] | [b'!'..=b'~', .., b'!'..=b'~'] => text,
        _ => text.trim(),
    }
}

/// A file's records, without those whose cells are all empty.
pub(super) struct Records<'a> {
    reader: csv::Reader<Guarded<'a>>,
    separator: u8,
    lines_before: u64,
    keeps_quoted_gaps: bool,
    has_unclosed_quote: bool,
}

impl<'a> Records<'a> {
    pub fn new(text: impl Read + 'a, separator: u8, lines_before: u64) -> Self {
        let text = Guarded {
            text: Box::new(text),
            end: io::Cursor::new(format!("\n{END}\n")),
            pending: 0,
            has_quotes: false,
        };
        let reader = ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .buffer_capacity(BUFFER_BYTES)
            .delimiter(separator)
            .terminator(Terminator::Any(b'\n'))
            .from_reader(text);
        Self { reader, separator, lines_before, keeps_quoted_gaps: false, has_unclosed_quote: false }
    }

    /// The next record, in the buffers of one that is no longer needed.
    #[inline]
    pub fn next(&mut self, mut reused: Record) -> Result<Option<Record>> {
        loop {
            let start = self.reader.position().byte();
            match self.read(reused)? {
                Some(record) if record.cells().all(str::is_empty) && !self.is_quoted_gap(&record, start) => {
                    reused = record
                }
                record => return Ok(record),
            }
        }
    }

    /// Whether the text has ended within quotes.
    pub fn has_unclosed_quote(&self) -> bool {
        self.has_unclosed_quote
    }

    /// From here on, a line of just `""` is a record. That is how a file of one column has a gap.
    pub fn keep_quoted_gaps(&mut self) {
        self.keeps_quoted_gaps = true;
    }

    /// The parser passes over a line with no bytes, but gives a blank one of a CRLF file as a carriage return.
    fn is_quoted_gap(&self, record: &Record, start: u64) -> bool {
        let is_longer_than_crlf = self.reader.position().byte() - start > 2;
        self.keeps_quoted_gaps
            && record.len() == 1
            && matches!(record.untrimmed(0), "" | "\r")
            && is_longer_than_crlf
    }

    #[inline]
    fn read(&mut self, reused: Record) -> Result<Option<Record>> {
        let mut bytes = reused.fields.into_byte_record();
        let line_before = self.line();
        let has_record = self.reader.read_byte_record(&mut bytes).map_err(|cause| {
            let cause = if let csv::ErrorKind::Io(cause) = cause.into_kind() {
                cause
            } else {
                io::ErrorKind::Other.into()
            };
            unreadable(cause).within(format_args!("from line {} on", line_before + 1))
        })?;
        self.reader.get_mut().pending = 0;
        let (count, line) = (bytes.len(), line_before + 1);
        ensure!(
            count <= MAX_VARIABLES,
            Data,
            "line {line}: {count} cells exceed the limit of {MAX_VARIABLES}"
        );
        if !has_record || bytes.as_slice() == END.as_bytes() {
            return Ok(None);
        }

        let fields = StringRecord::from_byte_record(bytes)
            .unwrap_or_else(|not_utf8| decode(&not_utf8.into_byte_record()));
        let mut record = Record { fields, last_line: self.line(), end_byte: self.reader.position().byte() };
        if self.reader.get_ref().is_at_end() && record.fields.as_slice().contains(END) {
            (record.last_line, self.has_unclosed_quote) = (record.last_line + 1, true);
            return Err(error!(Data, "line {}: a quote is never closed", record.line()));
        }
        if self.reader.get_ref().has_quotes && has_quote(record.fields.as_slice().as_bytes()) {
            record.fields = unquote_after_spaces(&record.fields, self.separator);
        }
        Ok(Some(record))
    }

    /// The lines that have been read.
    fn line(&self) -> u64 {
        self.lines_before + self.reader.position().line() - 1
    }
}

fn has_quote(text: &[u8]) -> bool {
    memchr(b'"', text).is_some()
}

/// What is not UTF-8 is Windows-1252, as spreadsheets in western languages save it.
#[cold]
fn decode(record: &ByteRecord) -> StringRecord {
    record.iter().map(|field| WINDOWS_1252.decode_without_bom_handling(field).0).collect()
}

/// In `a, "b, c"` the parser takes the quotes for text, since a space comes first. This joins such cells again.
#[cold]
fn unquote_after_spaces(split: &StringRecord, separator: u8) -> StringRecord {
    let (mut record, mut field) = (StringRecord::new(), 0);
    while let Some(first) = split.get(field) {
        let mut quotes = 0;
        let is_closed = |piece: &str| {
            quotes += piece.matches('"').count();
            quotes % 2 == 0
        };
        let is_opened = first.starts_with([' ', '\t']) && first.trim_start().starts_with('"');
        let last =
            is_opened.then(|| (field..split.len()).map(|own| &split[own]).position(is_closed)).flatten();
        let pieces: Vec<&str> = (field..=field + last.unwrap_or(0)).map(|own| &split[own]).collect();
        let joined = pieces.join(char::from(separator).encode_utf8(&mut [0; 4]));
        match joined.trim().strip_prefix('"').and_then(|text| text.strip_suffix('"')).filter(|_| is_opened) {
            Some(text) => record.push_field(&text.replace("\"\"", "\"")),
            None => pieces.iter().for_each(|piece| record.push_field(piece)),
        }
        field += pieces.len();
    }
    record
}

/// The text and then [`END`]. It refuses binary files, and a record beyond the limit before the parser has buffered it.
struct Guarded<'a> {
    text: Box<dyn Read + 'a>,
    end: io::Cursor<String>,
    /// The bytes read since the last record ended.
    pending: usize,
    /// Whether there has been a quote so far.
    has_quotes: bool,
}

impl Guarded<'_> {
    fn is_at_end(&self) -> bool {
        self.end.position() > 0
    }

    fn check(&mut self, bytes: &[u8]) -> Result<()> {
        ensure!(
            memchr(0, bytes).is_none(),
            Format,
            "there is a NUL byte: the file is binary, compressed, or UTF-16 without a byte order mark"
        );
        ensure!(
            self.pending <= MAX_RECORD_BYTES,
            Data,
            "a record is longer than the limit of {MAX_RECORD_BYTES} bytes, or a quote is never closed"
        );
        if self.pending > 0 && self.pending.ilog2() < (self.pending + bytes.len()).ilog2() {
            memory::ensure_room(2 * MEMORY_PER_BYTE * self.pending, "a record")?;
        }
        self.pending += bytes.len();
        self.has_quotes = self.has_quotes || has_quote(bytes);
        Ok(())
    }
}

impl Read for Guarded<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.text.read(buffer)?;
        self.check(&buffer[..len]).map_err(io::Error::other)?;
        if len > 0 { Ok(len) } else { self.end.read(buffer) }
    }
}
