//! Tables from and to Arrow's record batches.

mod read;
mod types;
mod write;

pub(crate) use read::unreadable_stream;
