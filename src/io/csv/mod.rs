//! CSV files as people save them. `docs/csv.md` gives the rules.
//!
//! The first records show the layout: separator, title and header. A survey of some more shows how each column is
//! spelled, and the file is read on that plan. If a later cell does not fit it, the whole file is surveyed and read
//! again, so most files take one pass and none is held in memory as text.

mod chunks;
mod escape;
mod header;
mod layout;
mod options;
mod plan;
mod read;
mod records;
mod rows;
mod separator;
mod survey;
mod write;

pub use options::CsvOptions;
