//! Random valid models that use every kind of layer and leaf.

use std::collections::HashMap;

use blockspn::{BlockRef, Builder, LayerId, Model, Product, StructureOptions, Variable};
use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};

use super::reference::{Op, Reference};
use super::{Rng, all_parameters, models, tables};

/// Around and across the sizes of vectors and register tiles.
const WIDTHS: [u32; 12] = [1, 1, 2, 2, 3, 3, 4, 5, 7, 17, 33, 100];
/// Keeps the reference, and an emulated GPU, quick.
const MOST_PARAMETERS_AND_NODES: usize = 12_000;

pub fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    *choices.choose(rng).unwrap()
}

pub fn any_model(rng: &mut Rng) -> Model {
    let variable = |rng: &mut Rng| {
        let values = pick(rng, &[2, 2, 3, 5, 20]);
        let finite = [Variable::Indicator(values), Variable::Categorical(values), Variable::Binomial(values)];
        pick(
            rng,
            &[finite[0], finite[1], finite[2], Variable::Poisson, Variable::Gaussian, Variable::Gaussian],
        )
    };
    let variables: Vec<_> = (0..rng.random_range(1..=11)).map(|_| variable(rng)).collect();
    model_over(rng, &variables)
}

/// A model with at least one histogram, among other families.
pub fn histogram_model(rng: &mut Rng) -> Model {
    let mut variables = vec![Variable::Histogram; rng.random_range(1..=3)];
    variables.extend((0..rng.random_range(0..=3)).map(|_| pick(rng, &models::EVERY_FAMILY)));
    variables.shuffle(rng);
    model_over(rng, &variables)
}

/// A model with few enough states to list.
pub fn finite_model(rng: &mut Rng) -> Model {
    let families = [Variable::Indicator, Variable::Categorical, Variable::Binomial];
    let variables: Vec<_> =
        (0..rng.random_range(1..=4)).map(|_| pick(rng, &families)(rng.random_range(1..=3))).collect();
    model_over(rng, &variables)
}

pub fn model_over(rng: &mut Rng, variables: &[Variable]) -> Model {
    let make = pick(rng, &[towers, towers, graph, graph, ready_made]);
    loop {
        let mut model = make(rng, variables);
        if variables.contains(&Variable::Histogram) {
            let rows = pick(rng, &[20, 60, 400]);
            model = models::with_bins(&model, &tables::realistic(rng, variables, rows));
        }
        let nodes: usize =
            (0..model.layers().len()).map(|id| model.layer_nodes(id as LayerId).unwrap()).sum();
        if model.num_parameters() + nodes <= MOST_PARAMETERS_AND_NODES {
            return with_awkward_parameters(rng, model);
        }
    }
}

/// A width whose product with itself, so many times, is still small.
fn width_for(rng: &mut Rng, factors: u32) -> u32 {
    std::iter::repeat_with(|| pick(rng, &WIDTHS)).find(|width| width.pow(factors) <= 300).unwrap()
}

fn ready_made(rng: &mut Rng, variables: &[Variable]) -> Model {
    let product = pick(rng, &[Product::Permute, Product::Reduce]);
    let options = StructureOptions {
        seed: rng.random(),
        product,
        width: Some(width_for(rng, if product == Product::Permute { 2 } else { 1 })),
        repetitions: Some(rng.random_range(1..=3)),
        depth: pick(rng, &[None, None, Some(0), Some(1), Some(2)]),
        ..StructureOptions::default()
    };
    Model::new(variables, &options).unwrap()
}

/// Towers of decompositions, products and sums, stacked under a root sum or a class root.
fn towers(rng: &mut Rng, variables: &[Variable]) -> Model {
    let mut builder = Builder::new(variables, rng.random()).unwrap();
    let mut columns: Vec<u32> = (0..variables.len() as u32).collect();
    columns.shuffle(rng);
    let classes =
        variables[columns[0] as usize].num_values().filter(|&count| count <= 3 && columns.len() > 1);
    let class_column = classes.map(|_| columns.remove(0));
    let (count, decomps) = (classes.unwrap_or(rng.random_range(1..=2)), rng.random_range(1..=3));

    let tops: Vec<_> = (0..count).map(|_| tower(rng, &mut builder, variables, &columns, decomps)).collect();
    let mut top = builder.stack(&tops).unwrap();
    if class_column.is_some() || rng.random() {
        top = builder.merge_decomps(top, count).unwrap();
        match rng.random_range(0..4) {
            0 => top = builder.sum(top, pick(rng, &[1, 3])).unwrap(),
            1 => top = builder.merge_decomps(top, count).unwrap(),
            _ => {}
        }
    }
    let root = match class_column {
        Some(column) => builder.class_root(top, column),
        None => builder.root_sum(top),
    };
    builder.build(root.unwrap()).unwrap()
}

fn tower(
    rng: &mut Rng,
    builder: &mut Builder,
    variables: &[Variable],
    columns: &[u32],
    decomps: u32,
) -> LayerId {
    let mut levels = Vec::new();
    while levels.iter().map(|&(factors, _)| factors).product::<u32>() < columns.len() as u32 {
        levels.push((pick(rng, &[1, 2, 2, 2, 3, 4]), rng.random::<bool>()));
    }
    let width_under = |rng: &mut Rng, level: Option<&(u32, bool)>| {
        width_for(rng, level.map_or(1, |&(factors, is_reduce)| if is_reduce { 1 } else { factors }))
    };
    let mut width = width_under(rng, levels.first());
    let mut layer = builder.leaves(columns, width).unwrap();
    // Indicators bring widths of their own, which only a small permute product can take as they are.
    let has_indicators = columns.iter().any(|&c| matches!(variables[c as usize], Variable::Indicator(_)));
    if has_indicators && levels.first() != Some(&(2, false)) {
        layer = builder.sum(layer, width).unwrap();
    }
    layer = builder.decompositions(layer, decomps, None).unwrap();
    for (level, &(factors, is_reduce)) in levels.iter().enumerate() {
        let product = if is_reduce { Builder::reduce_product } else { Builder::permute_product };
        layer = product(builder, layer, factors).unwrap();
        let next = levels.get(level + 1);
        let may_skip_sum =
            next.is_none_or(|&(_, next_is_reduce)| next_is_reduce && (is_reduce || width == 1));
        if !may_skip_sum || (has_indicators && level == 0) || rng.random() {
            width = width_under(rng, next);
            layer = builder.sum(layer, width).unwrap();
        }
    }
    layer
}

/// General products and mixtures of single blocks, many of them shared.
fn graph(rng: &mut Rng, variables: &[Variable]) -> Model {
    let builder = Builder::new(variables, rng.random()).unwrap();
    let mut graph = Graph { rng, variables, builder, made: HashMap::new() };
    let root = graph.block(&(0..variables.len() as u32).collect::<Vec<_>>(), 1);
    graph.builder.build(root).unwrap()
}

struct Graph<'a> {
    rng: &'a mut Rng,
    variables: &'a [Variable],
    builder: Builder,
    made: HashMap<(Vec<u32>, u32), LayerId>,
}

impl Graph<'_> {
    fn block(&mut self, columns: &[u32], width: u32) -> LayerId {
        let key = (columns.to_vec(), width);
        if let Some(&shared) = self.made.get(&key).filter(|_| self.rng.random_bool(0.8)) {
            return shared;
        }
        let layer = match *columns {
            [column] => self.leaves(column, width),
            _ if self.rng.random_bool(0.3) => self.product(columns, Some(width)),
            _ => {
                let inputs: Vec<_> =
                    (0..self.rng.random_range(1..=3)).map(|_| self.product(columns, None)).collect();
                self.builder.mixture(&inputs, width).unwrap()
            }
        };
        self.made.insert(key, layer);
        layer
    }

    fn leaves(&mut self, column: u32, width: u32) -> LayerId {
        // The second block is selected, which leaves the first in the model but not under its root.
        let both = self.builder.leaves(&[0, column], width).unwrap();
        let leaves = self.builder.selection(&[BlockRef { layer: both, index: 1 }], 1).unwrap();
        if matches!(self.variables[column as usize], Variable::Indicator(_)) || self.rng.random_bool(0.2) {
            let copies = self.rng.random_range(1..=2);
            return self.builder.mixture(&vec![leaves; copies], width).unwrap();
        }
        leaves
    }

    /// A product of this width, or of any.
    fn product(&mut self, columns: &[u32], width: Option<u32>) -> LayerId {
        let parts = columns.chunks(columns.len().div_ceil(self.rng.random_range(2..=4)));
        let common = width.or_else(|| self.rng.random::<bool>().then(|| width_for(self.rng, 1)));
        let factors = parts.len() as u32;
        let factor = |part| {
            let width = common.unwrap_or_else(|| width_for(self.rng, factors));
            self.block(part, width)
        };
        let mut inputs: Vec<_> = parts.map(factor).collect();
        inputs.shuffle(self.rng);
        let product = if common.is_some() { Product::Reduce } else { Product::Permute };
        self.builder.product(&inputs, pick(self.rng, &[product, Product::Auto])).unwrap()
    }
}

/// Spreads the leaves out and, in some models, makes weights zero or tiny.
fn with_awkward_parameters(rng: &mut Rng, model: Model) -> Model {
    let mut layers = all_parameters(&model);
    let (zeros, tiny) = (pick(rng, &[0.0, 0.0, 0.1, 0.5]), pick(rng, &[0.0, 0.0, 0.0, 0.3]));
    for node in Reference::new(&model).nodes.iter().filter(|node| !node.slots.is_empty()) {
        let values = &mut layers[node.layer as usize];
        match node.op {
            Op::Leaf { variable: Variable::Gaussian, .. } => {
                values[node.slots[0]] = rng.random_range(-3.0..3.0);
                values[node.slots[1]] = rng.random_range(-2f64..1.0).exp();
            }
            Op::Leaf { variable: Variable::Binomial(_) | Variable::Poisson, .. } => {
                if rng.random_bool(zeros / 5.0) {
                    values[node.slots[0]] = pick(rng, &[0.0, 1.0]);
                }
            }
            _ => {
                let kept = pick(rng, &node.slots);
                for &slot in node.slots.iter().filter(|&&slot| slot != kept) {
                    if rng.random_bool(zeros) {
                        values[slot] = 0.0;
                    } else if rng.random_bool(tiny) {
                        values[slot] *= 10f64.powf(rng.random_range(-40.0..0.0));
                    }
                }
            }
        }
    }
    (0..).zip(&layers).fold(model, |model, (layer, values)| model.with_parameters(layer, values).unwrap())
}
