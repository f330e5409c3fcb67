//! Broken drivers, small devices and traffic, as only the stand-in can show them.

use std::ffi::{CStr, c_char};
use std::process::Command;

use blockspn::{Device, EmOptions, ErrorKind, Evaluator, Product, Trainer};

use crate::{assert_alike, greatest_difference, on, scores, table, train, tree};

/// Runs the test again in a process of its own, with these settings, and says whether this is it.
fn is_alone_with(settings: &[(&str, &str)]) -> bool {
    const MARK: &str = "BLOCKSPN_TEST_ALONE";
    if std::env::var_os(MARK).is_some() {
        return true;
    }
    let test = std::thread::current().name().unwrap().to_owned();
    let mut command = Command::new(std::env::current_exe().unwrap());
    let output =
        command.args(["--exact", &test]).env(MARK, "").envs(settings.iter().copied()).output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(
        report.contains("1 passed") && output.stderr.is_empty(),
        "{report}{}",
        output.stderr.escape_ascii()
    );
    false
}

fn count(what: &CStr) -> usize {
    // SAFETY: the stand-in exports this function, with this type.
    unsafe {
        let count =
            cudarc::driver::sys::culib().get::<extern "C" fn(*const c_char) -> u64>(b"stand_in_count");
        count.unwrap()(what.as_ptr()) as usize
    }
}

/// How far a count rises during some work.
fn increase(what: &CStr, work: impl FnOnce()) -> usize {
    let before = count(what);
    work();
    count(what) - before
}

/// Also gets the checks of the tiles over with.
fn start_gpu() {
    for width in [8, 32] {
        Evaluator::new(&tree(3, width, Product::Reduce), &on(Device::Cuda)).unwrap();
    }
}

fn falls_back(variable: &str, value: &str, reason: &str) {
    if !is_alone_with(&[(variable, value)]) {
        return;
    }
    let (model, data) = (tree(8, 32, Product::Permute), table(1000, 8));
    let mut evaluator = Evaluator::new(&model, &on(Device::Auto)).unwrap();
    let device = evaluator.device();
    assert!(device.starts_with("cpu") && device.contains(reason), "{device}");
    assert_eq!(evaluator.log_likelihood(&data).unwrap(), scores(&model, &data, &on(Device::Cpu)));
    // Enough work for a GPU to be worth starting.
    let [auto, cpu] = [Device::Auto, Device::Cpu].map(|device| train(&model, &data, 100, 1000, &on(device)));
    assert_eq!(auto.to_bytes().unwrap(), cpu.to_bytes().unwrap());

    let error = Evaluator::new(&model, &on(Device::Cuda)).err().unwrap();
    assert!(error.kind() == ErrorKind::Device && error.to_string().contains(reason), "{error}");
}

#[test]
fn without_a_driver() {
    if !has_real_driver() {
        falls_back("LD_LIBRARY_PATH", "", "no NVIDIA driver");
    }
}

fn has_real_driver() -> bool {
    Command::new("ldconfig")
        .arg("-p")
        .output()
        .is_ok_and(|listed| String::from_utf8_lossy(&listed.stdout).contains("libcuda.so"))
}

#[test]
fn with_a_stub_driver() {
    falls_back("CUDA_STAND_IN_FAULT", "stub", "is a stub");
}

#[test]
fn with_an_old_driver() {
    falls_back("CUDA_STAND_IN_FAULT", "old-driver", "supports CUDA 11.4");
}

#[test]
fn with_a_driver_that_rejects_the_ptx() {
    falls_back("CUDA_STAND_IN_FAULT", "old-ptx", "too old for the kernels' PTX");
}

#[test]
fn without_a_device() {
    falls_back("CUDA_STAND_IN_FAULT", "no-device", "finds no GPU");
}

#[test]
fn with_an_old_device() {
    falls_back("CUDA_STAND_IN_FAULT", "old-device", "compute capability 7.5");
}

#[test]
fn with_a_device_that_computes_wrongly() {
    falls_back("CUDA_STAND_IN_FAULT", "wrong-results", "fails a check against the CPU");
}

#[test]
fn with_a_device_that_computes_only_wide_sums_wrongly() {
    if is_alone_with(&[("CUDA_STAND_IN_FAULT", "wrong-tensor-cores")]) {
        let [narrow, wide] = [32, 64].map(|width| tree(4, width, Product::Reduce));
        let mut evaluator = Evaluator::new(&narrow, &on(Device::Cuda)).unwrap();
        for error in [Evaluator::new(&wide, &on(Device::Cuda)).err(), evaluator.set_model(&wide).err()] {
            assert!(error.unwrap().to_string().contains("fails a check against the CPU"));
        }
    }
}

#[test]
fn the_cpu_and_small_calls_never_open_the_driver() {
    if is_alone_with(&[]) {
        let (model, data) = (tree(8, 8, Product::Permute), table(100, 8));
        Evaluator::new(&model, &on(Device::Cpu)).unwrap().device();
        scores(&train(&model, &data, 3, 50, &on(Device::Auto)), &data, &on(Device::Auto));
        assert!(!std::fs::read_to_string("/proc/self/maps").unwrap().contains("libcuda"));
    }
}

#[test]
fn auto_sends_only_large_calls_to_the_gpu() {
    if is_alone_with(&[]) {
        start_gpu();
        let (model, data) = (tree(8, 32, Product::Permute), table(256, 8));
        let expected = scores(&model, &data, &on(Device::Cpu));
        let mut evaluator = Evaluator::new(&model, &on(Device::Auto)).unwrap();
        let mut score = |rows: usize| {
            let found = evaluator.log_likelihood(data.slice(ndarray::s![..rows, ..])).unwrap();
            assert!(greatest_difference(&found, &expected[..rows]) < 1e-4);
        };
        assert!(increase(c"launches", || score(256)) > 0);
        assert_eq!(increase(c"launches", || score(3)), 0);
    }
}

#[test]
fn training_moves_to_the_gpu_between_updates_and_loses_nothing() {
    if is_alone_with(&[]) {
        start_gpu();
        let (model, small, large) = (tree(8, 32, Product::Permute), table(3, 8), table(256, 8));
        let trained = |device, launches: [bool; 3]| {
            let mut trainer = Trainer::new(&model, None, &EmOptions::default(), &on(device)).unwrap();
            for (batches, launches) in
                [[&small, &large], [&large, &small], [&small, &small]].iter().zip(launches)
            {
                let step = || {
                    batches.iter().for_each(|&batch| assert!(trainer.accumulate(batch, None).unwrap() < 0.0));
                    trainer.update(0.5).unwrap();
                };
                assert_eq!(increase(c"launches", step) > 0, launches);
            }
            trainer.model().unwrap()
        };
        assert_alike(&trained(Device::Auto, [false, true, true]), &trained(Device::Cpu, [false; 3]), &large);
    }
}

#[test]
fn training_keeps_parameters_statistics_and_data_on_the_device() {
    if is_alone_with(&[]) {
        start_gpu();
        let (model, data) = (tree(32, 8, Product::Permute), table(256, 32));
        let per_update = |what| {
            let [few, more] = [4, 8].map(|updates| {
                increase(what, || drop(train(&model, &data, updates, 128, &on(Device::Cuda))))
            });
            (more - few) / 4
        };
        // A row number and a weight go, and a log-likelihood comes back.
        assert_eq!(per_update(c"bytes_to_device"), 128 * 8);
        assert_eq!(per_update(c"bytes_to_host"), 128 * 8);
        assert_eq!(per_update(c"graph_launches"), 2);
        assert_eq!(count(c"live_allocations"), 0);
    }
}

#[test]
fn data_and_batches_larger_than_the_device_are_streamed() {
    if is_alone_with(&[("CUDA_STAND_IN_MEMORY", "1000000")]) {
        let (model, data) = (tree(16, 2, Product::Reduce), table(20_000, 16));
        assert!(size_of_val(data.as_slice().unwrap()) > 1_000_000);
        let [cuda, cpu] =
            [Device::Cuda, Device::Cpu].map(|device| train(&model, &data, 2, 15_000, &on(device)));
        assert_alike(&cuda, &cpu, &data);
        assert!(
            greatest_difference(
                &scores(&cpu, &data, &on(Device::Cuda)),
                &scores(&cpu, &data, &on(Device::Cpu))
            ) < 1e-4
        );
    }
}

#[test]
fn running_out_of_device_memory_is_an_error_that_auto_avoids() {
    if is_alone_with(&[("CUDA_STAND_IN_MEMORY", "1000000")]) {
        start_gpu();
        let is_out_of_memory = |error: blockspn::Error| {
            assert!(
                error.kind() == ErrorKind::Memory && error.to_string().contains("GPU is out of memory"),
                "{error}"
            );
        };
        // The weights of the one do not fit, and of the other, its statistics and rows.
        let (huge, large, data) =
            (tree(16, 32, Product::Permute), tree(8, 32, Product::Permute), table(256, 8));
        is_out_of_memory(Evaluator::new(&huge, &on(Device::Cuda)).err().unwrap());
        let mut trainer = Trainer::new(&large, None, &EmOptions::default(), &on(Device::Cuda)).unwrap();
        is_out_of_memory(trainer.accumulate(&data, None).unwrap_err());
        assert_alike(&trainer.model().unwrap(), &large, &data);
        drop(trainer);

        let [auto, cpu] = [Device::Auto, Device::Cpu].map(|device| train(&large, &data, 2, 256, &on(device)));
        assert_alike(&auto, &cpu, &data);
        let mut evaluator = Evaluator::new(&huge, &on(Device::Auto)).unwrap();
        assert_eq!(
            evaluator.log_likelihood(&table(256, 16)).unwrap(),
            scores(&huge, &table(256, 16), &on(Device::Cpu))
        );
        assert!(evaluator.device().starts_with("cpu") && evaluator.device().contains("out of memory"));
        assert_eq!(count(c"live_allocations"), 0);
    }
}

#[test]
fn after_a_fork_cuda_is_an_error_and_auto_uses_the_cpu() {
    if is_alone_with(&[]) {
        let (model, data) = (tree(8, 32, Product::Permute), table(256, 8));
        let expected = scores(&model, &data, &on(Device::Cpu));
        let [mut cuda, mut auto] =
            [Device::Cuda, Device::Auto].map(|device| Evaluator::new(&model, &on(device)).unwrap());
        assert!(increase(c"launches", || drop(auto.log_likelihood(&data))) > 0);
        // SAFETY: no other thread of this process is at work.
        let child = unsafe { libc::fork() };
        if child == 0 {
            let is_refused =
                cuda.log_likelihood(&data).is_err_and(|error| error.to_string().contains("fork"));
            let is_right = auto.log_likelihood(&data).is_ok_and(|found| found == expected);
            drop((cuda, auto));
            // SAFETY: the child ends here.
            unsafe { libc::_exit(i32::from(!(is_refused && is_right))) };
        }
        let mut status = -1;
        // SAFETY: it writes one int.
        unsafe { libc::waitpid(child, &raw mut status, 0) };
        assert_eq!(status, 0);
    }
}
