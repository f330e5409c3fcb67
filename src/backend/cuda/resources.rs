//! Owners of the driver's memory, streams, events and graphs. Their GPU's context must be current,
//! except when they are dropped.

#![expect(unsafe_code, reason = "this file and `driver` make every call to the driver")]

use std::ffi::c_void;
use std::marker::PhantomData;

use bytemuck::{NoUninit, Pod};
use cudarc::driver::{DriverError, result, sys};

use super::driver::{Gpu, failed};
use super::kernel::{Kernel, Launch};
use super::records::Pass;
use crate::base::error::Result;

type Destroy<H> = unsafe fn(H) -> std::result::Result<(), DriverError>;

struct Owned<H: Copy> {
    gpu: &'static Gpu,
    handle: H,
    destroy: Destroy<H>,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl<H: Copy> Send for Owned<H> {}

impl<H: Copy> Drop for Owned<H> {
    fn drop(&mut self) {
        // After a fork there is no context, and nothing to free.
        if let Ok(_current) = self.gpu.enter() {
            // SAFETY: the handle came with this function, and is not used again.
            let _ = unsafe { (self.destroy)(self.handle) };
        }
    }
}

/// Device memory.
pub(super) struct DeviceBuffer<T> {
    memory: Option<Owned<sys::CUdeviceptr>>,
    len: usize,
    item: PhantomData<T>,
}

impl<T> Default for DeviceBuffer<T> {
    fn default() -> Self {
        Self { memory: None, len: 0, item: PhantomData }
    }
}

impl<T> DeviceBuffer<T> {
    pub fn len(&self) -> usize {
        self.len
    }

    /// For kernels: null if the buffer is empty.
    pub fn pointer(&self) -> *mut T {
        std::ptr::without_provenance_mut(self.address() as usize)
    }

    fn address(&self) -> sys::CUdeviceptr {
        self.memory.as_ref().map_or(0, |memory| memory.handle)
    }
}

/// Launches that run one after another, from a single call.
pub(super) struct LaunchGraph(Owned<sys::CUgraphExec>);

impl LaunchGraph {
    /// It is built node by node. Capturing a stream would make a host's other threads fail if they synchronise.
    pub fn new(gpu: &'static Gpu, launches: &[Launch]) -> Result<Self> {
        let mut handle = std::ptr::null_mut();
        // SAFETY: it writes one handle.
        unsafe { sys::cuGraphCreate(&raw mut handle, 0) }.result().map_err(failed)?;
        let graph = Owned { gpu, handle, destroy: result::graph::destroy };
        let mut last: Option<sys::CUgraphNode> = None;
        for mut launch in launches.iter().copied().filter(|launch| launch.blocks > 0) {
            let mut arguments = arguments(&mut launch);
            let call = sys::CUDA_KERNEL_NODE_PARAMS {
                func: gpu.function(launch.kernel)?,
                gridDimX: launch.blocks as u32,
                gridDimY: 1,
                gridDimZ: 1,
                blockDimX: launch.threads,
                blockDimY: 1,
                blockDimZ: 1,
                sharedMemBytes: launch.kernel.shape().shared_bytes(),
                kernelParams: arguments.as_mut_ptr(),
                extra: std::ptr::null_mut(),
                kern: std::ptr::null_mut(),
                ctx: std::ptr::null_mut(),
            };
            let mut node = std::ptr::null_mut();
            let before = last.as_ref().map_or(std::ptr::null(), std::ptr::from_ref);
            // SAFETY: the graph and its last node are alive, and the driver copies the arguments.
            unsafe {
                sys::cuGraphAddKernelNode_v2(
                    &raw mut node,
                    graph.handle,
                    before,
                    last.is_some().into(),
                    &raw const call,
                )
            }
            .result()
            .map_err(failed)?;
            last = Some(node);
        }
        // SAFETY: the graph is alive, and the result does not depend on it.
        let handle = unsafe { result::graph::instantiate(graph.handle, sys::CUgraphInstantiate_flags(0)) };
        Ok(Self(Owned { gpu, handle: handle.map_err(failed)?, destroy: result::graph::exec_destroy }))
    }
}

/// The two that every kernel takes.
fn arguments(launch: &mut Launch) -> [*mut c_void; 2] {
    [(&raw mut launch.pass).cast(), (&raw mut launch.first).cast()]
}

/// A point in a stream. One that was never recorded has been reached.
pub(super) struct Event(Owned<sys::CUevent>);

impl Event {
    pub fn new(gpu: &'static Gpu) -> Result<Self> {
        let handle = result::event::create(sys::CUevent_flags::CU_EVENT_DISABLE_TIMING).map_err(failed)?;
        Ok(Self(Owned { gpu, handle, destroy: result::event::destroy }))
    }

    /// Moves it to the end of a stream's work so far.
    pub fn record(&self, stream: &Stream) -> Result<()> {
        // SAFETY: both are alive.
        unsafe { result::event::record(self.0.handle, stream.0.handle) }.map_err(failed)
    }

    fn wait(&self) -> Result<()> {
        // SAFETY: the event is alive.
        unsafe { result::event::synchronize(self.0.handle) }.map_err(failed)
    }
}

/// A queue of work for the GPU. Dropping it waits for that work, so it comes before the buffers that the work uses.
pub(super) struct Stream(Owned<sys::CUstream>);

impl Drop for Stream {
    fn drop(&mut self) {
        if let Ok(_current) = self.gpu().enter() {
            let _ = self.finish();
        }
    }
}

impl Stream {
    pub fn new(gpu: &'static Gpu) -> Result<Self> {
        let handle = result::stream::create(result::stream::StreamKind::NonBlocking).map_err(failed)?;
        Ok(Self(Owned { gpu, handle, destroy: result::stream::destroy }))
    }

    pub fn gpu(&self) -> &'static Gpu {
        self.0.gpu
    }

    /// Waits until all work is done.
    pub fn finish(&self) -> Result<()> {
        // SAFETY: the stream is alive.
        unsafe { result::stream::synchronize(self.0.handle) }.map_err(failed)
    }

    /// Makes a buffer at least `len` long. Its contents are kept only if it already was.
    pub fn reserve<T>(&self, buffer: &mut DeviceBuffer<T>, len: usize, purpose: &str) -> Result<()> {
        if buffer.len < len {
            self.finish()?;
            *buffer = DeviceBuffer::default();
            let bytes = len.saturating_mul(size_of::<T>());
            let refused =
                |cause| failed(cause).within(format_args!("cannot allocate {bytes} bytes for {purpose}"));
            // SAFETY: the host never reads this memory, but only copies of it, as plain data.
            let handle = unsafe { result::malloc_sync(bytes) }.map_err(refused)?;
            (buffer.memory, buffer.len) =
                (Some(Owned { gpu: self.gpu(), handle, destroy: result::free_sync }), len);
        }
        Ok(())
    }

    pub fn zeros<T>(&self, len: usize, purpose: &str) -> Result<DeviceBuffer<T>> {
        let mut buffer = DeviceBuffer::default();
        self.reserve(&mut buffer, len, purpose)?;
        self.clear(&buffer, len)?;
        Ok(buffer)
    }

    pub fn copy_of<T: NoUninit>(&self, items: &[T], purpose: &str) -> Result<DeviceBuffer<T>> {
        let mut buffer = DeviceBuffer::default();
        self.reserve(&mut buffer, items.len(), purpose)?;
        self.upload(items, &buffer, 0)?;
        Ok(buffer)
    }

    /// Zeroes a buffer's first `len` items.
    pub fn clear<T>(&self, buffer: &DeviceBuffer<T>, len: usize) -> Result<()> {
        assert!(len <= buffer.len);
        if len == 0 {
            return Ok(());
        }
        // SAFETY: the range is within the buffer.
        unsafe { result::memset_d8_async(buffer.address(), 0, len * size_of::<T>(), self.0.handle) }
            .map_err(failed)
    }

    /// Copies items to a buffer, from its item `at` on, and waits.
    pub fn upload<T: NoUninit>(&self, items: &[T], buffer: &DeviceBuffer<T>, at: usize) -> Result<()> {
        // SAFETY: the items are borrowed until the copy is done.
        unsafe { self.start_upload(items, buffer, at) }.and(self.finish())
    }

    /// Copies a buffer's first items, and waits.
    pub fn download<T: Pod>(&self, buffer: &DeviceBuffer<T>, items: &mut [T]) -> Result<()> {
        // SAFETY: the items are borrowed until the copy is done.
        unsafe { self.start_download(buffer, items) }.and(self.finish())
    }

    /// The caller must leave the items alone until the copy is done.
    unsafe fn start_upload<T: NoUninit>(
        &self,
        items: &[T],
        buffer: &DeviceBuffer<T>,
        at: usize,
    ) -> Result<()> {
        assert!(at + items.len() <= buffer.len);
        if items.is_empty() {
            return Ok(());
        }
        let to = buffer.address() + (at * size_of::<T>()) as u64;
        // SAFETY: the range is within the buffer.
        unsafe { result::memcpy_htod_async(to, items, self.0.handle) }.map_err(failed)
    }

    /// The caller must leave the items alone until the copy is done.
    unsafe fn start_download<T: Pod>(&self, buffer: &DeviceBuffer<T>, items: &mut [T]) -> Result<()> {
        assert!(items.len() <= buffer.len);
        if items.is_empty() {
            return Ok(());
        }
        // SAFETY: the range is within the buffer.
        unsafe { result::memcpy_dtoh_async(items, buffer.address(), self.0.handle) }.map_err(failed)
    }

    pub fn launch(&self, kernel: Kernel, blocks: usize, pass: Pass, first: u32) -> Result<()> {
        self.launch_all(&[Launch::new(kernel, blocks, pass, first)])
    }

    /// Kernels reach only device memory, so even a wrong `Pass` cannot harm the host.
    pub fn launch_all(&self, launches: &[Launch]) -> Result<()> {
        for mut launch in launches.iter().copied().filter(|launch| launch.blocks > 0) {
            let (grid, block) = ((launch.blocks as u32, 1, 1), (launch.threads, 1, 1));
            let (function, shared) =
                (self.gpu().function(launch.kernel)?, launch.kernel.shape().shared_bytes());
            // SAFETY: these are the kernel's arguments, which the driver copies.
            unsafe {
                result::launch_kernel(
                    function,
                    grid,
                    block,
                    shared,
                    self.0.handle,
                    &mut arguments(&mut launch),
                )
            }
            .map_err(failed)?;
        }
        Ok(())
    }

    pub fn replay(&self, graph: &LaunchGraph) -> Result<()> {
        // SAFETY: both are alive.
        unsafe { result::graph::launch(graph.0.handle, self.0.handle) }.map_err(failed)
    }

    /// Makes later work wait for an event.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        let flags = sys::CUevent_wait_flags::CU_EVENT_WAIT_DEFAULT;
        // SAFETY: both are alive.
        unsafe { result::stream::wait_event(self.0.handle, event.0.handle, flags) }.map_err(failed)
    }
}

/// Page-locked host memory, which the GPU copies from or to while the host works on. The host reaches it
/// only after waiting for that copy.
pub(super) struct PinnedBuffer {
    memory: Option<Owned<*mut c_void>>,
    bytes: usize,
    pub copied: Event,
}

impl PinnedBuffer {
    pub fn new(gpu: &'static Gpu) -> Result<Self> {
        Ok(Self { memory: None, bytes: 0, copied: Event::new(gpu)? })
    }

    /// Its first `len` items, after any copy. If it must grow for them, they are zeros.
    pub fn open<T: Pod>(&mut self, len: usize) -> Result<&mut [T]> {
        self.copied.wait()?;
        let bytes = (len * size_of::<T>()).max(1);
        if self.bytes < bytes {
            (self.memory, self.bytes) = (None, 0);
            // SAFETY: the memory is written before it is read.
            let handle = unsafe { result::malloc_host(bytes, 0) }.map_err(failed)?;
            // SAFETY: it has this many bytes.
            unsafe { handle.cast::<u8>().write_bytes(0, bytes) };
            (self.memory, self.bytes) =
                (Some(Owned { gpu: self.copied.0.gpu, handle, destroy: result::free_host }), bytes);
        }
        let start = self.memory.as_ref().expect("it has at least a byte").handle;
        // SAFETY: the memory is large enough, aligned for any type, and in no copy.
        Ok(unsafe { std::slice::from_raw_parts_mut(start.cast(), len) })
    }

    /// Starts copying its first `len` items to a buffer.
    pub fn send<T: Pod>(&mut self, stream: &Stream, buffer: &DeviceBuffer<T>, len: usize) -> Result<()> {
        // SAFETY: `open` and `drop` wait for the event that marks the copy's end.
        unsafe { stream.start_upload(self.open(len)?, buffer, 0) }?;
        self.mark(stream)
    }

    /// Starts copying a buffer's first `len` items here.
    pub fn request<T: Pod>(&mut self, stream: &Stream, buffer: &DeviceBuffer<T>, len: usize) -> Result<()> {
        // SAFETY: `open` and `drop` wait for the event that marks the copy's end.
        unsafe { stream.start_download(buffer, self.open(len)?) }?;
        self.mark(stream)
    }

    fn mark(&self, stream: &Stream) -> Result<()> {
        self.copied.record(stream).inspect_err(|_| drop(stream.finish()))
    }
}

impl Drop for PinnedBuffer {
    fn drop(&mut self) {
        if let Ok(_current) = self.copied.0.gpu.enter() {
            let _ = self.copied.wait();
        }
    }
}
