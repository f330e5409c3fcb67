//! Histogram leaves: a probability for each bin of a column, and for its two tails.
//!
//! The bins, and the shape inside each, belong to the column. So `p_k(x) = P_k(bin of x) × q(x | that bin)`, and only
//! the first factor differs between leaves. The engine replaces each cell by its *code*, which is 0 for the lower tail
//! and then counts the bins, and backends run categorical leaves over the codes.

mod bell;
mod bins;
mod cell;
mod lattice;
mod layout;
mod leaves;
mod placement;
mod ranges;
mod search;
mod tail;
mod values;

pub(crate) use bell::BellPoint;
pub(crate) use bins::Bins;
pub(crate) use layout::BinLayout;
pub(crate) use leaves::HistogramLeaves;
pub(crate) use ranges::CodedRange;

/// The codes of a column that has no bins yet: its two tails.
pub(crate) const CODES_WITHOUT_BINS: usize = 2;

/// A value, and how many rows hold it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct WeightedValue {
    pub value: f64,
    pub rows: f64,
}

/// The distinct values, ascending, each with all its rows.
fn distinct(mut values: Vec<WeightedValue>) -> Vec<WeightedValue> {
    // Adding 0 makes -0 positive.
    values.iter_mut().for_each(|own| own.value += 0.0);
    values.sort_unstable_by(|a, b| a.value.total_cmp(&b.value).then(a.rows.total_cmp(&b.rows)));
    values.dedup_by(|next, kept| {
        let is_same = next.value == kept.value;
        kept.rows += if is_same { next.rows } else { 0.0 };
        is_same
    });
    values
}
