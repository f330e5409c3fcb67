//! Ready-made structures: a tree of regions is chosen, then lowered to layers.

mod dependence;
mod hidden_trees;
mod image;
mod options;
mod quadrants;
mod random_trees;
mod regions;
mod start;

use self::dependence::Dependence;
use self::hidden_trees::Tree;
pub use self::image::Image;
use self::options::Design;
pub(crate) use self::options::Usage;
pub use self::options::{Structure, StructureOptions};
use self::quadrants::Quadrants;
use self::regions::Forest;
use crate::base::error::{Result, ensure, error};
use crate::base::limits::{MAX_BLOCKS, MAX_CHOW_LIU_VARIABLES};
use crate::base::memory;
use crate::base::random::{self, Purpose, Rng};
use crate::base::threads::ThreadPool;
use crate::circuit::Product;
use crate::data::{Batch, Data};
use crate::leaf::Variable;
use crate::model::{Definition, Model};

/// The most factors under one sum. With more, a product's nodes could lie further apart than scaled f32s can hold.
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
    /// `variables` are as [`Self::variables`] returned them.
    pub(crate) fn make(
        &self,
        variables: &[Variable],
        mut rows: Option<StructureData>,
        pool: &mut ThreadPool,
    ) -> Result<Model> {
        let design @ Design { structure, product, repetitions, .. } = self.design(variables)?;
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
                    let tree = chow_liu(variables, columns, rows.as_mut(), repetition, rng, pool)?;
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
        let mut model = forest.lower(variables, design, self.class_column, self.seed)?;
        if design.has_states() {
            let (definition, parameters) = model.edit()?;
            start::favour_self_transitions(&definition.circuit.graph, parameters);
            if let Some(StructureData { table, .. }) = rows.filter(|rows| rows.table.len() > 0) {
                start::start_categories(&definition.circuit, parameters, table, self.seed);
            }
        }
        let definition = Definition { pixels: self.pixels(variables).into(), ..model.definition().clone() };
        Ok(definition.with(model.flat_parameters().clone()))
    }
}

fn chow_liu(
    variables: &[Variable],
    columns: &[u32],
    rows: Option<&mut StructureData>,
    repetition: usize,
    rng: &mut Rng,
    pool: &mut ThreadPool,
) -> Result<Tree> {
    let StructureData { table, bootstraps, may_go_on } = rows
        .filter(|rows| rows.table.len() > 0)
        .ok_or_else(|| error!(Argument, "data is needed: a hidden Chow-Liu tree is learned from rows"))?;
    let count = columns.len();
    ensure!(
        count <= MAX_CHOW_LIU_VARIABLES,
        Structure,
        "{count} variables exceed a hidden Chow-Liu tree's limit of {MAX_CHOW_LIU_VARIABLES}"
    );
    let bootstrap = (*bootstraps || repetition > 0).then_some(rng);
    let dependence = Dependence::new(table, variables, columns, bootstrap, may_go_on)?;
    Ok(Tree::chow_liu(&dependence, count, pool, may_go_on))
}
