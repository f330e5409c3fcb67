//! A crate that depends on blockspn. It learns that two coins always agree, and prints P(both heads).

use blockspn::{DeviceOptions, Evaluator, FitOptions, Model, StructureOptions, Variable, fit};
use ndarray::{Array2, array};

fn main() -> blockspn::Result<()> {
    let tosses = Array2::from_shape_fn((1000, 2), |(row, _)| (row % 2) as u8);
    let device = DeviceOptions::default();
    let untrained = Model::new(&[Variable::Categorical(2); 2], &StructureOptions::default())?;
    let model = fit(&untrained, &tosses, FitOptions::default(), &device)?;
    let scores = Evaluator::new(&model, &device)?.log_likelihood(&array![[1u8, 1]])?;
    println!("{:.1}", scores[0].exp());
    Ok(())
}
