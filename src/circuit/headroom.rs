//! Generous estimates of the ordinary allocations that go with a graph.

use super::Graph;
use crate::base::error::Result;
use crate::base::memory::{self, Headroom};

/// A block and its step in a plan, in lists that grow by doubling.
const BLOCK_BYTES: usize = 512;
const LINK_BYTES: usize = 32;
/// The few numbers that an update, a random start or the plain path notes about a node.
const NODE_BYTES: usize = 32;

impl Graph {
    /// Room for any work's plans and notes.
    pub fn spare(&self) -> Result<Headroom> {
        let spare = self.spare_if_needed();
        memory::ensure_spare().map(|()| spare)
    }

    /// For a query, which allocates nothing once it is warm, and until then [asks](memory::ensure_spare) as it goes.
    pub fn spare_if_needed(&self) -> Headroom {
        let (blocks, totals) = (self.blocks.len(), &self.totals);
        Headroom::new(blocks * BLOCK_BYTES + totals.links * LINK_BYTES + totals.nodes * NODE_BYTES)
    }

    /// The numbers of a new grid's positions, if there is room for a block at each and for the lists to move.
    pub(super) fn positions(&self, count: usize) -> Result<std::ops::Range<usize>> {
        memory::ensure_room((self.blocks.len() + count) * BLOCK_BYTES, "the blocks").map(|()| 0..count)
    }
}
