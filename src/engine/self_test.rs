//! A GPU counts as usable once it has agreed with the CPU on a small circuit, and on one for each matrix tile that
//! a model's sums are about to use.

use std::sync::{Arc, PoisonError};

use fearless_simd::Level;
use ndarray::{Array2, s};

use crate::backend::cpu::Cpu;
use crate::backend::cuda::driver::Gpu;
use crate::backend::cuda::{Cuda, TileCase};
use crate::backend::{Backend, DeviceOptions, Precision};
use crate::base::error::{Result, ensure};
use crate::base::threads::ThreadPool;
use crate::circuit::Product;
use crate::data::Batch;
use crate::leaf::Variable;
use crate::leaf::histogram::{Bins, WeightedValue};
use crate::model::{Builder, Model};
use crate::numeric::bounds::DEPTH;
use crate::optim::{Method, UpdateRule};

/// Thread blocks add up the statistics of two tiles of rows, and overwrite those of one.
const ROWS: usize = 130;
const FEW_ROWS: usize = 20;
/// Weights below this are compared by their difference, and not their ratio.
const SMALL_WEIGHT: f64 = 1e-3;
const TOLERANCE: f64 = 1e-4;
const FAST_TOLERANCE: f64 = 1e-2;
/// A sum with more inputs than this has its statistics summed in the tile for many inputs.
const FEW_INPUTS: u32 = 64;

pub(crate) fn usable_gpu(index: u32) -> Result<&'static Gpu> {
    let checked = Gpu::start(index).and_then(|gpu| {
        let options = DeviceOptions::default();
        check_once(gpu, None, || {
            let model = every_family()?;
            agrees(&model, Cuda::new(gpu, &model, &options)?, TOLERANCE)
        })?;
        Ok(gpu)
    });
    checked.map_err(|error| error.within("CUDA cannot be used"))
}

/// The GPU that the options name, once it has been checked for a model's tiles.
pub(crate) fn gpu_for(
    model: &Model,
    &DeviceOptions { cuda_index, precision, .. }: &DeviceOptions,
) -> Result<&'static Gpu> {
    let gpu = usable_gpu(cuda_index)?;
    let options = DeviceOptions { precision, ..DeviceOptions::default() };
    let tolerance = if precision == Precision::Full { TOLERANCE } else { FAST_TOLERANCE };
    for case in TileCase::all_of(model.plan(), precision) {
        let check = || {
            let model = sums_of_width(case.width)?;
            agrees(&model, Cuda::new(gpu, &model, &options)?.preferring(case), tolerance)
        };
        check_once(gpu, Some(case), check).map_err(|error| error.within("CUDA cannot be used"))?;
    }
    Ok(gpu)
}

/// An error is not remembered: memory may be free the next time.
fn check_once(gpu: &Gpu, case: Option<TileCase>, check: impl FnOnce() -> Result<bool>) -> Result<()> {
    let mut known = gpu.agrees.lock().unwrap_or_else(PoisonError::into_inner);
    let agrees = known.get(&case).map_or_else(check, |&agrees| Ok(agrees))?;
    known.insert(case, agrees);
    ensure!(agrees, Device, "{} fails a check against the CPU", gpu.name);
    Ok(())
}

/// Compares the weights after an update, and the log-likelihoods of an E step after it, which replays a graph.
fn agrees(model: &Model, mut cuda: Cuda, tolerance: f64) -> Result<bool> {
    let variables = model.variables();
    let rows = Array2::from_shape_fn((ROWS, variables.len()), |(row, column)| (row / (column + 1) % 3) as u8);
    let batch = Batch::new((&rows).into(), variables)?;
    let few = Batch::new(rows.slice(s![..FEW_ROWS, ..]).into(), variables)?;
    let rule = UpdateRule {
        sparsity: 1.0,
        method: Method::Em,
        step: 0.5,
        pseudocount: 0.1,
        is_pseudocount_chosen: false,
        rows: (ROWS + FEW_ROWS) as f64,
        bell_weight: 1.0,
        profiles: model.profiles(),
        bins: &model.circuit().bins,
    };

    let logs = |backend: &mut dyn Backend| -> Result<Vec<f64>> {
        let (mut out, pool) = (vec![0.0; ROWS], &mut ThreadPool::new(Some(1))?);
        backend.accumulate(&batch, &mut out, pool)?;
        backend.accumulate(&few, &mut out[..FEW_ROWS], pool)?;
        backend.update(&rule, pool)?;
        backend.accumulate(&few, &mut out[..FEW_ROWS], pool)?;
        let weights = &backend.model()?.flat_parameters().weights;
        out.extend(weights.iter().map(|&weight| (f64::from(weight) + SMALL_WEIGHT).ln()));
        Ok(out)
    };
    let (expected, found) = (logs(&mut Cpu::new(model, Level::new(), None))?, logs(&mut cuda)?);
    Ok(found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < tolerance))
}

/// A sum of this width over a reduce product of many inputs, and another over that one.
fn sums_of_width(width: u32) -> Result<Model> {
    let mut builder = Builder::new(&[Variable::Categorical(3); 2], 0)?;
    let inputs = FEW_INPUTS + DEPTH;
    let factors = [builder.leaves(&[0], inputs)?, builder.leaves(&[1], inputs)?];
    let product = builder.product(&factors, Product::Reduce)?;
    let lower = builder.sum(product, width)?;
    let upper = builder.sum(lower, width.min(FEW_INPUTS))?;
    let root = builder.root_sum(upper)?;
    builder.build(root)
}

/// A binary tree of permute products over a variable of each family.
fn every_family() -> Result<Model> {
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
