//! How much of the host's memory the engine takes. It is a program of its own with a single test, because
//! the allocator counts for the whole process.

#![expect(unsafe_code, reason = "an allocator cannot be written without it")]

#[path = "engine/support/device.rs"]
mod device;

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use blockspn::{
    BatchSize, DeviceOptions, Evaluator, FitOptions, Model, Product, StructureOptions, Variable, fit,
};
use ndarray::Array2;

static LIVE: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every request goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        PEAK.fetch_max(LIVE.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
        // SAFETY: the caller's guarantees are the ones that `System` needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE.fetch_sub(layout.size(), Relaxed);
        // SAFETY: `System` made this allocation, with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// The most bytes that a call held at once.
fn peak_of(call: impl FnOnce()) -> usize {
    let before = LIVE.load(Relaxed);
    PEAK.store(before, Relaxed);
    call();
    PEAK.load(Relaxed) - before
}

fn trees(variables: usize, width: u32, repetitions: u32) -> Model {
    let (width, repetitions) = (Some(width), Some(repetitions));
    let options = StructureOptions { product: Product::Permute, width, repetitions, ..Default::default() };
    Model::new(&vec![Variable::Gaussian; variables], &options).unwrap()
}

/// The peaks of scoring and of training on so many rows.
fn peaks(model: &Model, rows: usize, batch: BatchSize, device: &DeviceOptions) -> [usize; 2] {
    let data =
        Array2::from_shape_fn((rows, model.variables().len()), |(i, j)| ((i * 7 + j * j) as f32).sin());
    let mut scores = vec![0.0; rows];
    let options = FitOptions { num_iter: Some(2), batch, ..FitOptions::default() };
    [
        peak_of(|| Evaluator::new(model, device).unwrap().log_likelihood_into(&data, &mut scores).unwrap()),
        peak_of(|| drop(fit(model, &data, options, device).unwrap())),
    ]
}

#[test]
fn heavy_work_takes_bounded_memory() {
    let device = DeviceOptions { threads: Some(2), ..device::device() };

    let small = trees(4, 4, 2);
    for batch in [BatchSize::Auto, BatchSize::Fraction(0.5), BatchSize::Fraction(1.0)] {
        let [few, many] = [150_000, 1_000_000].map(|rows| peaks(&small, rows, batch, &device));
        let has_grown = few.iter().zip(many).any(|(few, many)| many > few + (16 << 10));
        assert!(!has_grown, "{batch:?}: {few:?} bytes grew to {many:?} with the rows");
    }

    let large = trees(100, 16, 10);
    let parameter_bytes = large.num_parameters() * size_of::<f32>();
    let [_, training] = peaks(&large, 1100, BatchSize::Fraction(1.0), &device);
    assert!(training < 6 * parameter_bytes + 200_000_000, "{training} bytes");

    let limit = 8 << 20;
    let limited = DeviceOptions { memory_limit: Some(limit), ..device };
    let [scoring, training] = peaks(&large, 200, BatchSize::Fraction(1.0), &limited);
    // A copy of the parameters, and their statistics in f64, come on top of the limit.
    assert!(scoring < limit && training < limit + 4 * parameter_bytes, "{scoring} and {training} bytes");
}
