//! Smoothing histogram leaves after an update.
//!
//! A node moves towards the bell curve over the ranks that has its own mean and variance, so one with few rows is a
//! smooth bump and one with many a free histogram. It also moves towards its column's distribution, as a categorical
//! leaf does towards the uniform one.

use std::f32::consts::LOG2_E;

use fearless_simd::{Level, dispatch};

use super::em::UpdateRule;
use crate::circuit::Block;
use crate::leaf::histogram::BellPoint;
use crate::model::MIN_TRAINED_WEIGHT;
use crate::numeric::math::{self, larger};

/// A node with so many rows lies halfway between its counts and its bell curve.
pub(crate) const BELL_ROWS: f64 = 128.0;
/// Keeps a bell curve wider than the rounding of its moments.
pub const MIN_BELL_VARIANCE: f32 = 1e-5;
/// A node with less than this in its smooth bins, or under its curve, has no curve.
pub const MIN_BELL_MASS: f32 = 1e-15;
/// Nodes that are smoothed side by side.
const GROUP: usize = 16;

/// The fractions of the way that one node moves.
#[derive(Clone, Copy, Default)]
struct Moves {
    to_bell: f32,
    to_marginal: f32,
}

impl UpdateRule<'_> {
    /// The bell points of a block that is to be smoothed. A pseudocount of 0 asks for plain EM.
    pub(crate) fn bell_of(&self, block: &Block) -> Option<&[BellPoint]> {
        let bins = self.bins[block.column()?].as_ref()?;
        (self.pseudocount > 0.0).then(|| bins.bell())
    }

    /// With `B` the `bell_weight`, a node's distance from its bell curve should settle at
    /// `1 - λ` of its counts' distance, where `λ = B / (B + flow)`. An update of step `s` restores the fraction `s` of that
    /// distance, so each move is `s λ / (1 - λ + s λ)`.
    fn moves(&self, flow: f64, marginal_flow: f64) -> Moves {
        if flow <= 0.0 {
            return Moves::default();
        }
        let step = self.node_step(flow, marginal_flow);
        let pull = step * self.bell_weight;
        Moves {
            to_bell: (pull / (flow + pull)) as f32,
            to_marginal: (step * self.pseudocount / (flow + self.pseudocount)) as f32,
        }
    }

    /// Smooths `[code, node]` weights whose nodes had these flows. Zero weights stay. The bits are the same on every
    /// instruction set.
    pub(crate) fn smooth_histograms(
        &self,
        bell: &[BellPoint],
        flows: &[f64],
        marginal_flow: &dyn Fn(usize) -> f64,
        weights: &mut [f32],
    ) {
        let width = flows.len();
        let mut lines = vec![[[0.0; GROUP]; 2]; bell.len()];
        for first in (0..width).step_by(GROUP) {
            let nodes = first..width.min(first + GROUP);
            let mut moves = [Moves::default(); GROUP];
            moves
                .iter_mut()
                .zip(nodes.clone())
                .for_each(|(own, node)| *own = self.moves(flows[node], marginal_flow(node)));
            for ([line, _], of_code) in lines.iter_mut().zip(weights.chunks(width)) {
                match of_code[first..].first_chunk() {
                    Some(whole) => *line = *whole,
                    None => line[..nodes.len()].copy_from_slice(&of_code[first..]),
                }
            }
            dispatch!(Level::new(), _ => smooth_group(bell, &moves, &mut lines));
            for ([line, _], of_code) in lines.iter().zip(weights.chunks_mut(width)) {
                match of_code[first..].first_chunk_mut() {
                    Some(whole) => *whole = *line,
                    None => of_code[first..].copy_from_slice(&line[..nodes.len()]),
                }
            }
        }
    }
}

/// `lines` has, for each code, the nodes' weights and room for their bell curves.
#[inline(always)]
fn smooth_group(bell: &[BellPoint], moves: &[Moves; GROUP], lines: &mut [[[f32; GROUP]; 2]]) {
    let (mut mass, mut mean, mut variance) = ([0.0; GROUP], [0.0; GROUP], [0.0; GROUP]);
    for (point, [weights, _]) in bell.iter().zip(&*lines).filter(|(point, _)| point.width > 0.0) {
        for n in 0..GROUP {
            mass[n] += weights[n];
            mean[n] += weights[n] * point.score;
            variance[n] += weights[n] * (point.score * point.score + point.variance);
        }
    }
    let mut bend = [0.0; GROUP];
    for n in 0..GROUP {
        let total = larger(mass[n], MIN_TRAINED_WEIGHT);
        mean[n] /= total;
        bend[n] = -0.5 * LOG2_E / larger(variance[n] / total - mean[n] * mean[n], MIN_BELL_VARIANCE);
    }

    let mut area = [0.0; GROUP];
    for (point, [_, curve]) in bell.iter().zip(&mut *lines) {
        for n in 0..GROUP {
            curve[n] = point.width * math::portable_mantissa(bend[n] * (point.score - mean[n]).powi(2));
            area[n] += curve[n];
        }
    }

    let (mut to_bell, mut to_marginal, mut curve_factor) = ([0.0; GROUP], [0.0; GROUP], [0.0; GROUP]);
    for n in 0..GROUP {
        let has_curve = (area[n] > MIN_BELL_MASS) & (mass[n] > MIN_BELL_MASS);
        (to_bell[n], to_marginal[n]) = (if has_curve { moves[n].to_bell } else { 0.0 }, moves[n].to_marginal);
        curve_factor[n] = if has_curve { to_bell[n] * mass[n] / area[n] } else { 0.0 };
    }
    let (mut total, last) = ([0.0; GROUP], bell.len() - 1);
    for (code, (point, [weights, curve])) in bell.iter().zip(&mut *lines).enumerate() {
        // A new extreme can come with any node, so each keeps at least its column's tails.
        let floor = larger(if code == 0 || code == last { point.marginal } else { 0.0 }, MIN_TRAINED_WEIGHT);
        let is_smooth = if point.width > 0.0 { 1.0 } else { 0.0 };
        for n in 0..GROUP {
            let shrunk = weights[n] * (1.0 - is_smooth * to_bell[n]) + curve[n] * curve_factor[n];
            let smoothed = larger(shrunk * (1.0 - to_marginal[n]) + point.marginal * to_marginal[n], floor);
            weights[n] = if weights[n] > 0.0 { smoothed } else { 0.0 };
            total[n] += f64::from(weights[n]);
        }
    }
    let scale = total.map(|total| larger(total, f64::MIN_POSITIVE).recip());
    for [weights, _] in lines {
        for n in 0..GROUP {
            weights[n] = (f64::from(weights[n]) * scale[n]) as f32;
        }
    }
}
