//! A file's separator and line ends, from its first records.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::Read;

use memchr::memchr_iter;

use super::options::CsvOptions;
use super::records::{self, Dialect, Record, Records, Source};
use crate::base::error::{ErrorKind, Result, ensure};
use crate::table::Schema;
use crate::table::spelling::number::{DecimalMark, is_digits, year};

pub(super) const SEPARATORS: [u8; 4] = *b"\t;|,";
const HEAD_RECORDS: usize = 200;
/// Of a wide table, the head has only so many bytes, or else so many records.
const HEAD_BYTES: usize = 1 << 16;
const MIN_HEAD_RECORDS: usize = 4;

/// The start of a file.
pub(super) struct Head {
    pub dialect: Dialect,
    pub records: Vec<Record>,
    /// How many cells of the first line are in quotes, which the parser does not tell.
    pub quoted_in_first: usize,
    pub quoted_in_second: usize,
}

/// How well a separator splits the head. The fields are in order of importance.
#[derive(PartialEq, PartialOrd)]
struct Fitness {
    /// How far up from the head's last record every one is split. Another character inside cells misses the header.
    split_records: usize,
    /// Those that have the usual length.
    even_records: usize,
    /// Splitting at a character inside a quoted cell leaves quotes in the cells.
    quotes_left: Reverse<usize>,
    /// False for commas that may all be decimal marks.
    is_outside_numbers: bool,
    /// Cells seldom hold tabs.
    is_tab: bool,
    cells: usize,
}

impl Head {
    /// Takes the separator that splits the records best.
    pub fn read(source: &mut dyn Source, options: &CsvOptions) -> Result<Self> {
        let mut start = Vec::new();
        records::rewound(source)?
            .take(HEAD_BYTES as u64)
            .read_to_end(&mut start)
            .map_err(records::unreadable)?;
        let ends_in_returns = count_unquoted(&start, b'\r') > 2 * count_unquoted(&start, b'\n');
        let mut lines = start.split(|&byte| byte == if ends_in_returns { b'\r' } else { b'\n' });
        let mut count_quoted = || lines.next().map_or(0, |line| memchr_iter(b'"', line).count() / 2);
        let (quoted_in_first, quoted_in_second) = (count_quoted(), count_quoted());
        let mut under = |separator| -> Result<Self> {
            let dialect = Dialect { separator, ends_in_returns };
            Ok(Self { dialect, records: first_records(source, dialect)?, quoted_in_first, quoted_in_second })
        };
        if let Some(separator) = options.separator {
            return under(separator);
        }

        let mut best: Option<Self> = None;
        for separator in SEPARATORS.into_iter().filter(|separator| start.contains(separator)) {
            match under(separator) {
                Ok(head) if head.fitness() > best.as_ref().and_then(Self::fitness) => best = Some(head),
                // Under the wrong separator, a quote can seem unclosed.
                Err(error) if error.kind() != ErrorKind::Data => return Err(error),
                Ok(_) | Err(_) => {}
            }
        }
        let head = best.map_or_else(|| under(b','), Ok)?;
        let Some(pair) = head.pair_like_a_number(options) else { return Ok(head) };
        ensure!(
            options.decimal.is_some(),
            Data,
            "line {}: {},{} may be one number or two; set the option decimal to ',' for one, or separator to ',' for two",
            pair.line(),
            pair.cell(0),
            pair.cell(1)
        );
        if options.decimal == Some(DecimalMark::Comma) { under(b';') } else { Ok(head) }
    }

    /// The commonest number of cells in a record, or the greatest of several.
    pub fn usual_len(&self) -> usize {
        let mut counts = BTreeMap::new();
        self.records.iter().for_each(|record| *counts.entry(record.len()).or_insert(0) += 1);
        counts.into_iter().max_by_key(|&(len, records)| (records, len)).map_or(0, |(len, _)| len)
    }

    /// `None` if most records are not split.
    fn fitness(&self) -> Option<Fitness> {
        let (cells, separator) = (self.usual_len(), self.dialect.separator);
        let is_in_number = |record: &Record, field: usize| {
            let is_digit = |character: char| character.is_ascii_digit();
            record.untrimmed(field - 1).ends_with(is_digit) && record.untrimmed(field).starts_with(is_digit)
        };
        let splits_numbers = |record: &Record| (1..record.len()).all(|field| is_in_number(record, field));
        (cells > 1).then(|| Fitness {
            split_records: self.records.iter().rev().take_while(|record| record.len() > 1).count(),
            even_records: self.records.iter().filter(|record| record.len() == cells).count(),
            quotes_left: Reverse(
                self.records.iter().flat_map(Record::cells).map(|cell| cell.matches('"').count()).sum(),
            ),
            is_outside_numbers: separator != b',' || !self.records.iter().all(splits_numbers),
            is_tab: separator == b'\t',
            cells,
        })
    }

    /// A record such as `1,5`, if the whole head reads as one column of numbers with decimal commas.
    fn pair_like_a_number(&self, options: &CsvOptions) -> Option<&Record> {
        let is_pair = |record: &Record| {
            let whole = record.cell(0).trim_start_matches('-');
            record.len() == 2 && is_digits(whole) && is_digits(record.untrimmed(1).trim_end())
        };
        let first = self.records.first()?;
        let is_header = first.len() == 2
            && options.header.unwrap_or_else(|| first.cells().all(|cell| year(cell).is_some()));
        let is_one_column = !is_header
            && self.dialect.separator == b','
            && self.records.iter().all(|own| own.len() == 1 || is_pair(own));
        // Nothing but 0,0 to 1,1 is two binary columns.
        let is_not_binary = |record: &&Record| {
            record.cells().any(|cell| !matches!(cell, "0" | "1") && !options.is_missing(cell))
        };
        self.records.iter().filter(|record| is_one_column && record.len() == 2).find(is_not_binary)
    }
}

fn count_unquoted(text: &[u8], wanted: u8) -> usize {
    text.split(|&byte| byte == b'"').step_by(2).map(|part| memchr_iter(wanted, part).count()).sum()
}

fn first_records(source: &mut dyn Source, dialect: Dialect) -> Result<Vec<Record>> {
    let (mut records, mut head, mut bytes) =
        (Records::new(dialect.text(source)?, dialect.separator, 0), Vec::new(), 0);
    while head.len() < HEAD_RECORDS && (bytes < HEAD_BYTES || head.len() < MIN_HEAD_RECORDS) {
        let Some(record) = records.next(Record::default())? else { break };
        Schema::check_size(record.len())?;
        bytes += record.bytes();
        head.push(record);
    }
    Ok(head)
}
