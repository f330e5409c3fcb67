//! Each node's *marginal flow*: its flow with nothing observed. Every value is then 1, so one pass down the weights
//! gives it.

use fearless_simd::Simd;
use fearless_simd_macros::simd;

use crate::backend::cpu::simd::matrix::Operand;
use crate::backend::cpu::simd::single_row;
use crate::circuit::BlockId;
use crate::plan::{HEADER_SLOTS, Op, Plan, StepId, Term};

/// A flow this small counts as none, so that a deep circuit's flows never become subnormal.
const NEGLIGIBLE: f32 = 1e-30;

#[derive(Default)]
pub(crate) struct MarginalFlows {
    /// In the plan's kept layout.
    flows: Vec<f32>,
    own: Vec<f32>,
    /// As long as any block: ones, the flows to the two factors of a term, and room for a kernel.
    scratch: Vec<f32>,
}

fn nodes(plan: &Plan, step: StepId) -> std::ops::Range<usize> {
    plan.kept.places[step].start + HEADER_SLOTS..plan.kept.places[step].end
}

impl MarginalFlows {
    /// The flow through one node of a block.
    pub fn of(&self, plan: &Plan, block: BlockId, node: usize) -> f64 {
        plan.readers[block].iter().map(|&step| f64::from(self.flows[nodes(plan, step).start + node])).sum()
    }
}

#[simd]
pub(crate) fn compute<S: Simd>(simd: S, plan: &Plan, weights: &[f32], marginal_flows: &mut MarginalFlows) {
    let MarginalFlows { flows, own, scratch } = marginal_flows;
    scratch.resize(4 * plan.widest + single_row::STAGING, 1.0);
    let (ones, rest) = scratch.split_at_mut(plan.widest);
    let (to_left, rest) = rest.split_at_mut(plan.widest);
    let (to_right, staging) = rest.split_at_mut(plan.widest);
    flows.clear();
    flows.resize(plan.kept.slots, 0.0);
    flows[nodes(plan, plan.root())].fill(1.0);
    for (id, step) in plan.steps.iter().enumerate().rev() {
        own.clear();
        own.extend(flows[nodes(plan, id)].iter().map(|&flow| if flow < NEGLIGIBLE { 0.0 } else { flow }));
        match &step.op {
            Op::Ones | Op::Leaves(_) | Op::Lookup(_) => {}
            Op::Product(term) => pass_down(plan, *term, own.iter().copied(), flows),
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
                    let (left, right) = summand.term.operands();
                    let to_left = &mut to_left[..plan.steps[left].width];
                    to_left.fill(0.0);
                    if let (Term::Outer(..), Some(right)) = (summand.term, right) {
                        let to_right = &mut to_right[..plan.steps[right].width];
                        to_right.fill(0.0);
                        let sides = [&ones[..to_left.len()], &ones[..to_right.len()]];
                        single_row::downward_outer(
                            simd,
                            own,
                            weights,
                            Operand { values: sides[0], gradient: to_left },
                            Operand { values: sides[1], gradient: to_right },
                            staging,
                        );
                        pass_down(plan, Term::Plain(left), to_left.iter().copied(), flows);
                        pass_down(plan, Term::Plain(right), to_right.iter().copied(), flows);
                    } else {
                        single_row::downward(simd, own, weights, step.width, to_left);
                        pass_down(plan, summand.term, to_left.iter().copied(), flows);
                    }
                }
            }
        }
    }
}

/// Adds the flow of each of a term's nodes to the nodes that it multiplies.
fn pass_down(plan: &Plan, term: Term, own: impl Iterator<Item = f32>, flows: &mut [f32]) {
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
