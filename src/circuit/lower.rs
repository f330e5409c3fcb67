//! Turns layers into blocks, checking that their grids and widths fit together.

use std::fmt;
use std::ops::Range;

use rand::seq::SliceRandom;

use super::{BlockId, BlockRef, Graph, Kind, Layer, LayerId, Product, padding};
use crate::base::error::{Result, ensure, error};
use crate::base::random::{self, Purpose};
use crate::leaf::{Leaf, Variable};

/// A layer's blocks.
#[derive(Debug, Default)]
pub(crate) struct Grid {
    pub scopes: usize,
    pub decomps: usize,
    /// Row-major over `[scope, decomposition]`.
    pub blocks: Vec<BlockId>,
    /// The layer's stretch of [`Graph::parameterized`].
    pub parameterized: Range<usize>,
}

impl Grid {
    pub fn at(&self, scope: usize, decomp: usize) -> BlockId {
        self.blocks[scope * self.decomps + decomp]
    }

    pub fn is_empty(&self) -> bool {
        self.blocks.is_empty()
    }
}

impl fmt::Display for Grid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}, {}]", self.scopes, self.decomps)
    }
}

/// The layers lowered so far.
#[derive(Debug, Default)]
pub(crate) struct Lowering {
    pub graph: Graph,
    pub grids: Vec<Grid>,
}

impl Lowering {
    /// Gives the next layer an empty grid.
    pub fn skip(&mut self) {
        self.grids.push(Grid::default());
    }

    /// Lowers the next layer, whose outline is within the limits, or changes nothing. A random decomposition
    /// is fixed in `layer`, and is padded to `factors_above` scopes.
    pub fn add(
        &mut self,
        layer: &mut Layer,
        variables: &[Variable],
        factors_above: usize,
        seed: u64,
    ) -> Result<()> {
        let id = self.grids.len();
        let graph = &mut self.graph;
        let (first_block, first_owner, totals) =
            (graph.blocks.len(), graph.parameterized.len(), graph.totals);
        let mut factory = BlockFactory { graph, grids: &self.grids };
        let grid = factory.lower(layer, variables, factors_above, seed).and_then(|grid| {
            // A class root's prior, in its last block, comes before its other parameters.
            let made = first_block..graph.blocks.len();
            let (shown, inner): (Vec<_>, Vec<_>) = made.partition(|&block| block >= grid.blocks[0]);
            shown.into_iter().chain(inner).try_for_each(|block| graph.allot_parameters(block))?;
            Ok(Grid { parameterized: first_owner..graph.parameterized.len(), ..grid })
        });
        match grid {
            Ok(grid) => {
                self.grids.push(grid);
                Ok(())
            }
            Err(error) => {
                graph.blocks.truncate(first_block);
                graph.parameterized.truncate(first_owner);
                graph.totals = totals;
                Err(error.within(layer.label(id)))
            }
        }
    }
}

/// Makes the blocks of one layer.
struct BlockFactory<'a> {
    graph: &'a mut Graph,
    grids: &'a [Grid],
}

impl<'a> BlockFactory<'a> {
    fn lower(
        &mut self,
        layer: &mut Layer,
        variables: &[Variable],
        factors_above: usize,
        seed: u64,
    ) -> Result<Grid> {
        match *layer {
            Layer::Leaves { ref columns, num_components } => {
                self.fill(columns.len(), 1, |factory, scope, _| {
                    let column = columns[scope] as usize;
                    factory.leaves(column, variables[column], num_components as usize)
                })
            }
            Layer::Decompositions { input, num_decomps, ref mut permutations } => self.decompositions(
                self.input(input),
                num_decomps as usize,
                permutations,
                factors_above,
                seed,
            ),
            Layer::PermuteProduct { input, num_factors } => {
                self.adjacent_products(self.input(input), num_factors as usize, Product::Permute)
            }
            Layer::ReduceProduct { input, num_factors } => {
                self.adjacent_products(self.input(input), num_factors as usize, Product::Reduce)
            }
            Layer::Sum { input, num_sums } => {
                self.across(&[input], |factory, blocks| factory.sum(blocks, num_sums as usize))
            }
            Layer::MergeDecomps { input, num_decomps } => self.merge(input, num_decomps as usize),
            Layer::RootSum { input } => {
                let blocks = self.single_scope(input)?;
                self.fill(1, 1, |factory, _, _| factory.sum(blocks.to_vec(), 1))
            }
            Layer::ClassRoot { input, class_column } => {
                self.class_root(input, class_column as usize, variables[class_column as usize])
            }
            Layer::Stack { ref inputs } => self.stack(inputs),
            Layer::Product { ref inputs, product } => {
                self.across(inputs, |factory, blocks| factory.product(blocks, product))
            }
            Layer::Mixture { ref inputs, num_sums } => {
                self.across(inputs, |factory, blocks| factory.sum(blocks, num_sums as usize))
            }
            Layer::Selection { ref blocks, num_decomps } => self.selection(blocks, num_decomps as usize),
        }
    }

    fn decompositions(
        &mut self,
        input: &Grid,
        decomps: usize,
        permutations: &mut Option<Vec<u32>>,
        padded: usize,
        seed: u64,
    ) -> Result<Grid> {
        ensure!(
            input.decomps == 1,
            Structure,
            "its input must have one decomposition, but is a {input} grid"
        );
        let scopes = input.scopes;
        let positions = padding::positions(scopes, padded)?;
        let permutations = permutations.get_or_insert_with(|| {
            let mut rng = random::stream(seed, Purpose::Decompositions, self.grids.len());
            let mut orders: Vec<u32> = (0..decomps).flat_map(|_| 0..scopes as u32).collect();
            orders.chunks_mut(scopes).for_each(|order| order.shuffle(&mut rng));
            orders
        });
        check_permutations(permutations, decomps, Some(scopes))?;
        let widest = input.blocks.iter().map(|&block| self.graph[block].width).max().unwrap_or(1);
        self.fill(padded, decomps, |factory, position, decomp| match positions[position] {
            Some(rank) => Ok(input.blocks[permutations[decomp * scopes + rank] as usize]),
            None => factory.push(Kind::Dummy, Vec::new(), widest),
        })
    }

    fn adjacent_products(&mut self, input: &Grid, factors: usize, product: Product) -> Result<Grid> {
        ensure!(
            input.scopes.is_multiple_of(factors),
            Structure,
            "its input's {} scopes do not divide into groups of {factors}; a decompositions layer would pad them",
            input.scopes
        );
        self.fill(input.scopes / factors, input.decomps, |factory, scope, decomp| {
            factory.product(
                (0..factors).map(|factor| input.at(scope * factors + factor, decomp)).collect(),
                product,
            )
        })
    }

    fn merge(&mut self, input: LayerId, decomps: usize) -> Result<Grid> {
        let blocks = self.single_scope(input)?;
        let count = blocks.len();
        ensure!(
            count.is_multiple_of(decomps),
            Structure,
            "{count} decompositions do not merge evenly into {decomps}"
        );
        let group = count / decomps;
        self.fill(1, decomps, |factory, _, decomp| {
            let parts = &blocks[decomp * group..][..group];
            factory.push(Kind::Concat, parts.to_vec(), factory.graph.total_width(parts))
        })
    }

    /// Every class gets blocks of its own, and so its own exponent: their values lie far apart.
    fn class_root(&mut self, input: LayerId, column: usize, variable: Variable) -> Result<Grid> {
        let classes = self.single_scope(input)?;
        ensure!(
            variable.num_values() == Some(classes.len() as u32),
            Structure,
            "class column {column} must be discrete with a value for each of the input's {} decompositions, \
             but is {variable:?}",
            classes.len()
        );
        let mut joints = Vec::with_capacity(classes.len());
        for (first, &class) in (0..).zip(classes) {
            let is_class =
                self.push(Kind::Leaf { column, leaf: Leaf::Indicator { first } }, Vec::new(), 1)?;
            let given_class = self.sum(vec![class], 1)?;
            joints.push(self.product(vec![is_class, given_class], Product::Reduce)?);
        }
        self.fill(1, 1, |factory, _, _| factory.sum(joints.clone(), 1))
    }

    fn stack(&mut self, inputs: &[LayerId]) -> Result<Grid> {
        let first = self.input(inputs[0]);
        let mut sources = Vec::new();
        for &id in inputs {
            let grid = self.input(id);
            ensure!(
                grid.scopes == first.scopes,
                Structure,
                "its inputs must have equal scope counts, but layer {} is a {first} grid and layer {id} is {grid}",
                inputs[0]
            );
            sources.extend((0..grid.decomps).map(|decomp| (grid, decomp)));
        }
        self.fill(first.scopes, sources.len(), |_, scope, decomp| {
            Ok(sources[decomp].0.at(scope, sources[decomp].1))
        })
    }

    /// A block made from the inputs' blocks at each grid position.
    fn across(
        &mut self,
        inputs: &[LayerId],
        make: impl Fn(&mut Self, Vec<BlockId>) -> Result<BlockId>,
    ) -> Result<Grid> {
        let first = self.input(inputs[0]);
        for &id in inputs {
            let grid = self.input(id);
            ensure!(
                (grid.scopes, grid.decomps) == (first.scopes, first.decomps),
                Structure,
                "its inputs must have one grid shape, but layer {} is {first} and layer {id} is {grid}",
                inputs[0]
            );
        }
        self.fill(first.scopes, first.decomps, |factory, scope, decomp| {
            let blocks = inputs.iter().map(|&id| factory.input(id).at(scope, decomp)).collect();
            make(factory, blocks)
        })
    }

    fn selection(&mut self, blocks: &[BlockRef], decomps: usize) -> Result<Grid> {
        let count = blocks.len();
        ensure!(
            count.is_multiple_of(decomps),
            Structure,
            "{count} blocks do not fill {decomps} decompositions"
        );
        self.fill(count / decomps, decomps, |factory, scope, decomp| {
            let BlockRef { layer, index } = blocks[scope * decomps + decomp];
            let block = factory.input(layer).blocks.get(index as usize);
            block.copied().ok_or_else(|| error!(Structure, "layer {layer} has no block {index}"))
        })
    }

    fn leaves(&mut self, column: usize, variable: Variable, components: usize) -> Result<BlockId> {
        self.push(
            Kind::Leaf { column, leaf: variable.leaf() },
            Vec::new(),
            variable.fixed_width().unwrap_or(components),
        )
    }

    fn product(&mut self, factors: Vec<BlockId>, product: Product) -> Result<BlockId> {
        let widths = factors.iter().map(|&factor| self.graph[factor].width);
        let first = self.graph[factors[0]].width;
        match (product, widths.clone().find(|&width| width != first)) {
            (Product::Reduce | Product::Auto, None) => self.push(Kind::Reduce, factors, first),
            (Product::Reduce, Some(other)) => {
                Err(error!(Structure, "its factors must be equally wide, but have {first} and {other} nodes"))
            }
            _ => {
                let width = widths.fold(1, usize::saturating_mul);
                self.push(Kind::Permute, factors, width)
            }
        }
    }

    fn sum(&mut self, children: Vec<BlockId>, width: usize) -> Result<BlockId> {
        // Saturating keeps the parameter count, which is refused later, from overflowing first.
        let inputs = self.graph.total_width(&children).min(u32::MAX as usize);
        self.push(Kind::Sum { inputs }, children, width)
    }

    fn push(&mut self, kind: Kind, children: Vec<BlockId>, width: usize) -> Result<BlockId> {
        self.graph.push(kind, children, width, self.grids.len() as LayerId)
    }

    fn input(&self, layer: LayerId) -> &'a Grid {
        &self.grids[layer as usize]
    }

    fn single_scope(&self, layer: LayerId) -> Result<&'a [BlockId]> {
        let grid = self.input(layer);
        ensure!(
            grid.scopes == 1,
            Structure,
            "its input must have one scope, but layer {layer} is a {grid} grid; multiply the scopes together first"
        );
        Ok(&grid.blocks)
    }

    fn fill(
        &mut self,
        scopes: usize,
        decomps: usize,
        mut block: impl FnMut(&mut Self, usize, usize) -> Result<BlockId>,
    ) -> Result<Grid> {
        let blocks = self.graph.positions(scopes * decomps)?.map(|i| block(self, i / decomps, i % decomps));
        Ok(Grid { scopes, decomps, blocks: blocks.collect::<Result<_>>()?, parameterized: 0..0 })
    }
}

/// Checks that `permutations` is `decomps` orderings of the input's scopes, however many those are.
pub(crate) fn check_permutations(permutations: &[u32], decomps: usize, scopes: Option<usize>) -> Result<()> {
    let len = permutations.len();
    let scopes = scopes.unwrap_or(len / decomps).max(1);
    ensure!(
        len == decomps * scopes,
        Argument,
        "permutations has {len} entries, not {decomps} rows that each order the input's {scopes} scopes"
    );
    for (row, order) in permutations.chunks(scopes).enumerate() {
        let mut seen = vec![false; scopes];
        for &scope in order {
            let is_new = seen.get_mut(scope as usize).is_some_and(|seen| !std::mem::replace(seen, true));
            ensure!(
                is_new,
                Argument,
                "row {row} of permutations must list 0 to {} once each, but has {scope}",
                scopes - 1
            );
        }
    }
    Ok(())
}
