//! The answers that are read off the leaves after both passes.
//!
//! Given a row's other cells, a column's leaves are mixed in proportion to their gradients. Where the cell
//! is missing they are 1, so their flows give those proportions even if they are fused with other leaves.

use std::f64::consts::LN_2;

use bytemuck::Zeroable;
use fearless_simd::Simd;
use fearless_simd_macros::simd;

use super::answers::Answers;
use crate::backend::answer::{CellAnswers, CellMoments, CellRatio};
use crate::backend::cpu::passes::buffer::{Buffer, StoredBlocks};
use crate::backend::cpu::passes::context::PassContext;
use crate::backend::cpu::passes::leaves;
use crate::backend::cpu::passes::tile::{Scratch, ScratchParts, Tile};
use crate::backend::cpu::simd::lanes::{Slot, lanes};
use crate::backend::cpu::simd::scaled::{Scale, ScaledBlock};
use crate::backend::request::{ConditionalMoments, LeafPosterior, TypedRequest};
use crate::leaf::LeafSummary;
use crate::numeric::bounds::MIN_LOG;
use crate::numeric::math::{self, larger, power_of_two_f64};
use crate::plan::{Factor, Op, Plan, StepId};

/// A tile after both passes.
struct FinishedTile<'a, const L: usize> {
    values: StoredBlocks<'a, L>,
    gradients: StoredBlocks<'a, L>,
    root: ScaledBlock<'a, L>,
}

impl<'a, const L: usize> FinishedTile<'a, L> {
    #[inline(always)]
    fn new(context: PassContext<'a>, values: &'a Buffer, gradients: &'a Buffer) -> Self {
        let (values, gradients) =
            (StoredBlocks::new(values, context.layout), StoredBlocks::new(gradients, context.layout));
        Self { values, gradients, root: values.block(context.plan.root()) }
    }

    /// `2^exponent / root`: what turns mantissas under this scale into fractions of the root's value.
    #[inline(always)]
    fn relative_to_root(&self, scale: &Scale<L>) -> [f64; L] {
        let (exponent, root) = (&self.root.scale.exponent, &self.root.slots[0]);
        lanes(|l| power_of_two_f64(scale.exponent[l] - exponent[l]) / f64::from(root[l]))
    }

    /// The scale's underflow bound, as a fraction of the root's value.
    #[inline(always)]
    fn relative_bound(&self, scale: &Scale<L>) -> [f64; L] {
        let factor = self.relative_to_root(scale);
        lanes(|l| factor[l] * f64::from(scale.underflow_bound[l]))
    }

    #[inline(always)]
    fn flows(&self, step: StepId, out: &mut [[f64; L]]) {
        let (values, gradient) = (self.values.block(step), self.gradients.block(step));
        let multiplier = self.relative_to_root(&values.scale.times(&gradient.scale));
        for ((out, value), gradient) in out.iter_mut().zip(values.slots).zip(gradient.slots) {
            *out = lanes(|l| f64::from(value[l] * gradient[l]) * multiplier[l]);
        }
    }

    /// The most flow that flushing at these steps can have removed from any one column:
    /// `Σ width × underflow bound of (value × gradient) / root`.
    #[inline(always)]
    fn flow_underflow_bound(&self, steps: impl Iterator<Item = StepId>) -> [f64; L] {
        let mut all = [0.0; L];
        for step in steps {
            let (values, gradient) = (self.values.block(step), self.gradients.block(step));
            let scale = values.scale.times(&gradient.scale);
            if scale.underflow_bound.iter().fold(false, |any, &underflow_bound| any | (underflow_bound > 0.0))
            {
                let each = self.relative_bound(&scale);
                all = lanes(|l| all[l] + each[l] * values.slots.len() as f64);
            }
        }
        all
    }
}

fn leaf_steps(plan: &Plan) -> impl Iterator<Item = (StepId, usize, &[Factor])> {
    plan.steps.iter().enumerate().filter_map(|(id, step)| {
        let Op::Leaves(factors) = &step.op else { return None };
        Some((id, step.width, &factors[..]))
    })
}

#[simd]
pub(crate) fn leaf_posterior<S: Simd, const L: usize>(
    _: S,
    context: PassContext,
    request: &LeafPosterior,
    tile: &Tile,
    scratch: &mut Scratch,
    mut answers: Answers,
) {
    let finished = FinishedTile::<L>::new(context, &tile.values, &tile.gradients);
    let has_missing = |&column: &usize| tile.cells.slots::<f64, L>()[column].iter().any(|cell| cell.is_nan());
    for own in request.columns.clone().filter(has_missing).map(|column| request.of(column)) {
        let mut first = own.flows.start;
        for steps in own.blocks.iter().map(|&block| &context.plan.readers[block]) {
            let width = context.plan.steps[steps[0]].width;
            let (totals, flows) = scratch.logs.slots_mut::<f64, L>()[..2 * width].split_at_mut(width);
            totals.fill([0.0; L]);
            for &step in steps {
                finished.flows(step, flows);
                totals
                    .iter_mut()
                    .zip(&*flows)
                    .for_each(|(total, flow)| *total = lanes(|l| total[l] + flow[l]));
            }
            for (l, words) in answers.rows().enumerate() {
                request.answer(words).flows[first..]
                    .iter_mut()
                    .zip(&*totals)
                    .for_each(|(flow, total)| *flow = total[l]);
            }
            first += width;
        }
    }
    let bounds = finished.flow_underflow_bound((0..request.steps.len()).filter(|&step| request.steps[step]));
    answers
        .rows()
        .zip(bounds)
        .for_each(|(words, bound)| request.answer(words).header.underflow_bound = bound);
}

#[simd]
pub(crate) fn moments<S: Simd, const L: usize>(
    _: S,
    context: PassContext,
    request: ConditionalMoments,
    tile: &mut Tile,
    scratch: &mut Scratch,
    mut answers: Answers,
) {
    let finished = FinishedTile::<L>::new(context, &tile.values, &tile.gradients);
    let cells = tile.cells.slots::<f64, L>();
    let columns = &mut tile.readout.slots_mut::<f64, L>().as_chunks_mut().0[..context.variables.len()];
    columns.fill([[0.0; L]; 4]);
    for (step, width, factors) in leaf_steps(context.plan) {
        let flows = &mut scratch.logs.slots_mut::<f64, L>()[..width];
        let mut wanted =
            factors.iter().filter(|factor| cells[factor.column].iter().any(|cell| cell.is_nan())).peekable();
        if wanted.peek().is_some() {
            finished.flows(step, flows);
        }
        for factor in wanted {
            add_moments(&mut columns[factor.column], flows, &request.summaries[factor.first_leaf..][..width]);
        }
    }
    let flow_bounds = finished.flow_underflow_bound(0..context.plan.steps.len());
    for (l, words) in answers.rows().enumerate() {
        for ((out, [total, mean, squares, variance_bound]), cells) in
            request.answer(words).cells.iter_mut().zip(&*columns).zip(cells)
        {
            *out = if cells[l].is_nan() {
                CellMoments {
                    mean: mean[l],
                    variance: squares[l] / total[l],
                    underflow_bound: flow_bounds[l] * variance_bound[l],
                }
            } else {
                CellMoments::zeroed()
            };
        }
    }
}

/// Merges a block's leaves into their column's mixture, which is held as its total flow, its mean, its weighted sum of
/// squares and its greatest variance bound. Two groups merge by `squares = squares₁ + squares₂ + flow₁ flow₂ / (flow₁ +
/// flow₂) × (mean₁ - mean₂)²`, so that a column's offset cannot cancel its variance.
#[inline(always)]
fn add_moments<const L: usize>(mixture: &mut [[f64; L]; 4], flows: &[[f64; L]], leaves: &[LeafSummary]) {
    let [total, mean, squares, variance_bounds] = mixture;
    let (mut own, mut first, mut second) = ([0.0; L], [0.0; L], [0.0; L]);
    for (flow, leaf) in flows.iter().zip(leaves) {
        own = lanes(|l| own[l] + flow[l]);
        first = lanes(|l| first[l] + flow[l] * leaf.mean);
    }
    let centre: [f64; L] = lanes(|l| first[l] / larger(own[l], f64::MIN_POSITIVE));
    for (flow, leaf) in flows.iter().zip(leaves) {
        second = lanes(|l| second[l] + flow[l] * (leaf.variance + (leaf.mean - centre[l]).powi(2)));
    }
    let variance_bound = leaves.iter().map(|leaf| leaf.variance_bound).fold(0.0, larger);
    for l in 0..L {
        let (distance, both) = (centre[l] - mean[l], larger(total[l] + own[l], f64::MIN_POSITIVE));
        squares[l] += second[l] + total[l] * own[l] / both * distance * distance;
        mean[l] = (total[l] * mean[l] + first[l]) / both;
        total[l] += own[l];
        variance_bounds[l] = larger(variance_bounds[l], variance_bound);
    }
}

/// `p(the other cells) / p(row) = Σ gradient / root`, over a column's leaves.
#[simd]
pub(crate) fn conditionals<S: Simd, const L: usize>(
    simd: S,
    context: PassContext,
    tile: &mut Tile,
    scratch: &mut Scratch,
    mut answers: Answers,
) {
    let finished = FinishedTile::<L>::new(context, &tile.values, &tile.gradients);
    let (cells, log_root) = (tile.cells.slots::<f64, L>(), finished.root.logs(0));
    let (sums, all_logs) = tile.readout.slots_mut::<f64, L>().split_at_mut(2 * context.variables.len());
    sums.fill([0.0; L]);
    let columns = sums.as_chunks_mut().0;
    let ScratchParts { raw, logs, .. } = scratch.split::<L>(context.plan);

    for (step, width, factors) in leaf_steps(context.plan) {
        let gradient = finished.gradients.block(step);
        if let [factor] = factors {
            let [ratio, bound] = &mut columns[factor.column];
            let (multiplier, per_node) =
                (finished.relative_to_root(&gradient.scale), finished.relative_bound(&gradient.scale));
            for slot in gradient.slots {
                *ratio = lanes(|l| ratio[l] + f64::from(slot[l]) * multiplier[l]);
            }
            *bound = lanes(|l| bound[l] + per_node[l] * width as f64);
            continue;
        }
        // A fused leaf's gradient is its step's times the other factors, whose product is not stored.
        let (raw, all_logs) = (&mut raw[..width], &mut all_logs[..width]);
        let (logs, temporary) = logs.slots_mut::<f64, L>()[..2 * width].split_at_mut(width);
        all_logs.fill(lanes(|l| f64::from(gradient.scale.exponent[l]) * LN_2 - log_root[l]));
        for factor in factors {
            bounded_logs(simd, context, factor, cells, raw, logs, temporary);
            all_logs.iter_mut().zip(&*logs).for_each(|(all, own)| *all = lanes(|l| all[l] + own[l]));
        }
        for factor in factors {
            bounded_logs(simd, context, factor, cells, raw, logs, temporary);
            let [ratio, bound] = &mut columns[factor.column];
            for ((all, own), slot) in all_logs.iter().zip(&*logs).zip(gradient.slots) {
                for l in 0..L {
                    let multiplier = math::exp(all[l] - own[l]);
                    ratio[l] += f64::from(slot[l]) * multiplier;
                    bound[l] += f64::from(gradient.scale.underflow_bound[l]) * multiplier;
                }
            }
        }
    }
    for (l, words) in answers.rows().enumerate() {
        for (out, [ratio, bound]) in CellAnswers::new(words).cells.iter_mut().zip(&*columns) {
            *out = CellRatio { ratio: ratio[l], underflow_bound: bound[l] };
        }
    }
}

/// Writes one leaf block's logs, raised to [`MIN_LOG`].
#[inline(always)]
fn bounded_logs<S: Simd, const L: usize>(
    simd: S,
    context: PassContext,
    factor: &Factor,
    cells: &[[f64; L]],
    raw: &mut [Slot<L>],
    logs: &mut [[f64; L]],
    temporary: &mut [[f64; L]],
) {
    let base = leaves::sum_logs(simd, context, std::slice::from_ref(factor), cells, raw, logs, temporary);
    logs.iter_mut().for_each(|logs| *logs = lanes(|l| larger(logs[l] + base[l], MIN_LOG)));
}
