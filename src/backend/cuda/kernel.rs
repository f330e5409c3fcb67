//! The entry points of `kernels/kernels.cu`.

use super::records::{LANES, MAX_ROW_THREADS, Pass, STAGES, UPDATE_THREADS, WARP};
use crate::numeric::bounds::DEPTH;

/// What a kernel's thread blocks look like.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    /// Kernels whose threads share rows may be given fewer.
    pub threads: u32,
    /// For a matrix product, its tile: rows by nodes for sums, and inputs by nodes for their statistics.
    pub lines: u32,
    pub nodes: u32,
}

impl Shape {
    const fn plain(threads: u32) -> Self {
        Self::tiled(0, 0, threads)
    }

    const fn tiled(lines: u32, nodes: u32, threads: u32) -> Self {
        Self { threads, lines, nodes }
    }

    /// The size of the ring of `Stage`s in `kernels/common/panels.cuh`.
    pub fn shared_bytes(self) -> u32 {
        let stage = DEPTH * (2 * self.lines + self.nodes + 1) * size_of::<f32>() as u32;
        if self.nodes == 0 { 0 } else { STAGES * stage }
    }
}

macro_rules! kernels {
    ($($variant:ident: $name:literal, $shape:expr;)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub(super) enum Kernel {
            $($variant),+
        }

        impl Kernel {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn name(self) -> &'static str {
                [$($name),+][self as usize]
            }

            pub fn shape(self) -> Shape {
                let all = const { &[$($shape),+] };
                all[self as usize]
            }
        }
    };
}

kernels! {
    LoadCells: "load_cells", Shape::plain(LANES);
    Leaves: "leaves", Shape::plain(MAX_ROW_THREADS);
    RangeLeaves: "range_leaves", Shape::plain(MAX_ROW_THREADS);
    Parts: "parts", Shape::plain(MAX_ROW_THREADS);
    RescaleSums: "rescale_sums", Shape::plain(MAX_ROW_THREADS);
    SumsNarrow: "sums_narrow", Shape::plain(LANES);
    MaximaNarrow: "maxima_narrow", Shape::plain(LANES);
    Report: "report", Shape::plain(LANES);
    BoundFlowUnderflow: "bound_flow_underflow", Shape::plain(LANES);
    ReadLeafPosterior: "read_leaf_posterior", Shape::plain(LANES);
    ReadMoments: "read_moments", Shape::plain(LANES);
    ReadConditionals: "read_conditionals", Shape::plain(LANES);
    StartPaths: "start_paths", Shape::plain(LANES);
    TraceSums: "trace_sums", Shape::plain(LANES);
    TraceParts: "trace_parts", Shape::plain(LANES);
    TraceLeaves: "trace_leaves", Shape::plain(LANES);
    CheckFlows: "check_flows", Shape::plain(LANES);
    NormalizeRows: "normalize_rows", Shape::plain(LANES);
    FindFlowFactors: "find_flow_factors", Shape::plain(LANES);
    CountsNarrow: "counts_narrow", Shape::plain(LANES);
    CountsLeaves: "counts_leaves", Shape::plain(LANES);
    FlushCounts: "flush_counts", Shape::plain(LANES);
    MarginalFlowSums: "marginal_flow_sums", Shape::plain(LANES);
    MarginalFlowParts: "marginal_flow_parts", Shape::plain(LANES);
    UpdateWeights: "update_weights", Shape::plain(UPDATE_THREADS);
    UpdateLeaves: "update_leaves", Shape::plain(WARP);
    Maxima128x32: "maxima_128x32", Shape::tiled(128, 32, 128);
    Sums128x16: "sums_128x16", Shape::tiled(128, 16, 128);
    Sums128x32: "sums_128x32", Shape::tiled(128, 32, 128);
    SumsSplit64x64: "sums_split_64x64", Shape::tiled(64, 64, 128);
    SumsSplit64x128: "sums_split_64x128", Shape::tiled(64, 128, 128);
    SumsSplit32x256: "sums_split_32x256", Shape::tiled(32, 256, 128);
    SumsFast128x32: "sums_fast_128x32", Shape::tiled(128, 32, 128);
    SumsFast64x64: "sums_fast_64x64", Shape::tiled(64, 64, 128);
    SumsFast64x128: "sums_fast_64x128", Shape::tiled(64, 128, 128);
    SumsFast32x256: "sums_fast_32x256", Shape::tiled(32, 256, 128);
    SumsFast64x256: "sums_fast_64x256", Shape::tiled(64, 256, 256);
    SumsFast128x256: "sums_fast_128x256", Shape::tiled(128, 256, 256);
    Counts32x32: "counts_32x32", Shape::tiled(32, 32, 32);
    Counts128x16: "counts_128x16", Shape::tiled(128, 16, 128);
    Counts128x32: "counts_128x32", Shape::tiled(128, 32, 128);
    CountsSplit64x64: "counts_split_64x64", Shape::tiled(64, 64, 128);
    CountsSplit64x128: "counts_split_64x128", Shape::tiled(64, 128, 128);
    CountsFast128x32: "counts_fast_128x32", Shape::tiled(128, 32, 128);
    CountsFast64x64: "counts_fast_64x64", Shape::tiled(64, 64, 128);
    CountsFast128x128: "counts_fast_128x128", Shape::tiled(128, 128, 256);
    CountsFast128x256: "counts_fast_128x256", Shape::tiled(128, 256, 256);
}

/// One run of a kernel.
#[derive(Clone, Copy)]
pub(super) struct Launch {
    pub kernel: Kernel,
    pub blocks: usize,
    pub threads: u32,
    pub pass: Pass,
    /// Its first record.
    pub first: u32,
}

impl Launch {
    pub fn new(kernel: Kernel, blocks: usize, pass: Pass, first: u32) -> Self {
        Self { kernel, blocks, threads: kernel.shape().threads, pass, first }
    }
}
