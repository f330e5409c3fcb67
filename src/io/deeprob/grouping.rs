//! From single blocks to layers: blocks of one height and shape share a layer, which reads its inputs
//! through a selection.

use std::collections::BTreeMap;

use crate::base::error::Result;
use crate::circuit::{BlockRef, Circuit, Layer, LayerId};
use crate::leaf::Variable;
use crate::model::Model;

/// A block's place among those added.
pub(super) type PartId = usize;

/// What the blocks of one layer have in common.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Shape {
    Leaves { width: u32 },
    Product { factors: usize },
    Sum { inputs: usize, width: u32 },
}

#[derive(Default)]
struct Group {
    parts: Vec<PartId>,
    /// These three run over the parts, one after another.
    columns: Vec<u32>,
    children: Vec<PartId>,
    parameters: Vec<f64>,
}

/// Blocks that await their layers. Parameters are in the order of [`Model::parameters`].
#[derive(Default)]
pub(super) struct Grouping {
    /// Per part, the longest path down to a leaf.
    heights: Vec<usize>,
    groups: BTreeMap<(usize, Shape), Group>,
}

impl Grouping {
    pub fn leaves(&mut self, column: u32, width: u32, parameters: &[f64]) -> PartId {
        let (part, group) = self.add(Shape::Leaves { width }, &[], parameters);
        group.columns.push(column);
        part
    }

    /// The node-by-node product.
    pub fn product(&mut self, factors: &[PartId]) -> PartId {
        match *factors {
            [only] => only,
            _ => self.add(Shape::Product { factors: factors.len() }, factors, &[]).0,
        }
    }

    pub fn sum(&mut self, inputs: &[PartId], width: u32, weights: &[f64]) -> PartId {
        self.add(Shape::Sum { inputs: inputs.len(), width }, inputs, weights).0
    }

    fn add(&mut self, shape: Shape, children: &[PartId], parameters: &[f64]) -> (PartId, &mut Group) {
        let part = self.heights.len();
        let height = children.iter().map(|&child| self.heights[child] + 1).max().unwrap_or(0);
        self.heights.push(height);
        let group = self.groups.entry((height, shape)).or_default();
        group.parts.push(part);
        group.children.extend(children);
        group.parameters.extend(parameters);
        (part, group)
    }

    /// The model whose root is the one part above all others.
    pub fn build(self, variables: Vec<Variable>) -> Result<Model> {
        let mut layers = Vec::new();
        let mut add = |layer| {
            layers.push(layer);
            (layers.len() - 1) as LayerId
        };
        let mut places = vec![BlockRef { layer: 0, index: 0 }; self.heights.len()];
        let mut values = BTreeMap::new();
        let mut top = 0;
        for ((_, shape), Group { parts, columns, children, parameters }) in self.groups {
            let selection = |num_decomps: usize| Layer::Selection {
                blocks: children.iter().map(|&child| places[child]).collect(),
                num_decomps: num_decomps as u32,
            };
            top = match shape {
                Shape::Leaves { width } => add(Layer::Leaves { columns, num_components: width }),
                Shape::Product { factors } => {
                    let input = add(selection(1));
                    add(Layer::ReduceProduct { input, num_factors: factors as u32 })
                }
                Shape::Sum { inputs, width } => {
                    let mut input = add(selection(children.len()));
                    if inputs > 1 {
                        input = add(Layer::MergeDecomps { input, num_decomps: parts.len() as u32 });
                    }
                    add(Layer::Sum { input, num_sums: width })
                }
            };
            values.insert(top, parameters);
            (0..).zip(parts).for_each(|(index, part)| places[part] = BlockRef { layer: top, index });
        }
        Model::from_values(Circuit::new(variables, layers, top, 0)?, &values, 0)
    }
}
