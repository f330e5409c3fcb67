//! Living in a process that has threads, and a use of its own for the GPU.

use std::thread;

use blockspn::{Device, DeviceOptions, EmOptions, ErrorKind, Evaluator, Product, Trainer};
use cudarc::driver::result::{self, ctx};
use cudarc::driver::sys::CUstreamCaptureMode;

use crate::{assert_alike, greatest_difference, on, scores, table, train, tree};

#[test]
fn the_hosts_current_context_is_left_as_it_was() {
    let (model, data) = (tree(4, 5, Product::Permute), table(10, 4));
    let use_the_gpu = || {
        let before = ctx::get_current().unwrap();
        let mut evaluator =
            Evaluator::new(&train(&model, &data, 2, 5, &on(Device::Cuda)), &on(Device::Cuda)).unwrap();
        evaluator.log_likelihood(&data).unwrap();
        assert_eq!(ctx::get_current().unwrap(), before);
        drop(evaluator);
        assert_eq!(ctx::get_current().unwrap(), before);
        before
    };
    result::init().unwrap();
    assert_eq!(use_the_gpu(), None);
    // SAFETY: the device is the driver's, and the context is never released.
    let own = unsafe { result::primary_ctx::retain(result::device::get(0).unwrap()) }.unwrap();
    // SAFETY: as above.
    unsafe { ctx::set_current(own) }.unwrap();
    assert_eq!(use_the_gpu(), Some(own));
}

#[test]
fn a_capture_of_the_hosts_survives() {
    let (model, data) = (tree(4, 5, Product::Permute), table(10, 4));
    result::init().unwrap();
    // SAFETY: the device is the driver's, the context is never released, and the stream outlives its capture.
    let stream = unsafe {
        ctx::set_current(result::primary_ctx::retain(result::device::get(0).unwrap()).unwrap()).unwrap();
        let stream = result::stream::create(result::stream::StreamKind::NonBlocking).unwrap();
        result::stream::begin_capture(stream, CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();
        stream
    };
    let [cuda, cpu] = [Device::Cuda, Device::Cpu].map(|device| train(&model, &data, 3, 10, &on(device)));
    // SAFETY: the capture was begun above, on this thread.
    unsafe { result::stream::end_capture(stream) }.unwrap();
    assert_alike(&cuda, &cpu, &data);
}

#[test]
fn a_handle_moves_between_threads() {
    let (model, data) = (tree(4, 5, Product::Permute), table(200, 4));
    let trained = |device| {
        let mut trainer = Trainer::new(&model, None, &EmOptions::default(), &on(device)).unwrap();
        for _ in 0..3 {
            thread::scope(|scope| scope.spawn(|| trainer.accumulate(&data, None).unwrap()).join().unwrap());
            thread::scope(|scope| scope.spawn(|| trainer.update(0.5).unwrap()).join().unwrap());
        }
        thread::spawn(move || trainer.model().unwrap()).join().unwrap()
    };
    assert_alike(&trained(Device::Cuda), &trained(Device::Cpu), &data);
}

#[test]
fn evaluators_on_several_threads_share_the_gpu() {
    let (model, data) = (tree(6, 9, Product::Reduce), table(300, 6));
    let expected = scores(&model, &data, &on(Device::Cpu));
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                let mut evaluator = Evaluator::new(&model, &on(Device::Cuda)).unwrap();
                (0..3).for_each(|_| {
                    assert!(greatest_difference(&evaluator.log_likelihood(&data).unwrap(), &expected) < 1e-4)
                });
            });
        }
    });
}

#[test]
fn a_gpu_that_does_not_exist_is_named() {
    let (model, device) = (tree(2, 2, Product::Reduce), DeviceOptions { cuda_index: 99, ..on(Device::Cuda) });
    let error = Evaluator::new(&model, &device).err().unwrap();
    assert_eq!(error.kind(), ErrorKind::Device);
    assert!(error.to_string().contains("there is no GPU 99"), "{error}");
    assert!(Evaluator::new(&model, &on(Device::Cuda)).unwrap().device().starts_with("cuda"));
}
