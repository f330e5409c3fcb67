//! Where, and with what resources, an evaluator or trainer runs.

/// The kind of processor to run on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Device {
    /// Per call, a GPU where one is usable and the work is large enough to gain, else the CPU.
    #[default]
    Auto,
    /// The CPU. The GPU's driver is never opened.
    Cpu,
    /// An NVIDIA GPU, or an error that says why none is usable.
    Cuda,
}

/// How much accuracy a device may trade for speed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Precision {
    /// The exactness contract holds.
    #[default]
    Full,
    /// Tensor cores may round to about three digits per sum. The CPU is as exact as with `Full`.
    Fast,
}

/// Where, and with what resources, an evaluator or trainer runs. `None` leaves a choice to the library.
#[derive(Clone, Copy, Debug, Default)]
pub struct DeviceOptions {
    /// The kind of processor.
    pub device: Device,
    /// Which GPU.
    pub cuda_index: u32,
    /// Threads, counting the caller's. `None` is every core that the process may use.
    pub threads: Option<usize>,
    /// Bytes for the rows in flight. Parameters and statistics, which are fixed by the model, come on top.
    pub memory_limit: Option<usize>,
    /// How much accuracy may be traded for speed.
    pub precision: Precision,
}
