//! Each node's flow with nothing observed. Every value is then 1, so one pass down the weights gives it.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use crate::circuit::BlockId;
use crate::plan::{HEADER_ROWS, Op, Plan, StepId, Term};

/// A flow this small counts as none, so that a deep circuit's flows never become subnormal.
const NEGLIGIBLE: f32 = 1e-30;

#[derive(Default)]
pub(super) struct Priors {
    /// In the plan's kept layout.
    flows: Vec<f32>,
    own: Vec<f32>,
    /// A sum's flows, repeated for each node of an outer product's right side.
    repeated: Vec<f32>,
    totals: Vec<f32>,
}

fn nodes(plan: &Plan, step: StepId) -> std::ops::Range<usize> {
    plan.kept.places[step].start + HEADER_ROWS..plan.kept.places[step].end
}

impl Priors {
    /// The flow through one node of a block.
    pub fn of(&self, plan: &Plan, block: BlockId, node: usize) -> f64 {
        plan.readers[block].iter().map(|&step| f64::from(self.flows[nodes(plan, step).start + node])).sum()
    }
}

#[simd]
pub(super) fn compute<S: Simd>(simd: S, plan: &Plan, weights: &[f32], priors: &mut Priors) {
    let Priors { flows, own, repeated, totals } = priors;
    flows.clear();
    flows.resize(plan.kept.rows, 0.0);
    flows[nodes(plan, plan.root())].fill(1.0);
    for (id, step) in plan.steps.iter().enumerate().rev() {
        own.clear();
        own.extend(flows[nodes(plan, id)].iter().map(|&flow| if flow < NEGLIGIBLE { 0.0 } else { flow }));
        match &step.op {
            Op::Ones | Op::Leaves(_) | Op::Lookup(_) => {}
            Op::Product(term) => spread(plan, *term, own.iter().copied(), flows),
            Op::Concat(parts) => {
                parts
                    .iter()
                    .flat_map(|&part| nodes(plan, part))
                    .zip(&*own)
                    .for_each(|(node, flow)| flows[node] += flow);
            }
            Op::Sum { summands, .. } => {
                for summand in summands {
                    let weights = &weights[summand.weights.clone()];
                    let Term::Outer(left, right) = summand.term else {
                        totals.clear();
                        for weights in weights.chunks(step.width) {
                            totals.push(dot(simd, weights, own));
                        }
                        spread(plan, summand.term, totals.iter().copied(), flows);
                        continue;
                    };
                    // Whole rows of `[left, right * node]` are long enough to fill vectors at any width.
                    repeated.clear();
                    nodes(plan, right).for_each(|_| repeated.extend_from_slice(own));
                    totals.clear();
                    totals.resize(repeated.len(), 0.0);
                    for (flow, weights) in
                        flows[nodes(plan, left)].iter_mut().zip(weights.chunks(repeated.len()))
                    {
                        *flow += dot(simd, weights, repeated);
                        totals.iter_mut().zip(weights).for_each(|(total, weight)| *total += weight);
                    }
                    for (flow, totals) in flows[nodes(plan, right)].iter_mut().zip(totals.chunks(step.width))
                    {
                        *flow += dot(simd, totals, own);
                    }
                }
            }
        }
    }
}

/// Adds the flow of each of a term's nodes to the nodes that it multiplies.
fn spread(plan: &Plan, term: Term, own: impl Iterator<Item = f32>, flows: &mut [f32]) {
    let (left, right) = term.operands();
    let (left, right) = (nodes(plan, left), right.map(|right| nodes(plan, right)));
    for (node, flow) in own.enumerate() {
        let (i, j) = match (term, &right) {
            (Term::Outer(..), Some(right)) => (node / right.len(), node % right.len()),
            _ => (node, node),
        };
        flows[left.start + i] += flow;
        if let Some(right) = &right {
            flows[right.start + j] += flow;
        }
    }
}

#[inline(always)]
fn dot<S: Simd>(simd: S, a: &[f32], b: &[f32]) -> f32 {
    let (a, b) = (a.chunks_exact(S::f32s::LEN), b.chunks_exact(S::f32s::LEN));
    let rest: f32 = a.remainder().iter().zip(b.remainder()).map(|(a, b)| a * b).sum();
    let mut sums = S::f32s::splat(simd, 0.0);
    for (a, b) in a.zip(b) {
        sums = S::f32s::from_slice(simd, a).mul_add(S::f32s::from_slice(simd, b), sums);
    }
    sums.reduce_sum() + rest
}
