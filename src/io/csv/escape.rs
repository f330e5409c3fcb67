//! Text that must stay text.
//!
//! A spreadsheet runs `=1+1` as a formula, and a reader trims ` a` and takes `NA` for a gap. Such text is written after
//! an apostrophe, as spreadsheets mark text, and with another after it if it ends in a space. The reader removes only
//! apostrophes that the writer would have added, so `'s-Hertogenbosch` is left alone.

use std::borrow::Cow;

use crate::table::spelling::is_missing_word;
use crate::table::spelling::number::{self, DecimalMark};

const MARK: char = '\'';
/// With the full-width forms, which East Asian spreadsheets take for them.
const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

pub(super) fn escape(text: &str) -> Cow<'_, str> {
    if !needs_mark(text) {
        text.into()
    } else if ends_in_space(text) {
        format!("{MARK}{text}{MARK}").into()
    } else {
        format!("{MARK}{text}").into()
    }
}

/// The text that was escaped, if any was.
#[inline]
pub(super) fn unescape(written: &str) -> Option<&str> {
    let text = written.strip_prefix(MARK).filter(|text| needs_mark(text))?;
    Some(text.strip_suffix(MARK).filter(|text| ends_in_space(text)).unwrap_or(text))
}

fn needs_mark(text: &str) -> bool {
    let text = text.trim_start_matches(MARK);
    let is_signed_number = || {
        text.ends_with(|last: char| last.is_ascii_digit())
            && number::parse(text, DecimalMark::Point).is_some()
    };
    text.is_empty()
        || is_missing_word(text)
        || text.starts_with(char::is_whitespace)
        || ends_in_space(text)
        || (text.starts_with(FORMULA_STARTS) && !is_signed_number())
}

fn ends_in_space(text: &str) -> bool {
    text.trim_end_matches(MARK).ends_with(char::is_whitespace)
}
