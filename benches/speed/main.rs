//! Times scoring and EM beside the processor's multiply-add peak, and queries beside scoring, in one run.
//!
//!     cargo bench --bench speed [-- [--threads N] [sweep] [NAME...]]
//!     cargo bench --bench speed -- [--threads N] histograms
//!
//! A name keeps the circuits whose name contains it, or the "queries". With "sweep", the cases of
//! [`sweep`] are timed instead, and with "histograms" those of [`histograms`]. Run it on an idle machine.

mod circuits;
mod histograms;
mod peak;
mod queries;
mod sweep;

use std::time::{Duration, Instant};

use blockspn::{Device, DeviceOptions, EmOptions, Evaluator, Result, Trainer};
use circuits::{CIRCUITS, Circuit};
use ndarray::Axis;

/// Batches that the calls take turns on, so that none finds its rows in cache.
const BATCHES: usize = 8;

fn main() -> Result<()> {
    let mut arguments: Vec<String> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    let threads = arguments.iter().position(|word| word == "--threads").map_or(2, |at| {
        let count = arguments.drain(at..at + 2).nth(1);
        count.and_then(|count| count.parse().ok()).expect("--threads takes a number")
    });

    let device = DeviceOptions { device: Device::Cpu, threads: Some(threads), ..Default::default() };
    if arguments == ["histograms"] {
        return histograms::report(&device);
    }
    let peak = peak::flops(threads);
    if let [sweep, names @ ..] = &arguments[..]
        && sweep == "sweep"
    {
        return sweep::report(names, &device, peak, peak::bandwidth(threads));
    }
    println!("Multiply-add peak of {threads} thread(s): {:.0} GFLOP/s\n", peak / 1e9);
    println!(
        "| Circuit | Batch | Scoring, rows/s | of peak | EM, rows/s | of peak | One row, µs | Weights, MB | Peak memory, MB |"
    );
    println!("|---|---|---|---|---|---|---|---|---|");
    let is_wanted = |name: &str| arguments.is_empty() || arguments.iter().any(|part| name.contains(part));
    let mut circuits = CIRCUITS.iter().filter(|circuit| is_wanted(&circuit.to_string()));
    circuits.try_for_each(|circuit| report(circuit, &device, peak))?;
    if is_wanted("queries") { queries::report(&CIRCUITS[0], &device) } else { Ok(()) }
}

fn report(circuit: &Circuit, device: &DeviceOptions, peak: f64) -> Result<()> {
    forget_peak_memory();
    let (model, rows) = (circuit.model()?, circuit.rows(BATCHES * circuit.batch));
    let mut batches = rows.axis_chunks_iter(Axis(0), circuit.batch).cycle();
    let mut next_batch = || batches.next().expect("a cycle has no end");

    let mut trainer = Trainer::new(&model, Some(rows.view().into()), &EmOptions::default(), device)?;
    let training = median_seconds(|| {
        trainer.accumulate(next_batch(), None)?;
        trainer.update(0.5)
    })?;
    let megabytes = peak_memory().map_or("?".into(), |kilobytes| format!("{:.0}", kilobytes / 1e3));

    let mut evaluator = Evaluator::new(&trainer.model()?, device)?;
    let mut scores = vec![0.0; circuit.batch];
    let scoring = median_seconds(|| evaluator.log_likelihood_into(next_batch(), &mut scores))?;
    let mut single_rows = rows.axis_chunks_iter(Axis(0), 1).cycle();
    let one_row = median_seconds(|| {
        evaluator.log_likelihood_into(single_rows.next().expect("a cycle has no end"), &mut scores)
    })?;

    let rate = |seconds: f64, passes: f64| {
        let rows = circuit.batch as f64 / seconds;
        format!("{rows:.0} | {:.0}%", 100.0 * passes * circuit.flops_per_row() * rows / peak)
    };
    println!(
        "| {circuit} | {} | {} | {} | {:.1} | {:.1} | {megabytes} |",
        circuit.batch,
        rate(scoring, 1.0),
        rate(training, 3.0),
        one_row * 1e6,
        4.0 * model.num_parameters() as f64 / 1e6
    );
    Ok(())
}

/// The median time of a warmed call, over two seconds.
fn median_seconds(call: impl FnMut() -> Result<()>) -> Result<f64> {
    median_within(Duration::from_secs(2), call)
}

fn median_within(span: Duration, mut call: impl FnMut() -> Result<()>) -> Result<f64> {
    call()?;
    let (mut times, end) = (Vec::new(), Instant::now() + span);
    while times.len() < 3 || Instant::now() < end {
        let start = Instant::now();
        call()?;
        times.push(start.elapsed());
    }
    times.sort_unstable();
    Ok(times[times.len() / 2].as_secs_f64())
}

/// The process's greatest resident memory in kB, on Linux.
fn peak_memory() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    status.split("VmHWM:").nth(1)?.split_whitespace().next()?.parse().ok()
}

fn forget_peak_memory() {
    // Where this fails, the figure covers the earlier circuits too.
    let _ = std::fs::write("/proc/self/clear_refs", "5");
}
