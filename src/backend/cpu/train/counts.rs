//! One block's statistics over all the tiles of a chunk.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::flows::FlowTile;
use crate::backend::cpu::passes::buffer::{Buffer, StoredBlocks};
use crate::backend::cpu::passes::cells::{MISSING, codes};
use crate::backend::cpu::passes::leaves::FEW_VALUES;
use crate::backend::cpu::simd::lanes::{Slot, lanes};
use crate::backend::cpu::simd::matrix::{self, INPUT_GROUP, PANEL_GROUP};
use crate::backend::cpu::simd::prefetch::Prefetch;
use crate::backend::cpu::simd::transpose;
use crate::circuit::{Block, Kind};
use crate::leaf::{Component, Leaf, Moments};
use crate::model::BlockParameters;
use crate::numeric::bounds::FLOW_SHIFT;
use crate::numeric::math::mul_add_f64;
use crate::optim::statistics::BlockStatistics;
use crate::plan::{Op, Plan, Reader, Site, StepId, Summand, Term};

/// Tiles that have been through both passes.
#[derive(Clone, Copy)]
pub(crate) struct Chunk<'a> {
    pub plan: &'a Plan,
    pub variables: usize,
    pub tiles: &'a [FlowTile],
    pub lanes: usize,
    /// The row weight that the tiles count as 1.
    pub unit: f64,
}

impl Chunk<'_> {
    /// What turns a sum of scaled flows into row weights.
    fn flow_unit(&self) -> f64 {
        self.unit * 0.5f64.powi(FLOW_SHIFT)
    }
}

/// The bytes of scratch memory that [`add_block`] needs for each row of a chunk.
pub(crate) fn bytes_per_lane(plan: &Plan) -> usize {
    (3 * plan.widest + PANEL_GROUP) * size_of::<f32>()
}

/// Adds the flows through a block's parameters, as one step reads them.
#[simd]
pub(crate) fn add_block<S: Simd, const L: usize>(
    simd: S,
    chunk: Chunk,
    block: &Block,
    Reader { site: Site { step, .. }, column }: Reader,
    BlockParameters { weights, components: leaves }: BlockParameters,
    statistics: &mut BlockStatistics,
    scratch: &mut Buffer,
) {
    let slots = scratch.slots_mut::<f32, L>();
    if let Op::Sum { summands, .. } = &chunk.plan.steps[step].op {
        let first = block.parameters().start;
        for Summand { term, weights: range, .. } in summands {
            let range = range.start - first..range.end - first;
            let (weights, counts) = (&weights[range.clone()], &mut statistics.weights[range]);
            if matrix::suits_panels::<S, L>(block.width) {
                edges::<S, L, PANEL_GROUP>(simd, chunk, step, *term, weights, counts, slots);
            } else {
                edges::<S, L, INPUT_GROUP>(simd, chunk, step, *term, weights, counts, slots);
            }
        }
    } else if let Kind::Leaf { leaf, .. } = block.kind {
        let (flows, lines) = slots.split_at_mut(block.width * chunk.tiles.len());
        leaf_flows(simd, chunk, step, column, flows);
        match leaf {
            Leaf::Categorical { values } => {
                categories(simd, chunk, column, values, flows, statistics.weights, lines.as_flattened_mut())
            }
            Leaf::Parametric(_) => moments(simd, chunk, column, leaves, flows, statistics.components),
            Leaf::Indicator { .. } => {}
        }
    }
}

/// `counts[i, o] += weights[i, o] × Σ input[i] × gradient[o] / root`, over the rows: one matrix product. The size
/// of a group of inputs says which kernel makes it.
#[simd]
fn edges<S: Simd, const L: usize, const GROUP: usize>(
    simd: S,
    chunk: Chunk,
    sum: StepId,
    term: Term,
    weights: &[f32],
    counts: &mut [f64],
    scratch: &mut [Slot<L>],
) {
    let (layout, width, tiles) = (&chunk.plan.kept, chunk.plan.steps[sum].width, chunk.tiles.len());
    let (inputs, scratch) = scratch.split_at_mut(GROUP * tiles);
    let (scaled, gradients) = scratch.split_at_mut(width);

    let (left, right) = term.operands();
    let mut operands = Vec::with_capacity(tiles);
    for (t, FlowTile { tile, normalizer }) in chunk.tiles.iter().enumerate() {
        let (values, gradient) = (
            StoredBlocks::<L>::new(&tile.values, layout),
            StoredBlocks::new(&tile.gradients, layout).block(sum),
        );
        let factor = normalizer.factor(values, term, &gradient);
        let scale = |out: &mut [Slot<L>], slots: &[Slot<L>]| {
            out.iter_mut().zip(slots).for_each(|(out, slot)| *out = lanes(|l| slot[l] * factor[l]));
        };
        if GROUP == PANEL_GROUP {
            scale(scaled, gradient.slots);
            let mut start = 0;
            for (first, len) in matrix::panels::<S>(width) {
                let lines = gradients[start + t * len..].as_flattened_mut();
                transpose::to_lines(simd, &scaled[first..first + len], lines);
                start += tiles * len;
            }
        } else {
            for (first, len) in matrix::node_groups::<S>(width) {
                scale(&mut gradients[first * tiles + t * len..], &gradient.slots[first..first + len]);
            }
        }
        operands.push((
            values.block(left).slots,
            right.map_or(&[[1.0; L]][..], |right| values.block(right).slots),
        ));
    }

    let sums = &mut scaled.as_flattened_mut()[..GROUP * width];
    let (flow_unit, right_width) = (chunk.flow_unit(), operands[0].1.len());
    let groups = counts.chunks_mut(GROUP * width).zip(weights.chunks(GROUP * width));
    let buffers = chunk.tiles.iter().flat_map(|FlowTile { tile, .. }| [&tile.values, &tile.gradients]);
    let slots = chunk.plan.slots_after(sum);
    let next: Vec<_> = buffers.map(|buffer| &buffer.slots::<f32, L>()[slots.clone()]).collect();
    let mut fetch = Prefetch(&next).spread_over(groups.len());
    let (mut i, mut j) = (0, 0);
    for (counts, weights) in groups {
        fetch();
        for member in 0..GROUP {
            // A short last group is filled up with zeros.
            if member * width >= counts.len() {
                inputs.as_chunks_mut::<GROUP>().0.iter_mut().for_each(|inputs| inputs[member] = [0.0; L]);
                continue;
            }
            for (inputs, (left, right)) in inputs.as_chunks_mut::<GROUP>().0.iter_mut().zip(&operands) {
                let (left, right) = (&left[i], &right[j]);
                inputs[member] = lanes(|l| left[l] * right[l]);
            }
            (i, j) = match term {
                Term::Pairwise(..) => (i + 1, j + 1),
                Term::Plain(_) | Term::Outer(..) if j + 1 < right_width => (i, j + 1),
                Term::Plain(_) | Term::Outer(..) => (i + 1, 0),
            };
        }
        if GROUP == PANEL_GROUP {
            matrix::correlate_panels(simd, inputs, gradients, sums);
        } else {
            matrix::correlate(simd, inputs, gradients, sums);
        }
        for ((count, &weight), &sum) in counts.iter_mut().zip(weights).zip(&*sums) {
            *count = mul_add_f64::<S>(f64::from(weight) * flow_unit, sum.into(), *count);
        }
    }
}

/// Writes the scaled flows of a step's nodes as `[tile, node]`. A missing cell has none.
#[simd]
fn leaf_flows<S: Simd, const L: usize>(_: S, chunk: Chunk, step: StepId, column: usize, out: &mut [Slot<L>]) {
    let layout = &chunk.plan.kept;
    for (FlowTile { tile, normalizer }, out) in
        chunk.tiles.iter().zip(out.chunks_mut(chunk.plan.steps[step].width))
    {
        let (values, gradient) = (
            StoredBlocks::<L>::new(&tile.values, layout),
            StoredBlocks::new(&tile.gradients, layout).block(step),
        );
        let (factor, cells) =
            (normalizer.factor(values, Term::Plain(step), &gradient), &tile.cells.slots::<f64, L>()[column]);
        let factor: Slot<L> = lanes(|l| if cells[l].is_nan() { 0.0 } else { factor[l] });
        for ((out, value), gradient) in out.iter_mut().zip(values.block(step).slots).zip(gradient.slots) {
            *out = lanes(|l| value[l] * gradient[l] * factor[l]);
        }
    }
}

#[simd]
fn categories<S: Simd, const L: usize>(
    simd: S,
    chunk: Chunk,
    column: usize,
    values: usize,
    flows: &[Slot<L>],
    counts: &mut [f64],
    lines: &mut [f32],
) {
    let (flow_unit, width) = (chunk.flow_unit(), counts.len() / values);
    let codes = chunk
        .tiles
        .iter()
        .map(|FlowTile { tile, .. }| codes::<L>(tile.cells.slots(), chunk.variables, column));
    let tiles = codes.zip(flows.chunks(width));
    if values > FEW_VALUES {
        for (codes, flows) in tiles {
            transpose::to_lines(simd, flows, lines);
            for (&code, flows) in
                codes.iter().zip(lines.chunks_exact(width)).filter(|(code, _)| **code != MISSING)
            {
                let counts = &mut counts[code as usize * width..];
                counts.iter_mut().zip(flows).for_each(|(count, &flow)| *count += flow_unit * f64::from(flow));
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
            *count += flow_unit * f64::from(total.reduce_sum());
        }
    }
}

#[simd]
fn moments<S: Simd, const L: usize>(
    simd: S,
    chunk: Chunk,
    column: usize,
    leaves: &[Component],
    flows: &[Slot<L>],
    moments: &mut [Moments],
) {
    let mut tiles = Vec::with_capacity(chunk.tiles.len());
    for (FlowTile { tile, .. }, flows) in chunk.tiles.iter().zip(flows.chunks(leaves.len())) {
        let cells = &tile.cells.slots::<f64, L>()[column];
        tiles.push((lanes::<f64, L>(|l| if cells[l].is_nan() { 0.0 } else { cells[l] }), flows));
    }
    let flow_unit = chunk.flow_unit();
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
        moments.flow += flow_unit * (sums[0][0] + sums[1][0]).reduce_sum();
        moments.first += flow_unit * (sums[0][1] + sums[1][1]).reduce_sum();
        moments.second += flow_unit * (sums[0][2] + sums[1][2]).reduce_sum();
    }
}
