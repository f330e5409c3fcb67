//! Ranges of values, as the passes read them.
//!
//! A row of ranges holds each variable's lower bound, then each one's upper bound, and then perhaps a weight
//! for each value of each finite variable. No range is empty, and a discrete one has whole bounds within its
//! domain. A lower bound of NaN stands for a variable that is not restricted at all.

use super::Variable;
use crate::numeric::math::log_add;

/// `2^400`. Masses are summed at this scale, so that the least weight times the least probability is normal.
pub const MASS_SCALE: f64 = 2.582_249_878_086_908_6e120;
pub const LOG_MASS_SCALE: f64 = 277.258_872_223_978_13;

/// Where each variable's weights start in a row of ranges, and last where they all end.
pub(crate) fn weight_starts(variables: &[Variable]) -> Vec<usize> {
    let counts = variables.iter().map(|variable| variable.num_values().unwrap_or(0) as usize).chain([0]);
    counts.scan(2 * variables.len(), |next, count| Some(std::mem::replace(next, *next + count))).collect()
}

/// The log probability that a parametric leaf gives a range, whose values may have weights.
pub(crate) fn log_mass(
    variable: Variable,
    parameters: [f64; 2],
    (low, high): (f64, f64),
    weight: Option<impl Fn(usize) -> f64>,
) -> f64 {
    let family = variable.parametric().expect("look-ups have no parameters of this kind");
    let Some(weight) = weight.filter(|_| variable.num_values().is_some()) else {
        return family.log_mass(variable, parameters, low, high);
    };
    let values = (low as usize..=high as usize).filter(|&value| weight(value) > 0.0);
    let terms =
        values.map(|value| weight(value).ln() + family.log_density(variable, parameters, value as f64));
    terms.fold(f64::NEG_INFINITY, log_add)
}
