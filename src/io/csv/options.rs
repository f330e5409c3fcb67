//! What the caller settles about a file.

use crate::base::error::{Result, ensure};
use crate::table::spelling;
use crate::table::spelling::number::DecimalMark;
use crate::table::spelling::time::DateOrder;

/// Settles what a CSV file leaves open. `None` is as the file shows, or else an error that names the option.
#[derive(Clone, Copy, Debug, Default)]
pub struct CsvOptions<'a> {
    /// An ASCII character.
    pub separator: Option<u8>,
    /// Whether the first line, below any title, holds names and not cells.
    pub header: Option<bool>,
    /// How to read a date such as 01/02/2020.
    pub date_order: Option<DateOrder>,
    /// What stands before a number's fraction.
    pub decimal: Option<DecimalMark>,
    /// The only text, besides none, that means missing. `None` is the usual words, such as `NA` and `?`.
    pub missing: Option<&'a str>,
    /// The columns to read as labels, whatever they hold. It is not used with a schema.
    pub labels: &'a [&'a str],
}

impl CsvOptions<'_> {
    pub(super) fn check(&self) -> Result<()> {
        let separator = self.separator.unwrap_or(b',');
        ensure!(
            separator.is_ascii() && !b"\0\"\r\n".contains(&separator),
            Argument,
            "separator is {:?}, which is not ASCII or cannot separate cells",
            char::from(separator)
        );
        Ok(())
    }

    #[inline]
    pub(super) fn is_missing(&self, text: &str) -> bool {
        text.is_empty() || self.missing.map_or_else(|| spelling::is_missing_word(text), |word| text == word)
    }
}
