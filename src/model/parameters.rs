//! A circuit's parameters, in the flat arrays that kernels read in place.

use rand::RngExt;
use rand_distr::StandardNormal;

use crate::base::error::Result;
use crate::base::memory;
use crate::base::random::{self, Purpose};
use crate::circuit::{Block, BlockId, Graph, ParametricColumn, Storage};
use crate::leaf::Component;

/// The least weight that training gives. Never reaching zero keeps a zero meaning "no such edge".
pub const MIN_TRAINED_WEIGHT: f32 = 1e-30;

#[derive(Debug)]
pub(crate) struct Parameters {
    /// Of sums and categorical leaves. Each is zero or a normal number.
    pub weights: Vec<f32>,
    /// Of parametric leaves.
    pub components: Vec<Component>,
}

/// One block's parameters, of which at least one kind is empty.
#[derive(Clone, Copy)]
pub(crate) struct BlockParameters<'a> {
    pub weights: &'a [f32],
    pub components: &'a [Component],
}

impl Parameters {
    /// Room for a graph's parameters, with every edge present, to be set or drawn.
    pub fn blank(graph: &Graph) -> Result<Self> {
        let mut weights = memory::zeros(graph.totals.weights, "the weights")?;
        weights.fill(1.0);
        Ok(Self { weights, components: memory::zeros(graph.totals.components, "the leaves")? })
    }

    pub fn try_clone(&self) -> Result<Self> {
        Ok(Self {
            weights: memory::copy(&self.weights, "the weights")?,
            components: memory::copy(&self.components, "the leaves")?,
        })
    }

    pub fn of(&self, block: &Block) -> BlockParameters<'_> {
        match block.storage() {
            Storage::Weights(range) => BlockParameters { weights: &self.weights[range], components: &[] },
            Storage::Components(range) => {
                BlockParameters { weights: &[], components: &self.components[range] }
            }
            Storage::None => BlockParameters { weights: &[], components: &[] },
        }
    }

    /// Sets one node's weights in proportion to some positive masses. Its zero weights stay.
    pub fn set_node(&mut self, block: &Block, node: usize, masses: impl Iterator<Item = f64>) {
        let weights = &mut self.weights[block.parameters()][node..];
        let mut total = 0.0;
        for (weight, mass) in
            weights.iter_mut().step_by(block.width).zip(masses).filter(|(weight, _)| **weight > 0.0)
        {
            *weight = (mass as f32).max(MIN_TRAINED_WEIGHT);
            total += f64::from(*weight);
        }
        weights
            .iter_mut()
            .step_by(block.width)
            .for_each(|weight| *weight = (f64::from(*weight) / total) as f32);
    }

    /// Gives a block random parameters. Its zero weights stay.
    pub fn draw(&mut self, graph: &Graph, id: BlockId, seed: u64) {
        let block = &graph[id];
        let mut rng = random::stream(seed, Purpose::Parameters, id);
        if let Some(ParametricColumn { family, .. }) = block.parametric() {
            self.components[block.parameters()].fill_with(|| family.component(family.draw(&mut rng)));
        } else if let Storage::Weights(range) = block.storage() {
            let weights = &mut self.weights[range];
            let mut totals = vec![0.0; block.width];
            for of_input in weights.chunks_mut(block.width) {
                for (weight, total) in
                    of_input.iter_mut().zip(&mut totals).filter(|(weight, _)| **weight > 0.0)
                {
                    // Sharp, because near-uniform weights leave EM on a plateau.
                    *weight = libm::expf(2.0 * rng.sample::<f32, _>(StandardNormal));
                    *total += f64::from(*weight);
                }
            }
            for of_input in weights.chunks_mut(block.width) {
                of_input
                    .iter_mut()
                    .zip(&totals)
                    .for_each(|(weight, total)| *weight = (f64::from(*weight) / total) as f32);
            }
        }
    }
}
