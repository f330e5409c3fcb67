//! How the answer about one row lies in memory. cbindgen gives the records to the CUDA kernels too.
//!
//! An answer is a run of 8-byte words, which the views here name. A backend declines a row by making its
//! `log_root`, or any log of a node, NaN. Unless stated otherwise, records are meaningless if `log_root` is `-inf`.

use bytemuck::{Pod, Zeroable};

/// What a backend finds for one observed cell.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct CellRatio {
    /// `p(the row's other cells) / p(row)`.
    pub ratio: f64,
    /// The most by which flushing can have lowered it.
    pub underflow_bound: f64,
}

/// `p(cell | the row's other cells)`, as a quotient. It takes the place of a [`CellRatio`] that has been checked,
/// and is meaningful in an impossible row too.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct CellConditional {
    pub log_numerator: f64,
    pub log_denominator: f64,
}

impl CellConditional {
    pub fn log_probability(self) -> f64 {
        self.log_numerator - self.log_denominator
    }
}

/// The moments of a missing cell, given its row's observed cells.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct CellMoments {
    pub mean: f64,
    pub variance: f64,
    /// The most by which flushing can have changed the variance.
    pub underflow_bound: f64,
}

/// What comes before the flows of a [`PosteriorAnswer`].
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct PosteriorHeader {
    pub log_root: f64,
    /// The most flow that flushing can have removed from any one column's leaves.
    pub underflow_bound: f64,
}

/// One node of a leaf block.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct LeafId {
    pub block: u32,
    pub node: u32,
}

/// In place of a weight's index, beyond the end of a path.
pub const NO_EDGE: u32 = 0xffff_ffff;

/// An answer with a record for each variable, after its [`log_root`].
pub(crate) struct CellAnswers<'a, T> {
    pub cells: &'a mut [T],
}

impl<'a, T: Pod> CellAnswers<'a, T> {
    pub fn words(variables: usize) -> usize {
        1 + variables * words_in::<T>()
    }

    #[inline(always)]
    pub fn new(words: &'a mut [f64]) -> Self {
        Self { cells: bytemuck::cast_slice_mut(&mut words[1..]) }
    }
}

/// The flow through each leaf of some columns, column after column and block after block.
pub(crate) struct PosteriorAnswer<'a> {
    pub header: &'a mut PosteriorHeader,
    pub flows: &'a mut [f64],
}

impl<'a> PosteriorAnswer<'a> {
    pub fn words(leaves: usize) -> usize {
        words_in::<PosteriorHeader>() + leaves
    }

    #[inline(always)]
    pub fn new(words: &'a mut [f64]) -> Self {
        let (header, flows) = words.split_at_mut(words_in::<PosteriorHeader>());
        Self { header: &mut bytemuck::cast_slice_mut(header)[0], flows }
    }
}

/// A path from the root that takes all factors of a product and one input of a sum.
pub(crate) struct PathAnswer<'a> {
    pub log_root: &'a mut f64,
    /// Where it ends, for each variable.
    pub leaves: &'a mut [LeafId],
    /// The indices of the weights on the way, as far as there is room, and then [`NO_EDGE`].
    pub edges: &'a mut [u32],
}

impl<'a> PathAnswer<'a> {
    pub fn words(variables: usize, edges: usize) -> usize {
        1 + variables * words_in::<LeafId>() + words_in_slice::<u32>(edges)
    }

    #[inline(always)]
    pub fn new(words: &'a mut [f64], variables: usize) -> Self {
        let (log_root, rest) = words.split_first_mut().expect("an answer starts with the root");
        let (leaves, edges) = rest.split_at_mut(variables * words_in::<LeafId>());
        Self { log_root, leaves: bytemuck::cast_slice_mut(leaves), edges: bytemuck::cast_slice_mut(edges) }
    }
}

/// The log of the root's value, which starts every answer but that about nodes.
#[inline(always)]
pub(crate) fn log_root(words: &[f64]) -> f64 {
    words[0]
}

const fn words_in<T>() -> usize {
    words_in_slice::<T>(1)
}

const fn words_in_slice<T>(len: usize) -> usize {
    (len * size_of::<T>()).div_ceil(size_of::<f64>())
}
