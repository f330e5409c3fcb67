//! Columns of numbers as real tables have them.

mod columns;
mod everyday;
mod exactness;
mod files;
mod training;

use blockspn::{FitOptions, Model, Product, StructureOptions, Variable, fit};

use crate::inference::ask::Table;
use crate::support::{cpu, models, updates};

const OPEN: f64 = f64::NAN;

/// The default structure, with the default training.
fn trained(variables: &[Variable], data: &Table) -> Model {
    let model = Model::for_data(variables, data, &StructureOptions::default()).unwrap();
    fit(&model, data, FitOptions::default(), &cpu()).unwrap()
}

/// A small model in which every column is a histogram.
fn small(data: &Table) -> Model {
    let model = models::trees(&vec![Variable::Histogram; data.ncols()], Product::Reduce, 3, 1);
    fit(&model, data, updates(10), &cpu()).unwrap()
}
