//! From blocks to the nodes of a file.

use std::collections::BTreeMap;

use super::{BYTES_PER_CHARACTER, Bernoulli, Categorical, Class, Gaussian, Node, ROOT_ID};
use crate::base::error::{Result, ensure, error};
use crate::base::limits::{MAX_DEEPROB_BYTES, MAX_EXPORTED_NODES};
use crate::base::memory;
use crate::circuit::{Block, Kind};
use crate::leaf::{Leaf, Parametric, Variable};
use crate::model::{BlockParameters, Model};

/// DeeProb-kit floors standard deviations at this value, yet loads only greater ones.
const MIN_EXPORTED_DEVIATION: f64 = 1e-5;
/// A Bernoulli leaf has only `p`, from which a smaller `1 - p` would come back inexact.
const MIN_BERNOULLI_COMPLEMENT: f64 = 1e-9;
/// The widest span of log probabilities that a binomial puts in one leaf, which DeeProb-kit holds as f32.
const LOG_SPAN_OF_A_LEAF: f64 = 40.0;

/// The most that each thing takes in a file. An edge is written twice, and may have a weight.
const NODE_BYTES: usize = 130;
const EDGE_BYTES: usize = 130;
const CATEGORY_BYTES: usize = 34;
const VARIABLE_BYTES: usize = 8;

/// A node's place in the list, or `None` for the value 1 over no variable, which a file cannot hold.
type Place = Option<usize>;

pub(super) fn nodes(model: &Model) -> Result<Vec<Node>> {
    let circuit = model.circuit();

    if let Some(column) = circuit.variables.iter().position(|&variable| variable == Variable::Histogram) {
        return Err(error!(
            Structure,
            "variable {column} is a histogram, and DeeProb-kit has no leaf that is the same; declare it Gaussian or \
             categorical, and train again"
        ));
    }
    let count = circuit.graph.totals.nodes;
    ensure!(
        count <= MAX_EXPORTED_NODES,
        Structure,
        "the model is too large: its {count} nodes exceed the limit of {MAX_EXPORTED_NODES}"
    );
    let _headroom = circuit.graph.probe_headroom()?;
    let mut exporter =
        Exporter { model, places: Vec::with_capacity(count), nodes: Vec::new(), bytes: 0, room: 0 };
    for block in &circuit.graph.blocks {
        exporter.add_block(block).map_err(|error| error.within(circuit.label(block.layer)))?;
    }
    let root = exporter.places_of(&circuit.graph[circuit.root])[0].expect("the root has variables");
    exporter.nodes.truncate(root + 1);
    Ok(numbered_from_root(exporter.nodes))
}

struct Exporter<'a> {
    model: &'a Model,
    /// Per node of the model's graph.
    places: Vec<Place>,
    nodes: Vec<Node>,
    bytes: usize,
    /// The bytes up to which memory is known to suffice.
    room: usize,
}

impl Exporter<'_> {
    fn places_of(&self, block: &Block) -> &[Place] {
        &self.places[block.nodes()]
    }

    fn add_block(&mut self, block: &Block) -> Result<()> {
        let graph = self.model.graph();
        let children = || block.children.iter().map(|&child| &graph[child]);
        let inputs: Vec<Place> = match block.kind {
            Kind::Concat | Kind::Sum { .. } => {
                children().flat_map(|child| self.places_of(child)).copied().collect()
            }
            Kind::Leaf { .. } | Kind::Dummy | Kind::Permute | Kind::Reduce => Vec::new(),
        };
        let BlockParameters { weights, components } = self.model.flat_parameters().of(block);
        for node in 0..block.width {
            let weights = weights.iter().skip(node).step_by(block.width).map(|&weight| f64::from(weight));
            let place = match block.kind {
                Kind::Dummy => None,
                Kind::Concat => inputs[node],
                Kind::Reduce => {
                    self.product(children().filter_map(|child| self.places_of(child)[node]).collect())?
                }
                Kind::Permute => {
                    let mut stride = block.width;
                    let factors = children().filter_map(|child| {
                        stride /= child.width;
                        self.places_of(child)[node / stride % child.width]
                    });
                    self.product(factors.collect())?
                }
                Kind::Sum { .. } => self
                    .sum(inputs.iter().zip(weights).filter_map(|(&input, weight)| Some((input?, weight))))?,
                Kind::Leaf { column, leaf } => Some(match leaf {
                    Leaf::Indicator { first } => {
                        self.discrete(column, [(i64::from(first) + node as i64, 1.0)])?
                    }
                    Leaf::Categorical { .. } => self.discrete(column, (0..).zip(weights))?,
                    Leaf::Parametric(Parametric::Gaussian) => {
                        self.gaussian(column, components[node].parameters)?
                    }
                    Leaf::Parametric(Parametric::Binomial(_)) => self.binomial(column, block, node)?,
                    Leaf::Parametric(Parametric::Poisson) => {
                        return Err(error!(
                            Structure,
                            "variable {column} is Poisson, and DeeProb-kit has no such leaf"
                        ));
                    }
                }),
            };
            self.places.push(place);
        }
        Ok(())
    }

    fn product(&mut self, factors: Vec<usize>) -> Result<Place> {
        if factors.len() < 2 {
            return Ok(factors.first().copied());
        }
        let scope = factors.iter().flat_map(|&factor| &self.nodes[factor].scope).copied().collect();
        self.push(Class::Product, scope, factors).map(Some)
    }

    fn sum(&mut self, terms: impl IntoIterator<Item = (usize, f64)>) -> Result<Place> {
        // NetworkX keeps one edge between two nodes, so a repeated child's weights are added up.
        let mut merged = BTreeMap::new();
        for (child, weight) in terms.into_iter().filter(|&(_, weight)| weight > 0.0) {
            *merged.entry(child).or_insert(0.0) += weight;
        }
        let (children, weights): (Vec<usize>, Vec<f64>) = merged.into_iter().unzip();
        if children.len() < 2 {
            return Ok(children.first().copied());
        }
        self.push(Class::Sum { weights }, self.nodes[children[0]].scope.clone(), children).map(Some)
    }

    fn gaussian(&mut self, column: usize, [mean, deviation]: [f64; 2]) -> Result<usize> {
        ensure!(
            deviation >= MIN_EXPORTED_DEVIATION,
            Structure,
            "a leaf of variable {column} has the standard deviation {deviation:e}, but DeeProb-kit needs more \
             than {MIN_EXPORTED_DEVIATION:e}; scale that column up"
        );
        let params = Gaussian { mean, stddev: deviation.max(MIN_EXPORTED_DEVIATION * (1.0 + 1e-12)) };
        self.push(Class::Gaussian { params }, vec![column as u32], Vec::new())
    }

    /// A leaf with these values and probabilities.
    fn discrete(
        &mut self,
        column: usize,
        distribution: impl IntoIterator<Item = (i64, f64)>,
    ) -> Result<usize> {
        let mut distribution: BTreeMap<i64, f64> =
            distribution.into_iter().filter(|&(_, probability)| probability > 0.0).collect();
        let probability = |value| distribution.get(&value).copied().unwrap_or(0.0);
        let last = i64::from(self.model.variables()[column].num_values().unwrap_or(1)) - 1;
        let class = if last == 1 && (probability(0) == 0.0 || probability(0) >= MIN_BERNOULLI_COMPLEMENT) {
            Class::Bernoulli { params: Bernoulli { p: probability(1) / (probability(0) + probability(1)) } }
        } else {
            // Only the greatest category tells a reader how many values the variable has.
            distribution.entry(last).or_insert(0.0);
            let (categories, probabilities) = distribution.into_iter().unzip();
            Class::Categorical { params: Categorical { categories, probabilities } }
        };
        self.push(class, vec![column as u32], Vec::new())
    }

    /// A categorical leaf. Where the tails would underflow in it, a chain of sums leads to ever rarer values.
    fn binomial(&mut self, column: usize, block: &Block, node: usize) -> Result<usize> {
        let values = self.model.variables()[column].num_values().expect("it is binomial");
        let leaves = self.model.leaves(block);
        let mut logs: Vec<(i64, f64)> = (0..values)
            .map(|value| (value.into(), leaves.log_density(node, value.into())))
            .filter(|&(_, log)| log.is_finite())
            .collect();
        logs.sort_by(|left, right| left.1.total_cmp(&right.1));

        let band_of = |log: f64| (log.abs() / LOG_SPAN_OF_A_LEAF) as u64;
        let mut rarer: Option<(usize, f64)> = None;
        for band in logs.chunk_by(|left, right| band_of(left.1) == band_of(right.1)) {
            let log_mass = band[0].1 + band.iter().map(|&(_, log)| (log - band[0].1).exp()).sum::<f64>().ln();
            let leaf =
                self.discrete(column, band.iter().map(|&(value, log)| (value, (log - log_mass).exp())))?;
            rarer = match rarer {
                None => Some((leaf, log_mass)),
                Some((tail, log_tail)) => {
                    let odds = (log_tail - log_mass).exp();
                    ensure!(
                        odds >= f32::MIN_POSITIVE.into(),
                        Structure,
                        "a binomial leaf of variable {column} has the success probability {:e}, which is too \
                         small for DeeProb-kit's f32 weights",
                        self.model.flat_parameters().of(block).components[node].parameters[0]
                    );
                    let both = self.sum([(leaf, 1.0 / (1.0 + odds)), (tail, odds / (1.0 + odds))])?;
                    both.map(|both| (both, log_mass + odds.ln_1p()))
                }
            };
        }
        Ok(rarer.expect("some value is possible").0)
    }

    fn push(&mut self, class: Class, scope: Vec<u32>, children: Vec<usize>) -> Result<usize> {
        let categories = if let Class::Categorical { params } = &class { params.categories.len() } else { 0 };
        self.bytes += NODE_BYTES
            + EDGE_BYTES * children.len()
            + CATEGORY_BYTES * categories
            + VARIABLE_BYTES * scope.len();
        ensure!(
            self.bytes as u64 <= MAX_DEEPROB_BYTES,
            Structure,
            "the model is too large: its nodes, edges and scopes could take more than {MAX_DEEPROB_BYTES} bytes"
        );
        if self.bytes > self.room {
            self.room = self.bytes + self.bytes / 4;
            memory::ensure_room(self.room * BYTES_PER_CHARACTER, "the file's nodes")?;
        }
        self.nodes.push(Node { id: 0, class, scope, children });
        Ok(self.nodes.len() - 1)
    }
}

/// The nodes under the last one. DeeProb-kit wants ids that count from 0 at the root, with none left out.
fn numbered_from_root(nodes: Vec<Node>) -> Vec<Node> {
    let mut is_used = vec![false; nodes.len()];
    is_used[nodes.len() - 1] = true;
    for (place, node) in nodes.iter().enumerate().rev() {
        if is_used[place] {
            node.children.iter().for_each(|&child| is_used[child] = true);
        }
    }
    let mut new_places = Vec::with_capacity(nodes.len());
    let mut used = Vec::new();
    for (mut node, is_used) in nodes.into_iter().zip(is_used) {
        new_places.push(used.len());
        if is_used {
            node.children.iter_mut().for_each(|child| *child = new_places[*child]);
            used.push(node);
        }
    }
    (ROOT_ID..).zip(used.iter_mut().rev()).for_each(|(id, node)| node.id = id);
    used
}
