//! Models as files and as text.

mod deeprob;
mod describe;
mod format;
