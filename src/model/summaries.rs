//! The summaries of all a model's leaves.

use super::Model;
use crate::base::error::Result;
use crate::base::memory;
use crate::leaf::LeafSummary;

impl Model {
    /// One for every leaf, indexed as [`Block::leaves`](crate::circuit::Block::leaves) says.
    pub(crate) fn leaf_summaries(&self) -> Result<Vec<LeafSummary>> {
        let graph = self.graph();
        let mut summaries: Vec<LeafSummary> = memory::zeros(graph.totals.leaves, "the leaves")?;
        let mut mean_ranges = vec![f64::MAX..f64::MIN; self.variables().len()];
        for (block, column) in graph.leaf_blocks() {
            let (leaves, means) = (self.leaves(block), &mut mean_ranges[column]);
            for (node, summary) in summaries[block.leaves()].iter_mut().enumerate() {
                *summary = leaves.summary(node);
                *means = means.start.min(summary.mean)..means.end.max(summary.mean);
            }
        }
        for (block, column) in graph.leaf_blocks() {
            let greatest_distance = mean_ranges[column].end - mean_ranges[column].start;
            for summary in &mut summaries[block.leaves()] {
                summary.variance_bound = summary.variance + greatest_distance.powi(2);
            }
        }
        Ok(summaries)
    }
}
