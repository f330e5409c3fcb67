//! Assertions, most of which hold the engine to the reference.

use std::fmt::Display;

use blockspn::{DeviceOptions, Error, ErrorKind, Evaluator, LayerId, Model, Result, Trainer, Variable};
use ndarray::Array2;

use super::reference::{Op, Reference};
use super::reference_em::Update;
use super::{all_parameters, device, evaluator, keeping};

/// The exactness contract: `|found - exact| <= 1e-4 + 1e-5 |exact|`.
#[track_caller]
pub fn exact(found: f64, exact: f64, what: impl Display) {
    let is_close = exact.is_finite() && (found - exact).abs() <= 1e-4 + 1e-5 * exact.abs();
    assert!(found == exact || is_close, "{what}: found {found:?}, but the exact value is {exact:?}");
}

#[track_caller]
pub fn near(found: &[f64], expected: &[f64], tolerance: f64) {
    let is_near =
        |(found, expected): (&f64, &f64)| found == expected || (found - expected).abs() <= tolerance;
    assert!(
        found.len() == expected.len() && found.iter().zip(expected).all(is_near),
        "{found:?} is not within {tolerance} of {expected:?}"
    );
}

/// The call failed in this way, with a message that has all these parts.
#[track_caller]
pub fn refused<T>(result: Result<T>, kind: ErrorKind, parts: &[&str]) -> Error {
    let Err(error) = result else { panic!("the call succeeded, but should have complained of {parts:?}") };
    assert_eq!(error.kind(), kind, "{error}");
    assert!(parts.iter().all(|part| error.to_string().contains(part)), "\"{error}\" lacks one of {parts:?}");
    error
}

/// Scores the rows together, and the first few alone, which other kernels serve.
#[track_caller]
pub fn likelihoods(model: &Model, data: &Array2<f64>) {
    let (reference, mut evaluator) = (Reference::new(model), evaluator(model));
    let together = evaluator.log_likelihood(data).unwrap();
    assert_eq!(together.len(), data.nrows());
    for (i, row) in data.outer_iter().enumerate() {
        let expected = reference.log_likelihood(row);
        exact(together[i], expected, format_args!("row {i}"));
        if i < 4 {
            let alone = evaluator.log_likelihood(row.insert_axis(ndarray::Axis(0))).unwrap();
            exact(alone[0], expected, format_args!("row {i} alone"));
        }
    }
}

/// The log-likelihoods, and the values and gradients of these layers.
pub fn queries(evaluator: &mut Evaluator, data: &Array2<f64>, layers: &[LayerId]) {
    let reference = Reference::new(evaluator.model());
    let values: Vec<_> = data.outer_iter().map(|row| reference.values(row)).collect();
    let gradients: Vec<_> = values.iter().map(|values| reference.gradients(values)).collect();
    for (row, found) in evaluator.log_likelihood(data).unwrap().into_iter().enumerate() {
        exact(found, values[row][reference.root], format_args!("row {row}"));
    }
    for &layer in layers {
        let compare = |name: &str, found: &[f64], expected: &[Vec<f64>]| {
            let mut found = found.iter();
            for (block, nodes) in reference.blocks(layer).enumerate() {
                for (row, expected) in expected.iter().enumerate() {
                    for (k, &node) in nodes.iter().enumerate() {
                        let what =
                            format_args!("{name} of layer {layer}, block {block}, row {row}, node {k}");
                        exact(*found.next().unwrap(), expected[node], what);
                    }
                }
            }
            assert_eq!(found.len(), 0);
        };
        let mut found = vec![f64::NAN; evaluator.layer_len(layer, data.nrows()).unwrap()];
        evaluator.layer_log_values(data, layer, &mut found).unwrap();
        compare("value", &found, &values);
        evaluator.layer_log_gradients(data, layer, &mut found).unwrap();
        compare("gradient", &found, &gradients);
    }
}

/// The layers under the root.
pub fn live_layers(model: &Model) -> Vec<LayerId> {
    (0..model.layers().len() as LayerId).filter(|&layer| model.grid(layer).unwrap() != (0, 0)).collect()
}

/// One E step and one M step.
pub fn em_update(model: &Model, update: &Update, device: &DeviceOptions) {
    /// An f32 flow per row may be off by `RELATIVE * flow + ABSOLUTE`, and so a parameter by that over `flow`.
    const RELATIVE: f64 = 1e-4;
    const ABSOLUTE: f64 = 1e-7;

    let options = keeping(update.method, update.pseudocount);
    let mut trainer = Trainer::new(model, Some(update.sample.into()), &options, device).unwrap();
    let mean = trainer.accumulate(update.data, update.row_weights).unwrap();
    trainer.update(update.step).unwrap();
    let found = all_parameters(&trainer.model().unwrap());

    let reference = Reference::new(model);
    let outcome = update.apply(&reference);
    exact(mean, outcome.mean_log_likelihood, "the batch's mean");
    for (node, (mean_flow, expected)) in reference.nodes.iter().zip(&outcome.nodes) {
        let found: Vec<f64> = node.slots.iter().map(|&slot| found[node.layer as usize][slot]).collect();
        let scale = expected.iter().fold(1.0, |scale: f64, value| scale.max(value.abs()));
        // A node that no row reached stays as it was, but a histogram is normalised again.
        let at_rest =
            if matches!(node.op, Op::Leaf { variable: Variable::Histogram, .. }) { 1e-6 } else { 0.0 };
        let tolerance = if *mean_flow > 0.0 { scale * (RELATIVE + ABSOLUTE / mean_flow) } else { at_rest };
        assert!(
            found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() <= tolerance),
            "layer {}: with a flow of {mean_flow:e}, {:?} became {found:?}, not {expected:?}",
            node.layer,
            node.parameters
        );
        if let Op::Sum(_) = node.op {
            near(&[found.iter().sum()], &[1.0], 1e-6);
            assert!(found.iter().zip(&node.parameters).all(|(&new, &old)| (new == 0.0) == (old == 0.0)));
        }
    }
}

/// The device with the least memory, in powers of two, in which a call succeeds.
pub fn tightest_device(call: impl Fn(&DeviceOptions) -> Result<()>) -> DeviceOptions {
    let devices = (4..40).map(|power| DeviceOptions { memory_limit: Some(1 << power), ..device() });
    let fits = |device: &DeviceOptions| {
        call(device).map_err(|error| refused::<()>(Err(error), ErrorKind::Memory, &["memory_limit"])).is_ok()
    };
    devices.into_iter().find(fits).expect("some limit is enough")
}
