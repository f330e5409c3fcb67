//! Ready-made structures: a tree of regions is chosen, then lowered to layers.

mod dependence;
mod hidden_trees;
mod random_trees;
mod regions;
mod start;

use self::dependence::Dependence;
use self::hidden_trees::Tree;
use self::regions::Forest;
use crate::backend::Workers;
use crate::data::Batch;
use crate::error::{ensure, error};
use crate::limits::{MAX_BLOCKS, MAX_CHOW_LIU_VARIABLES};
use crate::random::{self, Purpose};
use crate::{Data, Model, Product, Result, Variable};

/// A way of splitting the variables.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Structure {
    /// Random trees for a new model; for [`learn`](crate::learn), its own choice.
    #[default]
    Auto,
    /// Balanced binary trees over random orders of the variables.
    RandomTrees,
    /// A hidden state for each variable, linked along the strongest dependences in the data. Repetitions after
    /// the first are learned from bootstrapped rows.
    HiddenChowLiu,
    /// A hidden state for each variable, linked in the order of the columns.
    Chain,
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
}

const DEFAULT_WIDTH: u32 = 8;
const DEFAULT_RANDOM_TREES: u32 = 8;
/// The default width of a structure with hidden states, which costs only its square.
const DEFAULT_STATES: u32 = 32;
/// A permute product costs the cube of its width, so beyond this one the default is a reduce product.
const WIDEST_AUTO_PERMUTE: u32 = 32;

impl Model {
    /// An untrained model with a ready-made structure that needs no data.
    pub fn new(variables: &[Variable], options: &StructureOptions) -> Result<Self> {
        options.make(variables, None, &mut Workers::new(Some(1))?)
    }

    /// An untrained model with any ready-made structure.
    pub fn for_data<'a>(
        variables: &[Variable],
        data: impl Into<Data<'a>>,
        options: &StructureOptions,
    ) -> Result<Self> {
        Variable::check_all(variables)?;
        let table = Batch::checked(data.into(), None, variables)?;
        options.make(
            variables,
            Some(Lesson { table: &table, bootstraps: false, may_go_on: &mut || true }),
            &mut Workers::new(None)?,
        )
    }
}

/// Rows to learn a structure from.
pub(crate) struct Lesson<'a, 'b> {
    /// Checked.
    pub table: &'a Batch<'b>,
    /// Whether even the first repetition bootstraps them.
    pub bootstraps: bool,
    /// Asked now and then. Once it refuses, the structure is finished with what is known.
    pub may_go_on: &'a mut dyn FnMut() -> bool,
}

impl StructureOptions {
    pub(crate) fn make(
        &self,
        variables: &[Variable],
        mut lesson: Option<Lesson>,
        workers: &mut Workers,
    ) -> Result<Model> {
        Variable::check_all(variables)?;
        let has_states = matches!(self.structure, Structure::HiddenChowLiu | Structure::Chain);
        let product = match self.product {
            Product::Auto if !has_states && self.width.unwrap_or(DEFAULT_WIDTH) <= WIDEST_AUTO_PERMUTE => {
                Product::Permute
            }
            Product::Auto => Product::Reduce,
            chosen => chosen,
        };
        let width = self.width.unwrap_or(if has_states && product == Product::Reduce {
            DEFAULT_STATES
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
        if !has_states {
            let forest = random_trees::grow(variables.len(), repetitions, self.depth, self.seed);
            return forest.lower(variables, width, product, self.seed);
        }

        let mut forest = Forest::default();
        for repetition in 0..repetitions {
            let tree = match self.structure {
                Structure::Chain => Tree::chain(variables.len()),
                _ => self.chow_liu(variables, lesson.as_mut(), repetition, workers)?,
            };
            tree.grow(&mut forest, (product == Product::Permute).then_some(2));
        }
        let mut model = forest.lower(variables, width, product, self.seed)?;
        start::pass_states_on(&mut model);
        if let Some(Lesson { table, .. }) = lesson.filter(|lesson| lesson.table.len() > 0) {
            start::place_categories(&mut model, table, self.seed);
        }
        Ok(model)
    }

    fn chow_liu(
        &self,
        variables: &[Variable],
        lesson: Option<&mut Lesson>,
        repetition: usize,
        workers: &mut Workers,
    ) -> Result<Tree> {
        let Lesson { table, bootstraps, may_go_on } = lesson
            .filter(|lesson| lesson.table.len() > 0)
            .ok_or_else(|| error!(Argument, "data is needed: a hidden Chow-Liu tree is learned from rows"))?;
        let count = variables.len();
        ensure!(
            count <= MAX_CHOW_LIU_VARIABLES,
            Structure,
            "{count} variables exceed a hidden Chow-Liu tree's limit of {MAX_CHOW_LIU_VARIABLES}"
        );
        let mut rng =
            (*bootstraps || repetition > 0).then(|| random::stream(self.seed, Purpose::Trees, repetition));
        Ok(Tree::chow_liu(
            &Dependence::new(table, variables, rng.as_mut(), may_go_on)?,
            count,
            workers,
            may_go_on,
        ))
    }
}
