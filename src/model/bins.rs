//! A model's histogram columns.

use std::sync::Arc;

use super::{Definition, Model, Parameters};
use crate::base::error::{Result, ensure};
use crate::circuit::{Circuit, ColumnBins, Storage};
use crate::leaf::Variable;

/// The bins of a [`Variable::Histogram`] column. A leaf has a probability for the lower tail, for each bin, and for the
/// upper tail.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct HistogramBins {
    /// Ascending, and one more than the bins; empty before training. With a step they lie halfway between values.
    /// Without one, a spike's two are equal.
    pub edges: Vec<f64>,
    /// The spacing of the column's values, if they are evenly spaced.
    pub step: Option<f64>,
}

impl Model {
    /// The bins of a histogram column.
    pub fn bins(&self, column: usize) -> Result<HistogramBins> {
        let variable = self.variable(column)?;
        ensure!(
            variable == Variable::Histogram,
            Argument,
            "{} is {variable:?}, and only a histogram has bins",
            self.definition.column_title(column)
        );
        let bins = self.circuit().bins[column].as_ref();
        Ok(bins
            .map(|bins| HistogramBins { edges: bins.edges().collect(), step: bins.step() })
            .unwrap_or_default())
    }

    /// Whether a column has other bins here than in another model.
    pub(crate) fn differs_in_bins(&self, other: &[ColumnBins], column: usize) -> bool {
        self.circuit().bins[column].as_ref().map(Arc::as_ptr) != other[column].as_ref().map(Arc::as_ptr)
    }

    /// The same model with other bins. The leaves of a column whose bins change all get that column's distribution.
    pub(crate) fn with_bins(&self, bins: &[ColumnBins]) -> Result<Self> {
        if !(0..bins.len()).any(|column| self.differs_in_bins(bins, column)) {
            return Ok(self.clone());
        }
        let circuit = Circuit::with_bins(
            bins.to_vec(),
            self.variables().to_vec(),
            self.layers().to_vec(),
            self.root(),
            0,
        )?;
        let mut parameters = Parameters::blank(&circuit.graph)?;
        for (block, old) in circuit.graph.blocks.iter().zip(&self.graph().blocks) {
            let changed = circuit
                .bins_of(block)
                .filter(|_| block.column().is_some_and(|column| self.differs_in_bins(bins, column)));
            let old = self.parameters.of(old);
            match (block.storage(), changed) {
                (Storage::Weights(_), Some(bins)) => {
                    (0..block.width).for_each(|node| parameters.set_node(block, node, bins.start_near(None)));
                }
                (Storage::Weights(range), None) => parameters.weights[range].copy_from_slice(old.weights),
                (Storage::Components(range), _) => {
                    parameters.components[range].copy_from_slice(old.components)
                }
                (Storage::None, _) => {}
            }
        }
        let Definition { drawn, profiles, pixels, schema, .. } = self.definition.clone();
        Ok(Definition { pixels, schema, ..Definition::new(circuit, drawn.to_vec(), profiles.to_vec()) }
            .with(parameters))
    }
}
