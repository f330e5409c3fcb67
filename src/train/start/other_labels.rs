//! The probability of "any other label" in columns where training has seen none.
//!
//! Smoothing gives every value of a leaf a share of a row, and on a small table that would put "any other" in about one
//! sample in a hundred. Until a row holds it, it gets just enough that a new label has a finite score.

use crate::base::error::Result;
use crate::base::team::Team;
use crate::circuit::{BlockId, Kind, Layer};
use crate::data::Batch;
use crate::leaf::Leaf;
use crate::model::{Model, UNSEEN_PROBABILITY};

/// The columns whose code for "any other label" no training row has held.
pub(in crate::train) struct UnseenOthers(Vec<Other>);

struct Other {
    column: usize,
    code: usize,
    is_seen: bool,
}

impl UnseenOthers {
    /// All of a model's columns that have such a code.
    pub fn all(model: &Model) -> Self {
        let other = |column| Some(Other { column, code: model.other_code(column)?, is_seen: false });
        Self((0..model.variables().len()).filter_map(other).collect())
    }

    /// Those in which earlier training has not given it more.
    pub fn before_training(model: &Model) -> Self {
        let mut unseen = Self::all(model);
        for (column, id) in label_blocks(model) {
            let (block, Some(other)) = (&model.graph()[id], unseen.find(column)) else { continue };
            let weights = &model.flat_parameters().of(block).weights[unseen.0[other].code * block.width..];
            let is_trained = !model.definition().drawn[block.layer as usize];
            unseen.0[other].is_seen |=
                is_trained && weights.iter().any(|&weight| weight > 2.0 * UNSEEN_PROBABILITY);
        }
        unseen.0.retain(|other| !other.is_seen);
        unseen
    }

    pub fn note(&mut self, batch: &Batch) {
        for Other { column, code, is_seen } in &mut self.0 {
            let holds_it =
                |own| batch.weight(own) > 0.0 && batch.data.cell(batch.row(own), *column) == *code as f64;
            *is_seen = *is_seen || (0..batch.len()).any(holds_it);
        }
    }

    /// Drops the columns in which any worker has noted it.
    pub fn agree(&mut self, team: &mut Team) -> Result<()> {
        if !self.0.is_empty() {
            let mut workers: Vec<f64> = self.0.iter().map(|other| other.is_seen.into()).collect();
            team.sum(&mut workers)?;
            let mut workers = workers.into_iter();
            self.0.retain(|_| workers.next() == Some(0.0));
        }
        Ok(())
    }

    pub fn make_rare(&self, mut model: Model) -> Result<Model> {
        for (_, id) in label_blocks(&model).into_iter().filter(|&(column, _)| self.find(column).is_some()) {
            let (definition, parameters) = model.edit()?;
            let block = &definition.circuit.graph[id];
            let weights = &mut parameters.weights[block.parameters()];
            let (listed, others) = weights.split_at_mut(weights.len() - block.width);
            for (node, other) in
                others.iter_mut().enumerate().filter(|(_, other)| **other > UNSEEN_PROBABILITY)
            {
                let total: f64 =
                    listed.iter().skip(node).step_by(block.width).map(|&weight| f64::from(weight)).sum();
                if total > 0.0 {
                    let scale = f64::from(1.0 - UNSEEN_PROBABILITY) / total;
                    listed
                        .iter_mut()
                        .skip(node)
                        .step_by(block.width)
                        .for_each(|weight| *weight = (f64::from(*weight) * scale) as f32);
                    *other = UNSEEN_PROBABILITY;
                }
            }
        }
        Ok(model)
    }

    fn find(&self, column: usize) -> Option<usize> {
        self.0.binary_search_by_key(&column, |other| other.column).ok()
    }
}

/// The blocks whose weights are a column's probabilities, value by value: categorical leaves, and a class root's prior.
fn label_blocks(model: &Model) -> Vec<(usize, BlockId)> {
    let (circuit, mut blocks) = (model.circuit(), Vec::new());
    if model.schema().is_none() {
        return blocks;
    }
    for (layer, grid) in circuit.layers.iter().zip(&circuit.grids) {
        let own = &circuit.graph.parameterized[grid.parameterized.clone()];
        if let (Layer::ClassRoot { class_column, .. }, Some(&prior)) = (layer, own.first()) {
            blocks.push((*class_column as usize, prior));
        }
        for &id in own {
            if let Kind::Leaf { column, leaf: Leaf::Categorical { .. } } = circuit.graph[id].kind {
                blocks.push((column, id));
            }
        }
    }
    blocks
}
