//! The model that training starts from.

use std::sync::Arc;

use super::survey::Survey;
use super::{EmOptions, Init};
use crate::base::error::{Result, ensure};
use crate::base::random::{self, Purpose};
use crate::circuit::Block;
use crate::leaf::{Component, Profile, Variable};
use crate::model::Model;

/// `model` with its columns profiled and its parameters started as the options say.
pub(super) fn start(model: &Model, survey: &Survey, options: &EmOptions) -> Result<Model> {
    let graph = &model.circuit.graph;
    let measured = &survey.profiles;
    let restarts = |block: &Block| match options.init {
        Init::Auto => model.drawn[block.layer as usize] && block.parametric().is_some(),
        Init::Keep => false,
        Init::Random => true,
    };

    let mut started = model.clone();
    if graph.owners.iter().any(|&id| restarts(&graph[id])) {
        let mut parameters = model.parameters.try_clone()?;
        for &id in graph.owners.iter().filter(|&&id| restarts(&graph[id])) {
            let block = &graph[id];
            match block.parametric() {
                Some((column, variable, family)) if measured[column].is_known() => {
                    let mut rng = random::stream(options.seed, Purpose::StartingLeaves, id);
                    // The same node of a layer's blocks gets the same row, so that an element-wise product of
                    // them starts on a real observation.
                    let rows = options.seed ^ random::scramble(block.layer.into());
                    for (node, leaf) in parameters.components[block.parameters()].iter_mut().enumerate() {
                        let cell = survey
                            .typical_cell(column, &mut random::stream(rows, Purpose::StartingRows, node));
                        *leaf = Component::new(
                            family,
                            variable,
                            family.start(variable, cell, &measured[column], &mut rng),
                        );
                    }
                }
                Some((column, variable, _)) => {
                    ensure!(
                        survey.rows > 0 || variable != Variable::Gaussian,
                        Argument,
                        "sample is needed: the Gaussian leaves of column {column} start from typical rows"
                    );
                    parameters.draw(graph, id, options.seed);
                }
                None => parameters.draw(graph, id, options.seed),
            }
        }
        started.parameters = Arc::new(parameters);
    }

    let implied = implied_profiles(&started);
    let best = |column: usize| {
        let (measured, stored) = (measured[column], model.profiles[column]);
        // A few equal cells say less of a column's scale than earlier training did.
        let has_spread = Some(measured).filter(|profile| profile.deviation > 0.0);
        has_spread.into_iter().chain([stored, measured]).find(Profile::is_known).unwrap_or(implied[column])
    };
    started.profiles = (0..measured.len()).map(best).collect();
    Ok(started)
}

/// The profiles that a model's own leaves suggest, for columns of which no data has been seen.
fn implied_profiles(model: &Model) -> Vec<Profile> {
    let graph = &model.circuit.graph;
    let mut leaves = vec![Vec::new(); model.variables().len()];
    for block in graph.owners.iter().map(|&id| &graph[id]) {
        if let Some((column, variable, family)) = block.parametric() {
            let components = model.parameters.components[block.parameters()].iter();
            leaves[column]
                .extend(components.map(|leaf| (leaf.curve.mean, family.variance(variable, leaf.parameters))));
        }
    }
    leaves.iter().map(|leaves| Profile::of_mixture(leaves)).collect()
}
