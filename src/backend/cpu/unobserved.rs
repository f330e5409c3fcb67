//! In scoring, a step with nothing observed under it is 1, and is not computed.

use fearless_simd::{Level, dispatch};

use super::scaled::{Row, Scale};
use crate::backend::bounds::TOP;
use crate::plan::{HEADER_ROWS, Op, Plan, Term};
use crate::{Result, memory};

/// Notes for each step whether any observation of a tile has a cell in its scope.
#[inline(always)]
pub(super) fn mark<const L: usize>(plan: &Plan, cells: &[[f64; L]], is_observed: &mut [bool]) {
    let has_cell = |column: usize| cells[column].iter().fold(false, |any, cell| any | !cell.is_nan());
    for (id, step) in plan.steps.iter().enumerate() {
        let mut any = match &step.op {
            Op::Leaves(factors) => factors.iter().any(|factor| has_cell(factor.column)),
            Op::Lookup(lookup) => lookup.digits.iter().any(|digit| has_cell(digit.column)),
            _ => false,
        };
        step.for_each_input(|input| any |= is_observed[input]);
        is_observed[id] = any;
    }
}

#[inline(always)]
pub(super) fn store_ones<const L: usize>(place: &mut [Row<L>]) {
    place[HEADER_ROWS..].fill([(1u64 << TOP) as f32; L]);
    Scale { exponent: [-TOP; L], loss: [0.0; L] }.write(place);
}

/// The [margins](crate::model::Shortcuts::margins) of a plan's sums. With one factor unobserved, they make a sum
/// over an outer product a plain one over the other.
pub(super) fn margins(level: Level, plan: &Plan, weights: &[f32]) -> Result<Vec<f32>> {
    let mut all: Vec<f32> = memory::zeros(plan.margins, "the weights' margins")?;
    for step in &plan.steps {
        let Op::Sum { summands, .. } = &step.op else { continue };
        for summand in summands {
            let Term::Outer(left, right) = summand.term else { continue };
            let [left, right] = [left, right].map(|factor| plan.steps[factor].width * step.width);
            let (of_left, of_right) = all[summand.margins..][..left + right].split_at_mut(left);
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
