//! The circuit: a checked graph of blocks, which every way of describing a model is lowered to.

mod decompositions;
mod graph;
pub(crate) mod headroom;
mod layer;
mod lower;
mod partial;
pub(crate) mod scope;
mod shape;
mod size;

use std::sync::Arc;

pub(crate) use graph::{Block, BlockId, Graph, Kind, ParametricColumn, Storage};
pub use layer::{BlockRef, Layer, LayerId, Product};
pub(crate) use lower::Grid;
pub(crate) use partial::PartialCircuit;

use self::size::SizeBound;
use crate::base::error::{Result, ensure, error};
use crate::leaf::Variable;
use crate::leaf::histogram::Bins;

/// One column's bins, if it has any. The pixels of an image share theirs.
pub(crate) type ColumnBins = Option<Arc<Bins>>;

/// A complete and decomposable structure. Its parameters are kept apart, so that models can share it.
#[derive(Debug)]
pub(crate) struct Circuit {
    pub variables: Vec<Variable>,
    /// Per variable, a histogram's bins once training has placed them. They decide the shape of its leaves.
    pub bins: Vec<ColumnBins>,
    /// The variables as backends see them, where a histogram is categorical over its codes.
    pub coded_variables: Vec<Variable>,
    pub has_histograms: bool,
    pub layers: Vec<Layer>,
    /// One per layer; empty for a layer that is not under the root.
    pub grids: Vec<Grid>,
    pub graph: Graph,
    pub root_layer: LayerId,
    pub root: BlockId,
}

impl Circuit {
    /// Lowers and checks the layers under `root_layer`. The seed orders random decompositions.
    pub fn new(variables: Vec<Variable>, layers: Vec<Layer>, root_layer: LayerId, seed: u64) -> Result<Self> {
        Self::with_bins(vec![None; variables.len()], variables, layers, root_layer, seed)
    }

    /// The same, for histograms that have bins.
    pub fn with_bins(
        bins: Vec<ColumnBins>,
        variables: Vec<Variable>,
        mut layers: Vec<Layer>,
        root_layer: LayerId,
        seed: u64,
    ) -> Result<Self> {
        Variable::check_all(&variables)?;
        ensure!(
            (root_layer as usize) < layers.len(),
            Argument,
            "the root, layer {root_layer}, does not exist"
        );
        for (id, layer) in layers.iter().enumerate() {
            layer.check_arguments(id, &variables).map_err(|error| error.within(layer.label(id)))?;
        }

        let coded_variables: Vec<Variable> =
            variables.iter().zip(&bins).map(|(variable, bins)| variable.coded(bins.as_deref())).collect();
        let factors_above = decompositions::factors_above(&layers, root_layer)?;
        let mut sizes = Vec::with_capacity(layers.len());
        for (layer, &factors) in layers.iter().zip(&factors_above) {
            sizes.push(match factors {
                Some(factors) => SizeBound::of(layer, &sizes, &coded_variables, factors)?,
                None => SizeBound::skipping(&sizes),
            });
        }
        sizes.last().map(SizeBound::ensure_room).transpose()?;
        drop(sizes);

        let mut lowering = lower::Lowering::default();
        for (layer, factors) in layers.iter_mut().zip(factors_above) {
            match factors {
                Some(factors) => lowering.add(layer, &coded_variables, factors, seed)?,
                None => lowering.skip(),
            }
        }

        let lower::Lowering { graph, grids } = lowering;
        let top = &grids[root_layer as usize];
        let (root, nodes) = (top.blocks[0], graph.total_width(&top.blocks));
        ensure!(
            nodes == 1,
            Structure,
            "{}: the root must be a single node, but this is a {} grid of {nodes} nodes; \
             multiply its scopes together and add a root sum",
            layers[root_layer as usize].label(root_layer as usize),
            top.shape
        );
        let has_histograms = variables.contains(&Variable::Histogram);
        let circuit =
            Self { variables, bins, coded_variables, has_histograms, layers, grids, graph, root_layer, root };
        scope::check(&circuit)?;
        Ok(circuit)
    }

    /// Whether a column is a histogram with no bins yet, whose cells count as missing.
    pub fn lacks_bins(&self, column: usize) -> bool {
        self.variables[column] == Variable::Histogram && self.bins[column].is_none()
    }

    /// The bins of a block of histogram leaves.
    pub fn bins_of(&self, block: &Block) -> Option<&Bins> {
        self.bins[block.column()?].as_deref()
    }

    pub fn grid(&self, layer: LayerId) -> Result<&Grid> {
        let count = self.grids.len();
        let unknown = || error!(Argument, "layer {layer} does not exist: the model has {count} layers");
        self.grids.get(layer as usize).ok_or_else(unknown)
    }

    pub fn label(&self, layer: LayerId) -> String {
        self.layers[layer as usize].label(layer as usize)
    }

    /// The variables under a block, in ascending order.
    pub fn scope(&self, block: BlockId) -> Result<Vec<u32>> {
        scope::of(self, block)
    }
}
