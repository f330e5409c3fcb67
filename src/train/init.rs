//! The model that training starts from.

use super::column_stats::ColumnStats;
use super::{EmOptions, Init};
use crate::base::error::{Result, ensure};
use crate::base::random::{self, Purpose};
use crate::circuit::{Block, ParametricColumn};
use crate::leaf::{MeanAndVariance, Profile};
use crate::model::{Definition, Model};

/// `model` with its columns profiled and its parameters started as the options say.
pub(super) fn start(model: &Model, stats: &ColumnStats, options: &EmOptions) -> Result<Model> {
    let graph = model.graph();
    let measured = &stats.profiles;
    let restarts = |block: &Block| match options.init {
        Init::Auto => model.definition().drawn[block.layer as usize] && block.parametric().is_some(),
        Init::Keep => false,
        Init::Random => true,
    };

    let mut started = model.clone();
    if graph.parameterized.iter().any(|&id| restarts(&graph[id])) {
        let (_, parameters) = started.edit()?;
        for &id in graph.parameterized.iter().filter(|&&id| restarts(&graph[id])) {
            let block = &graph[id];
            match block.parametric() {
                Some(ParametricColumn { column, family }) if measured[column].is_known() => {
                    let mut rng = random::stream(options.seed, Purpose::StartingLeaves, id);
                    // The same node of a layer's blocks gets the same row, so that an element-wise product of
                    // them starts on a real row.
                    let rows = options.seed ^ random::scramble(block.layer.into());
                    for (node, leaf) in parameters.components[block.parameters()].iter_mut().enumerate() {
                        let cell = stats
                            .typical_cell(column, &mut random::stream(rows, Purpose::StartingRows, node));
                        *leaf = family.component(family.start(cell, &measured[column], &mut rng));
                    }
                }
                Some(ParametricColumn { column, family }) => {
                    ensure!(
                        stats.rows > 0 || family.is_count(),
                        Argument,
                        "sample is needed: the Gaussian leaves of column {column} start from typical rows"
                    );
                    parameters.draw(graph, id, options.seed);
                }
                None => parameters.draw(graph, id, options.seed),
            }
        }
    }

    let implied = implied_profiles(&started);
    let best = |column: usize| {
        let (measured, stored) = (measured[column], model.profiles()[column]);
        // A few equal cells say less of a column's scale than earlier training did.
        let varying = Some(measured).filter(|profile| profile.deviation > 0.0);
        varying.into_iter().chain([stored, measured]).find(Profile::is_known).unwrap_or(implied[column])
    };
    let definition =
        Definition { profiles: (0..measured.len()).map(best).collect(), ..model.definition().clone() };
    Ok(definition.with(started.flat_parameters().clone()))
}

/// The profiles that a model's own leaves suggest, for columns of which no data has been seen.
fn implied_profiles(model: &Model) -> Vec<Profile> {
    let graph = model.graph();
    let mut leaves = vec![Vec::new(); model.variables().len()];
    for block in graph.parameterized_blocks() {
        if let Some(ParametricColumn { column, family }) = block.parametric() {
            let components = model.flat_parameters().components[block.parameters()].iter();
            leaves[column].extend(components.map(|leaf| MeanAndVariance {
                mean: leaf.curve.mean,
                variance: family.variance(leaf.parameters),
            }));
        }
    }
    leaves.iter().map(|leaves| Profile::of_mixture(leaves)).collect()
}
