//! From values and gradients to flows: `value * gradient / root`, times the row's weight.

use fearless_simd::Simd;
use fearless_simd_macros::simd;

use crate::backend::cpu::passes::downward;
use crate::backend::cpu::passes::tile::{Scratch, Stored, Subject, Tile, WIDE};
use crate::backend::cpu::query::scorer;
use crate::backend::cpu::simd::scaled::{Block, Row, lanes};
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

impl Default for Normalizer {
    fn default() -> Self {
        Self { exponent: [0; WIDE], gain: [0.0; WIDE] }
    }
}

impl Normalizer {
    /// For a table's states, whose gradients already hold the rows' weights and roots.
    pub const OF_STATES: Self = Self { exponent: [0; WIDE], gain: [1.0; WIDE] };

    /// The factor for products of a gradient's and a term's mantissas. It is zero where all their flows
    /// are under 1e-14 of a row.
    #[inline(always)]
    pub fn factor<const L: usize>(&self, values: Stored<L>, term: Term, gradient: &Block<L>) -> Row<L> {
        let exponent = self.exponent(values, term, gradient);
        lanes(|l| {
            let gain_exponent = exponent_of(self.gain[l].to_bits() as i32);
            let is_normal = exponent[l] + FLOW_SHIFT + gain_exponent > -126;
            self.gain[l] * if is_normal { power_of_two(exponent[l] + FLOW_SHIFT) } else { 0.0 }
        })
    }

    #[inline(always)]
    fn exponent<const L: usize>(&self, values: Stored<L>, term: Term, gradient: &Block<L>) -> [i32; L] {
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
    subject: Subject,
    tile: &mut Tile,
    scratch: &mut Scratch,
    (batch, unit): (&Batch, f64),
    out: &mut [f64],
) -> Normalizer {
    let root = Stored::<L>::new(&tile.values, subject.layout).block(subject.plan.root());
    let mut normalizer = Normalizer::default();
    for l in 0..L {
        normalizer.exponent[l] = root.scale.exponent[l] + exponent_of(root.rows[0][l].to_bits() as i32);
    }

    downward::start::<S, L>(simd, subject, &mut tile.gradients);
    let is_trusted = descend::<S, L>(simd, subject, tile, scratch, &normalizer);

    let root = Stored::<L>::new(&tile.values, subject.layout).block(subject.plan.root());
    let logs = scorer::logs(&root, 0);
    for (l, out) in out.iter_mut().enumerate() {
        *out = if !is_trusted[l] && logs[l] > f64::NEG_INFINITY { f64::NAN } else { logs[l] };
        if out.is_finite() {
            let fraction = root.rows[0][l] / power_of_two(exponent_of(root.rows[0][l].to_bits() as i32));
            let gain = batch.weight(l) / unit / f64::from(fraction);
            normalizer.gain[l] = if gain >= f32::MIN_POSITIVE.into() { gain as f32 } else { 0.0 };
        }
    }
    normalizer
}

/// Runs the downward pass from the root's gradient, and says which observations' flows can be trusted.
#[simd]
pub(crate) fn descend<S: Simd, const L: usize>(
    simd: S,
    subject: Subject,
    tile: &mut Tile,
    scratch: &mut Scratch,
    normalizer: &Normalizer,
) -> [bool; L] {
    let values = Stored::<L>::new(&tile.values, subject.layout);
    let mut excess = [0; L];
    downward::run(
        simd,
        subject,
        values,
        &mut tile.gradients,
        scratch,
        #[inline(always)]
        |term, gradient| {
            let exponent = normalizer.exponent(values, term, gradient);
            let tops = MANTISSA_LOG2 * (2 + i32::from(term.operands().1.is_some()));
            excess = lanes(|l| {
                let hidden = exponent_of(gradient.scale.loss[l].to_bits() as i32) - MANTISSA_LOG2;
                excess[l].max(exponent[l] + tops - MAX_FLOW_FACTOR_LOG2.min(MAX_FLOW_UNDERFLOW_LOG2 - hidden))
            });
        },
    );

    lanes(|l| excess[l] <= 0)
}
