//! What is particular to the CUDA backend. The cases that both backends share are in `tests/engine`.
//!
//! These need a driver: `tests/cuda/run` supplies the stand-in. On a real GPU, pass `--skip stand_in`.

#![allow(unsafe_code, reason = "the tests ask the driver what the library did to it")]

mod host;
mod precision;
mod stand_in;
mod tiles;

use blockspn::{
    BatchSize, Device, DeviceOptions, Evaluator, FitOptions, Model, Product, StructureOptions, Variable, fit,
};
use ndarray::Array2;
use rand::{RngExt, SeedableRng};

fn on(device: Device) -> DeviceOptions {
    DeviceOptions { device, threads: Some(1), ..Default::default() }
}

/// One tree over variables of 8 categories.
fn tree(variables: usize, width: u32, product: Product) -> Model {
    let options =
        StructureOptions { width: Some(width), repetitions: Some(1), product, ..Default::default() };
    Model::new(&vec![Variable::Categorical(8); variables], &options).unwrap()
}

/// Rows whose cells lean towards one value per row.
fn table(rows: usize, columns: usize) -> Array2<f32> {
    let mut rng = rand::rngs::Xoshiro256PlusPlus::seed_from_u64(1);
    Array2::from_shape_fn((rows, columns), |(row, _)| ((row + rng.random_range(0..3)) % 8) as f32)
}

fn scores(model: &Model, data: &Array2<f32>, device: &DeviceOptions) -> Vec<f64> {
    Evaluator::new(model, device).unwrap().log_likelihood(data).unwrap()
}

fn train(
    model: &Model,
    data: &Array2<f32>,
    updates: usize,
    batch_rows: usize,
    device: &DeviceOptions,
) -> Model {
    let options =
        FitOptions { num_iter: Some(updates), batch: BatchSize::Rows(batch_rows), ..Default::default() };
    fit(model, data, options, device).unwrap()
}

fn greatest_difference(these: &[f64], those: &[f64]) -> f64 {
    assert_eq!(these.len(), those.len());
    these.iter().zip(those).map(|(a, b)| (a - b).abs()).max_by(f64::total_cmp).unwrap()
}

/// Asserts that two models give the rows the same scores, but for rounding.
fn assert_alike(found: &Model, expected: &Model, data: &Array2<f32>) {
    let difference = greatest_difference(
        &scores(found, data, &on(Device::Cpu)),
        &scores(expected, data, &on(Device::Cpu)),
    );
    assert!(difference < 1e-3, "{difference}");
}
