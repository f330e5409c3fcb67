//! EM's sufficient statistics, and their division among blocks.

use crate::base::error::Result;
use crate::base::memory;
use crate::circuit::{Block, Graph, Storage};
use crate::leaf::Moments;

/// Laid out like the parameters, and in f64 so that millions of rows lose no count.
pub(crate) struct Statistics {
    /// The flow through each weight.
    pub counts: Vec<f64>,
    pub moments: Vec<Moments>,
}

impl Statistics {
    pub fn zeros(graph: &Graph) -> Result<Self> {
        Ok(Self {
            counts: memory::zeros(graph.totals.weights, "the statistics")?,
            moments: memory::zeros(graph.totals.components, "the statistics")?,
        })
    }

    pub fn add(&mut self, other: &Self) {
        let moments = bytemuck::cast_slice_mut::<_, f64>(&mut self.moments);
        moments
            .iter_mut()
            .zip(bytemuck::cast_slice::<_, f64>(&other.moments))
            .for_each(|(own, other)| *own += other);
        self.counts.iter_mut().zip(&other.counts).for_each(|(own, other)| *own += other);
    }

    pub fn of(&mut self, block: &Block) -> BlockStatistics<'_> {
        match block.storage() {
            Storage::Weights(range) => {
                ParameterSlices { weights: &mut self.counts[range], components: &mut [] }
            }
            Storage::Components(range) => {
                ParameterSlices { weights: &mut [], components: &mut self.moments[range] }
            }
            Storage::None => ParameterSlices { weights: &mut [], components: &mut [] },
        }
    }

    /// Of all blocks.
    pub fn slices(&mut self) -> BlockStatistics<'_> {
        ParameterSlices { weights: &mut self.counts, components: &mut self.moments }
    }
}

/// Some consecutive blocks' part of two arrays that are laid out like the parameters.
pub(crate) struct ParameterSlices<'a, W, C> {
    pub weights: &'a mut [W],
    pub components: &'a mut [C],
}

/// Some consecutive blocks' statistics.
pub(crate) type BlockStatistics<'a> = ParameterSlices<'a, f64, Moments>;

impl<'a, W, C> ParameterSlices<'a, W, C> {
    /// Splits off what belongs to the next block.
    pub fn take(&mut self, block: &Block) -> Self {
        let ParameterCounts { weights, components } = ParameterCounts::of(block);
        let (own_weights, own_components);
        (own_weights, self.weights) = std::mem::take(&mut self.weights).split_at_mut(weights);
        (own_components, self.components) = std::mem::take(&mut self.components).split_at_mut(components);
        Self { weights: own_weights, components: own_components }
    }
}

/// How many weights and how many components a block has.
#[derive(Clone, Copy, Default)]
pub(crate) struct ParameterCounts {
    pub weights: usize,
    pub components: usize,
}

impl ParameterCounts {
    pub fn of(block: &Block) -> Self {
        match block.storage() {
            Storage::Weights(range) => Self { weights: range.len(), components: 0 },
            Storage::Components(range) => Self { weights: 0, components: range.len() },
            Storage::None => Self::default(),
        }
    }
}
