//! Layers as users describe them and as model files store them.

use serde::{Deserialize, Serialize};

use crate::base::error::{Result, ensure};
use crate::leaf::Variable;

/// A layer's number: 0 for the first one added, and so on.
pub type LayerId = u32;

/// How a product combines the nodes of its factors.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Product {
    /// In a product layer, `Reduce` where the factors are equally wide and `Permute` elsewhere. In a
    /// ready-made structure, whichever suits its width.
    #[default]
    Auto,
    /// Every combination of one node from each factor, the first factor being the most significant digit.
    Permute,
    /// Node by node.
    Reduce,
}

/// One block of an earlier layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BlockRef {
    /// The layer.
    pub layer: LayerId,
    /// The block's place in that layer's grid: `scope * decompositions + decomposition`.
    pub index: u32,
}

/// A grid of `[scopes, decompositions]` blocks of nodes. `docs/layers.md` gives the mathematics.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
#[expect(missing_docs, reason = "each variant explains its fields")]
#[non_exhaustive]
pub enum Layer {
    /// One block of `num_components` leaves per column; an indicator has one per value instead.
    Leaves { columns: Vec<u32>, num_components: u32 },
    /// `num_decomps` orderings of the input's scopes, padded with dummies to suit the products above.
    /// `permutations` lists the orderings one after another; if it is `None`, they are random.
    Decompositions { input: LayerId, num_decomps: u32, permutations: Option<Vec<u32>> },
    /// The outer product of every `num_factors` adjacent scopes.
    PermuteProduct { input: LayerId, num_factors: u32 },
    /// The element-wise product of every `num_factors` adjacent scopes.
    ReduceProduct { input: LayerId, num_factors: u32 },
    /// `num_sums` weighted sums over each block.
    Sum { input: LayerId, num_sums: u32 },
    /// Adjacent decompositions of a single scope, concatenated until `num_decomps` remain.
    MergeDecomps { input: LayerId, num_decomps: u32 },
    /// One sum over all nodes of a single scope.
    RootSum { input: LayerId },
    /// A sum over each decomposition, selected by the value of `class_column` and weighted by a prior.
    ClassRoot { input: LayerId, class_column: u32 },
    /// Layers with equal scope counts, side by side along the decompositions.
    Stack { inputs: Vec<LayerId> },
    /// The product of the blocks at each grid position of equally shaped layers.
    Product { inputs: Vec<LayerId>, product: Product },
    /// `num_sums` sums over all the blocks at each grid position of equally shaped layers.
    Mixture { inputs: Vec<LayerId>, num_sums: u32 },
    /// Blocks of earlier layers, rearranged in a grid with `num_decomps` decompositions.
    Selection { blocks: Vec<BlockRef>, num_decomps: u32 },
}

impl Layer {
    /// The layers that this one reads.
    pub fn inputs(&self) -> Vec<LayerId> {
        match self {
            Self::Leaves { .. } => Vec::new(),
            Self::Decompositions { input, .. }
            | Self::PermuteProduct { input, .. }
            | Self::ReduceProduct { input, .. }
            | Self::Sum { input, .. }
            | Self::MergeDecomps { input, .. }
            | Self::RootSum { input }
            | Self::ClassRoot { input, .. } => vec![*input],
            Self::Stack { inputs } | Self::Product { inputs, .. } | Self::Mixture { inputs, .. } => {
                inputs.clone()
            }
            Self::Selection { blocks, .. } => {
                let mut inputs: Vec<LayerId> = blocks.iter().map(|block| block.layer).collect();
                inputs.sort_unstable();
                inputs.dedup();
                inputs
            }
        }
    }

    /// The same layer, after so many more have been put before all of its model's.
    pub(crate) fn renumbered(&self, offset: LayerId) -> Self {
        let mut layer = self.clone();
        match &mut layer {
            Self::Leaves { .. } => {}
            Self::Decompositions { input, .. }
            | Self::PermuteProduct { input, .. }
            | Self::ReduceProduct { input, .. }
            | Self::Sum { input, .. }
            | Self::MergeDecomps { input, .. }
            | Self::RootSum { input }
            | Self::ClassRoot { input, .. } => *input += offset,
            Self::Stack { inputs } | Self::Product { inputs, .. } | Self::Mixture { inputs, .. } => {
                inputs.iter_mut().for_each(|input| *input += offset);
            }
            Self::Selection { blocks, .. } => blocks.iter_mut().for_each(|block| block.layer += offset),
        }
        layer
    }

    /// How messages refer to the layer, such as "layer 3 (sum)".
    pub(crate) fn label(&self, id: usize) -> String {
        format!("layer {id} ({})", self.name())
    }

    /// Whether its parameters are the weights of sums.
    pub(crate) fn has_sums(&self) -> bool {
        matches!(
            self,
            Self::Sum { .. } | Self::RootSum { .. } | Self::ClassRoot { .. } | Self::Mixture { .. }
        )
    }

    /// The kind of layer, in words.
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Leaves { .. } => "leaves",
            Self::Decompositions { .. } => "decompositions",
            Self::PermuteProduct { .. } => "permute product",
            Self::ReduceProduct { .. } => "reduce product",
            Self::Sum { .. } => "sum",
            Self::MergeDecomps { .. } => "merge decomps",
            Self::RootSum { .. } => "root sum",
            Self::ClassRoot { .. } => "class root",
            Self::Stack { .. } => "stack",
            Self::Product { .. } => "product",
            Self::Mixture { .. } => "mixture",
            Self::Selection { .. } => "selection",
        }
    }

    /// Checks what needs no knowledge of the inputs' grids. The layer's number is to be `id`.
    pub(super) fn check_arguments(&self, id: usize, variables: &[Variable]) -> Result<()> {
        for input in self.inputs() {
            ensure!((input as usize) < id, Argument, "input layer {input} does not exist");
        }
        let positive = |name: &str, count: usize| {
            ensure!(count > 0, Argument, "{name} must be at least 1");
            Ok(())
        };
        let variable = |column: u32| {
            let count = variables.len();
            ensure!(
                (column as usize) < count,
                Argument,
                "column {column} does not exist: there are {count} variables"
            );
            Ok(variables[column as usize])
        };
        match self {
            Self::Leaves { columns, num_components } => {
                for &column in columns {
                    if variable(column)?.fixed_width().is_none() {
                        positive("num_components", *num_components as usize)?;
                    }
                }
                positive("the count of columns", columns.len())
            }
            Self::Decompositions { num_decomps, .. } | Self::MergeDecomps { num_decomps, .. } => {
                positive("num_decomps", *num_decomps as usize)
            }
            Self::PermuteProduct { num_factors, .. } | Self::ReduceProduct { num_factors, .. } => {
                positive("num_factors", *num_factors as usize)
            }
            Self::Sum { num_sums, .. } => positive("num_sums", *num_sums as usize),
            Self::RootSum { .. } => Ok(()),
            Self::ClassRoot { class_column, .. } => {
                ensure!(
                    variable(*class_column)? != Variable::Histogram,
                    Structure,
                    "class column {class_column} must be discrete, but is Histogram"
                );
                Ok(())
            }
            Self::Stack { inputs } | Self::Product { inputs, .. } => {
                positive("the count of inputs", inputs.len())
            }
            Self::Mixture { inputs, num_sums } => {
                positive("the count of inputs", inputs.len())?;
                positive("num_sums", *num_sums as usize)
            }
            Self::Selection { blocks, num_decomps } => {
                positive("the count of blocks", blocks.len())?;
                positive("num_decomps", *num_decomps as usize)
            }
        }
    }
}
