//! In scoring, a step with nothing observed under it is 1, and is not computed.

use fearless_simd::{Level, dispatch};

use crate::backend::cpu::simd::lanes::Slot;
use crate::backend::cpu::simd::scaled::Scale;
use crate::base::error::Result;
use crate::base::memory;
use crate::data::Batch;
use crate::numeric::bounds::MANTISSA_LOG2;
use crate::plan::{HEADER_SLOTS, Op, Plan, Term};

/// Notes for each step, and then each column, whether any row of a tile has a cell in its scope. Returns
/// false at once if that holds for all.
#[inline(always)]
pub(crate) fn mark<const L: usize>(plan: &Plan, cells: &[[f64; L]], is_observed: &mut [bool]) -> bool {
    let (steps, columns) = is_observed[..plan.steps.len() + cells.len()].split_at_mut(plan.steps.len());
    for (is_observed, cells) in columns.iter_mut().zip(cells) {
        *is_observed = cells.iter().fold(false, |any, cell| any | !cell.is_nan());
    }
    if !columns.contains(&false) {
        return false;
    }
    steps.fill(false);
    plan.links.iter().for_each(|&[step, input]| is_observed[step as usize] |= is_observed[input as usize]);
    true
}

fn observed_in(batch: &Batch, column: usize) -> impl Iterator<Item = usize> {
    (0..batch.len()).filter(move |&position| !batch.data.cell(batch.row(position), column).is_nan())
}

pub(crate) fn lacks_a_column(batch: &Batch) -> bool {
    (0..batch.data.columns()).any(|column| observed_in(batch, column).next().is_none())
}

/// Whether some rows go faster one by one, as they do if each observes few columns and not the same ones.
pub(crate) fn are_scattered(plan: &Plan, batch: &Batch) -> bool {
    /// In the operations of [`Plan::cost`], for a single row: skipping a step, and computing one.
    const PER_SKIPPED_STEP: f64 = 80.0;
    const PER_COMPUTED_STEP: f64 = 2400.0;
    /// How many times as long its arithmetic takes.
    const SLOWDOWN: f64 = 6.0;
    let (steps, cost) = (plan.steps.len() as f64, plan.cost as f64);
    let single_row_cost = |fraction: f64| {
        let computed = (fraction * plan.depth() as f64 / 2.0).min(1.0);
        steps * (PER_SKIPPED_STEP + computed * PER_COMPUTED_STEP) + SLOWDOWN * fraction * cost
    };
    let (columns, mut cells, mut observed) = (batch.data.columns(), 0, 0);
    let fraction = |cells: usize| cells as f64 / (columns * batch.len()) as f64;
    for column in 0..columns {
        let count = observed_in(batch, column).count();
        (cells, observed) = (cells + count, observed + usize::from(count > 0));
        if single_row_cost(fraction(cells)) > cost {
            return false;
        }
    }
    single_row_cost(fraction(cells)) < cost * observed as f64 / columns as f64
}

#[inline(always)]
pub(crate) fn store_ones<const L: usize>(place: &mut [Slot<L>]) {
    place[HEADER_SLOTS..].fill([(1u64 << MANTISSA_LOG2) as f32; L]);
    Scale { exponent: [-MANTISSA_LOG2; L], underflow_bound: [0.0; L] }.write(place);
}

/// The [marginal weights](crate::model::ScoringCache::marginal_weights) of a plan's sums. With one factor unobserved,
/// they make a sum over an outer product a plain one over the other.
pub(crate) fn marginal_weights(level: Level, plan: &Plan, weights: &[f32]) -> Result<Vec<f32>> {
    let mut all: Vec<f32> = memory::zeros(plan.marginal_weights, "the marginal weights")?;
    for step in &plan.steps {
        let Op::Sum { summands, .. } = &step.op else { continue };
        for summand in summands {
            let Term::Outer(left, right) = summand.term else { continue };
            let [left, right] = [left, right].map(|factor| plan.steps[factor].width * step.width);
            let (of_left, of_right) = all[summand.marginal_weights..][..left + right].split_at_mut(left);
            let add = |sums: &mut [f32], terms: &[f32]| {
                sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term)
            };
            dispatch!(level, _ => for (of_left, weights) in of_left.chunks_mut(step.width).zip(weights[summand.weights.clone()].chunks(right)) {
                add(of_right, weights);
                weights.chunks(step.width).for_each(|weights| add(of_left, weights));
            });
        }
    }
    Ok(all)
}
