//! What the tests share: a reference, random cases, small models and assertions.

pub mod architecture;
pub mod check;
mod device;
pub mod histogram;
pub mod max_product;
pub mod models;
pub mod reference;
pub mod reference_em;
pub mod structures;
pub mod tables;

use blockspn::{Data, Device, DeviceOptions, EmOptions, Evaluator, FitOptions, Init, Method, Model, Trainer};
pub use device::device;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use rand::SeedableRng;

pub type Rng = rand::rngs::Xoshiro256PlusPlus;

pub const MISSING: f64 = f64::NAN;

pub fn rng(seed: u64) -> Rng {
    Rng::seed_from_u64(seed)
}

/// Runs a property on the same random cases every time. A failure prints the seed for [`rng`].
pub fn for_random_cases(cases: u32, property: impl Fn(&mut Rng)) {
    let effort = std::env::var("BLOCKSPN_TEST_EFFORT").map_or(1, |effort| effort.parse().unwrap());
    let config = Config {
        cases: cases * effort,
        rng_seed: RngSeed::Fixed(cases.into()),
        failure_persistence: None,
        // A smaller seed is no simpler a case.
        max_shrink_iters: 0,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&proptest::num::u64::ANY, |seed| {
        property(&mut rng(seed));
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}

pub fn with_threads(threads: usize) -> DeviceOptions {
    DeviceOptions { threads: Some(threads), ..device() }
}

/// For training on many rows or in many updates, which an emulated GPU would take minutes over.
pub fn cpu() -> DeviceOptions {
    DeviceOptions { device: Device::Cpu, ..device() }
}

pub fn evaluator(model: &Model) -> Evaluator {
    Evaluator::new(model, &device()).unwrap()
}

pub fn scores<'a>(model: &Model, data: impl Into<Data<'a>>) -> Vec<f64> {
    evaluator(model).log_likelihood(data).unwrap()
}

pub fn mean_score<'a>(model: &Model, data: impl Into<Data<'a>>) -> f64 {
    let scores = scores(model, data);
    scores.iter().sum::<f64>() / scores.len() as f64
}

/// EM from the model's own parameters.
pub fn keeping(method: Method, pseudocount: f64) -> EmOptions {
    EmOptions { method, init: Init::Keep, pseudocount: Some(pseudocount), ..Default::default() }
}

pub fn trainer(model: &Model, options: EmOptions) -> Trainer {
    Trainer::new(model, None, &options, &device()).unwrap()
}

/// The defaults, but for a fixed number of updates.
pub fn updates<'a>(count: usize) -> FitOptions<'a> {
    FitOptions { num_iter: Some(count), ..FitOptions::default() }
}

pub fn fitted<'a>(model: &Model, data: impl Into<Data<'a>>, options: FitOptions) -> Model {
    blockspn::fit(model, data, options, &device()).unwrap()
}

/// Every layer's parameters.
pub fn all_parameters(model: &Model) -> Vec<Vec<f64>> {
    (0..model.layers().len() as u32).map(|layer| model.parameters(layer).unwrap()).collect()
}
