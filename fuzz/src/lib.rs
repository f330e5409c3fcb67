//! What must hold for any model that the library accepts, however it came about.

use blockspn::{
    Device, DeviceOptions, EmOptions, Evaluator, Init, LayerId, Model, OutOfDomain, Trainer, Variable,
};
use ndarray::Array2;

/// Larger models would slow the fuzzer down, and reach no other code.
const MOST_NODES_AND_PARAMETERS: usize = 2000;
const MOST_STATES: usize = 64;

pub fn is_small(model: &Model) -> bool {
    let layers = 0..model.layers().len() as LayerId;
    let nodes: usize = layers.map(|layer| model.layer_nodes(layer).unwrap()).sum();
    nodes + model.num_parameters() <= MOST_NODES_AND_PARAMETERS
}

pub fn device() -> DeviceOptions {
    DeviceOptions { device: Device::Cpu, threads: Some(1), ..DeviceOptions::default() }
}

/// Panics unless the model can be saved, described, queried and trained, and is a distribution throughout.
pub fn exercise(model: &Model) {
    if !is_small(model) {
        return;
    }
    assert!(model.summary().contains("the root is layer"));
    let device = device();
    let mut evaluator = Evaluator::new(model, &device).unwrap();
    check_distribution(&mut evaluator);

    let mut rows = Array2::<f64>::zeros((3, model.variables().len()));
    evaluator.sample(None, 0, 0, &mut rows).unwrap();
    // A leaf at the edge of its domain draws values beyond it.
    evaluator.set_out_of_domain(OutOfDomain::Missing);
    let scores = evaluator.log_likelihood(&rows).unwrap();
    assert!(scores.iter().all(|score| score.is_finite()), "samples {rows} score {scores:?}");
    rows.mapv_inplace(|cell| if cell.abs() < 1e9 { cell } else { f64::NAN });
    rows[[0, 0]] = f64::NAN;
    evaluator.mpe(&rows, &mut rows.clone()).unwrap();
    evaluator.moments(&rows, &mut rows.clone(), None).unwrap();
    evaluator.impute(&rows, &mut rows.clone()).unwrap();

    let options = EmOptions { init: Init::Keep, ..EmOptions::default() };
    let mut trainer = Trainer::new(model, None, &options, &device).unwrap();
    assert!(trainer.accumulate(&rows, None).unwrap().is_finite());
    trainer.update(0.5).unwrap();
    evaluator.set_model(&trainer.model().unwrap()).unwrap();
    check_distribution(&mut evaluator);
}

/// Loading checks every parameter, and listing the states checks the structure.
fn check_distribution(evaluator: &mut Evaluator) {
    let bytes = evaluator.model().to_bytes().unwrap();
    assert!(Model::from_bytes(&bytes).unwrap().to_bytes().unwrap() == bytes);
    let states = states(evaluator.model().variables());
    let mass: f64 = evaluator.log_likelihood(&states).unwrap().into_iter().map(f64::exp).sum();
    assert!((mass - 1.0).abs() < 1e-3, "the total mass is {mass}");

    // Two ranges that meet at 1 hold a histogram's mass, and that at 1 twice.
    let (variables, open) = (evaluator.model().variables(), f64::NAN);
    if let Some(column) = variables.iter().position(|&variable| variable == Variable::Histogram)
        && !evaluator.model().bins(column).unwrap().edges.is_empty()
    {
        let [lower, upper] = [[open, 1.0, 1.0], [1.0, open, 1.0]].map(|bounds| {
            Array2::from_shape_fn(
                (3, variables.len()),
                |(row, own)| if own == column { bounds[row] } else { open },
            )
        });
        let mut logs = [0.0; 3];
        evaluator.log_interval(&lower, &upper, None, &mut logs).unwrap();
        let mass = logs[0].exp() + logs[1].exp() - logs[2].exp();
        assert!((mass - 1.0).abs() < 1e-3, "the mass of column {column} is {mass}");
    }
}

/// Every state of as many finite variables as are quick to list. The others are missing.
fn states(variables: &[Variable]) -> Array2<f64> {
    let mut count = 1;
    let digit = |variable: &Variable| {
        let (stride, values) = (count, variable.num_values()? as usize);
        (stride * values <= MOST_STATES).then(|| {
            count *= values;
            (stride, values)
        })
    };
    let digits: Vec<_> = variables.iter().map(digit).collect();
    Array2::from_shape_fn((count, variables.len()), |(state, column)| {
        digits[column].map_or(f64::NAN, |(stride, values)| (state / stride % values) as f64)
    })
}
