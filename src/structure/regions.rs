//! Trees and graphs of regions (sets of variables), and their lowering to layers.

use std::collections::{BTreeMap, VecDeque};

use super::options::Design;
use crate::base::error::Result;
use crate::circuit::{BlockRef, LayerId, Product};
use crate::leaf::Variable;
use crate::model::{Builder, Model};

/// What a variable adds to the grids in each binary tree: a leaf, a product, a sum and two selections.
pub(super) const BLOCKS_PER_LEAF: usize = 5;
/// A generous estimate of the memory that a leaf and the regions above it take.
pub(super) const BYTES_PER_LEAF: usize = 512;

pub(super) type RegionId = usize;

/// How a region's block is made from its parts. Regions are lowered in this order at each height.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    /// The leaves of one tree. Indicators come apart, since a sum must bring them to the common width.
    Leaf { tree: usize },
    /// An element-wise product of leaves.
    Independent,
    /// A product with sums over it.
    Split,
    /// A product that a mixture or the root sums over.
    Bare,
    /// Sums over several products.
    Mixture,
}

struct Region {
    role: Role,
    height: usize,
    /// A leaf's column, or any other region's parts.
    members: Vec<usize>,
}

/// Trees to be mixed at the root.
#[derive(Default)]
pub(super) struct Forest {
    regions: Vec<Region>,
    roots: Vec<RegionId>,
    trees: usize,
}

impl Forest {
    /// A region of the current tree whose variables are independent given its node.
    pub fn independent(&mut self, columns: &[u32]) -> RegionId {
        let role = Role::Leaf { tree: self.trees };
        let leaves: Vec<RegionId> =
            columns.iter().map(|&column| self.push(role, 0, vec![column as usize])).collect();
        if let [leaf] = leaves[..] { leaf } else { self.push(Role::Independent, 1, leaves) }
    }

    /// The union of disjoint regions.
    pub fn split(&mut self, parts: Vec<RegionId>) -> RegionId {
        self.push_above(Role::Split, parts)
    }

    /// A region that splits in two ways.
    pub fn mix(&mut self, splits: [Vec<RegionId>; 2]) -> RegionId {
        let products = splits.map(|parts| self.push_above(Role::Bare, parts));
        self.push_above(Role::Mixture, products.into())
    }

    /// Like [`Self::split`], by way of smaller unions if there are more than `factors` parts.
    pub fn join(&mut self, parts: Vec<RegionId>, factors: usize) -> RegionId {
        let mut parts = VecDeque::from(parts);
        while parts.len() > factors {
            // The first part is the region's own leaf, which stays at the top.
            let group = parts.drain(1..=factors.min(parts.len() - factors + 1)).collect();
            parts.push_back(self.split(group));
        }
        self.split(parts.into())
    }

    /// Takes the latest region as a tree's root. The model's root stands in for its sums.
    pub fn finish_tree(&mut self) {
        self.trees += 1;
        if let Some(mixture) = self.regions.pop_if(|root| root.role == Role::Mixture) {
            return self.roots.extend(mixture.members);
        }
        let root = self.regions.len() - 1;
        if self.regions[root].role == Role::Split {
            self.regions[root].role = Role::Bare;
        }
        self.roots.push(root);
    }

    fn push_above(&mut self, role: Role, parts: Vec<RegionId>) -> RegionId {
        let height = parts.iter().map(|&part| self.regions[part].height + 1).max().unwrap_or(0);
        self.push(role, height, parts)
    }

    fn push(&mut self, role: Role, height: usize, members: Vec<usize>) -> RegionId {
        self.regions.push(Region { role, height, members });
        self.regions.len() - 1
    }

    /// Makes one layer of each kind for all the regions that are alike.
    pub fn lower(
        &self,
        variables: &[Variable],
        Design { width, product, .. }: Design,
        class_column: Option<u32>,
        seed: u64,
    ) -> Result<Model> {
        let mut groups: BTreeMap<_, Vec<RegionId>> = BTreeMap::new();
        for (id, Region { role, height, members }) in self.regions.iter().enumerate() {
            let has_fixed_width =
                matches!(role, Role::Leaf { .. }) && variables[members[0]].fixed_width().is_some();
            groups.entry((*height, *role, members.len() as u32, has_fixed_width)).or_default().push(id);
        }

        let mut builder = Builder::new(variables, seed)?;
        let mut blocks = vec![BlockRef { layer: 0, index: 0 }; self.regions.len()];
        for ((_, role, factors, has_fixed_width), group) in groups {
            let members = group.iter().flat_map(|&id| self.regions[id].members.iter().copied());
            let mut layer: LayerId = if let Role::Leaf { .. } = role {
                builder.leaves(&members.map(|column| column as u32).collect::<Vec<_>>(), width)?
            } else if role == Role::Mixture {
                let side =
                    |side| members.clone().skip(side).step_by(2).map(|part| blocks[part]).collect::<Vec<_>>();
                let products = [builder.selection(&side(0), 1)?, builder.selection(&side(1), 1)?];
                builder.mixture(&products, width)?
            } else {
                let parts = builder.selection(&members.map(|part| blocks[part]).collect::<Vec<_>>(), 1)?;
                if role == Role::Independent || product == Product::Reduce {
                    builder.reduce_product(parts, factors)?
                } else {
                    builder.permute_product(parts, factors)?
                }
            };
            if role == Role::Split || has_fixed_width {
                layer = builder.sum(layer, width)?;
            }
            (0..).zip(group).for_each(|(index, id)| blocks[id] = BlockRef { layer, index });
        }

        let tops: Vec<BlockRef> = self.roots.iter().map(|&root| blocks[root]).collect();
        let trees = builder.selection(&tops, tops.len() as u32)?;
        let root = match class_column {
            None => builder.root_sum(trees)?,
            Some(column) => {
                let classes = variables[column as usize].num_values().unwrap_or(0);
                let all = BlockRef { layer: builder.merge_decomps(trees, 1)?, index: 0 };
                let per_class = builder.selection(&vec![all; classes as usize], classes)?;
                builder.class_root(per_class, column)?
            }
        };
        builder.build(root)
    }
}
