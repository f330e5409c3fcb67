//! The M step for one block of weights.

use fearless_simd::Simd;
use fearless_simd_macros::simd;

use crate::model::MIN_TRAINED_WEIGHT;
use crate::numeric::math::{larger, mul_add_f64, smaller};
use crate::optim::UpdateRule;
use crate::optim::em::Blend;

/// Runs of this many weights keep the vector loops busy.
const RUN: usize = 64;

/// Updates `[input, node]` weights in place, and clears their counts. Leaves each node's flow in `node_flows`.
#[simd]
#[expect(clippy::too_many_arguments, reason = "slices passed apart are known not to overlap")]
pub(crate) fn weights<S: Simd>(
    _: S,
    rule: &UpdateRule,
    width: usize,
    marginal_flow: &dyn Fn(usize) -> f64,
    weights: &mut [f32],
    counts: &mut [f64],
    scratch: &mut Vec<f64>,
    node_flows: &mut Vec<f64>,
) {
    // A narrow block is taken several inputs at a time, as if it were wider.
    let period = (width * if width < RUN { RUN >> width.trailing_zeros() } else { 1 }).min(weights.len());
    scratch.clear();
    scratch.resize(3 * period, 0.0);
    let (flows, rest) = scratch.split_at_mut(period);
    let (masses, edges) = rest.split_at_mut(period);
    for (weights, counts) in weights.chunks(period).zip(counts.chunks(period)) {
        let len = weights.len();
        let (counts, flows, masses, edges) =
            (&counts[..len], &mut flows[..len], &mut masses[..len], &mut edges[..len]);
        for i in 0..len {
            flows[i] += counts[i];
            masses[i] += f64::from(weights[i]);
            edges[i] += f64::from(presence(weights[i]));
        }
    }

    node_flows.clear();
    for node in 0..width {
        let total = |values: &[f64]| values[node..].iter().step_by(width).sum();
        node_flows.push(total(flows));
        let blend = rule.blend(node_flows[node], marginal_flow(node), total(edges), total(masses));
        let Blend { keep, gain, smoothing } = blend.unwrap_or(Blend { keep: 1.0, gain: 0.0, smoothing: 0.0 });
        for i in (node..period).step_by(width) {
            (masses[i], flows[i], edges[i]) = (keep, gain, smoothing);
        }
    }

    let (keeps, gains, smoothings) = (masses, flows, edges);
    for (weights, counts) in weights.chunks_mut(period).zip(counts.chunks_mut(period)) {
        let len = weights.len();
        let (counts, keeps, gains, smoothings) =
            (&mut counts[..len], &keeps[..len], &gains[..len], &smoothings[..len]);
        for i in 0..len {
            let blended = mul_add_f64::<S>(
                keeps[i],
                weights[i].into(),
                mul_add_f64::<S>(gains[i], counts[i], smoothings[i]),
            );
            // The floor lifts no weight that was set below it, and a zero stays zero.
            let least = smaller(weights[i], MIN_TRAINED_WEIGHT);
            weights[i] = larger(blended, least.into()) as f32 * presence(weights[i]);
            counts[i] = 0.0;
        }
    }
}

/// 0 for zero and 1 for any normal weight. A comparison would make the loads around it conditional, and slow.
#[inline(always)]
fn presence(weight: f32) -> f32 {
    smaller(weight * f32::MAX, 1.0)
}
