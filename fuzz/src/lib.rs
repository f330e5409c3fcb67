//! What must hold for any model that the library accepts, however it came about.

use blockspn::{
    Device, DeviceOptions, EmOptions, Evaluator, Init, LayerId, Model, OutOfDomain, Trainer, Variable,
};
use ndarray::Array2;

/// Larger models would slow the fuzzer down, and reach no other code.
const MOST_NODES_AND_PARAMETERS: usize = 2000;
const MOST_STATES: usize = 64;

/// Panics unless the model can be saved, described, queried and trained, and is a distribution throughout.
pub fn exercise(model: &Model) {
    let layers = 0..model.layers().len() as LayerId;
    let nodes: usize = layers.map(|layer| model.layer_nodes(layer).unwrap()).sum();
    if nodes + model.num_parameters() > MOST_NODES_AND_PARAMETERS {
        return;
    }
    assert!(model.summary().contains("the root is layer"));
    let device = DeviceOptions { device: Device::Cpu, threads: Some(1), ..DeviceOptions::default() };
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
