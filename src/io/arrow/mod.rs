//! Tables from and to Arrow's record batches.

mod read;
mod types;
mod values;
mod write;

pub(crate) use values::unreadable_stream;
