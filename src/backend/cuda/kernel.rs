//! The entry points of `kernels/kernels.cu`.

use super::tables::{LANES, WARP};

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
    AddHidden: "add_hidden", LANES;
    ReadShares: "read_shares", LANES;
    ReadMoments: "read_moments", LANES;
    ReadConditionals: "read_conditionals", LANES;
    StartPaths: "start_paths", LANES;
    TraceSums: "trace_sums", LANES;
    TraceParts: "trace_parts", LANES;
    TraceLeaves: "trace_leaves", LANES;
    CheckFlows: "check_flows", LANES;
    WeighRows: "weigh_rows", LANES;
    TallyNarrow: "tally_narrow", LANES;
    TallySmall: "tally_small", WARP;
    Tally16: "tally_16", LANES;
    Tally32: "tally_32", LANES;
    Tally64: "tally_64", LANES;
    TallyTensor16: "tally_tensor_16", LANES;
    TallyTensor32: "tally_tensor_32", LANES;
    TallyTensor64: "tally_tensor_64", LANES;
    TallyLeaves: "tally_leaves", LANES;
    SettleCounts: "settle_counts", LANES;
    PriorSums: "prior_sums", LANES;
    PriorParts: "prior_parts", 1;
    UpdateWeights: "update_weights", LANES;
    UpdateLeaves: "update_leaves", WARP;
}

/// A kernel's share of a table: consecutive records.
#[derive(Clone, Copy)]
pub(super) struct Launch {
    pub kernel: Kernel,
    pub first: u32,
    pub count: usize,
}

/// Appends records to a table in the order of their stages, and returns a launch for each kernel of
/// each stage.
pub(super) fn group<T>(mut records: Vec<(usize, Kernel, T)>, table: &mut Vec<T>) -> Vec<Launch> {
    records.sort_by_key(|&(stage, kernel, _)| (stage, kernel));
    let mut first = table.len();
    let launches = records.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)).map(|alike| {
        first += alike.len();
        Launch { kernel: alike[0].1, first: (first - alike.len()) as u32, count: alike.len() }
    });
    let launches = launches.collect();
    table.extend(records.into_iter().map(|record| record.2));
    launches
}

/// The matrix tile for a sum of so many nodes: which of a family's three, and its nodes.
pub(super) fn tile_for(nodes: u32) -> (usize, u32) {
    match nodes {
        ..=16 => (0, 16),
        17..=32 => (1, 32),
        _ => (2, 64),
    }
}

/// Whether a sum is wide enough for tensor cores to gain.
pub(super) fn suits_tensor_cores(inputs: usize, nodes: u32) -> bool {
    inputs >= 32 && nodes >= 16
}
