//! A layer's parameters as users set and read them: f64 values in the documented order.

use super::Parameters;
use crate::base::error::{Result, ensure, error};
use crate::circuit::{Block, Graph, Grid, Kind, ParametricColumn};

/// Refuses values that are not parameters of this layer.
pub(crate) fn check(graph: &Graph, grid: &Grid, values: &[f64]) -> Result<()> {
    let (len, expected) =
        (values.len(), graph.num_parameters(&graph.parameterized[grid.parameterized.clone()]));
    ensure!(len == expected, Argument, "it has {expected} parameters, but {len} values were given");
    for (index, (block, values)) in split(graph, grid, values).enumerate() {
        check_block(block, values).map_err(|error| error.within(format_args!("block {index}")))?;
    }
    Ok(())
}

pub(crate) fn check_weights(values: &[f64]) -> Result<()> {
    match values.iter().position(|value| !(0.0..=f64::MAX).contains(value)) {
        Some(i) => {
            Err(error!(Argument, "value {i} is {:?}, but weights must be finite and not negative", values[i]))
        }
        None => Ok(()),
    }
}

fn check_block(block: &Block, values: &[f64]) -> Result<()> {
    if let Some(ParametricColumn { family, .. }) = block.parametric() {
        return values.chunks(family.arity()).try_for_each(|values| family.check(pair(values)));
    }
    check_weights(values)?;
    for node in 0..block.width {
        ensure!(
            weight_indices(block, node).any(|(_, i)| values[i] > 0.0),
            Argument,
            "every weight of node {node} is zero"
        );
    }
    Ok(())
}

/// Stores a layer's checked values, normalising weights.
pub(super) fn write(graph: &Graph, grid: &Grid, values: &[f64], parameters: &mut Parameters) {
    for (block, values) in split(graph, grid, values) {
        if let Some(ParametricColumn { family, .. }) = block.parametric() {
            let components = parameters.components[block.parameters()].iter_mut();
            for (component, values) in components.zip(values.chunks(family.arity())) {
                *component = family.component(pair(values));
            }
            continue;
        }
        let weights = &mut parameters.weights[block.parameters()];
        for node in 0..block.width {
            // Dividing by the largest first keeps the total finite.
            let largest = weight_indices(block, node).map(|(_, i)| values[i]).fold(0.0, f64::max);
            let total: f64 = weight_indices(block, node).map(|(_, i)| values[i] / largest).sum();
            for (stored, i) in weight_indices(block, node) {
                let least = if values[i] > 0.0 { f32::MIN_POSITIVE } else { 0.0 };
                weights[stored] = ((values[i].abs() / largest / total) as f32).max(least);
            }
        }
    }
}

/// Fills `out`, which has the layer's parameter count.
pub(super) fn read(graph: &Graph, grid: &Grid, parameters: &Parameters, mut out: &mut [f64]) {
    for &id in &graph.parameterized[grid.parameterized.clone()] {
        let block = &graph[id];
        let values;
        (values, out) = out.split_at_mut(block.num_parameters());
        if let Some(ParametricColumn { family, .. }) = block.parametric() {
            let components = &parameters.components[block.parameters()];
            for (values, component) in values.chunks_mut(family.arity()).zip(components) {
                values.copy_from_slice(&component.parameters[..family.arity()]);
            }
            continue;
        }
        let weights = &parameters.weights[block.parameters()];
        for (stored, i) in (0..block.width).flat_map(|node| weight_indices(block, node)) {
            values[i] = weights[stored].into();
        }
    }
}

/// Each block of the layer that has parameters, with its part of the values.
fn split<'a>(
    graph: &'a Graph,
    grid: &Grid,
    mut values: &'a [f64],
) -> impl Iterator<Item = (&'a Block, &'a [f64])> {
    graph.parameterized[grid.parameterized.clone()].iter().map(move |&id| {
        let own;
        (own, values) = values.split_at(graph[id].num_parameters());
        (&graph[id], own)
    })
}

/// Where each weight of a node is stored, and where users have it: leaves are `[node, value]` for them.
fn weight_indices(block: &Block, node: usize) -> impl Iterator<Item = (usize, usize)> {
    let inputs = block.parameters().len() / block.width;
    (0..inputs).map(move |input| {
        let stored = input * block.width + node;
        (stored, if let Kind::Leaf { .. } = block.kind { node * inputs + input } else { stored })
    })
}

fn pair(values: &[f64]) -> [f64; 2] {
    [values[0], values.get(1).copied().unwrap_or(0.0)]
}
