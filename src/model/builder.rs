//! A structure under construction.

use std::collections::BTreeMap;

use super::{Model, values};
use crate::base::error::{Result, ensure, error};
use crate::base::memory;
use crate::circuit::{BlockRef, Circuit, Layer, LayerId, PartialCircuit, Product};
use crate::leaf::Variable;

/// Builds a model from layers. A refused call leaves the builder as it was.
///
/// ```
/// use blockspn::{Builder, Variable};
///
/// let mut builder = Builder::new(&[Variable::Indicator(2); 3], 0)?;
/// let leaves = builder.leaves(&[0, 1, 2], 0)?;
/// let orders = builder.decompositions(leaves, 2, Some(&[0, 1, 2, 1, 0, 2]))?;
/// let pairs = builder.permute_product(orders, 2)?;
/// let sums = builder.sum(pairs, 2)?;
/// let joints = builder.permute_product(sums, 2)?;
/// let merged = builder.merge_decomps(joints, 1)?;
/// let root = builder.root_sum(merged)?;
/// assert_eq!(builder.build(root)?.num_parameters(), 2 * 2 * 4 * 2 + 8);
/// # Ok::<(), blockspn::Error>(())
/// ```
#[derive(Debug)]
pub struct Builder {
    variables: Vec<Variable>,
    seed: u64,
    layers: Vec<Layer>,
    values: BTreeMap<LayerId, Vec<f64>>,
    checked: PartialCircuit,
}

impl Builder {
    /// An empty structure. The seed decides random decompositions and parameters that are not set.
    pub fn new(variables: &[Variable], seed: u64) -> Result<Self> {
        Variable::check_all(variables)?;
        let (layers, values, checked) = Default::default();
        Ok(Self { variables: variables.to_vec(), seed, layers, values, checked })
    }

    /// Adds any layer.
    pub fn add(&mut self, mut layer: Layer) -> Result<LayerId> {
        self.checked.add(&mut layer, &self.variables)?;
        self.layers.push(layer);
        Ok(self.layers.len() as LayerId - 1)
    }

    /// Adds a [`Layer::Leaves`].
    pub fn leaves(&mut self, columns: &[u32], num_components: u32) -> Result<LayerId> {
        self.add(Layer::Leaves { columns: columns.to_vec(), num_components })
    }

    /// Adds a [`Layer::Decompositions`].
    pub fn decompositions(
        &mut self,
        input: LayerId,
        num_decomps: u32,
        permutations: Option<&[u32]>,
    ) -> Result<LayerId> {
        self.add(Layer::Decompositions {
            input,
            num_decomps,
            permutations: permutations.map(<[u32]>::to_vec),
        })
    }

    /// Adds a [`Layer::PermuteProduct`].
    pub fn permute_product(&mut self, input: LayerId, num_factors: u32) -> Result<LayerId> {
        self.add(Layer::PermuteProduct { input, num_factors })
    }

    /// Adds a [`Layer::ReduceProduct`].
    pub fn reduce_product(&mut self, input: LayerId, num_factors: u32) -> Result<LayerId> {
        self.add(Layer::ReduceProduct { input, num_factors })
    }

    /// Adds a [`Layer::Sum`].
    pub fn sum(&mut self, input: LayerId, num_sums: u32) -> Result<LayerId> {
        self.add(Layer::Sum { input, num_sums })
    }

    /// Adds a [`Layer::MergeDecomps`].
    pub fn merge_decomps(&mut self, input: LayerId, num_decomps: u32) -> Result<LayerId> {
        self.add(Layer::MergeDecomps { input, num_decomps })
    }

    /// Adds a [`Layer::RootSum`].
    pub fn root_sum(&mut self, input: LayerId) -> Result<LayerId> {
        self.add(Layer::RootSum { input })
    }

    /// Adds a [`Layer::ClassRoot`].
    pub fn class_root(&mut self, input: LayerId, class_column: u32) -> Result<LayerId> {
        self.add(Layer::ClassRoot { input, class_column })
    }

    /// Adds a [`Layer::Stack`].
    pub fn stack(&mut self, inputs: &[LayerId]) -> Result<LayerId> {
        self.add(Layer::Stack { inputs: inputs.to_vec() })
    }

    /// Adds a [`Layer::Product`].
    pub fn product(&mut self, inputs: &[LayerId], product: Product) -> Result<LayerId> {
        self.add(Layer::Product { inputs: inputs.to_vec(), product })
    }

    /// Adds a [`Layer::Mixture`].
    pub fn mixture(&mut self, inputs: &[LayerId], num_sums: u32) -> Result<LayerId> {
        self.add(Layer::Mixture { inputs: inputs.to_vec(), num_sums })
    }

    /// Adds a [`Layer::Selection`].
    pub fn selection(&mut self, blocks: &[BlockRef], num_decomps: u32) -> Result<LayerId> {
        self.add(Layer::Selection { blocks: blocks.to_vec(), num_decomps })
    }

    /// Sets a layer's parameters, in the order of [`Model::parameters`]. Above a decomposition their
    /// count depends on the root, and is checked by [`Self::build`].
    pub fn set_parameters(&mut self, layer: LayerId, values: &[f64]) -> Result<()> {
        let id = layer as usize;
        let described =
            self.layers.get(id).ok_or_else(|| error!(Argument, "layer {layer} does not exist"))?;
        let checked = if let Some(grid) = self.checked.grid(layer) {
            values::check(self.checked.graph(), grid, values)
        } else {
            ensure!(
                described.has_sums() || values.is_empty(),
                Argument,
                "{}: it has no parameters",
                described.label(id)
            );
            values::check_weights(values)
        };
        checked.map_err(|error| error.within(described.label(id)))?;
        self.values.insert(layer, memory::copy(values, "the parameters")?);
        Ok(())
    }

    /// The model with this root. Checks completeness and decomposability, and draws the parameters that
    /// were not set. Layers that are not under the root keep their numbers but get no blocks.
    pub fn build(&self, root: LayerId) -> Result<Model> {
        let _headroom = self.checked.graph().probe_headroom()?;
        let circuit = Circuit::new(self.variables.clone(), self.layers.clone(), root, self.seed)?;
        Model::from_values(circuit, &self.values, self.seed)
    }
}
