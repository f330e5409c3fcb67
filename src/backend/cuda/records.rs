//! What the host tells the kernels. cbindgen turns this file into `kernels/common/records.cuh`.
//!
//! The block buffer is laid out as `[tile, slot, lane]`. A stored block takes a slot for its exponents, one for its
//! underflow bounds, and one for each node's mantissas. Its *place* is the number of the first.

use std::ffi::c_void;

use bytemuck::{NoUninit, Pod, Zeroable};

use crate::leaf::histogram::BellPoint;
use crate::leaf::{Component, LeafSummary, Moments};

/// Rows in a tile. Most kernels give each one a thread.
pub const LANES: u32 = 128;
/// Stages of a matrix product that are in shared memory at once.
pub const STAGES: u32 = 3;
/// Nodes that a thread holds in registers while a block is rescaled, outside matrix products.
pub const HELD_NODES: u32 = 32;
/// The most threads in a thread block whose threads share rows.
pub const MAX_ROW_THREADS: u32 = 256;
/// Threads that update up to `WARP` nodes' weights.
pub const UPDATE_THREADS: u32 = 256;
/// Columns of the caller's table that one thread reads.
pub const LOADED_COLUMNS: u32 = 8;
/// The widest sum that is computed without a matrix tile.
pub const NARROW: u32 = 4;
/// Nodes that a warp takes side by side.
pub const WARP: u32 = 32;
/// No place.
pub const NOWHERE: u32 = 0xffff_ffff;

/// A leaf's family. The kernels switch on it with no default, in `kernels/common/families.cuh`.
#[derive(Clone, Copy, NoUninit, Zeroable)]
#[repr(u32)]
pub enum Family {
    Indicator = 0,
    Categorical,
    Binomial,
    Poisson,
    Gaussian,
}

/// A stored block, or the product of two.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Term {
    /// `NOWHERE` for a plain block.
    pub left: u32,
    pub right: u32,
    /// Node `(a, b)` is `left[a] * right[b]`. A pairwise product has one `a`, and takes `left[b]`.
    pub is_pairwise: u32,
    pub a_count: u32,
    pub b_count: u32,
}

/// `out[n] += Σ term[a, b] * weights[a, b, n]`. With other strides, the same sum runs downward.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Summand {
    pub term: Term,
    pub weights: u32,
    pub a_stride: u32,
    pub b_stride: u32,
    pub n_stride: u32,
}

/// Node `first + a * a_stride + b * b_stride` of a block.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Walk {
    pub first: u32,
    pub a_stride: u32,
    pub b_stride: u32,
}

/// `out[to(a, b)] += left[from_left(a, b)] * right[from_right(a, b)]`: all that has no weights.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Part {
    pub term: Term,
    pub from_left: Walk,
    pub from_right: Walk,
    pub to: Walk,
}

/// A leaf block.
#[derive(Clone, Copy, NoUninit, Zeroable)]
#[repr(C)]
pub struct Factor {
    pub column: u32,
    pub family: Family,
    /// Its first weight or component; for an indicator, the value of its first node.
    pub first: u32,
    pub block: u32,
    pub first_leaf: u32,
}

/// A step that holds one of a column's leaf blocks.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Source {
    pub place: u32,
    pub width: u32,
    pub first_leaf: u32,
    /// How many leaves come before its block's: those of earlier columns, and of its column's earlier blocks.
    pub offset: u32,
}

/// Where a result is stored, after an element-wise product with the block at `times`, if any.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Target {
    pub place: u32,
    pub times: u32,
}

/// A block to compute from consecutive summands, parts or factors.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Job {
    pub first: u32,
    pub count: u32,
    pub width: u32,
    /// A bound on the total weight, or the number, of the products that add up in one node.
    pub fan_in: u32,
    /// Whether it takes a gradient one step down.
    pub passes_down: u32,
    pub target: Target,
    /// The other factor's gradient, below a pairwise product; else its place is `NOWHERE`.
    pub other_target: Target,
}

/// A rectangle of one summand's weights, or some nodes of one leaf block, whose flows are to be summed.
#[derive(Clone, Copy, NoUninit, Zeroable)]
#[repr(C)]
pub struct Patch {
    pub term: Term,
    pub gradient: u32,
    /// The slot of what turns the term's values times the gradient into flows.
    pub flow_factor: u32,
    pub width: u32,
    /// For a summand, only `first` is used.
    pub parameters: Factor,
    pub first_input: u32,
    pub first_node: u32,
}

/// Up to `WARP` nodes of a block that has parameters.
#[derive(Clone, Copy, NoUninit, Zeroable)]
#[repr(C)]
pub struct UpdateJob {
    /// For a sum, only `first` is used.
    pub parameters: Factor,
    pub inputs: u32,
    pub width: u32,
    pub first_node: u32,
    /// Its part of `Pass::readers`.
    pub first_reader: u32,
    pub readers: u32,
    /// Where a histogram's points start in `Pass::bell`; `NOWHERE` for any other block.
    pub first_bell: u32,
}

/// A block whose logs are wanted, and where they start in an answer.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Output {
    pub place: u32,
    pub width: u32,
    pub first: u32,
}

/// A variable's domain, and what training knows of its scale.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Column {
    pub low: f64,
    pub high: f64,
    pub is_whole: u64,
    pub mean: f64,
    pub deviation: f64,
    pub least_deviation: f64,
    pub local_variance_fraction: f64,
}

/// A row of the chunk: its row of the table, and its weight relative to the chunk's unit.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct RowRef {
    pub row: u32,
    pub weight: f32,
}

/// What the kernels find out about a row.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct RowStatus {
    pub is_invalid: u32,
    pub has_untrusted_flows: u32,
    /// The row's weight over the root's significand; zero for a row that adds no statistics.
    pub gain: f32,
    /// The root's value is its significand times `2^exponent`.
    pub exponent: i32,
    /// How many weights its path has listed.
    pub edges: u32,
    /// The most flow that flushing can have removed from any one column.
    pub flow_underflow_bound: f32,
}

/// The type of a table's cells.
#[derive(Clone, Copy, Default)]
#[repr(u32)]
pub enum CellType {
    #[default]
    F32,
    F64,
    U8,
    I32,
    I64,
}

/// The M step's rule.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Update {
    pub step: f64,
    pub pseudocount: f64,
    pub sparsity: f64,
    pub rows: f64,
    pub bell_weight: f64,
    pub blends_moments: bool,
    pub needs_marginal_flows: bool,
    pub is_pseudocount_chosen: bool,
}

/// What a query asks for beyond the two passes.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Query {
    pub summaries: *const LeafSummary,
    /// By column, with where each column's start.
    pub sources: *const Source,
    pub source_starts: *const u32,
    /// The `Source::offset` of the first leaf in a posterior's answer.
    pub first_offset: u32,
    /// How many slots a step's gradient lies beyond its values.
    pub gradient_offset: u32,
    /// The numbers in a row of ranges; 0 if the table holds cells.
    pub range_len: u64,
    /// Null if values have no weights.
    pub weight_starts: *const u64,
    pub key: u64,
    /// The number of the chunk's first row.
    pub first_row: u64,
    pub has_end_weights: bool,
    pub has_values: bool,
    pub has_modes: bool,
    pub maximises: bool,
}

/// The first argument of every kernel. The second is the launch's first record.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Pass {
    pub columns: *const Column,
    pub weights: *mut f32,
    pub components: *mut Component,
    pub num_columns: u32,
    pub num_weights: u32,

    pub jobs: *const Job,
    pub summands: *const Summand,
    pub parts: *const Part,
    pub factors: *const Factor,
    pub outputs: *const Output,
    pub patches: *const Patch,
    pub update_jobs: *const UpdateJob,
    /// The places of the gradients of the steps that read each block.
    pub readers: *const u32,
    pub bell: *const BellPoint,
    pub root: u32,
    /// See `Request::needs_only_flows`.
    pub needs_only_flows: bool,

    /// The rows of a thread block whose threads share rows.
    pub block_rows: u32,
    /// The thread blocks among which a sum's nodes are divided.
    pub node_tiles: u32,
    /// The tiles whose statistics one thread block sums.
    pub slice_tiles: u32,

    /// Slots per tile.
    pub slots: u32,
    pub tiles: u32,
    pub rows: u32,
    /// The words of one row's answer.
    pub answer_words: u32,
    pub cell_type: CellType,
    /// Row-major.
    pub table: *const c_void,
    pub row_refs: *const RowRef,
    /// `[tile, column, lane]`.
    pub cells: *mut f64,
    pub blocks: *mut f32,
    pub statuses: *mut RowStatus,
    pub results: *mut f64,

    /// The latest chunk's flow through each weight, in units of `flow_unit`.
    pub recent_counts: *mut f32,
    pub flow_unit: f64,
    /// The flows of earlier chunks, or null if there were none.
    pub counts: *mut f64,
    pub moments: *mut Moments,
    /// A number per slot: each node's flow with nothing observed.
    pub marginal_flows: *mut f32,
    pub update: Update,
    pub query: Query,
}
