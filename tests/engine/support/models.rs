//! Small models that several tests start from.

use blockspn::{Builder, EmOptions, Init, LayerId, Model, Product, StructureOptions, Trainer, Variable};
use ndarray::Array2;

/// But for histograms, whose leaves mean nothing until they have bins.
pub const EVERY_FAMILY: [Variable; 5] = [
    Variable::Indicator(3),
    Variable::Categorical(4),
    Variable::Binomial(6),
    Variable::Poisson,
    Variable::Gaussian,
];

/// The layers of a [`mixture`] that have parameters.
pub const LEAVES: LayerId = 0;
pub const WEIGHTS: LayerId = 2;

/// A mixture of fully factorised components. `leaves` is `[variable, component, parameter]`.
pub fn mixture(variables: &[Variable], weights: &[f64], leaves: &[f64]) -> Model {
    let mut builder = Builder::new(variables, 0).unwrap();
    let columns: Vec<u32> = (0..variables.len() as u32).collect();
    let inputs = builder.leaves(&columns, weights.len() as u32).unwrap();
    let components = builder.reduce_product(inputs, columns.len() as u32).unwrap();
    let root = builder.root_sum(components).unwrap();
    builder.set_parameters(LEAVES, leaves).unwrap();
    builder.set_parameters(WEIGHTS, weights).unwrap();
    builder.build(root).unwrap()
}

pub fn trees(variables: &[Variable], product: Product, width: u32, repetitions: u32) -> Model {
    let options = StructureOptions {
        product,
        width: Some(width),
        repetitions: Some(repetitions),
        ..Default::default()
    };
    Model::new(variables, &options).unwrap()
}

pub fn small_trees(variables: &[Variable]) -> Model {
    trees(variables, Product::Permute, 3, 2)
}

/// The model as training would start from it, with bins for these rows.
pub fn with_bins(model: &Model, sample: &Array2<f64>) -> Model {
    let options = EmOptions { init: Init::Keep, ..EmOptions::default() };
    Trainer::new(model, Some(sample.into()), &options, &super::cpu()).unwrap().model().unwrap()
}

/// The parameters of every step of a [`chain`].
#[derive(Clone, Copy)]
pub struct Tied<'a> {
    pub emissions: &'a [f64],
    pub transitions: &'a [f64],
}

/// A hidden Markov chain, whose parameters are random unless they are `tied`.
pub fn chain(variable: Variable, length: u32, states: u32, tied: Option<Tied>) -> Model {
    let mut builder = Builder::new(&vec![variable; length as usize], 0).unwrap();
    let mut rest = None;
    for column in 0..length {
        let leaves = builder.leaves(&[column], states).unwrap();
        let joint = rest.map_or(leaves, |rest| builder.product(&[leaves, rest], Product::Reduce).unwrap());
        let sums = builder.sum(joint, states).unwrap();
        if let Some(Tied { emissions, transitions }) = tied {
            builder.set_parameters(leaves, emissions).unwrap();
            builder.set_parameters(sums, transitions).unwrap();
        }
        rest = Some(sums);
    }
    let root = builder.root_sum(rest.unwrap()).unwrap();
    builder.build(root).unwrap()
}
