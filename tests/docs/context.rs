//! The names that the manual's Rust fragments take for granted. See tests/docs/run.

use blockspn::*;
use ndarray::{Array2, Axis, array, s};

fn main() -> Result<()> {
    // A binary column, and two real ones that follow it.
    let cell = |(row, column)| (row % 2) as f64 + f64::from(column > 0) * ((3 * row + column) as f64).sin();
    let data = Array2::from_shape_fn((200, 3), cell);
    let sample = data.clone();
    let batches: Vec<_> = data.axis_chunks_iter(Axis(0), 50).map(|batch| batch.to_owned()).collect();
    let variables = infer_variables(&data)?;
    let model = Model::new(&variables, &StructureOptions::default())?;
    let device = DeviceOptions::default();
    let mut evaluator = Evaluator::new(&model, &device)?;
    include!(env!("FRAGMENTS"));
    Ok(())
}
