//! What queries need to know of every leaf, whatever its family.

use bytemuck::{Pod, Zeroable};
use rand::RngExt;

use super::{Model, Parameters};
use crate::base::error::Result;
use crate::base::memory;
use crate::base::random::{self, Rng};
use crate::circuit::{Block, Kind, Leaf};

/// A summary of one leaf's distribution.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Facts {
    pub mean: f64,
    pub variance: f64,
    /// The most that a unit of flow through the leaf can add to its column's variance.
    pub stake: f64,
    pub mode: f64,
    /// The log density at the mode.
    pub log_peak: f64,
}

/// The facts of every leaf, indexed from its block's `first_leaf`.
pub(crate) fn gather(model: &Model) -> Result<Vec<Facts>> {
    let graph = &model.circuit.graph;
    let mut facts: Vec<Facts> = memory::zeros(graph.totals.leaves, "the leaves")?;
    let leaves = || {
        graph.blocks.iter().filter_map(|block| match block.kind {
            Kind::Leaf { column, .. } => {
                Some((block, column, block.first_leaf..block.first_leaf + block.width))
            }
            _ => None,
        })
    };
    let mut extremes = vec![(f64::MAX, f64::MIN); model.variables().len()];
    for (block, column, range) in leaves() {
        for (node, leaf) in facts[range].iter_mut().enumerate() {
            *leaf = summarise(&model.parameters, block, node);
            extremes[column] = (extremes[column].0.min(leaf.mean), extremes[column].1.max(leaf.mean));
        }
    }
    for (_, column, range) in leaves() {
        let (least, most) = extremes[column];
        facts[range].iter_mut().for_each(|leaf| leaf.stake = leaf.variance + (most - least).powi(2));
    }
    Ok(facts)
}

fn summarise(parameters: &Parameters, block: &Block, node: usize) -> Facts {
    let (weights, components) = parameters.of(block);
    let (mean, variance, mode, log_peak) = if let Some((_, variable, family)) = block.parametric() {
        let leaf = &components[node];
        let mode = family.mode(variable, leaf.parameters);
        let log_peak = family.log_density(variable, leaf.parameters, mode);
        (leaf.curve.mean, family.variance(variable, leaf.parameters), mode, log_peak)
    } else if let Some(value) = indicated(block, node) {
        (value, 0.0, value, 0.0)
    } else {
        let masses = || probabilities(weights, block, node);
        let average = |of: &dyn Fn(f64) -> f64| {
            masses().zip(0..).map(|(mass, value)| mass * of(value.into())).sum::<f64>()
                / masses().sum::<f64>()
        };
        let (mean, mode) = (average(&|value| value), random::greatest(masses()));
        let log_peak = f64::from(weights[mode * block.width + node]).ln();
        (mean, average(&|value| (value - mean).powi(2)), mode as f64, log_peak)
    };
    Facts { mean, variance, stake: 0.0, mode, log_peak }
}

/// A value drawn from one leaf.
pub(crate) fn sample(parameters: &Parameters, block: &Block, node: usize, rng: &mut Rng) -> f64 {
    let (weights, components) = parameters.of(block);
    match block.parametric() {
        Some((_, variable, family)) => family.sample(variable, components[node].parameters, rng),
        None => indicated(block, node)
            .unwrap_or_else(|| random::pick(probabilities(weights, block, node), rng.random()) as f64),
    }
}

/// Adds the probability that a block of a finite variable gives each value, if its nodes have these shares.
pub(crate) fn mix(parameters: &Parameters, block: &Block, shares: &[f64], out: &mut [f64]) {
    let (weights, components) = parameters.of(block);
    if let Some((_, variable, family)) = block.parametric() {
        for (leaf, share) in components.iter().zip(shares).filter(|(_, share)| **share > 0.0) {
            for (value, out) in (0..).zip(&mut *out) {
                *out += share * family.log_density(variable, leaf.parameters, f64::from(value)).exp();
            }
        }
    } else if let Some(first) = indicated(block, 0) {
        out[first as usize..].iter_mut().zip(shares).for_each(|(out, share)| *out += share);
    } else {
        for (out, weights) in out.iter_mut().zip(weights.chunks(block.width)) {
            *out += weights.iter().zip(shares).map(|(&weight, share)| f64::from(weight) * share).sum::<f64>();
        }
    }
}

/// The value that a node indicates, if it is an indicator.
fn indicated(block: &Block, node: usize) -> Option<f64> {
    let Kind::Leaf { leaf: Leaf::Indicator { first }, .. } = block.kind else { return None };
    Some(f64::from(first) + node as f64)
}

fn probabilities<'a>(
    weights: &'a [f32],
    block: &Block,
    node: usize,
) -> impl Iterator<Item = f64> + Clone + 'a {
    weights[node..].iter().step_by(block.width).map(|&weight| weight.into())
}
