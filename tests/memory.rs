//! How much of the host's memory the engine takes. It is a program of its own with a single test, because
//! the allocator counts for the whole process.

#![expect(unsafe_code, reason = "an allocator cannot be written without it")]

#[path = "engine/support/device.rs"]
mod device;

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::{Cursor, Write};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use blockspn::{
    BatchSize, CsvOptions, Device, DeviceOptions, EmOptions, Evaluator, FitOptions, Init, Method, Model,
    Product, StructureOptions, Table, Trainer, Variable, fit,
};
use ndarray::{Array2, s};

static LIVE: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);
static REQUESTS: AtomicUsize = AtomicUsize::new(0);

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every request goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        REQUESTS.fetch_add(1, Relaxed);
        PEAK.fetch_max(LIVE.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
        // SAFETY: the caller's guarantees are the ones that `System` needs.
        unsafe { System.alloc(layout) }
    }

    /// A large block moves without being held twice.
    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        REQUESTS.fetch_add(1, Relaxed);
        LIVE.fetch_sub(layout.size(), Relaxed);
        PEAK.fetch_max(LIVE.fetch_add(size, Relaxed) + size, Relaxed);
        // SAFETY: the caller's guarantees are the ones that `System` needs.
        unsafe { System.realloc(pointer, layout, size) }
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

fn trees(variables: &[Variable], width: u32, repetitions: u32) -> Model {
    let (width, repetitions) = (Some(width), Some(repetitions));
    let options = StructureOptions { product: Product::Permute, width, repetitions, ..Default::default() };
    Model::new(variables, &options).unwrap()
}

/// The model with bins for its histograms.
fn with_bins(model: &Model) -> Model {
    let sample = Array2::from_shape_fn((200, model.variables().len()), |(i, j)| match model.variables()[j] {
        Variable::Categorical(_) => (i % 2) as f32,
        _ => ((i + j) as f32).sin(),
    });
    let cpu = DeviceOptions { device: Device::Cpu, ..DeviceOptions::default() };
    Trainer::new(model, Some((&sample).into()), &EmOptions::default(), &cpu).unwrap().model().unwrap()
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

/// The peaks of the other queries, and of hard EM, on so many rows of a binary column and three real ones.
fn query_peaks(model: &Model, rows: usize, device: &DeviceOptions) -> Vec<usize> {
    // One column is missing, and now and then a row takes the f64 path.
    let data = Array2::from_shape_fn((rows, 4), |(i, j)| {
        [(i % 2) as f32, f32::NAN, (i as f32).sin(), if i % 1024 == 0 { 1e5 } else { 0.5 }][j]
    });
    let (upper, weights) = (&data + 1.0, Array2::<u8>::ones((rows, 2)));
    let (mut logs, mut out, mut variances) = (vec![0.0; rows], data.clone(), data.clone());
    let peak = |query: &mut dyn FnMut(&mut Evaluator) -> blockspn::Result<()>| {
        peak_of(|| query(&mut Evaluator::new(model, device).unwrap()).unwrap())
    };
    let hard = EmOptions { method: Method::HardEm, init: Init::Keep, ..EmOptions::default() };
    vec![
        peak(&mut |own| own.log_conditional(&data, &data, &mut logs)),
        peak(&mut |own| own.log_interval(&data, &upper, Some((&weights).into()), &mut logs)),
        peak(&mut |own| own.posterior(&data, 0, out.slice_mut(s![.., ..2]))),
        peak(&mut |own| own.moments(&data, &mut out, Some((&mut variances).into()))),
        peak(&mut |own| own.cell_log_conditionals(&data, &mut out)),
        peak(&mut |own| own.log_interval_given(&data, &upper, None, &data, &mut logs)),
        peak(&mut |own| own.quantiles(&data, 1, &[0.1, 0.9], out.slice_mut(s![.., ..2]))),
        peak(&mut |own| own.impute(&data, &mut out)),
        peak(&mut |own| own.anomaly_scores(&data, Some(&mut logs), Some((&mut out).into()))),
        peak(&mut |own| own.mpe(&data, &mut out)),
        peak(&mut |own| own.sample(Some((&data).into()), 0, 0, &mut out)),
        peak(&mut |own| own.sample(None, 0, 0, &mut out)),
        peak(&mut |_| Trainer::new(model, None, &hard, device)?.accumulate(&data, None).map(drop)),
    ]
}

fn check_queries(device: &DeviceOptions) {
    let variables = [Variable::Categorical(2), Variable::Histogram, Variable::Histogram, Variable::Gaussian];
    let options = StructureOptions { width: Some(2), repetitions: Some(2), ..Default::default() };
    let small = with_bins(&Model::new(&variables, &options).unwrap());
    let [few, many] = [140_000, 500_000].map(|rows| query_peaks(&small, rows, device));
    let has_grown = few.iter().zip(&many).any(|(few, many)| *many > few + (16 << 10));
    assert!(!has_grown, "the queries' {few:?} bytes grew to {many:?} with the rows");

    // Full outer products of this width would make the model itself a gigabyte.
    let options = StructureOptions {
        product: Product::Reduce,
        width: Some(64),
        repetitions: Some(1),
        ..Default::default()
    };
    let wide = Model::new(&[Variable::Gaussian; 784], &options).unwrap();
    let half_observed = Array2::from_shape_fn((1, 784), |(_, j)| if j < 392 { 0.5 } else { f32::NAN });
    for evidence in [None, Some((&half_observed).into())] {
        let peak = peak_of(|| {
            let mut samples = Array2::<f32>::zeros((10_000, 784));
            Evaluator::new(&wide, device).unwrap().sample(evidence, 0, 0, &mut samples).unwrap();
        });
        assert!(peak < 200_000_000, "10,000 samples took {peak} bytes");
    }
}

#[track_caller]
fn check_no_requests(variable: Variable, mut ask: impl FnMut() -> blockspn::Result<()>) {
    ask().unwrap();
    let before = REQUESTS.load(Relaxed);
    (0..100).try_for_each(|_| ask()).unwrap();
    assert_eq!(REQUESTS.load(Relaxed), before, "{variable:?}");
}

/// A warmed call on one row allocates nothing, with look-up tables or without.
fn check_single_rows(device: &DeviceOptions) {
    for (variable, cell) in
        [(Variable::Categorical(2), 1.0), (Variable::Gaussian, f32::NAN), (Variable::Histogram, f32::NAN)]
    {
        let mut variables = [variable; 16];
        variables[0] = Variable::Categorical(2);
        let model = with_bins(&Model::new(&variables, &StructureOptions::default()).unwrap());
        let mut own = Evaluator::new(&model, device).unwrap();
        let row = Array2::from_shape_fn((1, 16), |(_, column)| if column < 9 { 0.0 } else { cell });
        let (mut out, mut variances, upper) = (row.clone(), row.clone(), &row + 1.0);
        check_no_requests(variable, || {
            own.log_likelihood_into(&row, &mut [0.0])?;
            own.log_conditional(&row, &row, &mut [0.0])?;
            own.log_interval(&row, &upper, None, &mut [0.0])?;
            own.posterior(&row, 0, out.slice_mut(s![.., ..2]))?;
            own.moments(&row, &mut out, Some((&mut variances).into()))?;
            own.cell_log_conditionals(&row, &mut out)?;
            own.log_interval_given(&row, &upper, None, &row, &mut [0.0])?;
            own.anomaly_scores(&row, Some(&mut [0.0]), Some((&mut out).into()))?;
            own.mpe(&row, &mut out)?;
            own.sample(Some((&row).into()), 0, 0, &mut out)
        });
        // An evaluator keeps the list of leaves for only one choice of columns, so these are warmed one at a time.
        check_no_requests(variable, || own.quantiles(&row, 15, &[0.1, 0.9], out.slice_mut(s![.., ..2])));
        check_no_requests(variable, || own.impute(&row, &mut out));
    }
}

/// The file's text is three times the size of its cells, and its last line makes the reader start again.
fn check_tables() {
    const ROWS: usize = 150_000;
    let line = |row: usize| {
        let (number, last) = ((row as f64).sin(), if row + 1 < ROWS { "" } else { "a word" });
        format!(
            "{number:.17},2020-01-31 10:{:02}:00.25+01:00,one of a few labels that are long {},{last}\n",
            row % 60,
            row % 9
        )
    };
    let text: String = ["a,b,c,d\n".into()].into_iter().chain((0..ROWS).map(line)).collect();
    let mut table = None;
    let peak = peak_of(|| table = Table::from_csv(Cursor::new(&text), None, &CsvOptions::default()).ok());
    assert!(peak < 2 * 4 * ROWS * size_of::<f64>(), "{peak} bytes");

    let (table, mut decoded) = (table.unwrap(), [0; 64]);
    let before = REQUESTS.load(Relaxed);
    for (column, field) in
        table.schema().columns().iter().zip(["-1.5", "2020-01-31 10:00Z", "unseen", "a word"])
    {
        write!(&mut decoded[..], "{}", column.decode(column.encode(field).unwrap()).unwrap()).unwrap();
    }
    assert_eq!(REQUESTS.load(Relaxed), before, "encoding or decoding a field allocates");
}

#[test]
fn heavy_work_takes_bounded_memory() {
    let device = DeviceOptions { threads: Some(2), ..device::device() };
    check_single_rows(&DeviceOptions { device: Device::Auto, ..device });
    check_queries(&device);
    check_tables();

    // Bins are placed from a sample of the rows, and another sample gives them more or fewer pieces.
    let batches = [BatchSize::Auto, BatchSize::Fraction(0.5), BatchSize::Fraction(1.0)];
    let cases = batches.map(|batch| (Variable::Gaussian, batch, 16 << 10));
    for (variable, batch, slack) in cases.into_iter().chain([(Variable::Histogram, batches[2], 96 << 10)]) {
        let small = trees(&[variable; 4], 4, 2);
        let [few, many] = [150_000, 1_000_000].map(|rows| peaks(&small, rows, batch, &device));
        let has_grown = few.iter().zip(many).any(|(few, many)| many > few + slack);
        assert!(!has_grown, "{variable:?}, {batch:?}: {few:?} bytes grew to {many:?} with the rows");
    }

    let large = trees(&[Variable::Gaussian; 100], 16, 10);
    let parameter_bytes = large.num_parameters() * size_of::<f32>();
    let [_, training] = peaks(&large, 1100, BatchSize::Fraction(1.0), &device);
    assert!(training < 6 * parameter_bytes + 200_000_000, "{training} bytes");
    let [_, crowded] =
        peaks(&large, 1100, BatchSize::Fraction(1.0), &DeviceOptions { threads: Some(64), ..device });
    assert!(crowded < training * 3 / 2, "{crowded} bytes on 64 threads, and {training} on 2");

    let limit = 8 << 20;
    let limited = DeviceOptions { memory_limit: Some(limit), ..device };
    let [scoring, training] = peaks(&large, 200, BatchSize::Fraction(1.0), &limited);
    // A copy of the parameters, and their statistics in f64, come on top of the limit.
    assert!(scoring < limit && training < limit + 4 * parameter_bytes, "{scoring} and {training} bytes");
}
