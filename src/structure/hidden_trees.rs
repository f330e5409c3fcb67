//! Trees over the variables with a hidden state at each: hidden Chow-Liu trees (Liu and Van den Broeck,
//! NeurIPS 2021) and chains, which are hidden Markov models.

use super::dependence::Dependence;
use super::regions::{Forest, RegionId};
use crate::base::threads::ThreadPool;

/// Columns that a thread compares at a time.
const GROUP: usize = 128;

/// Each variable's neighbours, by their places in a list of columns.
pub(super) struct Tree(Vec<Vec<usize>>);

/// A possible edge of the tree, with its mutual information.
struct Link {
    column: usize,
    partner: usize,
    strength: f64,
}

impl Tree {
    pub fn chain(variables: usize) -> Self {
        let mut tree = Self(vec![Vec::new(); variables]);
        (1..variables).for_each(|column| tree.link(column - 1, column));
        tree
    }

    /// The spanning tree of greatest dependence, by Prim's algorithm, which stores no matrix of pairs.
    pub fn chow_liu(
        dependence: &Dependence,
        variables: usize,
        pool: &mut ThreadPool,
        may_go_on: &mut dyn FnMut() -> bool,
    ) -> Self {
        let mut tree = Self(vec![Vec::new(); variables]);
        // Each column that is still outside, with its strongest link into the tree.
        let mut outside: Vec<_> =
            (1..variables).map(|column| Link { column, partner: 0, strength: f64::NEG_INFINITY }).collect();
        let (mut newest, cost) = (0, dependence.cost());
        while !outside.is_empty() && may_go_on() {
            let threads = &mut vec![(); pool.threads_for(outside.len() * cost)];
            pool.for_each(threads, outside.chunks_mut(GROUP), |(), group| {
                for Link { column, partner, strength: strongest } in group {
                    let strength = dependence.between(*column, newest);
                    if strength > *strongest {
                        (*partner, *strongest) = (newest, strength);
                    }
                }
            });
            let best =
                (0..outside.len()).max_by(|&a, &b| outside[a].strength.total_cmp(&outside[b].strength));
            let Link { column, partner, .. } = outside.swap_remove(best.unwrap_or(0));
            tree.link(column, partner);
            newest = column;
        }
        outside.into_iter().for_each(|Link { column, partner, .. }| tree.link(column, partner));
        tree
    }

    fn link(&mut self, a: usize, b: usize) {
        self.0[a].push(b);
        self.0[b].push(a);
    }

    /// Adds the tree's regions, with at most `factors` parts to a split. Peeling leaves off roots it at its
    /// centre, which makes it as shallow as it can be.
    pub fn grow(&self, forest: &mut Forest, columns: &[u32], factors: usize) {
        let mut degrees: Vec<usize> = self.0.iter().map(Vec::len).collect();
        let mut order: Vec<usize> = (0..degrees.len()).filter(|&column| degrees[column] <= 1).collect();
        let mut regions: Vec<Option<RegionId>> = vec![None; degrees.len()];
        for next in 0..degrees.len() {
            let column = order[next];
            let mut parts = vec![forest.independent(&[columns[column]])];
            for &neighbour in &self.0[column] {
                parts.extend(regions[neighbour]);
                degrees[neighbour] -= 1;
                if degrees[neighbour] == 1 && regions[neighbour].is_none() {
                    order.push(neighbour);
                }
            }
            regions[column] = Some(forest.join(parts, factors));
        }
        forest.finish_tree();
    }
}
