//! A model: an immutable circuit with its plan and parameters.

mod builder;
mod cache;
mod dummies;
pub(crate) mod facts;
mod mixture;
mod parameters;
pub(crate) mod values;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use builder::Builder;
pub(crate) use cache::{Shortcuts, Tables};
pub(crate) use dummies::SummedOut;
pub(crate) use facts::Facts;
pub(crate) use parameters::{LEAST_TRAINED_WEIGHT, Parameters};

use crate::base::error::{Result, ensure};
use crate::base::memory;
use crate::circuit::{BlockId, Circuit, Grid, Layer, LayerId};
use crate::leaf::{Profile, Variable};
use crate::plan::Plan;

/// Variables, structure and parameters. It never changes, and a clone shares everything.
#[derive(Clone, Debug)]
pub struct Model {
    pub(crate) circuit: Arc<Circuit>,
    pub(crate) plan: Arc<Plan>,
    pub(crate) parameters: Arc<Parameters>,
    /// Per layer, whether its parameters are still the random ones, which training may replace.
    pub(crate) drawn: Arc<[bool]>,
    /// Per variable, what training has learned of its scale.
    pub(crate) profiles: Arc<[Profile]>,
}

impl Model {
    pub(crate) fn assemble(
        circuit: Circuit,
        parameters: Parameters,
        drawn: Vec<bool>,
        profiles: Vec<Profile>,
    ) -> Self {
        Self {
            plan: Arc::new(Plan::new(&circuit.graph, &[circuit.root])),
            circuit: Arc::new(circuit),
            parameters: Arc::new(parameters),
            drawn: drawn.into(),
            profiles: profiles.into(),
        }
    }

    /// A model with the given layers' parameters set, and the others drawn from the seed.
    pub(crate) fn from_values(
        circuit: Circuit,
        given: &BTreeMap<LayerId, Vec<f64>>,
        seed: u64,
    ) -> Result<Self> {
        let graph = &circuit.graph;
        let _spare = graph.spare()?;
        let mut parameters = Parameters::blank(graph)?;
        let mut drawn = vec![false; circuit.layers.len()];
        for (layer, grid) in (0..).zip(&circuit.grids).filter(|(_, grid)| !grid.owners.is_empty()) {
            if let Some(given) = given.get(&layer) {
                set(&circuit, layer, given, &mut parameters)?;
            } else {
                graph.owners[grid.owners.clone()]
                    .iter()
                    .for_each(|&block| parameters.draw(graph, block, seed));
                drawn[layer as usize] = true;
            }
        }
        let profiles = vec![Profile::default(); circuit.variables.len()];
        Ok(Self::assemble(circuit, parameters, drawn, profiles))
    }

    /// The variables, one per column.
    pub fn variables(&self) -> &[Variable] {
        &self.circuit.variables
    }

    /// The layers, indexed by [`LayerId`]. Random decompositions show the orders that were drawn.
    pub fn layers(&self) -> &[Layer] {
        &self.circuit.layers
    }

    /// The layer whose single node is the model's output.
    pub fn root(&self) -> LayerId {
        self.circuit.root_layer
    }

    /// How many parameters all layers have together.
    pub fn num_parameters(&self) -> usize {
        self.circuit.graph.totals.parameters
    }

    /// A layer's `(scopes, decompositions)`, or `(0, 0)` if it is not under the root.
    pub fn grid(&self, layer: LayerId) -> Result<(usize, usize)> {
        self.circuit.grid(layer).map(|grid| (grid.scopes, grid.decomps))
    }

    /// How many nodes a layer has.
    pub fn layer_nodes(&self, layer: LayerId) -> Result<usize> {
        Ok(self.circuit.graph.total_width(&self.circuit.grid(layer)?.blocks))
    }

    /// How many parameters a layer has.
    pub fn layer_parameters(&self, layer: LayerId) -> Result<usize> {
        let graph = &self.circuit.graph;
        Ok(graph.num_parameters(&graph.owners[self.circuit.grid(layer)?.owners.clone()]))
    }

    /// How many nodes a block has.
    pub fn block_width(&self, layer: LayerId, scope: usize, decomposition: usize) -> Result<usize> {
        Ok(self.circuit.graph[self.block(layer, scope, decomposition)?].width)
    }

    /// The variables under a block, in ascending order. A dummy has none.
    pub fn block_scope(&self, layer: LayerId, scope: usize, decomposition: usize) -> Result<Vec<u32>> {
        self.circuit.scope(self.block(layer, scope, decomposition)?)
    }

    /// A layer's parameters, block after block, in linear space and with the last index fastest:
    /// `[input, sum]` for sums, `[component, parameter]` for leaves, and for a class root the prior and
    /// then `[class, input]`.
    pub fn parameters(&self, layer: LayerId) -> Result<Vec<f64>> {
        let mut out = memory::zeros(self.layer_parameters(layer)?, "a layer's parameters")?;
        values::read(&self.circuit.graph, self.circuit.grid(layer)?, &self.parameters, &mut out);
        Ok(out)
    }

    /// A copy with one layer's parameters replaced. Weights are normalised, and zeros stay in training.
    pub fn with_parameters(&self, layer: LayerId, values: &[f64]) -> Result<Self> {
        let mut parameters = self.parameters.try_clone()?;
        set(&self.circuit, layer, values, &mut parameters)?;
        let mut drawn = self.drawn.to_vec();
        drawn[layer as usize] = false;
        Ok(Self { parameters: Arc::new(parameters), drawn: drawn.into(), ..self.clone() })
    }

    fn block(&self, layer: LayerId, scope: usize, decomposition: usize) -> Result<BlockId> {
        let grid: &Grid = self.circuit.grid(layer)?;
        ensure!(
            scope < grid.scopes && decomposition < grid.decomps,
            Argument,
            "{} is a {grid} grid and has no block [{scope}, {decomposition}]",
            self.circuit.label(layer)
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
