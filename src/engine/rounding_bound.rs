//! How far f32 rounding may move a log value, so that rows whose tolerance is less can be redone.
//!
//! The relative error of `n` roundings is modelled as `bias + DEVIATIONS × sqrt(n / 3)` units, where `n / 3` is the
//! variance of errors that are uniform and independent. The bias is `n` for blocks that can round all one way: those
//! with equal parameters, and sums whose weights are too small to register. It is `n × MIN_BIAS` for the others,
//! since the worst case for every block would send most rows of a large model to the f64 path.

use std::collections::HashMap;

use bytemuck::Zeroable;

use crate::backend::request::Quantity;
use crate::base::error::Result;
use crate::base::memory;
use crate::circuit::BlockId;
use crate::model::{BlockParameters, Model};
use crate::numeric::bounds::{DEPTH, RUN_INPUTS, WIDEST_ON_FP32_UNITS};
use crate::plan::{Factor, Op, Plan, Step, StepId, Summand, Term};

/// The most that one f32 operation is off by, and the unit of the errors below.
const ROUNDING: f64 = f32::EPSILON as f64 / 2.0;
/// What a sum's multiplications and its dropped underflow bound add to the errors of its additions.
const BESIDE_ADDITIONS: usize = 4;
/// An `exp` whose argument is rounded at the bottom of a block's range.
const WORST_EXP: f64 = 25.0;
/// With more additions than this, one sum's worst case matters by itself.
const MANY_ADDITIONS: usize = 256;
/// The fraction of any block's worst case that is taken to go one way.
const MIN_BIAS: f64 = 0.01;
/// The standard deviations that are allowed for roundings that go either way.
const DEVIATIONS: f64 = 4.0;
/// The same for a GPU's runs, which reach it in sums of the size at which the CPU's additions reach theirs.
const MANY_RUNS: usize = 1024;
/// The worst case of one run on tensor cores, which cut off each term as they align it, and each operand's low part.
const WORST_TENSOR_RUN: f64 = 32.0;
/// What tensor cores lose of a sum, always downward: half a unit on average for each of a run's 16 terms, if they keep
/// one bit more than f32 does. An A100 keeps one, and an H100 two (Khattak and Mikaitis, arXiv 2512.07004).
const TENSOR_BIAS: f64 = 8.0;
/// A block is represented by its last so many parameters, which keeps evaluators cheap to make.
const SAMPLED: usize = 64;

/// What is known of how a model's blocks round. Bounds are in nats.
pub(crate) struct RoundingBound {
    /// Whether it covers a GPU's sums as well as the CPU's.
    pub covers_gpu: bool,
    /// Per block, the fraction of its roundings that are taken to go one way.
    biases: Vec<f64>,
    /// Of a log-likelihood.
    pub of_root: f64,
    /// Of the model's own gradients, once a request has needed it.
    of_gradients: Option<f64>,
}

impl RoundingBound {
    pub fn new(model: &Model, covers_gpu: bool) -> Result<Self> {
        let graph = model.graph();
        let mut biases = memory::zeros(graph.blocks.len(), "working memory")?;
        let mut first_with: HashMap<[&[u8]; 2], BlockId> = HashMap::with_capacity(graph.parameterized.len());
        for &id in &graph.parameterized {
            let BlockParameters { weights, components } = model.flat_parameters().of(&graph[id]);
            let (weights, components) = (sample(weights), sample(components));
            let bytes = [bytemuck::cast_slice(weights), bytemuck::cast_slice(components)];
            let first = *first_with.entry(bytes).or_insert(id);
            if first == id {
                biases[id] = bias_of_small_weights(weights);
            } else {
                (biases[first], biases[id]) = (1.0, 1.0);
            }
        }
        let blocks = Self { covers_gpu, biases, of_root: 0.0, of_gradients: None };
        Ok(Self { of_root: blocks.of_plan(model.plan(), Quantity::Value)?, ..blocks })
    }

    /// The greatest over the gradients of the model's own plan.
    pub fn of_gradients(&mut self, plan: &Plan) -> Result<f64> {
        let bound = self.of_gradients.map_or_else(|| self.of_plan(plan, Quantity::Gradient), Ok)?;
        Ok(*self.of_gradients.insert(bound))
    }

    /// The greatest over the nodes of any plan.
    pub fn of_plan(&self, plan: &Plan, quantity: Quantity) -> Result<f64> {
        let mut errors = memory::zeros(plan.steps.len(), "working memory")?;
        let upward = self.upward(plan, &mut errors);
        let downward = if quantity == Quantity::Gradient { self.downward(plan, &mut errors) } else { 0.0 };
        Ok(ROUNDING * (upward + downward))
    }

    /// Errors add up over a product's factors, while a sum has at worst the largest of its children's.
    fn upward(&self, plan: &Plan, errors: &mut [Rounding]) -> f64 {
        for (id, step) in plan.steps.iter().enumerate() {
            let of_term = |term: Term| {
                let (left, right) = term.operands();
                errors[left] + right.map_or(Rounding::NONE, |right| errors[right])
            };
            errors[id] = match &step.op {
                Op::Ones | Op::Lookup(_) => Rounding::NONE,
                Op::Leaves(factors) => self.of_leaves(factors),
                Op::Product(term) => of_term(*term) + Rounding::new(1.0, 0.0),
                Op::Concat(parts) => {
                    parts.iter().map(|&part| errors[part]).fold(Rounding::NONE, Rounding::max)
                }
                Op::Sum { block, summands } => {
                    let terms = summands.iter().map(|summand| of_term(summand.term));
                    terms.fold(Rounding::NONE, Rounding::max)
                        + self.of_sum(plan, step, summands, self.biases[*block])
                }
            };
        }
        errors.iter().copied().map(Rounding::bound).fold(0.0, f64::max)
    }

    /// The errors along a path from the root, which a gradient suffers beside those of the values.
    fn downward(&self, plan: &Plan, errors: &mut [Rounding]) -> f64 {
        errors.fill(Rounding::NONE);
        for (id, step) in plan.steps.iter().enumerate().rev() {
            // An outer product's factor adds up the nodes of the other.
            let of_term = |term: Term| match term {
                Term::Outer(left, right) => plan.steps[left].width.max(plan.steps[right].width),
                Term::Plain(_) | Term::Pairwise(..) => 1,
            };
            let (additions, bias) = match &step.op {
                Op::Sum { block, summands } => {
                    let most = summands.iter().map(|summand| of_term(summand.term)).max().unwrap_or(0);
                    (step.width + most, self.biases[*block])
                }
                Op::Product(term) => (of_term(*term), 1.0),
                Op::Ones | Op::Leaves(_) | Op::Lookup(_) | Op::Concat(_) => (0, 0.0),
            };
            let mut own = Rounding::of_additions(additions, MANY_ADDITIONS, bias);
            if step.is_sum() {
                step.for_each_input(|input| {
                    // An outer product's factor has a run for each node of the other.
                    let runs = (additions - step.width) * step.width.div_ceil(DEPTH as usize);
                    own = own.max(self.on_gpu(runs, plan.steps[input].width, bias));
                });
            }
            // Every reader of a step adds its part to that step's gradient.
            step.for_each_input(|input| {
                errors[input] = errors[input].max(errors[id] + own) + Rounding::new(1.0, 1.0)
            });
        }
        errors.iter().copied().map(Rounding::bound).fold(0.0, f64::max)
    }

    /// What a sum adds to the errors of its terms.
    fn of_sum(&self, plan: &Plan, sum: &Step, summands: &[Summand], bias: f64) -> Rounding {
        let (mut most_additions, mut gpu_runs) = (0, 0);
        for summand in summands {
            let (inputs, width) = (summand.weights.len() / sum.width, |step: StepId| plan.steps[step].width);
            let (additions, runs) = match summand.term {
                Term::Outer(left, right) => {
                    (width(left) + width(right), width(left) * width(right).div_ceil(DEPTH as usize))
                }
                Term::Plain(_) | Term::Pairwise(..) => {
                    (inputs.min(RUN_INPUTS) + inputs / RUN_INPUTS, inputs.div_ceil(DEPTH as usize))
                }
            };
            (most_additions, gpu_runs) = (additions.max(most_additions), gpu_runs + runs);
        }
        let within = Rounding::of_additions(most_additions + BESIDE_ADDITIONS, MANY_ADDITIONS, bias);
        within.max(self.on_gpu(gpu_runs, sum.width, bias)) + Rounding::new(summands.len() as f64 - 1.0, 1.0)
    }

    /// Of a block of this width, each of whose nodes adds up so many runs.
    fn on_gpu(&self, runs: usize, width: usize, bias: f64) -> Rounding {
        let between_runs = Rounding::of_additions(runs + BESIDE_ADDITIONS, MANY_RUNS, bias);
        match (self.covers_gpu, width > WIDEST_ON_FP32_UNITS as usize) {
            (true, true) => {
                between_runs
                    + Rounding::new(WORST_TENSOR_RUN, bias)
                    + Rounding { bias: TENSOR_BIAS, variance: 0.0 }
            }
            (true, false) if runs > 1 => between_runs + Rounding::new(DEPTH.into(), bias),
            // A single run on FP32 units is summed as on the CPU.
            (true, false) | (false, _) => Rounding::NONE,
        }
    }

    fn of_leaves(&self, factors: &[Factor]) -> Rounding {
        let is_tied = |factor: &Factor| factor.parameters.is_empty() || self.biases[factor.block] == 1.0;
        match factors {
            // A look-up is exact.
            [factor] if factor.is_lookup() => Rounding::NONE,
            _ => Rounding::new(WORST_EXP, if factors.iter().all(is_tied) { 1.0 } else { 0.0 }),
        }
    }
}

/// The errors of some operations: those that may all go one way, and the variance of the others.
#[derive(Clone, Copy, Zeroable)]
struct Rounding {
    bias: f64,
    variance: f64,
}

impl Rounding {
    const NONE: Self = Self { bias: 0.0, variance: 0.0 };

    /// Of so many roundings, of which a fraction goes one way.
    fn new(count: f64, fraction: f64) -> Self {
        Self { bias: count * fraction.max(MIN_BIAS), variance: count / 3.0 }
    }

    /// The same, but all one way if there are more than `many`.
    fn of_additions(count: usize, many: usize, fraction: f64) -> Self {
        Self::new(count as f64, if count > many { 1.0 } else { fraction })
    }

    fn max(self, other: Self) -> Self {
        Self { bias: self.bias.max(other.bias), variance: self.variance.max(other.variance) }
    }

    fn bound(self) -> f64 {
        self.bias + DEVIATIONS * self.variance.sqrt()
    }
}

impl std::ops::Add for Rounding {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { bias: self.bias + other.bias, variance: self.variance + other.variance }
    }
}

fn sample<T>(parameters: &[T]) -> &[T] {
    &parameters[parameters.len().saturating_sub(SAMPLED)..]
}

/// A weight below `ROUNDING` cannot change a sum between 1/2 and 1, so all of it is lost, and always downward.
/// This is the mean loss per addition, in units of half `ROUNDING`.
fn bias_of_small_weights(weights: &[f32]) -> f64 {
    let lost: f64 = weights.iter().map(|&weight| f64::from(weight)).filter(|&weight| weight < ROUNDING).sum();
    (2.0 * lost / ROUNDING / weights.len().max(1) as f64).min(1.0)
}
