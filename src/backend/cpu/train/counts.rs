//! One block's statistics over all the tiles of a chunk.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::flows::Normalizer;
use crate::backend::cpu::passes::leaves::{FEW_VALUES, MISSING, codes};
use crate::backend::cpu::passes::tile::{Buffer, Stored, Tile};
use crate::backend::cpu::simd::matrix::{self, INPUT_GROUP, PANEL_GROUP};
use crate::backend::cpu::simd::prefetch::Prefetch;
use crate::backend::cpu::simd::scaled::{Row, lanes};
use crate::backend::cpu::simd::transpose;
use crate::circuit::{Block, Kind};
use crate::leaf::{Component, Leaf, Moments};
use crate::model::BlockParameters;
use crate::numeric::bounds::FLOW_SHIFT;
use crate::numeric::math::mul_add_f64;
use crate::optim::statistics::BlockStatistics;
use crate::plan::{Op, Plan, StepId, Summand, Term};

/// Tiles that have been through both passes.
#[derive(Clone, Copy)]
pub(crate) struct Chunk<'a> {
    pub plan: &'a Plan,
    pub variables: usize,
    pub tiles: &'a [(Tile, Normalizer)],
    pub lanes: usize,
    /// The row weight that the tiles count as 1.
    pub unit: f64,
}

impl Chunk<'_> {
    /// What a sum of scaled flows is worth.
    fn worth(&self) -> f64 {
        self.unit * 0.5f64.powi(FLOW_SHIFT)
    }
}

/// The bytes of scratch memory that [`block`] needs for each observation of a chunk.
pub(crate) fn bytes_per_lane(plan: &Plan) -> usize {
    (3 * plan.widest + PANEL_GROUP) * size_of::<f32>()
}

/// Adds the flows through a block's parameters, as one step reads them. A leaf has its cells in `column`.
#[simd]
pub(crate) fn block<S: Simd, const L: usize>(
    simd: S,
    chunk: Chunk,
    (block, step, column): (&Block, StepId, usize),
    BlockParameters { weights, components: leaves }: BlockParameters,
    tally: &mut BlockStatistics,
    scratch: &mut Buffer,
) {
    let rows = scratch.rows_mut::<f32, L>();
    if let Op::Sum { summands, .. } = &chunk.plan.steps[step].op {
        let first = block.parameters().start;
        for Summand { term, weights: range, .. } in summands {
            let range = range.start - first..range.end - first;
            let (weights, counts) = (&weights[range.clone()], &mut tally.weights[range]);
            if matrix::suits_panels::<S, L>(block.width) {
                edges::<S, L, PANEL_GROUP>(simd, chunk, step, *term, weights, counts, rows);
            } else {
                edges::<S, L, INPUT_GROUP>(simd, chunk, step, *term, weights, counts, rows);
            }
        }
    } else if let Kind::Leaf { leaf, .. } = block.kind {
        let (flows, lines) = rows.split_at_mut(block.width * chunk.tiles.len());
        leaf_flows(simd, chunk, step, column, flows);
        match leaf {
            Leaf::Categorical { values } => {
                categories(simd, chunk, (column, values), flows, tally.weights, lines.as_flattened_mut())
            }
            _ => moments(simd, chunk, column, leaves, flows, tally.components),
        }
    }
}

/// An edge's flow is its weight times a sum over rows, so the rows make one matrix product. The size
/// of a group of inputs says which kernel makes it.
#[simd]
fn edges<S: Simd, const L: usize, const GROUP: usize>(
    simd: S,
    chunk: Chunk,
    sum: StepId,
    term: Term,
    weights: &[f32],
    counts: &mut [f64],
    scratch: &mut [Row<L>],
) {
    let (layout, width, tiles) = (&chunk.plan.kept, chunk.plan.steps[sum].width, chunk.tiles.len());
    let (inputs, scratch) = scratch.split_at_mut(GROUP * tiles);
    let (scaled, gradients) = scratch.split_at_mut(width);

    let (left, right) = term.operands();
    let mut operands = Vec::with_capacity(tiles);
    for (t, (tile, normalizer)) in chunk.tiles.iter().enumerate() {
        let (values, gradient) =
            (Stored::<L>::new(&tile.values, layout), Stored::new(&tile.gradients, layout).block(sum));
        let factor = normalizer.factor(values, term, &gradient);
        let scale = |out: &mut [Row<L>], rows: &[Row<L>]| {
            out.iter_mut().zip(rows).for_each(|(out, row)| *out = lanes(|l| row[l] * factor[l]));
        };
        if GROUP == PANEL_GROUP {
            scale(scaled, gradient.rows);
            let mut start = 0;
            for (first, len) in matrix::panels::<S>(width) {
                let lines = gradients[start + t * len..].as_flattened_mut();
                transpose::to_lines(simd, &scaled[first..first + len], lines);
                start += tiles * len;
            }
        } else {
            for (first, len) in matrix::node_groups::<S>(width) {
                scale(&mut gradients[first * tiles + t * len..], &gradient.rows[first..first + len]);
            }
        }
        operands
            .push((values.block(left).rows, right.map_or(&[[1.0; L]][..], |right| values.block(right).rows)));
    }

    let sums = &mut scaled.as_flattened_mut()[..GROUP * width];
    let (worth, right_width) = (chunk.worth(), operands[0].1.len());
    let groups = counts.chunks_mut(GROUP * width).zip(weights.chunks(GROUP * width));
    let buffers = chunk.tiles.iter().flat_map(|(tile, _)| [&tile.values, &tile.gradients]);
    let rows = chunk.plan.rows_after(sum);
    let next: Vec<_> = buffers.map(|buffer| &buffer.rows::<f32, L>()[rows.clone()]).collect();
    let mut fetch = Prefetch(&next).spread_over(groups.len());
    let (mut i, mut j) = (0, 0);
    for (counts, weights) in groups {
        fetch();
        for slot in 0..GROUP {
            // A short last group is filled up with zeros.
            if slot * width >= counts.len() {
                inputs.chunks_exact_mut(GROUP).for_each(|inputs| inputs[slot] = [0.0; L]);
                continue;
            }
            for (inputs, (left, right)) in inputs.chunks_exact_mut(GROUP).zip(&operands) {
                let (left, right) = (&left[i], &right[j]);
                inputs[slot] = lanes(|l| left[l] * right[l]);
            }
            (i, j) = match term {
                Term::Pairwise(..) => (i + 1, j + 1),
                _ if j + 1 < right_width => (i, j + 1),
                _ => (i + 1, 0),
            };
        }
        if GROUP == PANEL_GROUP {
            matrix::correlate_panels(simd, inputs, gradients, sums);
        } else {
            matrix::correlate(simd, inputs, gradients, sums);
        }
        for ((count, &weight), &sum) in counts.iter_mut().zip(weights).zip(&*sums) {
            *count = mul_add_f64::<S>(f64::from(weight) * worth, sum.into(), *count);
        }
    }
}

/// Writes the scaled flows of a step's nodes as `[tile, node]`. A missing cell has none.
#[simd]
fn leaf_flows<S: Simd, const L: usize>(_: S, chunk: Chunk, step: StepId, column: usize, out: &mut [Row<L>]) {
    let layout = &chunk.plan.kept;
    for ((tile, normalizer), out) in chunk.tiles.iter().zip(out.chunks_mut(chunk.plan.steps[step].width)) {
        let (values, gradient) =
            (Stored::<L>::new(&tile.values, layout), Stored::new(&tile.gradients, layout).block(step));
        let (factor, cells) =
            (normalizer.factor(values, Term::Plain(step), &gradient), &tile.cells.rows::<f64, L>()[column]);
        let factor: Row<L> = lanes(|l| if cells[l].is_nan() { 0.0 } else { factor[l] });
        for ((out, value), gradient) in out.iter_mut().zip(values.block(step).rows).zip(gradient.rows) {
            *out = lanes(|l| value[l] * gradient[l] * factor[l]);
        }
    }
}

#[simd]
fn categories<S: Simd, const L: usize>(
    simd: S,
    chunk: Chunk,
    (column, values): (usize, usize),
    flows: &[Row<L>],
    counts: &mut [f64],
    lines: &mut [f32],
) {
    let (worth, width) = (chunk.worth(), counts.len() / values);
    let codes = chunk.tiles.iter().map(|(tile, _)| codes::<L>(tile.cells.rows(), chunk.variables, column));
    let tiles = codes.zip(flows.chunks(width));
    if values > FEW_VALUES {
        for (codes, flows) in tiles {
            transpose::to_lines(simd, flows, lines);
            for (&code, flows) in
                codes.iter().zip(lines.chunks_exact(width)).filter(|(code, _)| **code != MISSING)
            {
                let counts = &mut counts[code as usize * width..];
                counts.iter_mut().zip(flows).for_each(|(count, &flow)| *count += worth * f64::from(flow));
            }
        }
        return;
    }
    for (value, counts) in (0..).zip(counts.chunks_mut(width)) {
        for (node, count) in counts.iter_mut().enumerate() {
            let zero = S::f32s::splat(simd, 0.0);
            let mut total = zero;
            for (codes, flows) in tiles.clone() {
                for (codes, flows) in
                    codes.chunks_exact(S::f32s::LEN).zip(flows[node].chunks_exact(S::f32s::LEN))
                {
                    total += S::u32s::from_slice(simd, codes)
                        .simd_eq(value)
                        .select(S::f32s::from_slice(simd, flows), zero);
                }
            }
            *count += worth * f64::from(total.reduce_sum());
        }
    }
}

#[simd]
fn moments<S: Simd, const L: usize>(
    simd: S,
    chunk: Chunk,
    column: usize,
    leaves: &[Component],
    flows: &[Row<L>],
    moments: &mut [Moments],
) {
    let mut tiles = Vec::with_capacity(chunk.tiles.len());
    for ((tile, _), flows) in chunk.tiles.iter().zip(flows.chunks(leaves.len())) {
        let cells = &tile.cells.rows::<f64, L>()[column];
        tiles.push((lanes::<f64, L>(|l| if cells[l].is_nan() { 0.0 } else { cells[l] }), flows));
    }
    let worth = chunk.worth();
    for (node, (moments, leaf)) in moments.iter_mut().zip(leaves).enumerate() {
        let mut sums = [[S::f64s::splat(simd, 0.0); 3]; 2];
        for (cells, flows) in &tiles {
            for (cells, flows) in cells.chunks_exact(S::f32s::LEN).zip(flows[node].chunks_exact(S::f32s::LEN))
            {
                let halves: [S::f64s; 2] = S::f32s::from_slice(simd, flows).widen().into();
                for ((sums, flow), cells) in sums.iter_mut().zip(halves).zip(cells.chunks_exact(S::f64s::LEN))
                {
                    let distance = S::f64s::from_slice(simd, cells) - leaf.curve.mean;
                    let first = flow * distance;
                    *sums = [sums[0] + flow, sums[1] + first, first.mul_add(distance, sums[2])];
                }
            }
        }
        moments.flow += worth * (sums[0][0] + sums[1][0]).reduce_sum();
        moments.first += worth * (sums[0][1] + sums[1][1]).reduce_sum();
        moments.second += worth * (sums[0][2] + sums[1][2]).reduce_sum();
    }
}
