//! A GPU counts as usable once it has agreed with the CPU on a small circuit.

use std::sync::Arc;

use fearless_simd::Level;
use ndarray::Array2;

use crate::backend::cpu::Cpu;
use crate::backend::cuda::Cuda;
use crate::backend::cuda::driver::Gpu;
use crate::backend::request::Request;
use crate::backend::{Backend, DeviceOptions};
use crate::base::error::{Result, ensure};
use crate::base::threads::ThreadPool;
use crate::data::Batch;
use crate::leaf::Variable;
use crate::leaf::histogram::{Bins, WeightedValue};
use crate::model::{Builder, Model};
use crate::optim::{Method, UpdateRule};

const ROWS: usize = 20;

pub(crate) fn usable_gpu(index: u32) -> Result<&'static Gpu> {
    let checked = Gpu::start(index).and_then(|gpu| {
        // An error is not remembered: memory may be free the next time.
        let agrees = gpu.agrees.get().map_or_else(|| agrees(gpu), |&known| Ok(known))?;
        ensure!(*gpu.agrees.get_or_init(|| agrees), Device, "{} fails a check against the CPU", gpu.name);
        Ok(gpu)
    });
    checked.map_err(|error| error.within("CUDA cannot be used"))
}

/// Compares log-likelihoods after an EM step, which has been through every kind of kernel.
fn agrees(gpu: &'static Gpu) -> Result<bool> {
    let model = small_model()?;
    let variables = model.variables();
    let rows = Array2::from_shape_fn((ROWS, variables.len()), |(row, column)| (row / (column + 1) % 3) as u8);
    let batch = Batch::new((&rows).into(), variables)?;
    let rule = UpdateRule {
        sparsity: 1.0,
        method: Method::Em,
        step: 0.5,
        pseudocount: 0.1,
        is_pseudocount_chosen: false,
        rows: ROWS as f64,
        bell_weight: 1.0,
        profiles: model.profiles(),
        bins: &model.circuit().bins,
    };

    let scores = |backend: &mut dyn Backend| -> Result<[f64; ROWS]> {
        let (mut out, pool) = ([0.0; ROWS], &mut ThreadPool::new(Some(1))?);
        backend.accumulate(&batch, &mut out, pool)?;
        backend.update(&rule, pool)?;
        backend.answer(Request::LogLikelihood, &batch, &mut out, pool)?;
        Ok(out)
    };
    let expected = scores(&mut Cpu::new(&model, Level::new(), None))?;
    let found = scores(&mut Cuda::new(gpu, &model, &DeviceOptions::default())?)?;
    Ok(found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-3))
}

/// A binary tree of permute products over a variable of each family.
fn small_model() -> Result<Model> {
    use Variable::{Binomial, Categorical, Gaussian, Histogram, Indicator, Poisson};
    const WIDTH: u32 = 8;
    let mut builder =
        Builder::new(&[Indicator(3), Categorical(3), Binomial(3), Poisson, Gaussian, Histogram], 0)?;
    let leaves = builder.leaves(&[0, 1, 2, 3, 4, 5], WIDTH)?;
    let mut layer = builder.decompositions(leaves, 1, None)?;
    for _ in 0..3 {
        let products = builder.permute_product(layer, 2)?;
        layer = builder.sum(products, WIDTH)?;
    }
    let root = builder.root_sum(layer)?;
    let values = (0..4).map(|value| WeightedValue { value: value.into(), rows: 10.0 });
    let mut bins = vec![None; 5];
    bins.push(Bins::place(values.collect(), true).map(Arc::new));
    builder.build(root)?.with_bins(&bins)
}
