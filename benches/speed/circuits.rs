//! The circuits that are timed: random binary trees or a quad tree, on random rows.

use std::fmt;

use blockspn::Product::{Permute, Reduce};
use blockspn::Variable::{Categorical, Gaussian};
use blockspn::{Image, Model, Product, Result, StructureOptions, Variable};
use ndarray::Array2;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

pub struct Circuit {
    leaf: Variable,
    variables: usize,
    repetitions: u32,
    width: u32,
    product: Product,
    pub batch: usize,
    image: Option<Image>,
}

pub const CIRCUITS: [Circuit; 8] = [
    Circuit::new(Gaussian, 100, 10, 16, Permute, 512),
    Circuit::new(Gaussian, 100, 10, 10, Permute, 512),
    Circuit::new(Gaussian, 100, 10, 24, Permute, 512),
    Circuit::new(Gaussian, 100, 10, 64, Reduce, 512),
    Circuit::new(Categorical(2), 16, 8, 8, Permute, 512),
    Circuit::new(Categorical(2), 100, 10, 16, Permute, 512),
    Circuit::new(Categorical(2), 784, 2, 16, Permute, 256),
    Circuit::new(Categorical(256), 784, 1, 128, Reduce, 256).over_an_image(),
];

impl Circuit {
    const fn new(
        leaf: Variable,
        variables: usize,
        repetitions: u32,
        width: u32,
        product: Product,
        batch: usize,
    ) -> Self {
        Self { leaf, variables, repetitions, width, product, batch, image: None }
    }

    const fn over_an_image(self) -> Self {
        let side = self.variables.isqrt() as u32;
        Self { image: Some(Image { height: side, width: side, channels: 1 }), ..self }
    }

    pub fn options(&self) -> StructureOptions {
        let (product, width, repetitions) = (self.product, Some(self.width), Some(self.repetitions));
        StructureOptions { product, width, repetitions, image: self.image, ..Default::default() }
    }

    pub fn model(&self) -> Result<Model> {
        Model::new(&vec![self.leaf; self.variables], &self.options())
    }

    pub fn rows(&self, count: usize) -> Array2<f32> {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
        Array2::from_shape_simple_fn((count, self.variables), || match self.leaf.num_values() {
            Some(values) => rng.random_range(0..values) as f32,
            None => rng.sample(StandardNormal),
        })
    }

    /// Of the sums in an upward pass. A tree's top split feeds only the root's single sum.
    pub fn flops_per_row(&self) -> f64 {
        let width = f64::from(self.width);
        let inputs = if self.product == Permute { width * width } else { width };
        2.0 * f64::from(self.repetitions) * inputs * (width * (self.variables - 2) as f64 + 1.0)
    }
}

impl fmt::Display for Circuit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { variables, repetitions, width, .. } = self;
        let leaf = match self.leaf.num_values() {
            None => "Gaussian".into(),
            Some(2) => "binary".into(),
            Some(values) => format!("{values} categories"),
        };
        let product = if self.product == Permute { "permute" } else { "reduce" };
        write!(f, "{leaf} {variables}, {repetitions}, {width}, {product}")
    }
}
