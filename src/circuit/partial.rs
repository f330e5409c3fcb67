//! Layers that are checked one by one, before the root is known.

use super::decompositions::check_permutations;
use super::graph::Graph;
use super::layer::{Layer, LayerId};
use super::lower::{Grid, Lowering};
use super::size::SizeBound;
use crate::base::error::Result;
use crate::leaf::Variable;

/// Only the layers with no decomposition beneath them get blocks. Their shapes do not depend on the root, so their
/// mistakes can be reported by the call that makes them.
#[derive(Debug, Default)]
pub(crate) struct PartialCircuit {
    lowering: Lowering,
    sizes: Vec<SizeBound>,
}

impl PartialCircuit {
    /// Takes the next layer, or changes nothing.
    pub fn add(&mut self, layer: &mut Layer, variables: &[Variable]) -> Result<()> {
        let id = self.sizes.len();
        layer.check_arguments(id, variables).map_err(|error| error.within(layer.label(id)))?;
        if let Layer::Decompositions { input, num_decomps, permutations: Some(permutations) } = &*layer {
            let scopes = self.grid(*input).map(|grid| grid.shape.scopes);
            check_permutations(permutations, *num_decomps as usize, scopes)
                .map_err(|error| error.within(layer.label(id)))?;
        }
        let is_decomposition = matches!(layer, Layer::Decompositions { .. });
        if !is_decomposition && layer.inputs().into_iter().all(|input| self.grid(input).is_some()) {
            let size = SizeBound::of(layer, &self.sizes, variables, 1)?;
            size.ensure_room()?;
            self.lowering.add(layer, variables, 1, 0)?;
            self.sizes.push(size);
        } else {
            self.lowering.skip();
            self.sizes.push(SizeBound::skipping(&self.sizes));
        }
        Ok(())
    }

    pub fn graph(&self) -> &Graph {
        &self.lowering.graph
    }

    /// A layer's blocks, if it has any yet.
    pub fn grid(&self, layer: LayerId) -> Option<&Grid> {
        Some(&self.lowering.grids[layer as usize]).filter(|grid| !grid.is_empty())
    }
}
