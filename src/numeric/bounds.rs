//! The ranges of scaled linear values, which every backend's kernels keep to. `docs/architecture.md` derives the
//! underflow bound from them.

/// A block's greatest mantissa is scaled into `[2^50, 2^51)`, and any below 1 is flushed to zero. Two mantissas and
/// a weight then multiply with neither overflow nor a subnormal result.
pub const MANTISSA_LOG2: i32 = 50;
/// Exponents stop here, so that sums of a few of them fit an i32. Smaller values are flushed.
pub const MIN_EXPONENT: i32 = -(1 << 28);
/// An underflow bound this many times smaller than every mantissa is no worse than rounding, and is dropped.
pub const NEGLIGIBLE_RATIO: f32 = (1 << 23) as f32;
/// A number is reported only if it is this many times its underflow bound: `ln(1 + 2^-17)` is under 1e-5 nats.
pub const TRUSTED_RATIO: f32 = (1 << 17) as f32;

/// Flows are summed in f32 at `2^FLOW_SHIFT` times their size, which keeps the factors on the way normal.
pub const FLOW_SHIFT: i32 = 72;
/// The most that `log2(greatest value of a term × greatest gradient of its sum / root)` may be. Beyond it, sums
/// over 16,384 rows could overflow: `36 + FLOW_SHIFT + 14` is near 127. It takes a weight below 1e-10 to get there.
pub const MAX_FLOW_FACTOR_LOG2: i32 = 36;
/// log2 of the most flow that a gradient's flushed nodes may have carried at one step.
pub const MAX_FLOW_UNDERFLOW_LOG2: i32 = -20;

/// When a cell is left out of a product, another leaf's log counts as at least this, so that it can be
/// subtracted again. No root is that small.
pub const MIN_LOG: f64 = -1e9;
/// When a path picks a sum's input, exponents are kept this near the sum's, so that masses stay finite.
pub const PATH_RANGE: i32 = 800;

/// Inputs that the CPU sums in one run. It keeps them in the first-level cache, and long sums accurate.
pub const RUN_INPUTS: usize = 128;
/// Terms of a matrix product that a GPU sums in one run, which is one stage of its pipeline.
pub const DEPTH: u32 = 16;
/// At full precision, a GPU computes wider blocks than this on tensor cores.
pub const WIDEST_ON_FP32_UNITS: u32 = 32;
