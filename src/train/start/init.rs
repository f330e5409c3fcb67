//! The model that training starts from.

use super::column_stats::ColumnStats;
use crate::base::error::{Result, ensure};
use crate::base::random::{self, Purpose};
use crate::circuit::{Block, BlockId, ParametricColumn};
use crate::leaf::{MeanAndVariance, Profile, Variable};
use crate::model::{Definition, Model};
use crate::train::{EmOptions, Init};

pub(in crate::train) struct Started {
    pub model: Model,
    /// Per column, whether it is Gaussian and neither cells nor given leaves have told its scale.
    pub is_unseen: Vec<bool>,
}

/// `model` with its columns measured and its parameters started as the options say.
pub(in crate::train) fn start(model: &Model, stats: &ColumnStats, options: &EmOptions) -> Result<Started> {
    let is_measured = |column: usize| model.variables()[column].is_number();
    let restarts = |block: &Block| match options.init {
        Init::Auto => {
            model.definition().drawn[block.layer as usize] && block.column().is_some_and(is_measured)
        }
        Init::Keep => false,
        Init::Random => true,
    };
    for (_, column) in model.graph().leaf_blocks().filter(|(block, _)| restarts(block)) {
        let variable = model.variables()[column];
        ensure!(
            stats.sample.rows() > 0 || variable.domain().whole,
            Argument,
            "sample is needed: the {} leaves of {} start from typical rows",
            variable.family_name(),
            model.definition().column_title(column)
        );
    }
    let started = restart(model, stats, options.seed, restarts)?;

    let is_gaussian = |column: usize| model.variables()[column] == Variable::Gaussian;
    let mut is_kept = vec![false; model.variables().len()];
    model.graph().leaf_blocks().for_each(|(block, column)| is_kept[column] |= !restarts(block));
    let implied = implied_profiles(&started);
    let best = |column: usize| {
        let (measured, stored) = (stats.profiles[column], model.profiles()[column]);
        // A few equal cells say less of a column's scale than earlier training did, or Gaussians that are kept.
        let varying = Some(measured).filter(Profile::has_spread);
        let constant = (!(is_gaussian(column) && is_kept[column])).then_some(measured);
        [varying, Some(stored), constant].into_iter().flatten().find(Profile::is_known)
    };
    let columns = 0..implied.len();
    let is_unseen = |column: usize| is_gaussian(column) && !is_kept[column] && best(column).is_none();
    Ok(Started {
        is_unseen: columns.clone().map(is_unseen).collect(),
        model: started.with_profiles(columns.map(|column| best(column).unwrap_or(implied[column])).collect()),
    })
}

/// `model` with the measured bins, and new parameters in the chosen blocks and in the leaves whose bins change.
pub(in crate::train) fn restart(
    model: &Model,
    stats: &ColumnStats,
    seed: u64,
    is_chosen: impl Fn(&Block) -> bool,
) -> Result<Model> {
    let mut started = model.with_bins(&stats.bins)?;
    let restarts = |&id: &BlockId| {
        let block = &model.graph()[id];
        is_chosen(block) || block.column().is_some_and(|column| model.differs_in_bins(&stats.bins, column))
    };
    for id in model.graph().parameterized.iter().copied().filter(restarts) {
        let (Definition { circuit, .. }, parameters) = started.edit()?;
        let block = &circuit.graph[id];
        // The same node of a layer's blocks gets the same row, so that an element-wise product of them starts on a
        // real row.
        let rows = seed ^ random::scramble(block.layer.into());
        let typical_cell = |node| {
            stats.sample.typical_cell(block.column()?, &mut random::stream(rows, Purpose::StartingRows, node))
        };
        match (block.parametric(), circuit.bins_of(block)) {
            (Some(ParametricColumn { column, family }), _) if stats.profiles[column].is_known() => {
                let (profile, mut rng) =
                    (&stats.profiles[column], random::stream(seed, Purpose::StartingLeaves, id));
                for (node, leaf) in parameters.components[block.parameters()].iter_mut().enumerate() {
                    *leaf = family.component(family.start(
                        typical_cell(node).unwrap_or(profile.mean),
                        profile,
                        &mut rng,
                    ));
                }
            }
            (_, Some(bins)) => {
                (0..block.width)
                    .for_each(|node| parameters.set_node(block, node, bins.start_near(typical_cell(node))));
            }
            (Some(_) | None, None) => parameters.draw(&circuit.graph, id, seed),
        }
    }
    Ok(started)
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
