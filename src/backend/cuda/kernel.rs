//! The entry points of `kernels/kernels.cu`.

use super::records::{LANES, WARP};

macro_rules! kernels {
    ($($variant:ident: $name:literal, $threads:expr;)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub(super) enum Kernel {
            $($variant),+
        }

        impl Kernel {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn name(self) -> &'static str {
                [$($name),+][self as usize]
            }

            pub fn threads(self) -> u32 {
                [$($threads),+][self as usize]
            }
        }
    };
}

kernels! {
    LoadCells: "load_cells", LANES;
    Leaves: "leaves", LANES;
    RangeLeaves: "range_leaves", LANES;
    Parts: "parts", LANES;
    SumsNarrow: "sums_narrow", LANES;
    Sums16: "sums_16", LANES;
    Sums32: "sums_32", LANES;
    Sums64: "sums_64", LANES;
    SumsTensor16: "sums_tensor_16", LANES;
    SumsTensor32: "sums_tensor_32", LANES;
    SumsTensor64: "sums_tensor_64", LANES;
    MaximaNarrow: "maxima_narrow", LANES;
    Maxima32: "maxima_32", LANES;
    Report: "report", LANES;
    BoundFlowUnderflow: "bound_flow_underflow", LANES;
    ReadLeafPosterior: "read_leaf_posterior", LANES;
    ReadMoments: "read_moments", LANES;
    ReadConditionals: "read_conditionals", LANES;
    StartPaths: "start_paths", LANES;
    TraceSums: "trace_sums", LANES;
    TraceParts: "trace_parts", LANES;
    TraceLeaves: "trace_leaves", LANES;
    CheckFlows: "check_flows", LANES;
    NormalizeRows: "normalize_rows", LANES;
    CountsNarrow: "counts_narrow", LANES;
    CountsSmall: "counts_small", WARP;
    Counts16: "counts_16", LANES;
    Counts32: "counts_32", LANES;
    Counts64: "counts_64", LANES;
    CountsTensor16: "counts_tensor_16", LANES;
    CountsTensor32: "counts_tensor_32", LANES;
    CountsTensor64: "counts_tensor_64", LANES;
    CountsLeaves: "counts_leaves", LANES;
    FlushCounts: "flush_counts", LANES;
    MarginalFlowSums: "marginal_flow_sums", LANES;
    MarginalFlowParts: "marginal_flow_parts", 1;
    UpdateWeights: "update_weights", LANES;
    UpdateLeaves: "update_leaves", WARP;
}

/// A kernel, and the consecutive records that it works through.
#[derive(Clone, Copy)]
pub(super) struct Launch {
    pub kernel: Kernel,
    pub first: u32,
    pub count: usize,
}

/// A record that awaits its launch. Records of one stage do not depend on each other.
pub(super) struct Staged<T> {
    pub stage: usize,
    pub kernel: Kernel,
    pub record: T,
}

/// Appends records to `all` in the order of their stages, and returns a launch for each kernel of each stage.
pub(super) fn group<T>(mut staged: Vec<Staged<T>>, all: &mut Vec<T>) -> Vec<Launch> {
    let key = |own: &Staged<T>| (own.stage, own.kernel);
    staged.sort_by_key(key);
    let mut first = all.len();
    let launches = staged.chunk_by(|a, b| key(a) == key(b)).map(|alike| {
        first += alike.len();
        Launch { kernel: alike[0].kernel, first: (first - alike.len()) as u32, count: alike.len() }
    });
    let launches = launches.collect();
    all.extend(staged.into_iter().map(|own| own.record));
    launches
}

/// The nodes in the matrix tile for a sum of this width.
pub(super) fn tile_nodes(width: u32) -> u32 {
    width.next_power_of_two().clamp(16, 64)
}

/// Of the kernels for tiles of 16, 32 and 64 nodes, the one for a sum of this width.
pub(super) fn for_width(kernels: [Kernel; 3], width: u32) -> Kernel {
    kernels[(tile_nodes(width) / 16).ilog2() as usize]
}

/// Whether a sum is wide enough for tensor cores to gain.
pub(super) fn suits_tensor_cores(inputs: usize, nodes: u32) -> bool {
    inputs >= 32 && nodes >= 16
}
