//! A column's family, and the values that its cells may hold.

use std::fmt;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::binomial::Binomial;
use super::family::{Leaf, Parametric};
use super::histogram::{Bins, CODES_WITHOUT_BINS};
use crate::base::error::{Result, ensure};
use crate::base::limits::{MAX_COUNT, MAX_MAGNITUDE, MAX_VARIABLES, MAX_WIDTH};

/// A column, and the family of its leaves. A variable with `n` values takes `0..n`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "family", content = "num_values", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Variable {
    /// One node per value, which is 1 at that value and 0 elsewhere.
    Indicator(u32),
    /// A probability per value. With two values, a Bernoulli variable.
    Categorical(u32),
    /// The successes in one trial fewer than there are values.
    Binomial(u32),
    /// A count.
    Poisson,
    /// A real number, with a normal distribution in each leaf.
    Gaussian,
    /// Any number, with whatever distribution the data shows. The first training places its bins. Until then its
    /// cells count as missing, and its fills and samples are NaN.
    Histogram,
}

impl Variable {
    /// How many values the variable takes, if they are finitely many.
    pub fn num_values(self) -> Option<u32> {
        match self {
            Self::Indicator(values) | Self::Categorical(values) | Self::Binomial(values) => Some(values),
            Self::Poisson | Self::Gaussian | Self::Histogram => None,
        }
    }

    /// The family's name, as summaries and messages spell it.
    pub(crate) fn family_name(self) -> &'static str {
        match self {
            Self::Indicator(_) => "indicator",
            Self::Categorical(_) => "categorical",
            Self::Binomial(_) => "binomial",
            Self::Poisson => "Poisson",
            Self::Gaussian => "Gaussian",
            Self::Histogram => "histogram",
        }
    }

    /// What the blocks of a leaves layer compute from this variable's cell.
    #[inline(always)]
    pub(crate) fn leaf(self) -> Leaf {
        match self {
            Self::Indicator(_) => Leaf::Indicator { first: 0 },
            Self::Categorical(values) => Leaf::Categorical { values: values as usize },
            Self::Binomial(values) => Leaf::Parametric(Parametric::Binomial(Binomial::with_values(values))),
            Self::Poisson => Leaf::Parametric(Parametric::Poisson),
            Self::Gaussian => Leaf::Parametric(Parametric::Gaussian),
            Self::Histogram => Leaf::Categorical { values: CODES_WITHOUT_BINS },
        }
    }

    /// The variable that backends see: for a histogram, the codes of these bins.
    pub(crate) fn coded(self, bins: Option<&Bins>) -> Self {
        match self {
            Self::Histogram => Self::Categorical(bins.map_or(CODES_WITHOUT_BINS, Bins::num_codes) as u32),
            Self::Indicator(_)
            | Self::Categorical(_)
            | Self::Binomial(_)
            | Self::Poisson
            | Self::Gaussian => self,
        }
    }

    /// Whether its values have an order and a size, as opposed to being labels.
    pub(crate) fn is_number(self) -> bool {
        match self {
            Self::Indicator(_) | Self::Categorical(_) => false,
            Self::Binomial(_) | Self::Poisson | Self::Gaussian | Self::Histogram => true,
        }
    }

    /// The number of nodes in its leaf blocks, if the family fixes it.
    pub(crate) fn fixed_width(self) -> Option<usize> {
        match self {
            Self::Indicator(values) => Some(values as usize),
            Self::Categorical(_) | Self::Binomial(_) | Self::Poisson | Self::Gaussian | Self::Histogram => {
                None
            }
        }
    }

    /// The least interval that holds all of every leaf's probability.
    #[inline(always)]
    pub(crate) fn support(self) -> RangeInclusive<f64> {
        match self {
            Self::Indicator(values) | Self::Categorical(values) | Self::Binomial(values) => {
                0.0..=f64::from(values) - 1.0
            }
            Self::Poisson => 0.0..=f64::INFINITY,
            Self::Gaussian | Self::Histogram => f64::NEG_INFINITY..=f64::INFINITY,
        }
    }

    /// The part of the support that is within the library's limits.
    #[inline(always)]
    pub(crate) fn domain(self) -> Domain {
        match self {
            Self::Indicator(_) | Self::Categorical(_) | Self::Binomial(_) => {
                Domain { low: 0.0, high: *self.support().end(), whole: true }
            }
            Self::Poisson => Domain { low: 0.0, high: MAX_COUNT, whole: true },
            Self::Gaussian | Self::Histogram => {
                Domain { low: -MAX_MAGNITUDE, high: MAX_MAGNITUDE, whole: false }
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
