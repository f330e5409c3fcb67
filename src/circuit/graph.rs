//! Blocks, their links, and where their parameters are stored.

use std::ops::{Index, Range};

use super::LayerId;
use crate::base::error::{Result, ensure};
use crate::base::limits::{MAX_LINKS, MAX_NODES, MAX_PARAMETERS, MAX_WIDTH};
use crate::leaf::{Leaf, Parametric};

/// A block's place in its graph. Children come before their parents.
pub(crate) type BlockId = usize;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Kind {
    Leaf {
        column: usize,
        leaf: Leaf,
    },
    /// Nodes of value 1, over no variable.
    Dummy,
    Permute,
    Reduce,
    /// The children's nodes, one after another.
    Concat,
    /// `[input, node]` weights over the concatenation of the children.
    Sum {
        inputs: usize,
    },
}

impl Kind {
    /// How many numbers users set and read for each node.
    pub(super) fn parameters_per_node(self) -> usize {
        match self {
            Self::Leaf { leaf, .. } => leaf.parameters_per_node(),
            Self::Sum { inputs } => inputs,
            Self::Dummy | Self::Permute | Self::Reduce | Self::Concat => 0,
        }
    }
}

/// A group of nodes with one scope.
#[derive(Debug)]
pub(crate) struct Block {
    pub kind: Kind,
    pub children: Vec<BlockId>,
    pub width: usize,
    /// The layer that made the block.
    pub layer: LayerId,
    /// How many nodes the earlier blocks have.
    first_node: usize,
    /// How many of those are leaves.
    pub first_leaf: usize,
    first_parameter: usize,
}

/// Where a block's parameters are.
pub(crate) enum Storage {
    None,
    /// `[input, node]`. Each node's weights sum to 1.
    Weights(Range<usize>),
    /// One component per node.
    Components(Range<usize>),
}

/// What a block of parametric leaves models.
#[derive(Clone, Copy)]
pub(crate) struct ParametricColumn {
    pub column: usize,
    pub family: Parametric,
}

impl Block {
    /// The block's place in an array with an entry for every node of the graph.
    pub fn nodes(&self) -> Range<usize> {
        self.first_node..self.first_node + self.width
    }

    pub fn storage(&self) -> Storage {
        let span = |len: usize| self.first_parameter..self.first_parameter + len;
        match self.kind {
            Kind::Sum { inputs } | Kind::Leaf { leaf: Leaf::Categorical { values: inputs }, .. } => {
                Storage::Weights(span(inputs * self.width))
            }
            Kind::Leaf { leaf: Leaf::Parametric(_), .. } => Storage::Components(span(self.width)),
            Kind::Leaf { leaf: Leaf::Indicator { .. }, .. }
            | Kind::Dummy
            | Kind::Permute
            | Kind::Reduce
            | Kind::Concat => Storage::None,
        }
    }

    /// The block's range of the weights or of the components, whichever it has.
    pub fn parameters(&self) -> Range<usize> {
        match self.storage() {
            Storage::Weights(range) | Storage::Components(range) => range,
            Storage::None => 0..0,
        }
    }

    /// The children whose scopes add up to the block's: all of a product's, or any one of a sum's.
    pub fn scope_parts(&self) -> &[BlockId] {
        match self.kind {
            Kind::Sum { .. } | Kind::Concat => &self.children[..1],
            Kind::Leaf { .. } | Kind::Dummy | Kind::Permute | Kind::Reduce => &self.children,
        }
    }

    /// The column of a leaf block.
    pub fn column(&self) -> Option<usize> {
        if let Kind::Leaf { column, .. } = self.kind { Some(column) } else { None }
    }

    /// A leaf block's place in an array with an entry for every leaf of the graph.
    pub fn leaves(&self) -> Range<usize> {
        self.first_leaf..self.first_leaf + self.width
    }

    /// `None` unless it is a block of parametric leaves.
    pub fn parametric(&self) -> Option<ParametricColumn> {
        let Kind::Leaf { column, leaf } = self.kind else { return None };
        Some(ParametricColumn { column, family: leaf.parametric()? })
    }

    /// How many numbers users set and read for this block.
    pub fn num_parameters(&self) -> usize {
        self.width * self.kind.parameters_per_node()
    }
}

/// Running totals over a graph.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Totals {
    pub nodes: usize,
    pub leaves: usize,
    pub links: usize,
    pub weights: usize,
    pub components: usize,
    pub parameters: usize,
}

impl Totals {
    pub(super) fn check(&self) -> Result<()> {
        let counts = [
            (self.nodes, MAX_NODES, "nodes"),
            (self.links, MAX_LINKS, "links"),
            (self.parameters, MAX_PARAMETERS, "parameters"),
        ];
        for (count, limit, what) in counts {
            ensure!(count <= limit, Structure, "the model would be too large: more than {limit} {what}");
        }
        Ok(())
    }
}

pub(super) fn check_width(width: usize) -> Result<()> {
    ensure!(width <= MAX_WIDTH, Structure, "a block would be too large: more than {MAX_WIDTH} nodes");
    Ok(())
}

#[derive(Debug, Default)]
pub(crate) struct Graph {
    pub blocks: Vec<Block>,
    /// The blocks that have parameters, in the order of their storage.
    pub parameterized: Vec<BlockId>,
    pub totals: Totals,
}

impl Index<BlockId> for Graph {
    type Output = Block;

    #[inline]
    fn index(&self, block: BlockId) -> &Block {
        &self.blocks[block]
    }
}

impl Graph {
    /// The blocks that have parameters, in the order of their storage.
    pub fn parameterized_blocks(&self) -> impl Iterator<Item = &Block> + Send {
        self.parameterized.iter().map(|&id| &self[id])
    }

    /// Each leaf block with its column.
    pub fn leaf_blocks(&self) -> impl Iterator<Item = (&Block, usize)> + Clone {
        self.blocks.iter().filter_map(|block| Some((block, block.column()?)))
    }

    pub fn total_width(&self, blocks: &[BlockId]) -> usize {
        blocks.iter().map(|&block| self[block].width).sum()
    }

    pub fn num_parameters(&self, blocks: &[BlockId]) -> usize {
        blocks.iter().map(|&block| self[block].num_parameters()).sum()
    }

    /// Adds a block, if the graph then stays within the limits.
    pub(super) fn push(
        &mut self,
        kind: Kind,
        children: Vec<BlockId>,
        width: usize,
        layer: LayerId,
    ) -> Result<BlockId> {
        check_width(width)?;
        let (first_node, first_leaf) = (self.totals.nodes, self.totals.leaves);
        self.totals.nodes += width;
        self.totals.leaves += if let Kind::Leaf { .. } = kind { width } else { 0 };
        self.totals.links += children.len();
        self.totals.check()?;
        self.blocks.push(Block { kind, children, width, layer, first_node, first_leaf, first_parameter: 0 });
        Ok(self.blocks.len() - 1)
    }

    /// Gives a block the next range of parameter storage, if it needs any.
    pub(super) fn allot_parameters(&mut self, id: BlockId) -> Result<()> {
        let block = &mut self.blocks[id];
        let (used, len) = match block.storage() {
            Storage::None => return Ok(()),
            Storage::Weights(range) => (&mut self.totals.weights, range.len()),
            Storage::Components(range) => (&mut self.totals.components, range.len()),
        };
        block.first_parameter = *used;
        *used += len;
        self.totals.parameters += block.num_parameters();
        self.totals.check()?;
        self.parameterized.push(id);
        Ok(())
    }
}
