//! A model as a graph of single nodes in f64 log space, read through the public API alone.
//!
//! It follows `docs/layers.md` and shares no code with the engine.

use blockspn::{Layer, LayerId, Model, Product, Variable};
use ndarray::ArrayView1;

use super::histogram::Histogram;

pub const LOG_ZERO: f64 = f64::NEG_INFINITY;

pub type NodeId = usize;
type Block = Vec<NodeId>;
/// Indexed by scope, then by decomposition.
type Grid = Vec<Vec<Block>>;

pub enum Op {
    Indicator {
        column: usize,
        value: usize,
    },
    Leaf {
        column: usize,
        variable: Variable,
    },
    /// With no factors, a dummy.
    Product(Vec<NodeId>),
    Sum(Vec<NodeId>),
}

pub struct Node {
    pub op: Op,
    pub layer: LayerId,
    /// Where the node's parameters stand among its layer's, and their values.
    pub slots: Vec<usize>,
    pub parameters: Vec<f64>,
}

pub struct Reference {
    /// Children come before their parents.
    pub nodes: Vec<Node>,
    pub root: NodeId,
    /// Per column.
    pub histograms: Vec<Option<Histogram>>,
    grids: Vec<Grid>,
    /// The parameters of the layer being added, and how many of them its blocks have taken.
    parameters: Vec<f64>,
    taken: usize,
}

impl Reference {
    pub fn new(model: &Model) -> Self {
        let histograms = Histogram::all_of(model);
        let mut this =
            Self { nodes: vec![], root: 0, histograms, grids: vec![], parameters: vec![], taken: 0 };
        for (id, layer) in (0..).zip(model.layers()) {
            (this.parameters, this.taken) = (model.parameters(id).unwrap(), 0);
            let shape = model.grid(id).unwrap();
            let grid =
                if shape == (0, 0) { vec![] } else { this.add_layer(layer, model.variables(), shape.0) };
            assert_eq!((grid.len(), grid.first().map_or(0, Vec::len)), shape, "the grid of layer {id}");
            assert_eq!(this.taken, this.parameters.len(), "the parameter count of layer {id}");
            this.grids.push(grid);
        }
        this.root = this.grids[model.root() as usize][0][0][0];
        this
    }

    /// A layer's blocks, scope by scope.
    pub fn blocks(&self, layer: LayerId) -> impl Iterator<Item = &Block> {
        self.grids[layer as usize].iter().flatten()
    }

    pub fn log_likelihood(&self, row: ArrayView1<f64>) -> f64 {
        self.values(row)[self.root]
    }

    pub fn values(&self, row: ArrayView1<f64>) -> Vec<f64> {
        self.values_with(row, |_, log| log)
    }

    /// Every node's log value, where `tamper` may change each before its parents read it.
    pub fn values_with(&self, row: ArrayView1<f64>, tamper: impl Fn(NodeId, f64) -> f64) -> Vec<f64> {
        let (mut logs, codes): (Vec<f64>, _) = (Vec::with_capacity(self.nodes.len()), self.encode(row));
        for (id, Node { op, parameters, .. }) in self.nodes.iter().enumerate() {
            let log = match *op {
                Op::Indicator { column, .. } | Op::Leaf { column, .. } if row[column].is_nan() => 0.0,
                Op::Indicator { column, value } => f64::from(row[column] == value as f64).ln(),
                Op::Leaf { column, variable } => {
                    log_density(variable, parameters, codes[column].0) + codes[column].1
                }
                Op::Product(ref factors) => factors.iter().map(|&factor| logs[factor]).sum(),
                Op::Sum(ref inputs) => {
                    log_sum(inputs.iter().zip(parameters).map(|(&input, weight)| logs[input] + weight.ln()))
                }
            };
            logs.push(tamper(id, log));
        }
        logs
    }

    /// Each cell as its leaves see it, which in a histogram is its code, and its log density given that.
    pub fn encode(&self, row: ArrayView1<f64>) -> Vec<(f64, f64)> {
        let encode = |(&cell, histogram): (&f64, &Option<Histogram>)| {
            let coded = histogram.as_ref().filter(|_| !cell.is_nan()).map(|histogram| histogram.encode(cell));
            coded.map_or((cell, 0.0), |(code, log)| (code as f64, log))
        };
        row.iter().zip(&self.histograms).map(encode).collect()
    }

    /// Every node's `log(d root / d node)`.
    pub fn gradients(&self, values: &[f64]) -> Vec<f64> {
        let mut logs = vec![LOG_ZERO; self.nodes.len()];
        logs[self.root] = 0.0;
        for (id, node) in self.nodes.iter().enumerate().rev() {
            let (Op::Product(children) | Op::Sum(children)) = &node.op else { continue };
            for (i, &child) in children.iter().enumerate() {
                let partial = match node.op {
                    Op::Sum(_) => node.parameters[i].ln(),
                    _ => children[..i].iter().chain(&children[i + 1..]).map(|&other| values[other]).sum(),
                };
                logs[child] = log_sum([logs[child], logs[id] + partial]);
            }
        }
        logs
    }

    fn add_layer(&mut self, layer: &Layer, variables: &[Variable], scopes: usize) -> Grid {
        let inputs: Vec<Grid> = layer.inputs().iter().map(|&id| self.grids[id as usize].clone()).collect();
        match *layer {
            Layer::Leaves { ref columns, num_components } => (columns.iter().map(|&column| column as usize))
                .map(|column| vec![self.leaves(column, variables[column], num_components)])
                .collect(),
            Layer::Decompositions { ref permutations, .. } => {
                self.decompositions(&inputs[0], permutations.as_ref().unwrap(), scopes)
            }
            Layer::PermuteProduct { num_factors, .. } => {
                self.adjacent(&inputs[0], num_factors, Product::Permute)
            }
            Layer::ReduceProduct { num_factors, .. } => {
                self.adjacent(&inputs[0], num_factors, Product::Reduce)
            }
            Layer::Product { product, .. } => across(&inputs, |blocks| self.product(blocks, product)),
            Layer::Sum { num_sums, .. } | Layer::Mixture { num_sums, .. } => {
                across(&inputs, |blocks| self.sums(blocks.concat(), num_sums as usize))
            }
            Layer::MergeDecomps { num_decomps, .. } => {
                let groups = inputs[0][0].chunks(inputs[0][0].len() / num_decomps as usize);
                vec![groups.map(|group| self.product(&[group.concat()], Product::Reduce)).collect()]
            }
            Layer::RootSum { .. } => vec![vec![self.sums(inputs[0][0].concat(), 1)]],
            Layer::ClassRoot { class_column, .. } => {
                vec![vec![self.class_root(&inputs[0][0], class_column as usize)]]
            }
            Layer::Stack { .. } => (0..scopes)
                .map(|scope| inputs.iter().flat_map(|grid| grid[scope].clone()).collect())
                .collect(),
            Layer::Selection { ref blocks, num_decomps } => {
                let find = |layer, index| self.blocks(layer).nth(index as usize).unwrap().clone();
                let blocks: Vec<Block> = blocks.iter().map(|block| find(block.layer, block.index)).collect();
                blocks.chunks(num_decomps as usize).map(<[Block]>::to_vec).collect()
            }
            ref other => panic!("the reference has no {other:?}"),
        }
    }

    fn leaves(&mut self, column: usize, variable: Variable, components: u32) -> Block {
        let arity = match variable {
            Variable::Indicator(values) => {
                return (0..values as usize)
                    .map(|value| self.push(Op::Indicator { column, value }, []))
                    .collect();
            }
            Variable::Categorical(values) => values as usize,
            Variable::Binomial(_) | Variable::Poisson => 1,
            Variable::Gaussian => 2,
            Variable::Histogram => self.histograms[column].as_ref().expect("it has bins").num_codes(),
            other => panic!("the reference has no {other:?}"),
        };
        let leaf = |_| {
            let slots = self.take(arity);
            self.push(Op::Leaf { column, variable }, slots)
        };
        (0..components).map(leaf).collect()
    }

    fn decompositions(&mut self, input: &Grid, permutations: &[u32], padded: usize) -> Grid {
        let dummies = padded - input.len();
        let widest = input.iter().map(|blocks| blocks[0].len()).max().unwrap();
        let mut grid = vec![vec![]; padded];
        for order in permutations.chunks(input.len()) {
            let mut order = order.iter();
            for (position, blocks) in grid.iter_mut().enumerate() {
                blocks.push(if (0..dummies).any(|i| i * padded / dummies == position) {
                    (0..widest).map(|_| self.push(Op::Product(vec![]), [])).collect()
                } else {
                    input[*order.next().unwrap() as usize][0].clone()
                });
            }
        }
        grid
    }

    fn adjacent(&mut self, input: &Grid, factors: u32, product: Product) -> Grid {
        let join = |scopes: &[Vec<Block>]| {
            let factors: Vec<Grid> = scopes.iter().map(|blocks| vec![blocks.clone()]).collect();
            across(&factors, |blocks| self.product(blocks, product))
        };
        input.chunks(factors as usize).flat_map(join).collect()
    }

    fn product(&mut self, factors: &[Block], product: Product) -> Block {
        let width = factors[0].len();
        let tuples: Vec<Vec<NodeId>> =
            if product != Product::Permute && factors.iter().all(|f| f.len() == width) {
                (0..width).map(|k| factors.iter().map(|factor| factor[k]).collect()).collect()
            } else {
                factors.iter().fold(vec![vec![]], |tuples, factor| {
                    tuples
                        .iter()
                        .flat_map(|tuple| factor.iter().map(|&node| [tuple, &[node][..]].concat()))
                        .collect()
                })
            };
        tuples.into_iter().map(|tuple| self.push(Op::Product(tuple), [])).collect()
    }

    fn sums(&mut self, inputs: Block, width: usize) -> Block {
        let slots = self.take(inputs.len() * width);
        (0..width)
            .map(|out| self.push(Op::Sum(inputs.clone()), slots.clone().skip(out).step_by(width)))
            .collect()
    }

    fn class_root(&mut self, classes: &[Block], column: usize) -> Block {
        let prior = self.take(classes.len());
        let joint = |(value, class): (usize, &Block)| {
            let is_class = self.push(Op::Indicator { column, value }, []);
            let given_class = self.sums(class.clone(), 1)[0];
            self.push(Op::Product(vec![is_class, given_class]), [])
        };
        let joints = classes.iter().enumerate().map(joint).collect();
        vec![self.push(Op::Sum(joints), prior)]
    }

    fn take(&mut self, count: usize) -> std::ops::Range<usize> {
        self.taken += count;
        self.taken - count..self.taken
    }

    fn push(&mut self, op: Op, slots: impl IntoIterator<Item = usize>) -> NodeId {
        let slots: Vec<usize> = slots.into_iter().collect();
        let parameters = slots.iter().map(|&slot| self.parameters[slot]).collect();
        self.nodes.push(Node { op, layer: self.grids.len() as LayerId, slots, parameters });
        self.nodes.len() - 1
    }
}

/// A block made from the grids' blocks at each position.
fn across(grids: &[Grid], mut make: impl FnMut(&[Block]) -> Block) -> Grid {
    let mut at = |s: usize, d: usize| make(&grids.iter().map(|grid| grid[s][d].clone()).collect::<Vec<_>>());
    (0..grids[0].len()).map(|s| (0..grids[0][s].len()).map(|d| at(s, d)).collect()).collect()
}

pub fn log_density(variable: Variable, parameters: &[f64], x: f64) -> f64 {
    let log_factorial = |n: f64| libm::lgamma(n + 1.0);
    let log_power = |p: f64, n: f64| if n == 0.0 { 0.0 } else { n * p.ln() };
    match (variable, parameters) {
        (Variable::Binomial(values), &[p]) => {
            let n = f64::from(values - 1);
            let log_choices = log_factorial(n) - log_factorial(x) - log_factorial(n - x);
            log_choices + log_power(p, x) + log_power(1.0 - p, n - x)
        }
        (Variable::Poisson, &[rate]) => log_power(rate, x) - rate - log_factorial(x),
        (Variable::Gaussian, &[mean, deviation]) => {
            -0.5 * ((x - mean) / deviation).powi(2) - (deviation * std::f64::consts::TAU.sqrt()).ln()
        }
        _ => parameters[x as usize].ln(),
    }
}

pub fn log_sum(logs: impl IntoIterator<Item = f64, IntoIter: Clone>) -> f64 {
    let logs = logs.into_iter();
    let largest = logs.clone().fold(LOG_ZERO, f64::max);
    if largest == LOG_ZERO {
        LOG_ZERO
    } else {
        largest + logs.map(|log| (log - largest).exp()).sum::<f64>().ln()
    }
}
