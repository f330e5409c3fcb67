//! Where an evaluator or trainer runs.

use libc::size_t;

use super::error::{unknown, unsupported};
use super::options::{self, Options, nonzero};
use crate::backend::{Device, DeviceOptions, Precision};
use crate::base::error::Result;

/// Device: per call, CUDA where a usable GPU exists and the work is large enough to gain, else the CPU.
pub const BSPN_DEVICE_AUTO: u32 = 0;
/// Device: the CPU. The GPU's driver is never opened.
pub const BSPN_DEVICE_CPU: u32 = 1;
/// Device: an NVIDIA GPU. Without a usable one, this is `BSPN_ERROR_DEVICE` with the reason.
pub const BSPN_DEVICE_CUDA: u32 = 2;

/// Precision: a log-probability is within `1e-4 + 1e-5 * |exact|` of its value in double precision.
pub const BSPN_PRECISION_FULL: u32 = 0;
/// Precision: tensor cores may round to about 3 digits per sum.
pub const BSPN_PRECISION_FAST: u32 = 1;

/// Where, and with what resources, an evaluator or trainer runs. Every field after `size` defaults to 0.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct bspn_device_options {
    pub size: size_t,
    /// One of `BSPN_DEVICE_*`.
    pub device: u32,
    /// Which GPU.
    pub cuda_index: u32,
    /// 0: every core this process may use, started on first need. 1 starts no thread.
    pub threads: size_t,
    /// Bytes of working memory. 0: chosen from what the device has.
    pub memory_limit: size_t,
    /// One of `BSPN_PRECISION_*`.
    pub precision: u32,
    /// Must be 0.
    pub reserved: u32,
}

// SAFETY: it is `size` and then integers, with the 32-bit ones in pairs.
unsafe impl Options for bspn_device_options {
    const INIT: &str = "bspn_device_options_init";
    const DEFAULT: Self = Self {
        size: size_of::<Self>(),
        device: BSPN_DEVICE_AUTO,
        cuda_index: 0,
        threads: 0,
        memory_limit: 0,
        precision: BSPN_PRECISION_FULL,
        reserved: 0,
    };
}

/// Sets the defaults. `size` is `sizeof *options`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_device_options_init(options: *mut bspn_device_options, size: size_t) {
    // SAFETY: `options` has `size` bytes.
    unsafe { options::init(options, size) }
}

/// # Safety
/// As for [`options::read`].
pub(super) unsafe fn read_device(options: *const bspn_device_options) -> Result<DeviceOptions> {
    // SAFETY: the caller's promise is the same.
    let options = unsafe { options::read("device", options) }?;
    if options.reserved != 0 {
        return Err(unsupported("reserved", options.reserved));
    }
    Ok(DeviceOptions {
        device: match options.device {
            BSPN_DEVICE_AUTO => Device::Auto,
            BSPN_DEVICE_CPU => Device::Cpu,
            BSPN_DEVICE_CUDA => Device::Cuda,
            other => return Err(unknown("device", other, "BSPN_DEVICE_*")),
        },
        cuda_index: options.cuda_index,
        threads: nonzero(options.threads),
        memory_limit: nonzero(options.memory_limit),
        precision: match options.precision {
            BSPN_PRECISION_FULL => Precision::Full,
            BSPN_PRECISION_FAST => Precision::Fast,
            other => return Err(unknown("precision", other, "BSPN_PRECISION_*")),
        },
    })
}
