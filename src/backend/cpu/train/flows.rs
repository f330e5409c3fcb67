//! From values and gradients to flows: `value * gradient / root`, times the row's weight.

use fearless_simd::Simd;
use fearless_simd_macros::simd;

use crate::backend::cpu::passes::buffer::StoredBlocks;
use crate::backend::cpu::passes::context::PassContext;
use crate::backend::cpu::passes::downward;
use crate::backend::cpu::passes::tile::{Scratch, Tile};
use crate::backend::cpu::simd::lanes::{Slot, WIDE, lanes};
use crate::backend::cpu::simd::scaled::ScaledBlock;
use crate::data::Batch;
use crate::numeric::bounds::{FLOW_SHIFT, MANTISSA_LOG2, MAX_FLOW_FACTOR_LOG2, MAX_FLOW_UNDERFLOW_LOG2};
use crate::numeric::math::{exponent_of, power_of_two};
use crate::plan::Term;

/// The most rows whose flows are summed in f32.
pub(crate) const MAX_ROWS: usize = 4096;

/// What turns a tile's products of mantissas into flows.
pub(crate) struct Normalizer {
    /// Of the root's value.
    exponent: [i32; WIDE],
    /// The row's weight over the rest of the root's value; zero for a row that adds no statistics.
    gain: [f32; WIDE],
}

/// A tile after both passes.
#[derive(Default)]
pub(crate) struct FlowTile {
    pub tile: Tile,
    pub normalizer: Normalizer,
}

impl Default for Normalizer {
    fn default() -> Self {
        Self { exponent: [0; WIDE], gain: [0.0; WIDE] }
    }
}

impl Normalizer {
    /// For a look-up table's states, whose gradients already hold the rows' weights and roots.
    pub const OF_STATES: Self = Self { exponent: [0; WIDE], gain: [1.0; WIDE] };

    /// The factor for products of a gradient's and a term's mantissas. It is zero where all their flows
    /// are under 1e-14 of a row.
    #[inline(always)]
    pub fn factor<const L: usize>(
        &self,
        values: StoredBlocks<L>,
        term: Term,
        gradient: &ScaledBlock<L>,
    ) -> Slot<L> {
        let exponent = self.exponent(values, term, gradient);
        lanes(|l| {
            let gain_exponent = exponent_of(self.gain[l].to_bits() as i32);
            let is_normal = exponent[l] + FLOW_SHIFT + gain_exponent > -126;
            self.gain[l] * if is_normal { power_of_two(exponent[l] + FLOW_SHIFT) } else { 0.0 }
        })
    }

    /// The exponent of `term × gradient / root`.
    #[inline(always)]
    fn exponent<const L: usize>(
        &self,
        values: StoredBlocks<L>,
        term: Term,
        gradient: &ScaledBlock<L>,
    ) -> [i32; L] {
        let (left, right) = term.operands();
        let left = values.block(left).scale.exponent;
        let right = right.map_or([0; L], |right| values.block(right).scale.exponent);
        lanes(|l| gradient.scale.exponent[l] + left[l] + right[l] - self.exponent[l])
    }
}

/// Runs the downward pass, and writes each row's log-likelihood, or NaN if its flows cannot be trusted.
/// Weights are taken relative to `unit`.
#[simd]
pub(crate) fn differentiate<S: Simd, const L: usize>(
    simd: S,
    context: PassContext,
    tile: &mut Tile,
    scratch: &mut Scratch,
    batch: &Batch,
    unit: f64,
    out: &mut [f64],
) -> Normalizer {
    let root = StoredBlocks::<L>::new(&tile.values, context.layout).block(context.plan.root());
    let mut normalizer = Normalizer::default();
    for l in 0..L {
        normalizer.exponent[l] = root.scale.exponent[l] + exponent_of(root.slots[0][l].to_bits() as i32);
    }

    downward::start::<S, L>(simd, context, &mut tile.gradients);
    let is_trusted = descend::<S, L>(simd, context, tile, scratch, &normalizer);

    let root = StoredBlocks::<L>::new(&tile.values, context.layout).block(context.plan.root());
    let logs = root.logs(0);
    for (l, out) in out.iter_mut().enumerate() {
        *out = if !is_trusted[l] && logs[l] > f64::NEG_INFINITY { f64::NAN } else { logs[l] };
        if out.is_finite() {
            let fraction = root.slots[0][l] / power_of_two(exponent_of(root.slots[0][l].to_bits() as i32));
            let gain = batch.weight(l) / unit / f64::from(fraction);
            normalizer.gain[l] = if gain >= f32::MIN_POSITIVE.into() { gain as f32 } else { 0.0 };
        }
    }
    normalizer
}

/// Runs the downward pass from the root's gradient, and says which rows' flows can be trusted.
///
/// At each term, `F = greatest value × greatest gradient / root` bounds the flow through an edge of weight 1, and
/// `log2 F` is the sum of the exponents plus `MANTISSA_LOG2` for each block. A row is trusted if at every term:
///
/// - `log2 F <= MAX_FLOW_FACTOR_LOG2`, so that its sums over rows cannot overflow;
/// - `log2 F + log2(underflow bound / greatest mantissa)` of the gradient `<= MAX_FLOW_UNDERFLOW_LOG2`, so that the
///   nodes which were flushed carried next to no flow.
#[simd]
pub(crate) fn descend<S: Simd, const L: usize>(
    simd: S,
    context: PassContext,
    tile: &mut Tile,
    scratch: &mut Scratch,
    normalizer: &Normalizer,
) -> [bool; L] {
    let values = StoredBlocks::<L>::new(&tile.values, context.layout);
    let mut excess = [0; L];
    downward::run(
        simd,
        context,
        values,
        &mut tile.gradients,
        scratch,
        #[inline(always)]
        |term, gradient| {
            let exponent = normalizer.exponent(values, term, gradient);
            let mantissas_log2 = MANTISSA_LOG2 * (2 + i32::from(term.operands().1.is_some()));
            excess = lanes(|l| {
                let relative_bound_log2 =
                    exponent_of(gradient.scale.underflow_bound[l].to_bits() as i32) - MANTISSA_LOG2;
                let limit = MAX_FLOW_FACTOR_LOG2.min(MAX_FLOW_UNDERFLOW_LOG2 - relative_bound_log2);
                excess[l].max(exponent[l] + mantissas_log2 - limit)
            });
        },
    );

    lanes(|l| excess[l] <= 0)
}
