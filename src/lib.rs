//! Sum-product networks (SPNs) as an embeddable library.
//!
//! An SPN models the joint distribution of a table's columns and answers questions about it exactly.
//! Make a [`Model`] with a [`Builder`] or [`Model::new`], train it with [`fit`] or a [`Trainer`], and
//! query it through an [`Evaluator`]. Data is any two-dimensional `ndarray` view with one record
//! per row; NaN means missing.
//!
//! ```
//! use blockspn::{DeviceOptions, Evaluator, FitOptions, Model, StructureOptions, Variable, fit};
//! use ndarray::{Array2, array};
//!
//! // Two binary columns that always agree.
//! let data = Array2::from_shape_fn((1000, 2), |(row, _)| (row % 2) as u8);
//! let device = DeviceOptions::default();
//! let untrained = Model::new(&[Variable::Categorical(2); 2], &StructureOptions::default())?;
//! let model = fit(&untrained, &data, FitOptions::default(), &device)?;
//!
//! let scores = Evaluator::new(&model, &device)?.log_likelihood(&array![[1.0, 1.0], [1.0, f64::NAN]])?;
//! assert!(scores.iter().all(|score| (score.exp() - 0.5).abs() < 0.05));
//! # Ok::<(), blockspn::Error>(())
//! ```

// A new leaf family, kind of block or request must be a compile error wherever it needs code.
#![deny(clippy::wildcard_enum_match_arm, clippy::match_wildcard_for_single_variants)]

// A folder imports only from those before it here, which `scripts/imports.py` checks.
mod base;

mod numeric;

mod leaf;

mod data;

mod table;

mod circuit;

mod plan;

mod model;

mod optim;

mod backend;

mod engine;

mod structure;

mod query;

mod train;

mod io;

mod ffi;

#[cfg(test)]
mod tests;

pub use backend::{Device, DeviceOptions, Precision};
pub use base::error::{Error, ErrorKind, Result};
pub use base::limits;
pub use base::team::{AllreduceFn, Team};
pub use circuit::{BlockRef, Layer, LayerId, Product};
pub use data::{Data, DataMut, Element, Input, infer_variables};
pub use io::CsvOptions;
pub use leaf::Variable;
pub use model::{Builder, HistogramBins, Model};
pub use numeric::log_matmul::log_matmul;
pub use optim::Method;
pub use query::{Evaluator, OutOfDomain};
pub use structure::{Image, Structure, StructureOptions};
pub use table::spelling::number::DecimalMark;
pub use table::spelling::time::DateOrder;
pub use table::{Column, ColumnKind, Schema, Table};
pub use train::{
    BatchSize, EmOptions, FitOptions, Init, Progress, ProgressFn, State, Trainer, fit, learn, learn_table,
};
