//! Random balanced binary trees, as in RAT-SPN (Peharz et al., UAI 2019).

use rand::seq::SliceRandom;

use super::regions::{Forest, RegionId};
use crate::base::random::Rng;

pub(super) fn grow(forest: &mut Forest, columns: &[u32], depth: Option<u32>, rng: &mut Rng) {
    let mut order = columns.to_vec();
    order.shuffle(rng);
    halve(forest, &order, depth.unwrap_or(u32::MAX));
    forest.finish_tree();
}

/// An odd count splits unevenly, so no dummy is needed. The recursion is only log2 of the count deep.
fn halve(forest: &mut Forest, columns: &[u32], splits: u32) -> RegionId {
    if columns.len() == 1 || splits == 0 {
        return forest.independent(columns);
    }
    let (left, right) = columns.split_at(columns.len().div_ceil(2));
    let parts = vec![halve(forest, left, splits - 1), halve(forest, right, splits - 1)];
    forest.split(parts)
}
