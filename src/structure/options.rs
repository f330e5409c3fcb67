//! What users choose about a ready-made structure, and what the library chooses where they do not.

use super::image::Image;
use crate::base::error::{Result, ensure, error};
use crate::circuit::Product;
use crate::data::{Data, categories_in};
use crate::leaf::Variable;

/// A way of splitting the variables.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Structure {
    /// For a new model, a quad tree over an image and random trees otherwise; for [`learn`](crate::learn), its own choice.
    #[default]
    Auto,
    /// Balanced binary trees over random orders of the variables.
    RandomTrees,
    /// A hidden state for each variable, linked along the strongest dependences in the data. Repetitions after
    /// the first are learned from bootstrapped rows.
    HiddenChowLiu,
    /// A hidden state for each variable, linked in the order of the columns.
    Chain,
    /// An image's quadrants, and theirs in turn, paired side by side and then one above the other.
    QuadTree,
    /// Like `QuadTree`, but it pairs them in both orders and mixes the two.
    QuadGraph,
}

/// What [`Model::new`](crate::Model::new) makes. `None` leaves a choice to the library.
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
    /// In random trees, splits from the root down, below which variables are independent. `None` splits to single ones.
    pub depth: Option<u32>,
    /// The shape of the image that a row holds. Its columns all get the widest domain that any has, and one scale.
    pub image: Option<Image>,
    /// A discrete column that is left out of the splits. Each of its values gets a sum of its own over them.
    pub class_column: Option<u32>,
}

const DEFAULT_WIDTH: u32 = 8;
const DEFAULT_RANDOM_TREES: u32 = 8;
/// The default width of a structure with hidden states, which costs only its square.
const DEFAULT_STATES: u32 = 32;
/// A permute product costs the cube of its width, so beyond this one the default is a reduce product.
const WIDEST_AUTO_PERMUTE: u32 = 32;
const NODES_PER_CLASS: u32 = 3;
const WIDEST_FOR_CLASSES: u32 = 256;
/// A column of whole numbers is not taken for more classes than this.
const MAX_CLASSES: u32 = 1 << 12;

/// What a structure is made for, which decides the automatic choice.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Usage {
    /// A new model, whose structure must need no data.
    NewModel,
    /// A member of the mixture that `learn` trains by EM.
    Generative,
    /// The model that `learn` trains discriminatively.
    Discriminative,
}

/// The options that decide a structure's blocks, with nothing left open.
#[derive(Clone, Copy)]
pub(super) struct Design {
    pub structure: Structure,
    pub product: Product,
    pub width: u32,
    pub repetitions: usize,
}

impl Design {
    /// Whether it has a hidden state at each region, which its children's states depend on.
    pub fn has_states(&self) -> bool {
        self.structure != Structure::RandomTrees
    }
}

impl StructureOptions {
    /// The structure that was chosen, or else the one that suits this usage.
    pub(crate) fn structure_for(&self, usage: Usage) -> Structure {
        if self.structure != Structure::Auto {
            return self.structure;
        }
        match (usage, self.image) {
            _ if self.depth.is_some() => Structure::RandomTrees,
            (Usage::NewModel, None) => Structure::RandomTrees,
            (Usage::Generative | Usage::Discriminative, None) => Structure::HiddenChowLiu,
            (Usage::Generative, Some(_)) => Structure::QuadGraph,
            // A graph would take twice as long, in what is already the slowest method.
            (Usage::NewModel | Usage::Discriminative, Some(_)) => Structure::QuadTree,
        }
    }

    pub(super) fn design(&self, variables: &[Variable]) -> Result<Design> {
        let structure = self.structure_for(Usage::NewModel);
        let has_states = structure != Structure::RandomTrees;
        let product = match self.product {
            Product::Auto if !has_states && self.width.unwrap_or(DEFAULT_WIDTH) <= WIDEST_AUTO_PERMUTE => {
                Product::Permute
            }
            Product::Auto => Product::Reduce,
            chosen @ (Product::Permute | Product::Reduce) => chosen,
        };
        let width = self.width.unwrap_or(if has_states && product == Product::Reduce {
            DEFAULT_STATES.max(self.width_for_classes(variables))
        } else {
            DEFAULT_WIDTH
        });
        let repetitions =
            self.repetitions.unwrap_or(if has_states { 1 } else { DEFAULT_RANDOM_TREES }) as usize;
        ensure!(width > 0, Argument, "width must be at least 1");
        ensure!(repetitions > 0, Argument, "repetitions must be at least 1");
        ensure!(!has_states || self.depth.is_none(), Argument, "depth applies only to random trees");
        Ok(Design { structure, product, width, repetitions })
    }

    /// Checks the variables against these options, and returns them as the model will have them.
    pub(crate) fn variables(&self, given: &[Variable], data: Option<Data>) -> Result<Vec<Variable>> {
        Variable::check_all(given)?;
        data.map(|data| data.check_columns(given)).transpose()?;
        let (mut variables, count) = (given.to_vec(), given.len());
        if let Some(column) = self.class_column {
            let class = variables.get_mut(column as usize).ok_or_else(|| {
                error!(Argument, "class_column: column {column} does not exist among {count} variables")
            })?;
            // Inference takes many classes for a number.
            if class.num_values().is_none() {
                *class =
                    data.and_then(|data| categories_in(data, &[column], MAX_CLASSES)).ok_or_else(|| {
                        error!(
                            Argument,
                            "class_column: column {column} is {class:?}; make it categorical, numbered from 0"
                        )
                    })?;
            }
            ensure!(count > 1, Argument, "class_column is the only column");
        }
        if let Some(image) = self.image {
            image.unify_domains(&mut variables, &self.columns(count), data)?;
        }
        Ok(variables)
    }

    /// The least width at which a reduce product has top nodes enough for every class.
    pub(crate) fn width_for_classes(&self, variables: &[Variable]) -> u32 {
        let classes = self.class_column.and_then(|column| variables[column as usize].num_values());
        (NODES_PER_CLASS * classes.unwrap_or(0)).min(WIDEST_FOR_CLASSES)
    }

    /// The columns of an image whose scale training measures, for variables that [`Self::variables`] has returned.
    pub(crate) fn pixels(&self, variables: &[Variable]) -> Vec<u32> {
        let columns = self.image.map(|_| self.columns(variables.len())).unwrap_or_default();
        columns.into_iter().filter(|&column| !variables[column as usize].domain().whole).collect()
    }

    /// Those that are split.
    pub(super) fn columns(&self, count: usize) -> Vec<u32> {
        (0..count as u32).filter(|&column| Some(column) != self.class_column).collect()
    }
}
