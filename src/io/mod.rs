//! Models and tables as files and as text.

mod arrow;
mod csv;
mod deeprob;
mod describe;
mod file;
mod format;

pub(crate) use arrow::unreadable_stream;
pub use csv::CsvOptions;
