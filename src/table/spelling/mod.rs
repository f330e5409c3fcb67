//! How cells are spelled as text.

pub(crate) mod number;
pub(crate) mod time;

use std::borrow::Cow;

use unicode_normalization::{UnicodeNormalization, is_nfc};

/// The words that stand for a missing cell, besides the empty text. "None", "Na" and "Nan" are often labels.
pub(crate) const MISSING_WORDS: [&str; 14] =
    ["NA", "N/A", "NULL", "?", "n/a", "null", "NaN", "nan", "-nan", "NAN", "NaT", "#N/A", "<NA>", "\\N"];

/// Stands for any label that is not in its column's list.
pub(crate) const OTHER_LABEL: &str = "(other)";

/// The longest part of a user's text that a message repeats, in characters.
const QUOTED_CHARACTERS: usize = 60;

#[inline]
pub(crate) fn is_missing_word(text: &str) -> bool {
    text.len() <= 4
        && !text.starts_with(|first: char| first.is_ascii_digit())
        && MISSING_WORDS.contains(&text)
}

pub(crate) fn boolean(text: &str) -> Option<bool> {
    if text.eq_ignore_ascii_case("true") {
        Some(true)
    } else {
        text.eq_ignore_ascii_case("false").then_some(false)
    }
}

/// A column's name or, if the data gives it none, one made from its place.
pub(crate) fn name_or_number(name: &str, place: usize) -> String {
    if name.is_empty() { format!("column_{}", place + 1) } else { name.into() }
}

/// The text with each accent joined to its letter (NFC), so that texts that look the same compare equal.
pub(crate) fn composed(text: &str) -> Cow<'_, str> {
    if text.is_ascii() || is_nfc(text) { text.into() } else { text.nfc().collect::<String>().into() }
}

/// A user's text for a message: in quotes, on one line, and cut off if it is long.
pub(crate) fn quoted(text: &str) -> String {
    match text.char_indices().nth(QUOTED_CHARACTERS) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}
