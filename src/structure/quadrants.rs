//! Quad trees and quad graphs over an image.

use std::ops::Range;

use super::image::Image;
use super::regions::{Forest, RegionId};

/// Cuts an image into quadrants, and those again, down to its pixels.
pub(super) struct Quadrants<'a> {
    pub image: Image,
    pub columns: &'a [u32],
    /// Whether quadrants are paired both ways, side by side and one above the other, and the two mixed.
    pub is_graph: bool,
    /// The most channels under one sum.
    pub factors: usize,
}

impl Quadrants<'_> {
    pub fn grow(&self, forest: &mut Forest) {
        self.region(forest, 0..self.image.height as usize, 0..self.image.width as usize);
        forest.finish_tree();
    }

    /// An odd side splits unevenly, so no dummy is needed. The recursion is only log2 of a side deep.
    fn region(&self, forest: &mut Forest, ys: Range<usize>, xs: Range<usize>) -> RegionId {
        if ys.len() * xs.len() == 1 {
            let channels = self.image.channels as usize;
            let columns =
                &self.columns[(ys.start * self.image.width as usize + xs.start) * channels..][..channels];
            let leaves: Vec<RegionId> = columns.iter().map(|&column| forest.independent(&[column])).collect();
            return if let [leaf] = leaves[..] { leaf } else { forest.join(leaves, self.factors) };
        }
        let mut parts = Vec::new();
        for ys in halves(ys) {
            parts.extend(halves(xs.clone()).map(|xs| self.region(forest, ys.clone(), xs)));
        }
        let [a, b, c, d] = parts[..] else { return forest.split(parts) };
        let rows = vec![forest.split(vec![a, b]), forest.split(vec![c, d])];
        if !self.is_graph {
            return forest.split(rows);
        }
        let columns = vec![forest.split(vec![a, c]), forest.split(vec![b, d])];
        forest.mix([rows, columns])
    }
}

/// The halves of a range that are not empty.
fn halves(range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let middle = range.start + range.len().div_ceil(2);
    [range.start..middle, middle..range.end].into_iter().filter(|half| !half.is_empty())
}
