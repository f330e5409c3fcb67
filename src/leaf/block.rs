//! What every family computes in f64, one node and one cell at a time.

use bytemuck::{Pod, Zeroable};

use super::range::ValueRange;
use crate::base::random::Rng;

/// A block of leaves over one variable, with its parameters. `p_k` is the distribution of node `k`.
pub(crate) trait LeafBlock {
    /// `ln p_k(cell)`, for a cell in the variable's domain.
    fn log_density(&self, node: usize, cell: f64) -> f64;

    /// `ln Σ weight(x) p_k(x)` over the values `x` in a range, or the log of that integral.
    fn log_mass(&self, node: usize, range: ValueRange) -> f64;

    /// All but `variance_bound`, which depends on the column's other blocks.
    fn summary(&self, node: usize) -> LeafSummary;

    fn sample(&self, node: usize, rng: &mut Rng) -> f64;

    /// `out[x] += Σ_k posterior[k] p_k(x)`, for each value `x` of a finite variable.
    fn add_mixture(&self, posterior: &[f64], out: &mut [f64]);

    /// Adds one cell, which this much flow brought to a node, to the block's sufficient statistics. `counts` and
    /// `moments` are laid out like the block's weights and components.
    fn observe(&self, node: usize, cell: f64, flow: f64, counts: &mut [f64], moments: &mut [Moments]);
}

/// What queries need to know of one leaf's distribution, whatever its family.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct LeafSummary {
    pub mean: f64,
    pub variance: f64,
    /// `variance + (greatest mean - least mean)²` over its column's leaves: the most that a unit of flow through
    /// this leaf can add to the column's variance.
    pub variance_bound: f64,
    pub mode: f64,
    pub log_mode_density: f64,
}

/// A parametric leaf's sufficient statistics: the sums of `flow * d^k`, with `d` measured from its current mean so
/// that a column's offset cannot cancel its variance.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Moments {
    pub flow: f64,
    pub first: f64,
    pub second: f64,
}

impl Moments {
    pub fn add(&mut self, flow: f64, distance: f64) {
        self.flow += flow;
        self.first += flow * distance;
        self.second += flow * distance * distance;
    }
}
