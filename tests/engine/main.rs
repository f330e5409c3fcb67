//! The engine, tested through its public API against the plain reference in `support`.
//!
//! `BLOCKSPN_TEST_DEVICE` (`cpu` or `cuda`) picks the device for every test, and `BLOCKSPN_TEST_EFFORT`
//! multiplies the number of random cases. `--skip heavy` leaves out what is too slow for an emulated GPU.

mod awkward_data;
mod awkward_training;
mod deeprob;
mod descriptions;
mod discriminative;
mod em;
mod extremes;
mod files;
mod fit;
mod heavy;
mod histograms;
mod images;
mod inference;
mod inputs;
mod layers;
mod log_matmul;
mod lookup_and_skipping;
mod named_tables;
mod parameters;
mod queries;
mod refusals;
mod saved_models;
mod structures;
mod support;
mod team;
