//! A model: an immutable circuit with its plan and parameters.

mod bins;
mod builder;
mod cache;
mod dummies;
mod mixture;
mod names;
mod parameters;
mod summaries;
pub(crate) mod values;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use bins::HistogramBins;
pub use builder::Builder;
pub(crate) use cache::{FilledTables, ScoringCache};
pub(crate) use dummies::SummedOut;
pub(crate) use names::UNSEEN_PROBABILITY;

pub(crate) use parameters::{BlockParameters, MIN_TRAINED_WEIGHT, Parameters};

use crate::base::error::{Result, ensure};
use crate::base::memory;
use crate::circuit::{Block, BlockId, Circuit, Graph, Grid, Kind, Layer, LayerId};
use crate::leaf::{Leaves, Profile, Variable};
use crate::plan::Plan;
use crate::table::Schema;

/// Variables, structure and parameters. It never changes, and a clone shares everything.
#[derive(Clone, Debug)]
pub struct Model {
    definition: Definition,
    parameters: Arc<Parameters>,
    /// Derived from these parameters, so whatever changes them starts an empty one.
    cache: Arc<ScoringCache>,
}

/// All of a model but its parameters. Training holds the two apart, because it can update parameters in place only
/// while no model shares them.
#[derive(Clone, Debug)]
pub(crate) struct Definition {
    pub circuit: Arc<Circuit>,
    pub plan: Arc<Plan>,
    /// Per layer, whether its parameters are still the random ones, which training may replace.
    pub drawn: Arc<[bool]>,
    /// Per variable, what training has learned of its scale.
    pub profiles: Arc<[Profile]>,
    /// The Gaussian or histogram columns of an image, in order. Training measures them as one column, since a pixel
    /// that was dark in every training image need not stay so.
    pub pixels: Arc<[u32]>,
    pub schema: Option<Arc<Schema>>,
}

impl Definition {
    pub fn new(circuit: Circuit, drawn: Vec<bool>, profiles: Vec<Profile>) -> Self {
        let plan = Arc::new(Plan::new(&circuit.graph, &[circuit.root]));
        Self {
            circuit: Arc::new(circuit),
            plan,
            drawn: drawn.into(),
            profiles: profiles.into(),
            pixels: Arc::default(),
            schema: None,
        }
    }

    pub fn with(self, parameters: impl Into<Arc<Parameters>>) -> Model {
        Model { definition: self, parameters: parameters.into(), cache: Arc::default() }
    }
}

impl Model {
    pub(crate) fn definition(&self) -> &Definition {
        &self.definition
    }

    pub(crate) fn circuit(&self) -> &Circuit {
        &self.definition.circuit
    }

    pub(crate) fn graph(&self) -> &Graph {
        &self.circuit().graph
    }

    pub(crate) fn plan(&self) -> &Plan {
        &self.definition.plan
    }

    pub(crate) fn profiles(&self) -> &[Profile] {
        &self.definition.profiles
    }

    pub(crate) fn with_profiles(self, profiles: Arc<[Profile]>) -> Self {
        Definition { profiles, ..self.definition }.with(self.parameters)
    }

    pub(crate) fn flat_parameters(&self) -> &Arc<Parameters> {
        &self.parameters
    }

    /// The distributions of a leaf block.
    #[inline]
    pub(crate) fn leaves<'a>(&'a self, block: &'a Block) -> Leaves<'a> {
        let Kind::Leaf { column, leaf } = &block.kind else { unreachable!("callers pass leaf blocks") };
        let BlockParameters { weights, components } = self.parameters.of(block);
        if self.variables()[*column] == Variable::Histogram {
            Leaves::histogram(self.circuit().bins_of(block), block.width, weights)
        } else {
            Leaves::new(leaf, block.width, weights, components)
        }
    }

    pub(crate) fn scoring_cache(&self) -> &ScoringCache {
        &self.cache
    }

    pub(crate) fn set_flat_parameters(&mut self, parameters: Arc<Parameters>) {
        (self.parameters, self.cache) = (parameters, Arc::default());
    }

    /// The parameters, to change in place, with the rest to read meanwhile. They are copied first if another
    /// model shares them.
    pub(crate) fn edit(&mut self) -> Result<(&Definition, &mut Parameters)> {
        if Arc::get_mut(&mut self.parameters).is_none() {
            self.parameters = Arc::new(self.parameters.try_clone()?);
        }
        self.cache = Arc::default();
        Ok((&self.definition, Arc::get_mut(&mut self.parameters).expect("no model shares them any more")))
    }

    /// A model with the given layers' parameters set, and the others drawn from the seed.
    pub(crate) fn from_values(
        circuit: Circuit,
        given: &BTreeMap<LayerId, Vec<f64>>,
        seed: u64,
    ) -> Result<Self> {
        let graph = &circuit.graph;
        let _headroom = graph.probe_headroom()?;
        let mut parameters = Parameters::blank(graph)?;
        let mut drawn = vec![false; circuit.layers.len()];
        for (layer, grid) in (0..).zip(&circuit.grids).filter(|(_, grid)| !grid.parameterized.is_empty()) {
            if let Some(given) = given.get(&layer) {
                set(&circuit, layer, given, &mut parameters)?;
            } else {
                graph.parameterized[grid.parameterized.clone()]
                    .iter()
                    .for_each(|&block| parameters.draw(graph, block, seed));
                drawn[layer as usize] = true;
            }
        }
        let profiles = vec![Profile::default(); circuit.variables.len()];
        Ok(Definition::new(circuit, drawn, profiles).with(parameters))
    }

    /// The variables, one per column.
    pub fn variables(&self) -> &[Variable] {
        &self.circuit().variables
    }

    pub(crate) fn variable(&self, column: usize) -> Result<Variable> {
        let count = self.variables().len();
        ensure!(column < count, Argument, "column {column} does not exist: there are {count} variables");
        Ok(self.variables()[column])
    }

    /// The layers, indexed by [`LayerId`]. Random decompositions show the orders that were drawn.
    pub fn layers(&self) -> &[Layer] {
        &self.circuit().layers
    }

    /// The layer whose single node is the model's output.
    pub fn root(&self) -> LayerId {
        self.circuit().root_layer
    }

    /// How many parameters all layers have together.
    pub fn num_parameters(&self) -> usize {
        self.graph().totals.parameters
    }

    /// A layer's `(scopes, decompositions)`, or `(0, 0)` if it is not under the root.
    pub fn grid(&self, layer: LayerId) -> Result<(usize, usize)> {
        self.circuit().grid(layer).map(|grid| (grid.shape.scopes, grid.shape.decomps))
    }

    /// How many nodes a layer has.
    pub fn layer_nodes(&self, layer: LayerId) -> Result<usize> {
        Ok(self.graph().total_width(&self.circuit().grid(layer)?.blocks))
    }

    /// How many parameters a layer has.
    pub fn layer_parameters(&self, layer: LayerId) -> Result<usize> {
        let graph = self.graph();
        Ok(graph.num_parameters(&graph.parameterized[self.circuit().grid(layer)?.parameterized.clone()]))
    }

    /// How many nodes a block has.
    pub fn block_width(&self, layer: LayerId, scope: usize, decomposition: usize) -> Result<usize> {
        Ok(self.graph()[self.block(layer, scope, decomposition)?].width)
    }

    /// The variables under a block, in ascending order. A dummy has none.
    pub fn block_scope(&self, layer: LayerId, scope: usize, decomposition: usize) -> Result<Vec<u32>> {
        self.circuit().scope(self.block(layer, scope, decomposition)?)
    }

    /// A layer's parameters, block after block, in linear space and with the last index fastest:
    /// `[input, sum]` for sums, `[component, parameter]` for leaves, and for a class root the prior and
    /// then `[class, input]`.
    pub fn parameters(&self, layer: LayerId) -> Result<Vec<f64>> {
        let mut out = memory::zeros(self.layer_parameters(layer)?, "a layer's parameters")?;
        values::read(self.graph(), self.circuit().grid(layer)?, &self.parameters, &mut out);
        Ok(out)
    }

    /// A copy with one layer's parameters replaced. Weights are normalised, and zeros stay in training.
    pub fn with_parameters(&self, layer: LayerId, values: &[f64]) -> Result<Self> {
        let mut parameters = self.parameters.try_clone()?;
        set(self.circuit(), layer, values, &mut parameters)?;
        let mut drawn = self.definition.drawn.to_vec();
        drawn[layer as usize] = false;
        Ok(Definition { drawn: drawn.into(), ..self.definition.clone() }.with(parameters))
    }

    fn block(&self, layer: LayerId, scope: usize, decomposition: usize) -> Result<BlockId> {
        let grid: &Grid = self.circuit().grid(layer)?;
        ensure!(
            scope < grid.shape.scopes && decomposition < grid.shape.decomps,
            Argument,
            "{} is a {} grid and has no block [{scope}, {decomposition}]",
            self.circuit().label(layer),
            grid.shape
        );
        Ok(grid.at(scope, decomposition))
    }
}

fn set(circuit: &Circuit, layer: LayerId, given: &[f64], parameters: &mut Parameters) -> Result<()> {
    let grid = circuit.grid(layer)?;
    values::check(&circuit.graph, grid, given).map_err(|error| error.within(circuit.label(layer)))?;
    values::write(&circuit.graph, grid, given, parameters);
    Ok(())
}
