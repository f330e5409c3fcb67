//! Sum-product networks (SPNs) as an embeddable library.
//!
//! An SPN models the joint distribution of a table's columns and answers questions about it exactly.
//! Make a [`Model`] with a [`Builder`] or [`Model::new`], train it with [`fit`] or a [`Trainer`], and
//! query it through an [`Evaluator`]. Data is any two-dimensional `ndarray` view with one observation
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

mod backend;
mod circuit;
mod data;
mod deeprob;
mod describe;
mod error;
mod ffi;
mod format;
mod host;
mod leaf;
pub mod limits;
mod memory;
mod model;
mod output;
mod panics;
mod plan;
mod query;
mod random;
mod structure;
mod team;
mod train;

pub use backend::{Device, DeviceOptions, Precision};
pub use circuit::{BlockRef, Builder, Layer, LayerId, Product};
pub use data::{Data, Element};
pub use error::{Error, ErrorKind, Result};
pub use leaf::{Variable, infer_variables};
pub use model::Model;
pub use output::{DataMut, Input};
pub use query::{Evaluator, OutOfDomain, log_matmul};
pub use structure::{Image, Structure, StructureOptions};
pub use team::{AllreduceFn, Team};
pub use train::{
    BatchSize, EmOptions, FitOptions, Init, Method, Progress, ProgressFn, State, Trainer, fit, learn,
};
