//! The answers that are read off the leaves after both passes.
//!
//! Given a row's other cells, a column's leaves are mixed in proportion to their gradients. Where the cell
//! is missing they are 1, so their flows give those proportions even if they are fused with other leaves.

use std::f64::consts::LN_2;

use fearless_simd::Simd;
use fearless_simd_macros::simd;

use super::scorer::{self, Answers};
use crate::backend::ColumnLeaves;
use crate::backend::cpu::passes::leaves;
use crate::backend::cpu::passes::tile::{Buffer, Scratch, Stored, Subject, Tile};
use crate::backend::cpu::simd::scaled::{Block, Row, Scale, lanes};
use crate::leaf::LeafSummary;
use crate::numeric::bounds::MIN_LOG;
use crate::numeric::math::{self, larger, power_of_two_f64};
use crate::plan::{Factor, Op, Plan, StepId};

/// A tile after both passes.
struct Passes<'a, const L: usize> {
    values: Stored<'a, L>,
    gradients: Stored<'a, L>,
    root: Block<'a, L>,
}

impl<'a, const L: usize> Passes<'a, L> {
    #[inline(always)]
    fn new(subject: Subject<'a>, values: &'a Buffer, gradients: &'a Buffer) -> Self {
        let (values, gradients) =
            (Stored::new(values, subject.layout), Stored::new(gradients, subject.layout));
        Self { values, gradients, root: values.block(subject.plan.root()) }
    }

    /// What a mantissa of 1 is worth beside the root, and what the loss is.
    #[inline(always)]
    fn worth(&self, scale: &Scale<L>) -> ([f64; L], [f64; L]) {
        let (exponent, root) = (&self.root.scale.exponent, &self.root.rows[0]);
        let worth = lanes(|l| power_of_two_f64(scale.exponent[l] - exponent[l]) / f64::from(root[l]));
        (worth, lanes(|l| worth[l] * f64::from(scale.loss[l])))
    }

    #[inline(always)]
    fn flows(&self, step: StepId, out: &mut [[f64; L]]) {
        let (values, gradient) = (self.values.block(step), self.gradients.block(step));
        let worth = self.worth(&values.scale.times(&gradient.scale)).0;
        for ((out, value), gradient) in out.iter_mut().zip(values.rows).zip(gradient.rows) {
            *out = lanes(|l| f64::from(value[l] * gradient[l]) * worth[l]);
        }
    }

    /// The most flow that flushing at these steps can have hidden from any one column.
    #[inline(always)]
    fn hidden(&self, steps: impl Iterator<Item = StepId>) -> [f64; L] {
        let mut all = [0.0; L];
        for step in steps {
            let (values, gradient) = (self.values.block(step), self.gradients.block(step));
            let scale = values.scale.times(&gradient.scale);
            if scale.loss.iter().fold(false, |any, &loss| any | (loss > 0.0)) {
                let each = self.worth(&scale).1;
                all = lanes(|l| all[l] + each[l] * values.rows.len() as f64);
            }
        }
        all
    }
}

fn leaf_steps(plan: &Plan) -> impl Iterator<Item = (StepId, usize, &[Factor])> {
    plan.steps.iter().enumerate().filter_map(|(id, step)| match &step.op {
        Op::Leaves(factors) => Some((id, step.width, &factors[..])),
        _ => None,
    })
}

#[simd]
pub(crate) fn shares<S: Simd, const L: usize>(
    _: S,
    subject: Subject,
    focus: &ColumnLeaves,
    tile: &Tile,
    scratch: &mut Scratch,
    mut answers: Answers,
) {
    let passes = Passes::<L>::new(subject, &tile.values, &tile.gradients);
    let mut place = 2;
    for steps in focus.blocks.iter().map(|&block| &subject.plan.readers[block]) {
        let width = subject.plan.steps[steps[0]].width;
        let (totals, flows) = scratch.logs.rows_mut::<f64, L>()[..2 * width].split_at_mut(width);
        totals.fill([0.0; L]);
        for &step in steps {
            passes.flows(step, flows);
            totals.iter_mut().zip(&*flows).for_each(|(total, flow)| *total = lanes(|l| total[l] + flow[l]));
        }
        (place..).zip(totals).for_each(|(place, total)| answers.write(place, total));
        place += width;
    }
    answers.write(1, &passes.hidden((0..focus.steps.len()).filter(|&step| focus.steps[step])));
}

#[simd]
pub(crate) fn moments<S: Simd, const L: usize>(
    _: S,
    subject: Subject,
    summaries: &[LeafSummary],
    tile: &mut Tile,
    scratch: &mut Scratch,
    mut answers: Answers,
) {
    let passes = Passes::<L>::new(subject, &tile.values, &tile.gradients);
    let cells = tile.cells.rows::<f64, L>();
    let columns = &mut tile.notes.rows_mut::<f64, L>().as_chunks_mut().0[..subject.variables.len()];
    columns.fill([[0.0; L]; 4]);
    for (step, width, factors) in leaf_steps(subject.plan) {
        let flows = &mut scratch.logs.rows_mut::<f64, L>()[..width];
        let mut wanted =
            factors.iter().filter(|factor| cells[factor.column].iter().any(|cell| cell.is_nan())).peekable();
        if wanted.peek().is_some() {
            passes.flows(step, flows);
        }
        for factor in wanted {
            add_moments(&mut columns[factor.column], flows, &summaries[factor.first_leaf..][..width]);
        }
    }
    let hidden = passes.hidden(0..subject.plan.steps.len());
    for (column, [total, mean, squares, variance_bound]) in columns.iter().enumerate() {
        let if_missing = |number: &dyn Fn(usize) -> f64| {
            lanes::<_, L>(|l| if cells[column][l].is_nan() { number(l) } else { 0.0 })
        };
        answers.write(1 + 3 * column, mean);
        answers.write(2 + 3 * column, &if_missing(&|l| squares[l] / total[l]));
        answers.write(3 + 3 * column, &if_missing(&|l| hidden[l] * variance_bound[l]));
    }
}

/// Merges a block's leaves into their column's mixture. Squares are taken about the means, so that a
/// column's offset cannot cancel its variance.
#[inline(always)]
fn add_moments<const L: usize>(
    [total, mean, squares, stakes]: &mut [[f64; L]; 4],
    flows: &[[f64; L]],
    leaves: &[LeafSummary],
) {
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
        stakes[l] = larger(stakes[l], variance_bound);
    }
}

#[simd]
pub(crate) fn conditionals<S: Simd, const L: usize>(
    simd: S,
    subject: Subject,
    tile: &mut Tile,
    scratch: &mut Scratch,
    mut answers: Answers,
) {
    let passes = Passes::<L>::new(subject, &tile.values, &tile.gradients);
    let (cells, log_root) = (tile.cells.rows::<f64, L>(), scorer::logs(&passes.root, 0));
    let (sums, all_logs) = tile.notes.rows_mut::<f64, L>().split_at_mut(2 * subject.variables.len());
    sums.fill([0.0; L]);
    let columns = sums.as_chunks_mut().0;
    let ([raw, ..], logs, _) = scratch.split::<L>(subject.plan);

    for (step, width, factors) in leaf_steps(subject.plan) {
        let gradient = passes.gradients.block(step);
        if let [factor] = factors {
            let ([ratio, hidden], (worth, loss)) =
                (&mut columns[factor.column], passes.worth(&gradient.scale));
            for row in gradient.rows {
                *ratio = lanes(|l| ratio[l] + f64::from(row[l]) * worth[l]);
            }
            *hidden = lanes(|l| hidden[l] + loss[l] * width as f64);
            continue;
        }
        // A fused leaf's gradient is its step's times the other factors, whose product is not stored.
        let (raw, all_logs) = (&mut raw[..width], &mut all_logs[..width]);
        let (logs, spare) = logs.rows_mut::<f64, L>()[..2 * width].split_at_mut(width);
        all_logs.fill(lanes(|l| f64::from(gradient.scale.exponent[l]) * LN_2 - log_root[l]));
        for factor in factors {
            bounded_logs(simd, subject, factor, cells, raw, (logs, spare));
            all_logs.iter_mut().zip(&*logs).for_each(|(all, own)| *all = lanes(|l| all[l] + own[l]));
        }
        for factor in factors {
            bounded_logs(simd, subject, factor, cells, raw, (logs, spare));
            let [ratio, hidden] = &mut columns[factor.column];
            for ((all, own), row) in all_logs.iter().zip(&*logs).zip(gradient.rows) {
                for l in 0..L {
                    let worth = math::exp(all[l] - own[l]);
                    ratio[l] += f64::from(row[l]) * worth;
                    hidden[l] += f64::from(gradient.scale.loss[l]) * worth;
                }
            }
        }
    }
    (1..).zip(sums).for_each(|(place, sums)| answers.write(place, sums));
}

/// Writes one leaf block's logs, raised to [`MIN_LOG`].
#[inline(always)]
fn bounded_logs<S: Simd, const L: usize>(
    simd: S,
    subject: Subject,
    factor: &Factor,
    cells: &[[f64; L]],
    raw: &mut [Row<L>],
    (logs, spare): (&mut [[f64; L]], &mut [[f64; L]]),
) {
    let base = leaves::sum_logs(simd, subject, std::slice::from_ref(factor), cells, raw, (logs, spare));
    logs.iter_mut().for_each(|logs| *logs = lanes(|l| larger(logs[l] + base[l], MIN_LOG)));
}
