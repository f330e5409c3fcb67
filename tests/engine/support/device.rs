//! Where the tests run.

use blockspn::{Device, DeviceOptions};

/// The options that every test starts from, so that one list of cases serves every backend.
pub fn device() -> DeviceOptions {
    let device = match std::env::var("BLOCKSPN_TEST_DEVICE").as_deref() {
        Ok("cpu") | Err(_) => Device::Cpu,
        Ok("cuda") => Device::Cuda,
        Ok(other) => panic!("BLOCKSPN_TEST_DEVICE is {other:?}, not cpu or cuda"),
    };
    DeviceOptions { device, threads: Some(1), ..DeviceOptions::default() }
}
