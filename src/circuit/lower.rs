//! Turns layers into blocks.

use std::ops::Range;

use super::decompositions::{self, check_permutations, random_permutations};
use super::graph::{BlockId, Graph, Kind};
use super::layer::{BlockRef, Layer, LayerId, Product};
use super::shape::{BlockShape, Contents, GridShape, LayerShape, Operation};
use crate::base::error::Result;
use crate::leaf::{Leaf, Variable};

/// A layer's blocks.
#[derive(Debug, Default)]
pub(crate) struct Grid {
    pub shape: GridShape,
    /// `[scope, decomposition]`.
    pub blocks: Vec<BlockId>,
    /// The layer's part of [`Graph::parameterized`].
    pub parameterized: Range<usize>,
}

impl Grid {
    pub fn at(&self, scope: usize, decomp: usize) -> BlockId {
        self.blocks[scope * self.shape.decomps + decomp]
    }

    pub fn is_empty(&self) -> bool {
        self.blocks.is_empty()
    }
}

/// The layers lowered so far.
#[derive(Debug, Default)]
pub(super) struct Lowering {
    pub graph: Graph,
    pub grids: Vec<Grid>,
}

impl Lowering {
    /// Gives the next layer an empty grid.
    pub fn skip(&mut self) {
        self.grids.push(Grid::default());
    }

    /// Lowers the next layer, which has been measured, or changes nothing. A random decomposition is fixed in
    /// `layer`, and is padded to `factors_above` scopes.
    pub fn add(
        &mut self,
        layer: &mut Layer,
        variables: &[Variable],
        factors_above: usize,
        seed: u64,
    ) -> Result<()> {
        let (id, grids, graph) = (self.grids.len(), &self.grids, &mut self.graph);
        if let Layer::Decompositions { input, num_decomps, permutations: permutations @ None } = layer {
            let scopes = grids[*input as usize].shape.scopes;
            *permutations = Some(random_permutations(scopes, *num_decomps as usize, seed, id));
        }
        let (first_block, first_parameterized, totals) =
            (graph.blocks.len(), graph.parameterized.len(), graph.totals);
        let mut lower = || {
            let shape = LayerShape::of(layer, |id| grids[id as usize].shape, variables, factors_above)?;
            let blocks = BlockFactory { graph, grids }.blocks(&shape, variables)?;
            // A class root's prior, in its last block, comes before its other parameters.
            let (in_grid, inner): (Vec<_>, Vec<_>) =
                (first_block..graph.blocks.len()).partition(|&block| block >= blocks[0]);
            in_grid.into_iter().chain(inner).try_for_each(|block| graph.allot_parameters(block))?;
            Ok(Grid {
                shape: shape.grid,
                blocks,
                parameterized: first_parameterized..graph.parameterized.len(),
            })
        };
        let lowered: Result<Grid> = lower();
        if lowered.is_err() {
            graph.blocks.truncate(first_block);
            graph.parameterized.truncate(first_parameterized);
            graph.totals = totals;
        }
        self.grids.push(lowered.map_err(|error| error.within(layer.label(id)))?);
        Ok(())
    }
}

/// Makes the blocks of one layer.
struct BlockFactory<'a> {
    graph: &'a mut Graph,
    grids: &'a [Grid],
}

impl<'a> BlockFactory<'a> {
    /// The block at each position of the layer's grid.
    fn blocks(&mut self, shape: &LayerShape, variables: &[Variable]) -> Result<Vec<BlockId>> {
        let (grids, GridShape { scopes, decomps }) = (self.grids, shape.grid);
        let grid = move |layer: LayerId| &grids[layer as usize];
        let positions = (0..scopes * decomps).map(|position| (position / decomps, position % decomps));
        match shape.contents {
            Contents::Leaves { columns, components } => {
                let columns = columns.iter().map(|&column| column as usize);
                columns
                    .map(|column| {
                        self.push(BlockShape::leaves(column, variables[column], components), Vec::new())
                    })
                    .collect()
            }
            Contents::Combined { operation, inputs, window } => {
                let combine = |(scope, decomp)| {
                    let mut children = Vec::with_capacity(inputs.len() * window.positions());
                    for &input in inputs {
                        for scope in scope * window.scopes..(scope + 1) * window.scopes {
                            children.extend(
                                (0..window.decomps)
                                    .map(|d| grid(input).at(scope, decomp * window.decomps + d)),
                            );
                        }
                    }
                    self.combine(operation, children)
                };
                positions.map(combine).collect()
            }
            Contents::ClassRoot { input, column } => Ok(vec![self.class_root(&grid(input).blocks, column)?]),
            Contents::Permuted { input, permutations } => {
                let (blocks, permutations) =
                    (&grid(input).blocks, permutations.expect("random ones have been drawn"));
                check_permutations(permutations, decomps, Some(blocks.len()))?;
                let ranks = decompositions::positions(blocks.len(), scopes);
                let widest = blocks.iter().map(|&block| self.graph[block].width).max().unwrap_or(1);
                let block_at = |(scope, decomp): (usize, usize)| match ranks[scope] {
                    Some(rank) => Ok(blocks[permutations[decomp * blocks.len() + rank] as usize]),
                    None => self.push(BlockShape { kind: Kind::Dummy, width: widest }, Vec::new()),
                };
                positions.map(block_at).collect()
            }
            Contents::Stacked { inputs } => {
                let of_scope = |scope| {
                    let inputs = inputs.iter().map(move |&input| grid(input));
                    inputs.flat_map(move |input| {
                        (0..input.shape.decomps).map(move |decomp| input.at(scope, decomp))
                    })
                };
                Ok((0..scopes).flat_map(of_scope).collect())
            }
            Contents::Selected { blocks } => Ok(blocks
                .iter()
                .map(|&BlockRef { layer, index }| grid(layer).blocks[index as usize])
                .collect()),
        }
    }

    /// Every class gets blocks of its own, and so its own exponent: their values lie far apart.
    fn class_root(&mut self, classes: &[BlockId], column: usize) -> Result<BlockId> {
        let (mut joints, sum) = (Vec::with_capacity(classes.len()), Operation::Sum { width: 1 });
        for (first, &class) in (0..).zip(classes) {
            let indicator = Kind::Leaf { column, leaf: Leaf::Indicator { first } };
            let is_class = self.push(BlockShape { kind: indicator, width: 1 }, Vec::new())?;
            let given_class = self.combine(sum, vec![class])?;
            joints.push(self.combine(Operation::Product(Product::Reduce), vec![is_class, given_class])?);
        }
        self.combine(sum, joints)
    }

    fn combine(&mut self, operation: Operation, children: Vec<BlockId>) -> Result<BlockId> {
        let shape = operation.block(children.iter().map(|&child| self.graph[child].width))?;
        self.push(shape, children)
    }

    fn push(&mut self, shape: BlockShape, children: Vec<BlockId>) -> Result<BlockId> {
        self.graph.push(shape.kind, children, shape.width, self.grids.len() as LayerId)
    }
}
