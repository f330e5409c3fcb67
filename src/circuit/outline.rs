//! Measures layers against the limits without making their blocks, which would take memory.

use super::graph::{Totals, check_width};
use super::{Layer, LayerId, Product};
use crate::base::error::{Result, ensure};
use crate::base::limits::MAX_BLOCKS;
use crate::leaf::Variable;

/// A layer's grid, and the size of the model up to and including it. Blocks and links are counted exactly.
/// Nodes and parameters are counted as if every block were its layer's narrowest, so the graph checks them again.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Outline {
    scopes: usize,
    decomps: usize,
    narrowest: usize,
    blocks: usize,
    totals: Totals,
}

impl Outline {
    /// Of a layer that gets no blocks.
    pub fn skipping(earlier: &[Self]) -> Self {
        Self { scopes: 0, decomps: 0, narrowest: 0, ..earlier.last().copied().unwrap_or_default() }
    }

    /// Of the next layer, whose arguments are checked. Whether it fits its inputs is left to lowering.
    pub fn of(layer: &Layer, earlier: &[Self], variables: &[Variable], factors_above: usize) -> Result<Self> {
        let mut outline = Self::skipping(earlier);
        let measured = outline.measure(layer, earlier, variables, factors_above);
        measured.map(|()| outline).map_err(|error| error.within(layer.label(earlier.len())))
    }

    fn measure(
        &mut self,
        layer: &Layer,
        earlier: &[Self],
        variables: &[Variable],
        factors_above: usize,
    ) -> Result<()> {
        let at = |&id: &LayerId| earlier[id as usize];
        let inputs: Vec<Self> = layer.inputs().iter().map(at).collect();
        let Self { scopes, decomps, narrowest, .. } = inputs.first().copied().unwrap_or_default();
        let widths = || inputs.iter().map(|input| input.narrowest);
        let least = widths().min().unwrap_or(0);
        match *layer {
            Layer::Leaves { ref columns, num_components } => {
                self.grid(columns.len(), 1, usize::MAX)?;
                columns.iter().try_for_each(|&column| self.leaves(variables[column as usize], num_components))
            }
            Layer::Decompositions { num_decomps, .. } => {
                self.grid(factors_above, num_decomps as usize, narrowest)?;
                self.add(factors_above.saturating_sub(scopes) * self.decomps, narrowest, 0, 0)
            }
            Layer::PermuteProduct { num_factors, .. } => {
                self.grid(scopes / num_factors as usize, decomps, narrowest.saturating_pow(num_factors))?;
                self.fill(num_factors as usize, 0)
            }
            Layer::ReduceProduct { num_factors, .. } => {
                self.grid(scopes / num_factors as usize, decomps, narrowest)?;
                self.fill(num_factors as usize, 0)
            }
            Layer::Sum { num_sums, .. } | Layer::Mixture { num_sums, .. } => {
                self.grid(scopes, decomps, num_sums as usize)?;
                self.fill(inputs.len(), widths().fold(0, usize::saturating_add))
            }
            Layer::MergeDecomps { num_decomps, .. } => {
                let group = decomps / num_decomps as usize;
                self.grid(1, decomps.min(num_decomps as usize), narrowest.saturating_mul(group))?;
                self.fill(group, 0)
            }
            Layer::RootSum { .. } => {
                self.grid(1, 1, 1)?;
                self.fill(decomps, decomps.saturating_mul(narrowest))
            }
            Layer::ClassRoot { .. } => {
                self.grid(1, 1, 1)?;
                // Each class has an indicator, a sum, and their product.
                self.add(decomps, 1, 0, 0)?;
                self.add(decomps, 1, 1, narrowest)?;
                self.add(decomps, 1, 2, 0)?;
                self.fill(decomps, decomps)
            }
            Layer::Stack { .. } => self.grid(
                scopes,
                inputs.iter().map(|input| input.decomps).fold(0, usize::saturating_add),
                least,
            ),
            Layer::Product { product, .. } => {
                let outer = widths().fold(1, usize::saturating_mul);
                let widest = widths().max().unwrap_or(0);
                self.grid(scopes, decomps, if product == Product::Permute { outer } else { widest })?;
                self.fill(inputs.len(), 0)
            }
            Layer::Selection { ref blocks, num_decomps } => {
                self.grid(blocks.len() / num_decomps as usize, num_decomps as usize, least)
            }
        }
    }

    fn grid(&mut self, scopes: usize, decomps: usize, narrowest: usize) -> Result<()> {
        (self.scopes, self.decomps, self.narrowest) = (scopes, decomps, narrowest);
        self.blocks = self.blocks.saturating_add(scopes.saturating_mul(decomps));
        let fits = self.blocks <= MAX_BLOCKS;
        ensure!(fits, Structure, "the model would be too large: more than {MAX_BLOCKS} blocks");
        Ok(())
    }

    fn leaves(&mut self, variable: Variable, components: u32) -> Result<()> {
        let (width, parameters_per_node) =
            (variable.fixed_width().unwrap_or(components as usize), variable.leaf().parameters_per_node());
        self.narrowest = self.narrowest.min(width);
        self.add(1, width, 0, parameters_per_node)
    }

    /// Counts a new block at every position of the grid.
    fn fill(&mut self, children: usize, parameters_per_node: usize) -> Result<()> {
        self.add(self.scopes * self.decomps, self.narrowest, children, parameters_per_node)
    }

    fn add(
        &mut self,
        blocks: usize,
        width: usize,
        children: usize,
        parameters_per_node: usize,
    ) -> Result<()> {
        if blocks > 0 {
            check_width(width)?;
        }
        let (totals, nodes) = (&mut self.totals, blocks.saturating_mul(width));
        totals.nodes = totals.nodes.saturating_add(nodes);
        totals.links = totals.links.saturating_add(blocks.saturating_mul(children));
        totals.parameters = totals.parameters.saturating_add(nodes.saturating_mul(parameters_per_node));
        totals.check()
    }
}
