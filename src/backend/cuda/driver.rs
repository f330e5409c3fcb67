//! Finding a usable GPU, and making its context current.

#![expect(unsafe_code, reason = "this file and `resources` make every call to the driver")]

use std::collections::BTreeMap;
use std::ffi::CString;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use cudarc::driver::sys::{self, CUdevice_attribute, CUresult};
use cudarc::driver::{DriverError, result};

use super::kernel::Kernel;
use super::tiles::TileCase;
use crate::base::error::{Error, Result, ensure, error};

const PTX: &str = include_str!("kernels/kernels.ptx");
/// What the PTX was compiled with and for.
const MIN_DRIVER: i32 = 12000;
const MIN_CAPABILITY: i32 = 8;

/// The GPUs in use. Starting one is slow, so each lasts as long as the process.
static STARTED: Mutex<Vec<&'static Gpu>> = Mutex::new(Vec::new());
/// The process that opened the driver, which cannot be used after a `fork`.
static OWNER: AtomicU32 = AtomicU32::new(0);

/// A device's primary context, and the kernels that have been loaded into it.
pub(crate) struct Gpu {
    pub index: u32,
    pub name: String,
    /// Whether it has agreed with the CPU on a small circuit: of every family for `None`, and else of each case.
    pub agrees: Mutex<BTreeMap<Option<TileCase>, bool>>,
    pub(super) multiprocessors: usize,
    context: sys::CUcontext,
    functions: Vec<Mutex<Option<sys::CUfunction>>>,
}

// SAFETY: the driver's handles may be used from any thread, and by several at once.
unsafe impl Sync for Gpu {}

/// While this lives, a GPU's context is the thread's current one. Then the host's own returns.
///
/// The thread's capture mode is relaxed meanwhile. Otherwise allocating or waiting would fail, and spoil the capture,
/// whenever the host is capturing a stream of its own.
pub(super) struct Current {
    hosts_context: sys::CUcontext,
    hosts_mode: sys::CUstreamCaptureMode,
}

impl Gpu {
    pub fn start(index: u32) -> Result<&'static Self> {
        if OWNER.load(Ordering::Relaxed) == 0 {
            adopt_driver()?;
        }
        let mut started = started()?;
        if let Some(gpu) = started.iter().find(|gpu| gpu.index == index) {
            return Ok(gpu);
        }
        open_driver()?;
        let count = result::device::get_count().map_err(failed)?;
        ensure!(i64::from(index) < count.into(), Device, "there is no GPU {index}: the driver finds {count}");
        let device = result::device::get(index as i32).map_err(failed)?;
        let name = result::device::get_name(device).map_err(failed)?;
        // SAFETY: the driver has just returned this device.
        let attribute = |which| unsafe { result::device::get_attribute(device, which) }.map_err(failed);
        let major = attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let minor = attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        ensure!(
            major >= MIN_CAPABILITY,
            Device,
            "the GPU is too old: {name} has compute capability {major}.{minor}, and {MIN_CAPABILITY}.0 is needed"
        );

        let multiprocessors =
            attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as usize;

        // SAFETY: as above.
        let context = unsafe { result::primary_ctx::retain(device) }.map_err(failed)?;
        let functions = Kernel::ALL.iter().map(|_| Mutex::new(None)).collect();
        let gpu = Self { index, name, agrees: Mutex::default(), multiprocessors, context, functions };
        let gpu = Box::leak(Box::new(gpu));
        started.push(gpu);
        Ok(gpu)
    }

    pub fn is_started(index: u32) -> bool {
        OWNER.load(Ordering::Relaxed) != 0
            && started().is_ok_and(|started| started.iter().any(|gpu| gpu.index == index))
    }

    pub(super) fn enter(&self) -> Result<Current> {
        check_process()?;
        Current::switch_to(self.context)
    }

    /// The context must be current.
    pub(super) fn function(&self, kernel: Kernel) -> Result<sys::CUfunction> {
        let mut known = self.functions[kernel as usize].lock().unwrap_or_else(PoisonError::into_inner);
        let function = known.map_or_else(|| load(kernel), Ok)?;
        Ok(*known.insert(function))
    }

    pub fn free_bytes(&self) -> Result<usize> {
        result::mem_get_info().map(|(free, _)| free).map_err(failed)
    }
}

impl Current {
    fn switch_to(context: sys::CUcontext) -> Result<Self> {
        let hosts_context = result::ctx::get_current().map_err(failed)?.unwrap_or(std::ptr::null_mut());
        let mut mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: it exchanges one mode for another.
        unsafe { sys::cuThreadExchangeStreamCaptureMode(&raw mut mode) }.result().map_err(failed)?;
        let hosts = Self { hosts_context, hosts_mode: mode };
        // SAFETY: a retained primary context stays valid.
        unsafe { result::ctx::set_current(context) }.map_err(failed)?;
        Ok(hosts)
    }
}

impl Drop for Current {
    fn drop(&mut self) {
        // SAFETY: this context, or null for none, was current on this thread a moment ago.
        let _ = unsafe { result::ctx::set_current(self.hosts_context) };
        // SAFETY: it exchanges one mode for another.
        let _ = unsafe { sys::cuThreadExchangeStreamCaptureMode(&raw mut self.hosts_mode) };
    }
}

fn started() -> Result<MutexGuard<'static, Vec<&'static Gpu>>> {
    // Before locking, since a thread of the parent may have held the lock at the fork.
    check_process()?;
    Ok(STARTED.lock().unwrap_or_else(PoisonError::into_inner))
}

fn check_process() -> Result<()> {
    let job = OWNER.load(Ordering::Relaxed);
    ensure!(job == 0 || job == std::process::id(), Device, "the driver was opened before a fork");
    Ok(())
}

/// cudarc panics on a missing library, so that is checked first. The owner is set before [`STARTED`] is ever
/// locked, so that a forked child never waits for it.
fn adopt_driver() -> Result<()> {
    // SAFETY: this loads NVIDIA's driver, whose initialisers are made to be run in any process.
    ensure!(unsafe { sys::is_culib_present() }, Device, "no NVIDIA driver is installed");
    OWNER.store(std::process::id(), Ordering::SeqCst);
    crate::base::host::stay_loaded();
    Ok(())
}

/// cudarc panics on a missing symbol, so the version is checked first.
fn open_driver() -> Result<()> {
    let mut version = 0;
    // SAFETY: every driver has this function, which writes one int.
    unsafe { sys::cuDriverGetVersion(&raw mut version) }.result().map_err(failed)?;
    ensure!(
        version >= MIN_DRIVER,
        Device,
        "the NVIDIA driver is too old: it supports CUDA {}.{}, and {}.0 is needed",
        version / 1000,
        version % 1000 / 10,
        MIN_DRIVER / 1000
    );
    result::init().map_err(failed)
}

/// The PTX without the entries of all other kernels. An entry ends with the first brace that starts a line.
fn ptx_of(kernel: Kernel) -> String {
    const ENTRY: &str = ".visible .entry ";
    let (mut pieces, name) = (PTX.split(ENTRY), format!("{}(", kernel.name()));
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        if piece.starts_with(&name) {
            text.extend([ENTRY, piece]);
        } else {
            text.extend(piece.split_once("\n}").map(|(_, after_entry)| after_entry));
        }
    }
    text
}

/// The driver compiles all the PTX that it is given, and a model needs few of the kernels. So each is a module of
/// its own, which is loaded when it is first used.
fn load(kernel: Kernel) -> Result<sys::CUfunction> {
    let [text, name] = [ptx_of(kernel), kernel.name().to_owned()]
        .map(|text| CString::new(text).expect("the PTX has no NUL"));
    // SAFETY: the text ends in a NUL.
    let module = unsafe { result::module::load_data(text.as_ptr().cast()) }.map_err(failed)?;
    // SAFETY: the module is never unloaded.
    let function = unsafe { result::module::get_function(module, name) }.map_err(failed)?;
    let limit = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    // SAFETY: as above.
    unsafe {
        result::function::set_function_attribute(function, limit, kernel.shape().shared_bytes() as i32)
    }
    .map_err(failed)?;
    Ok(function)
}

#[expect(clippy::wildcard_enum_match_arm, reason = "the driver has a hundred codes")]
pub(super) fn failed(cause: DriverError) -> Error {
    match cause.0 {
        CUresult::CUDA_ERROR_OUT_OF_MEMORY => error!(Memory, "the GPU is out of memory"),
        CUresult::CUDA_ERROR_STUB_LIBRARY => error!(Device, "the NVIDIA driver that was found is a stub"),
        CUresult::CUDA_ERROR_NO_DEVICE => error!(Device, "the NVIDIA driver finds no GPU"),
        CUresult::CUDA_ERROR_UNSUPPORTED_PTX_VERSION => {
            error!(Device, "the NVIDIA driver is too old for the kernels' PTX")
        }
        // A newer driver has codes that cudarc cannot name.
        code => {
            let text = cause.error_string().map_or("unknown".into(), |text| text.to_string_lossy());
            error!(Device, "the NVIDIA driver reports error {}: {text}", code as u32)
        }
    }
}
