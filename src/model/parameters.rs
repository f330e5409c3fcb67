//! A circuit's parameters, in the flat arrays that kernels read in place.

use rand::RngExt;
use rand_distr::StandardNormal;

use super::Shortcuts;
use crate::base::error::Result;
use crate::base::memory;
use crate::base::random::{self, Purpose};
use crate::circuit::{Block, BlockId, Graph, Storage};
use crate::leaf::Component;

/// The least weight that training gives. Never reaching zero keeps a zero meaning "no such edge".
pub const LEAST_TRAINED_WEIGHT: f32 = 1e-30;

#[derive(Debug)]
pub(crate) struct Parameters {
    /// Of sums and categorical leaves. Each is zero or a normal number.
    pub weights: Vec<f32>,
    /// Of parametric leaves.
    pub components: Vec<Component>,
    /// Whoever changes parameters that have been scored with must clear these.
    pub shortcuts: Shortcuts,
}

impl Parameters {
    pub fn new(weights: Vec<f32>, components: Vec<Component>) -> Self {
        Self { weights, components, shortcuts: Shortcuts::default() }
    }

    /// Room for a graph's parameters, with every edge present, to be set or drawn.
    pub fn blank(graph: &Graph) -> Result<Self> {
        let mut weights = memory::zeros(graph.totals.weights, "the weights")?;
        weights.fill(1.0);
        Ok(Self::new(weights, memory::zeros(graph.totals.components, "the leaves")?))
    }

    pub fn try_clone(&self) -> Result<Self> {
        Ok(Self::new(
            memory::copy(&self.weights, "the weights")?,
            memory::copy(&self.components, "the leaves")?,
        ))
    }

    /// A block's weights and components, of which it has at most one kind.
    pub fn of(&self, block: &Block) -> (&[f32], &[Component]) {
        match block.storage() {
            Storage::Weights(range) => (&self.weights[range], &[]),
            Storage::Components(range) => (&[], &self.components[range]),
            Storage::None => (&[], &[]),
        }
    }

    /// Gives a block random parameters. Its zero weights stay.
    pub fn draw(&mut self, graph: &Graph, id: BlockId, seed: u64) {
        let block = &graph[id];
        let mut rng = random::stream(seed, Purpose::Parameters, id);
        if let Some((_, variable, family)) = block.parametric() {
            self.components[block.parameters()]
                .fill_with(|| Component::new(family, variable, family.draw(&mut rng)));
        } else if let Storage::Weights(range) = block.storage() {
            let weights = &mut self.weights[range];
            let mut totals = vec![0.0; block.width];
            for row in weights.chunks_mut(block.width) {
                for (weight, total) in row.iter_mut().zip(&mut totals).filter(|(weight, _)| **weight > 0.0) {
                    // Sharp, because near-uniform weights leave EM on a plateau.
                    *weight = libm::expf(2.0 * rng.sample::<f32, _>(StandardNormal));
                    *total += f64::from(*weight);
                }
            }
            for row in weights.chunks_mut(block.width) {
                row.iter_mut()
                    .zip(&totals)
                    .for_each(|(weight, total)| *weight = (f64::from(*weight) / total) as f32);
            }
        }
    }
}
