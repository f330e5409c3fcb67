//! Measures layers against the limits without making their blocks, which would take memory.

use std::iter::repeat_n;

use super::graph::{Kind, Totals, check_width};
use super::headroom::{BLOCK_BYTES, LINK_BYTES};
use super::layer::{Layer, LayerId, Product};
use super::shape::{BlockShape, Contents, GridShape, LayerShape, Operation};
use crate::base::error::{Result, ensure};
use crate::base::limits::MAX_BLOCKS;
use crate::base::memory;
use crate::leaf::{Leaf, Variable};

/// A layer's grid, and the size of the model up to and including it. Positions and links are counted exactly. Nodes
/// and parameters are counted as if every block were its layer's narrowest, so the graph checks them again.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct SizeBound {
    grid: GridShape,
    narrowest: usize,
    positions: usize,
    /// Those that are made, as opposed to reused.
    blocks: usize,
    totals: Totals,
}

impl SizeBound {
    /// Of a layer that gets no blocks.
    pub fn skipping(earlier: &[Self]) -> Self {
        Self {
            grid: GridShape::default(),
            narrowest: usize::MAX,
            ..earlier.last().copied().unwrap_or_default()
        }
    }

    /// Of the next layer, whose arguments are checked.
    pub fn of(layer: &Layer, earlier: &[Self], variables: &[Variable], factors_above: usize) -> Result<Self> {
        let mut bound = Self::skipping(earlier);
        let shape = LayerShape::of(layer, |id| earlier[id as usize].grid, variables, factors_above);
        let measured = shape.and_then(|shape| bound.measure(shape, earlier, variables));
        measured.map(|()| bound).map_err(|error| error.within(layer.label(earlier.len())))
    }

    /// Refuses to lower the layers so far unless there is room for their grids, blocks and links.
    pub fn ensure_room(&self) -> Result<()> {
        memory::ensure_room(
            self.positions.max(self.blocks) * BLOCK_BYTES + self.totals.links * LINK_BYTES,
            "the blocks",
        )
    }

    fn measure(
        &mut self,
        LayerShape { grid, contents }: LayerShape,
        earlier: &[Self],
        variables: &[Variable],
    ) -> Result<()> {
        (self.grid, self.positions) = (grid, self.positions.saturating_add(grid.positions()));
        ensure!(
            self.positions <= MAX_BLOCKS,
            Structure,
            "the model would be too large: more than {MAX_BLOCKS} blocks"
        );
        let narrowest = |&id: &LayerId| earlier[id as usize].narrowest;
        self.narrowest = match contents {
            Contents::Leaves { columns, components } => {
                let mut widths = columns.iter().map(|&column| {
                    self.add(
                        1,
                        BlockShape::leaves(column as usize, variables[column as usize], components),
                        0,
                    )
                });
                widths.try_fold(usize::MAX, |least, width| width.map(|width| least.min(width)))?
            }
            Contents::Combined { operation, inputs, window } => {
                // Links are counted first, which bounds the time that the widths take.
                self.add_links(grid.positions(), inputs.len().saturating_mul(window.positions()))?;
                let widths = inputs.iter().flat_map(|id| repeat_n(narrowest(id), window.positions()));
                let block = if let Operation::Product(Product::Auto | Product::Reduce) = operation {
                    // Inputs whose narrowest blocks differ may still be equally wide at every position.
                    BlockShape { kind: Kind::Reduce, width: widths.max().unwrap_or(0) }
                } else {
                    operation.block(widths)?
                };
                self.add(grid.positions(), block, 0)?
            }
            Contents::ClassRoot { input, column } => {
                let (classes, sum) = (earlier[input as usize].grid.decomps, Operation::Sum { width: 1 });
                let indicator = Kind::Leaf { column, leaf: Leaf::Indicator { first: 0 } };
                self.add(classes, BlockShape { kind: indicator, width: 1 }, 0)?;
                self.add(classes, sum.block(repeat_n(narrowest(&input), 1))?, 1)?;
                self.add(classes, BlockShape { kind: Kind::Reduce, width: 1 }, 2)?;
                self.add(1, sum.block(repeat_n(1, classes))?, classes)?
            }
            Contents::Permuted { input, .. } => {
                let dummies = (grid.scopes - earlier[input as usize].grid.scopes) * grid.decomps;
                self.add(dummies, BlockShape { kind: Kind::Dummy, width: narrowest(&input) }, 0)?
            }
            Contents::Stacked { inputs } => inputs.iter().map(narrowest).min().unwrap_or(0),
            Contents::Selected { blocks } => {
                blocks.iter().map(|block| narrowest(&block.layer)).min().unwrap_or(0)
            }
        };
        Ok(())
    }

    /// Counts so many new blocks, each with so many more children, and returns their width.
    fn add(
        &mut self,
        blocks: usize,
        BlockShape { kind, width }: BlockShape,
        children: usize,
    ) -> Result<usize> {
        check_width(width)?;
        self.blocks = self.blocks.saturating_add(blocks);
        let (totals, nodes) = (&mut self.totals, blocks.saturating_mul(width));
        totals.nodes = totals.nodes.saturating_add(nodes);
        totals.parameters =
            totals.parameters.saturating_add(nodes.saturating_mul(kind.parameters_per_node()));
        self.add_links(blocks, children).map(|()| width)
    }

    fn add_links(&mut self, blocks: usize, children: usize) -> Result<()> {
        self.totals.links = self.totals.links.saturating_add(blocks.saturating_mul(children));
        self.totals.check()
    }
}
