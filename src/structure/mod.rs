//! Ready-made structures: a tree of regions is chosen, then lowered to layers.

mod dependence;
mod hidden_trees;
mod image;
mod random_trees;
mod regions;
mod start;

use self::dependence::Dependence;
use self::hidden_trees::Tree;
pub use self::image::Image;
use self::image::Quadrants;
use self::regions::Forest;
use crate::base::error::{Result, ensure, error};
use crate::base::limits::{MAX_BLOCKS, MAX_CHOW_LIU_VARIABLES};
use crate::base::memory;
use crate::base::random::{self, Purpose, Rng};
use crate::base::threads::ThreadPool;
use crate::circuit::Product;
use crate::data::{Batch, Data, categories_in};
use crate::leaf::Variable;
use crate::model::Model;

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
    /// In random trees, splits from the root down, below which variables are independent. `None` splits to single ones.
    pub depth: Option<u32>,
    /// The shape of the image that a row holds. Its columns all get the widest domain that any of them has.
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
/// The most factors under one sum. More could part a product's nodes beyond the range of the fast path.
const MAX_FACTORS: usize = 4;

impl Model {
    /// An untrained model with a ready-made structure that needs no data.
    pub fn new(variables: &[Variable], options: &StructureOptions) -> Result<Self> {
        options.make(&options.variables(variables, None)?, None, &mut ThreadPool::new(Some(1))?)
    }

    /// An untrained model with any ready-made structure.
    pub fn for_data<'a>(
        variables: &[Variable],
        data: impl Into<Data<'a>>,
        options: &StructureOptions,
    ) -> Result<Self> {
        let data = data.into();
        let variables = &options.variables(variables, Some(data))?;
        let table = Batch::checked(data, None, variables)?;
        options.make(
            variables,
            Some(StructureData { table: &table, bootstraps: false, may_go_on: &mut || true }),
            &mut ThreadPool::new(None)?,
        )
    }
}

/// Rows to learn a structure from.
pub(crate) struct StructureData<'a, 'b> {
    /// Checked.
    pub table: &'a Batch<'b>,
    /// Whether even the first repetition bootstraps them.
    pub bootstraps: bool,
    /// Asked now and then. Once it refuses, the structure is finished with what is known.
    pub may_go_on: &'a mut dyn FnMut() -> bool,
}

impl StructureOptions {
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

    /// Those that are split.
    fn columns(&self, count: usize) -> Vec<u32> {
        (0..count as u32).filter(|&column| Some(column) != self.class_column).collect()
    }

    /// `variables` are as [`Self::variables`] returned them.
    pub(crate) fn make(
        &self,
        variables: &[Variable],
        mut data_for_structure: Option<StructureData>,
        pool: &mut ThreadPool,
    ) -> Result<Model> {
        let structure = match self.structure {
            Structure::Auto if self.image.is_some() && self.depth.is_none() => Structure::QuadTree,
            Structure::Auto => Structure::RandomTrees,
            chosen => chosen,
        };
        let has_states = structure != Structure::RandomTrees;
        let product = match self.product {
            Product::Auto if !has_states && self.width.unwrap_or(DEFAULT_WIDTH) <= WIDEST_AUTO_PERMUTE => {
                Product::Permute
            }
            Product::Auto => Product::Reduce,
            chosen => chosen,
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
        ensure!(
            variables.len() * repetitions <= MAX_BLOCKS / regions::BLOCKS_PER_LEAF,
            Structure,
            "{repetitions} repetitions of {} variables would be too large: more than {MAX_BLOCKS} blocks",
            variables.len()
        );
        memory::ensure_room(variables.len() * repetitions * regions::BYTES_PER_LEAF, "the structure")?;

        let (mut forest, columns) = (Forest::default(), &self.columns(variables.len()));
        let factors = if product == Product::Permute { 2 } else { MAX_FACTORS };
        for repetition in 0..repetitions {
            let rng = &mut random::stream(self.seed, Purpose::Trees, repetition);
            match structure {
                Structure::Auto | Structure::RandomTrees => {
                    random_trees::grow(&mut forest, columns, self.depth, rng)
                }
                Structure::Chain => Tree::chain(columns.len()).grow(&mut forest, columns, factors),
                Structure::HiddenChowLiu => {
                    let tree =
                        chow_liu((variables, columns), data_for_structure.as_mut(), (repetition, rng), pool)?;
                    tree.grow(&mut forest, columns, factors);
                }
                Structure::QuadTree | Structure::QuadGraph => {
                    let image = self.image.ok_or_else(|| {
                        error!(
                            Argument,
                            "a quad structure needs the image's shape: image_height and image_width"
                        )
                    })?;
                    Quadrants { image, columns, is_graph: structure == Structure::QuadGraph, factors }
                        .grow(&mut forest);
                }
            }
        }
        let mut model = forest.lower(variables, (width, product), self.class_column, self.seed)?;
        if has_states {
            let (definition, parameters) = model.edit()?;
            start::pass_states_on(&definition.circuit.graph, parameters);
            if let Some(StructureData { table, .. }) =
                data_for_structure.filter(|data_for_structure| data_for_structure.table.len() > 0)
            {
                start::place_categories(&definition.circuit.graph, parameters, table, self.seed);
            }
        }
        Ok(model)
    }
}

fn chow_liu(
    (variables, columns): (&[Variable], &[u32]),
    data_for_structure: Option<&mut StructureData>,
    (repetition, rng): (usize, &mut Rng),
    pool: &mut ThreadPool,
) -> Result<Tree> {
    let StructureData { table, bootstraps, may_go_on } = data_for_structure
        .filter(|data_for_structure| data_for_structure.table.len() > 0)
        .ok_or_else(|| error!(Argument, "data is needed: a hidden Chow-Liu tree is learned from rows"))?;
    let count = columns.len();
    ensure!(
        count <= MAX_CHOW_LIU_VARIABLES,
        Structure,
        "{count} variables exceed a hidden Chow-Liu tree's limit of {MAX_CHOW_LIU_VARIABLES}"
    );
    let bootstrap = (*bootstraps || repetition > 0).then_some(rng);
    let dependence = Dependence::new(table, (variables, columns), bootstrap, may_go_on)?;
    Ok(Tree::chow_liu(&dependence, count, pool, may_go_on))
}
