//! Ready-made structures: a tree of regions is chosen, then lowered to layers.

mod random_trees;
mod regions;

use crate::error::ensure;
use crate::limits::MAX_BLOCKS;
use crate::{Model, Product, Result, Variable};

/// A way of splitting the variables.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Structure {
    /// Balanced binary trees over random orders of the variables.
    #[default]
    RandomTrees,
}

/// What [`Model::new`] makes. `None` leaves a choice to the library.
#[derive(Clone, Copy, Debug, Default)]
pub struct StructureOptions {
    /// Decides the splits and the starting parameters.
    pub seed: u64,
    /// How the variables are split.
    pub structure: Structure,
    /// How the parts of a split are multiplied.
    pub product: Product,
    /// Nodes per block.
    pub width: Option<u32>,
    /// Sub-circuits mixed at the root, each with leaves of its own.
    pub repetitions: Option<u32>,
    /// Splits from the root down, below which variables are independent. `None` splits to single ones.
    pub depth: Option<u32>,
}

const DEFAULT_WIDTH: u32 = 8;
const DEFAULT_REPETITIONS: u32 = 8;
/// A permute product costs the cube of its width, so beyond this one the default is a reduce product.
const WIDEST_AUTO_PERMUTE: u32 = 32;

impl Model {
    /// An untrained model with a ready-made structure.
    pub fn new(variables: &[Variable], options: &StructureOptions) -> Result<Self> {
        Variable::check_all(variables)?;
        let width = options.width.unwrap_or(DEFAULT_WIDTH);
        let repetitions = options.repetitions.unwrap_or(DEFAULT_REPETITIONS) as usize;
        ensure!(width > 0, Argument, "width must be at least 1");
        ensure!(repetitions > 0, Argument, "repetitions must be at least 1");
        ensure!(
            variables.len() * repetitions <= MAX_BLOCKS / regions::BLOCKS_PER_LEAF,
            Structure,
            "{repetitions} repetitions of {} variables would be too large: more than {MAX_BLOCKS} blocks",
            variables.len()
        );
        let product = match options.product {
            Product::Auto if width <= WIDEST_AUTO_PERMUTE => Product::Permute,
            Product::Auto => Product::Reduce,
            chosen => chosen,
        };
        let forest = match options.structure {
            Structure::RandomTrees => {
                random_trees::grow(variables.len(), repetitions, options.depth, options.seed)
            }
        };
        forest.lower(variables, width, product, options.seed)
    }
}
