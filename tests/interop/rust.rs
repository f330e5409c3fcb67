//! The Rust side of `tests/interop/run`.

use blockspn::{Builder, DeviceOptions, Evaluator, FitOptions, Model, Result, Variable, fit};
use ndarray::{Array2, aview2};

const TRAINING: [[u8; 3]; 8] =
    [[0, 0, 0], [0, 0, 1], [1, 1, 0], [1, 1, 1], [1, 1, 1], [0, 1, 1], [0, 0, 0], [1, 1, 0]];
const QUERY: [[f64; 3]; 4] =
    [[0.0, 0.0, 0.0], [1.0, 0.0, 1.0], [1.0, f64::NAN, 0.0], [f64::NAN, f64::NAN, 1.0]];

fn libspn_example() -> Result<Model> {
    let mut builder = Builder::new(&[Variable::Indicator(2); 3], 0)?;
    let layer = builder.leaves(&[0, 1, 2], 1)?;
    let layer = builder.decompositions(layer, 2, Some(&[0, 1, 2, 1, 0, 2]))?;
    let layer = builder.permute_product(layer, 2)?;
    let layer = builder.sum(layer, 2)?;
    let layer = builder.permute_product(layer, 2)?;
    let layer = builder.merge_decomps(layer, 1)?;
    let root = builder.root_sum(layer)?;
    builder.build(root)
}

fn print_numbers(model: &Model) -> Result<()> {
    let mut evaluator = Evaluator::new(model, &DeviceOptions::default())?;
    for score in evaluator.log_likelihood(aview2(&QUERY))? {
        println!("score {score:.12}");
    }
    let mut samples = Array2::<u8>::zeros((8, 3));
    evaluator.sample(None, 7, 0, &mut samples)?;
    for row in samples.rows() {
        println!("sample {} {} {}", row[0], row[1], row[2]);
    }
    Ok(())
}

fn main() -> Result<()> {
    let model = match &std::env::args().collect::<Vec<_>>()[1..] {
        [mode, path] if mode == "write" => {
            let options = FitOptions { num_iter: Some(5), ..Default::default() };
            let model = fit(&libspn_example()?, aview2(&TRAINING), options, &DeviceOptions::default())?;
            model.save(path)?;
            model
        }
        [mode, path] if mode == "read" => Model::load(path)?,
        _ => {
            eprintln!("usage: interop write|read FILE");
            std::process::exit(2)
        }
    };
    print_numbers(&model)
}
