//! A generous estimate of the ordinary allocations that go with a graph.

use super::graph::{Graph, Totals};
use crate::base::error::Result;
use crate::base::memory::Headroom;

/// A block and its step in a plan, in lists that grow by doubling.
pub(crate) const BLOCK_BYTES: usize = 512;
pub(crate) const LINK_BYTES: usize = 32;
/// The few numbers that an update or a random start keeps about a node.
const NODE_BYTES: usize = 32;

impl Graph {
    /// What an entry point holds while it works on this graph.
    pub fn probe_headroom(&self) -> Result<Headroom> {
        Headroom::probe(self.headroom_bytes())
    }

    /// The same for a query, which must allocate nothing once it is warm, and so cannot probe.
    pub fn assume_headroom(&self) -> Headroom {
        Headroom::assume(self.headroom_bytes())
    }

    fn headroom_bytes(&self) -> usize {
        let Totals { links, nodes, .. } = self.totals;
        self.blocks.len() * BLOCK_BYTES + links * LINK_BYTES + nodes * NODE_BYTES
    }
}
