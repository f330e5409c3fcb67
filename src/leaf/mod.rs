//! Variables, and the families of distributions at the leaves.
//!
//! Indicator and categorical leaves are look-ups. A categorical block is a sum over its variable's
//! indicators, so it stores and learns its probabilities as any sum does its weights. The other
//! families are [`Parametric`], with a file each.

mod binomial;
pub(crate) mod gaussian;

mod parametric;
mod poisson;
mod profile;
pub(crate) mod range;

use std::fmt;

use serde::{Deserialize, Serialize};

pub(crate) use parametric::{Component, Curve, Moments, Parametric};
pub(crate) use profile::{Profile, SAMPLE_ROWS, Spread};

use crate::base::error::{Result, ensure};
use crate::base::limits::{MAX_COUNT, MAX_MAGNITUDE, MAX_VARIABLES, MAX_WIDTH};

/// A column, and the family of its leaves. A variable with `n` values takes `0..n`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "family", content = "num_values", rename_all = "snake_case")]
pub enum Variable {
    /// One node per value, which is 1 at that value and 0 elsewhere.
    Indicator(u32),
    /// A probability per value. With two values, a Bernoulli variable.
    Categorical(u32),
    /// The successes in one trial fewer than there are values.
    Binomial(u32),
    /// A count.
    Poisson,
    /// A real number.
    Gaussian,
}

impl Variable {
    /// How many values the variable takes, if they are finitely many.
    pub fn num_values(self) -> Option<u32> {
        match self {
            Self::Indicator(values) | Self::Categorical(values) | Self::Binomial(values) => Some(values),
            Self::Poisson | Self::Gaussian => None,
        }
    }

    pub(crate) fn parametric(self) -> Option<&'static dyn Parametric> {
        match self {
            Self::Indicator(_) | Self::Categorical(_) => None,
            Self::Binomial(_) => Some(&binomial::Binomial),
            Self::Poisson => Some(&poisson::Poisson),
            Self::Gaussian => Some(&gaussian::Gaussian),
        }
    }

    /// Whether the family's log density has a [`Parametric::log_base`] term.
    pub(crate) fn is_count(self) -> bool {
        matches!(self, Self::Binomial(_) | Self::Poisson)
    }

    #[inline(always)]
    pub(crate) fn domain(self) -> Domain {
        match self {
            Self::Gaussian => Domain { low: -MAX_MAGNITUDE, high: MAX_MAGNITUDE, whole: false },
            _ => {
                let high = self.num_values().map_or(MAX_COUNT, |values| f64::from(values) - 1.0);
                Domain { low: 0.0, high, whole: true }
            }
        }
    }

    pub(crate) fn check_all(variables: &[Self]) -> Result<()> {
        let count = variables.len();
        ensure!(count > 0, Argument, "a model needs at least one variable");
        ensure!(count <= MAX_VARIABLES, Structure, "{count} variables exceed the limit of {MAX_VARIABLES}");
        for (column, variable) in variables.iter().enumerate() {
            let values = variable.num_values().unwrap_or(1) as usize;
            ensure!(
                (1..=MAX_WIDTH).contains(&values),
                Argument,
                "variable {column}: num_values is {values}, not from 1 to {MAX_WIDTH}"
            );
        }
        Ok(())
    }
}

/// Added to a whole number below it, this leaves that number in the low bits of the sum.
pub(crate) const ROUNDING_BIAS: f64 = (1u64 << 52) as f64;

/// The values that a variable's cells may hold.
#[derive(Clone, Copy)]
pub(crate) struct Domain {
    pub low: f64,
    pub high: f64,
    pub whole: bool,
}

impl Domain {
    /// Whether the cell is missing or one of the values. Branch-free, so that loops over it vectorise.
    #[inline(always)]
    pub fn admits(self, cell: f64) -> bool {
        let is_whole = (cell + ROUNDING_BIAS) - ROUNDING_BIAS == cell;
        cell.is_nan() | ((cell >= self.low) & (cell <= self.high) & (is_whole | !self.whole))
    }
}

impl fmt::Display for Domain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { low, high, whole } = self;
        if *whole {
            write!(f, "a whole number from {low} to {high}")
        } else {
            write!(f, "a finite number from {low:e} to {high:e}")
        }
    }
}
