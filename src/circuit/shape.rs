//! What each kind of layer makes of its inputs' grids. Measuring a layer and lowering it both read this.

use std::fmt;

use super::graph::Kind;
use super::layer::{BlockRef, Layer, LayerId, Product};
use crate::base::error::{Result, ensure, error};
use crate::leaf::Variable;

/// The size of a grid of blocks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct GridShape {
    pub scopes: usize,
    pub decomps: usize,
}

impl GridShape {
    pub const SINGLE: Self = Self { scopes: 1, decomps: 1 };

    pub fn positions(self) -> usize {
        self.scopes.saturating_mul(self.decomps)
    }
}

impl fmt::Display for GridShape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}, {}]", self.scopes, self.decomps)
    }
}

/// A layer's grid, and what stands at each of its positions.
pub(super) struct LayerShape<'a> {
    pub grid: GridShape,
    pub contents: Contents<'a>,
}

pub(super) enum Contents<'a> {
    /// A leaf block for each column.
    Leaves {
        columns: &'a [u32],
        components: usize,
    },
    /// At `[s, d]`, a new block over the `s`th group of `window.scopes` scopes and the `d`th group of `window.decomps`
    /// decompositions, in each input.
    Combined {
        operation: Operation,
        inputs: &'a [LayerId],
        window: GridShape,
    },
    /// `Σ_c prior[c] × [column = c] × (a sum over the input's block c)`.
    ClassRoot {
        input: LayerId,
        column: usize,
    },
    /// The input's blocks in the order of each permutation, with dummies at the remaining positions.
    Permuted {
        input: LayerId,
        permutations: Option<&'a [u32]>,
    },
    /// The inputs' blocks, one input's decompositions after another's.
    Stacked {
        inputs: &'a [LayerId],
    },
    Selected {
        blocks: &'a [BlockRef],
    },
}

/// How a new block combines its children.
#[derive(Clone, Copy)]
pub(super) enum Operation {
    Product(Product),
    Concat,
    Sum { width: usize },
}

/// A block, apart from which children it has.
pub(super) struct BlockShape {
    pub kind: Kind,
    pub width: usize,
}

impl Operation {
    /// The block over children of these widths, of which there is at least one.
    pub fn block(self, widths: impl Iterator<Item = usize> + Clone) -> Result<BlockShape> {
        let first = widths.clone().next().expect("a block has a child");
        let total = || widths.clone().fold(0, usize::saturating_add);
        Ok(match self {
            Self::Product(product) => match (product, widths.clone().find(|&width| width != first)) {
                (Product::Reduce | Product::Auto, None) => BlockShape { kind: Kind::Reduce, width: first },
                (Product::Reduce, Some(other)) => {
                    return Err(error!(
                        Structure,
                        "its factors must be equally wide, but have {first} and {other} nodes"
                    ));
                }
                (Product::Permute, _) | (Product::Auto, Some(_)) => {
                    BlockShape { kind: Kind::Permute, width: widths.fold(1, usize::saturating_mul) }
                }
            },
            Self::Concat => BlockShape { kind: Kind::Concat, width: total() },
            // Saturating keeps the parameter count, which is refused later, from overflowing first.
            Self::Sum { width } => {
                BlockShape { kind: Kind::Sum { inputs: total().min(u32::MAX as usize) }, width }
            }
        })
    }
}

impl BlockShape {
    pub fn leaves(column: usize, variable: Variable, components: usize) -> Self {
        Self {
            kind: Kind::Leaf { column, leaf: variable.leaf() },
            width: variable.fixed_width().unwrap_or(components),
        }
    }
}

impl<'a> LayerShape<'a> {
    /// Refuses a layer, whose arguments are checked, unless it fits the grids that `grid_of` gives its inputs. A
    /// decompositions layer is padded to `factors_above` scopes.
    pub fn of(
        layer: &'a Layer,
        grid_of: impl Fn(LayerId) -> GridShape,
        variables: &[Variable],
        factors_above: usize,
    ) -> Result<Self> {
        let one = std::slice::from_ref;
        let sum = |width: u32| Operation::Sum { width: width as usize };
        let shape = |scopes, decomps, contents| Ok(Self { grid: GridShape { scopes, decomps }, contents });
        let combined = |operation, inputs: &'a [LayerId], window: GridShape| {
            let input = common_grid(inputs, &grid_of)?;
            shape(
                input.scopes / window.scopes,
                input.decomps / window.decomps,
                Contents::Combined { operation, inputs, window },
            )
        };
        let adjacent_product = |input: &'a LayerId, factors: u32, product| {
            let (scopes, factors) = (grid_of(*input).scopes, factors as usize);
            ensure!(
                scopes.is_multiple_of(factors),
                Structure,
                "its input's {scopes} scopes do not divide into groups of {factors}; a decompositions layer would pad them"
            );
            combined(Operation::Product(product), one(input), GridShape { scopes: factors, decomps: 1 })
        };
        match *layer {
            Layer::Leaves { ref columns, num_components } => {
                shape(columns.len(), 1, Contents::Leaves { columns, components: num_components as usize })
            }
            Layer::Decompositions { input, num_decomps, ref permutations } => {
                check_paddable(grid_of(input), factors_above)?;
                let permutations = permutations.as_deref();
                shape(factors_above, num_decomps as usize, Contents::Permuted { input, permutations })
            }
            Layer::PermuteProduct { ref input, num_factors } => {
                adjacent_product(input, num_factors, Product::Permute)
            }
            Layer::ReduceProduct { ref input, num_factors } => {
                adjacent_product(input, num_factors, Product::Reduce)
            }
            Layer::Product { ref inputs, product } => {
                combined(Operation::Product(product), inputs, GridShape::SINGLE)
            }
            Layer::Sum { ref input, num_sums } => combined(sum(num_sums), one(input), GridShape::SINGLE),
            Layer::Mixture { ref inputs, num_sums } => combined(sum(num_sums), inputs, GridShape::SINGLE),
            Layer::RootSum { ref input } => combined(sum(1), one(input), single_scope(*input, &grid_of)?),
            Layer::MergeDecomps { ref input, num_decomps } => {
                let (count, decomps) = (single_scope(*input, &grid_of)?.decomps, num_decomps as usize);
                ensure!(
                    count.is_multiple_of(decomps),
                    Structure,
                    "{count} decompositions do not merge evenly into {decomps}"
                );
                combined(Operation::Concat, one(input), GridShape { scopes: 1, decomps: count / decomps })
            }
            Layer::ClassRoot { input, class_column } => {
                let (classes, column) = (single_scope(input, &grid_of)?.decomps, class_column as usize);
                ensure!(
                    variables[column].num_values() == Some(classes as u32),
                    Structure,
                    "class column {column} must be discrete with a value for each of the input's {classes} \
                     decompositions, but is {:?}",
                    variables[column]
                );
                shape(1, 1, Contents::ClassRoot { input, column })
            }
            Layer::Stack { ref inputs } => {
                let (first, mut decomps) = (grid_of(inputs[0]), 0usize);
                for (&id, grid) in inputs.iter().map(|id| (id, grid_of(*id))) {
                    ensure!(
                        grid.scopes == first.scopes,
                        Structure,
                        "its inputs must have equal scope counts, but layer {} is a {first} grid and layer {id} is {grid}",
                        inputs[0]
                    );
                    decomps = decomps.saturating_add(grid.decomps);
                }
                shape(first.scopes, decomps, Contents::Stacked { inputs })
            }
            Layer::Selection { ref blocks, num_decomps } => {
                let (count, decomps) = (blocks.len(), num_decomps as usize);
                ensure!(
                    count.is_multiple_of(decomps),
                    Structure,
                    "{count} blocks do not fill {decomps} decompositions"
                );
                for &BlockRef { layer, index } in blocks {
                    ensure!(
                        (index as usize) < grid_of(layer).positions(),
                        Structure,
                        "layer {layer} has no block {index}"
                    );
                }
                shape(count / decomps, decomps, Contents::Selected { blocks })
            }
        }
    }
}

fn common_grid(inputs: &[LayerId], grid_of: impl Fn(LayerId) -> GridShape) -> Result<GridShape> {
    let first = grid_of(inputs[0]);
    for (&id, grid) in inputs.iter().map(|id| (id, grid_of(*id))) {
        ensure!(
            grid == first,
            Structure,
            "its inputs must have one grid shape, but layer {} is {first} and layer {id} is {grid}",
            inputs[0]
        );
    }
    Ok(first)
}

fn single_scope(layer: LayerId, grid_of: impl Fn(LayerId) -> GridShape) -> Result<GridShape> {
    let grid = grid_of(layer);
    ensure!(
        grid.scopes == 1,
        Structure,
        "its input must have one scope, but layer {layer} is a {grid} grid; multiply the scopes together first"
    );
    Ok(grid)
}

fn check_paddable(input: GridShape, padded: usize) -> Result<()> {
    ensure!(input.decomps == 1, Structure, "its input must have one decomposition, but is a {input} grid");
    let scopes = input.scopes;
    ensure!(
        padded >= scopes,
        Structure,
        "its input has {scopes} scopes, but the products above it join only {padded}; \
         they need {} times as many factors, such as {} more product layer(s) of 2",
        scopes.div_ceil(padded),
        scopes.div_ceil(padded).next_power_of_two().ilog2()
    );
    Ok(())
}
