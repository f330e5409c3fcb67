//! The list of families, and the one dispatch from it to each family's file.

use std::ops::Deref;

use super::binomial::Binomial;
use super::block::LeafBlock;
use super::categorical::Categoricals;
use super::gaussian::Gaussian;
use super::histogram::{Bins, HistogramLeaves};
use super::indicator::Indicators;
use super::parametric::{Component, ParametricFamily, ParametricLeaves};
use super::poisson::Poisson;

/// What the nodes of a leaf block compute from their column's cell.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Leaf {
    /// Node `k` is 1 where the cell is `first + k`.
    Indicator { first: u32 },
    /// A sum over the variable's indicators, so its `[value, node]` probabilities are stored and learned as weights.
    Categorical { values: usize },
    /// A [`Component`] per node.
    Parametric(Parametric),
}

impl Leaf {
    /// Whether a node's value is read from memory as an f32, with no `exp`.
    #[inline(always)]
    pub fn is_lookup(self) -> bool {
        self.parametric().is_none()
    }

    #[inline(always)]
    pub fn parametric(self) -> Option<Parametric> {
        match self {
            Self::Indicator { .. } | Self::Categorical { .. } => None,
            Self::Parametric(family) => Some(family),
        }
    }

    /// How many numbers users set and read for each node.
    pub fn parameters_per_node(self) -> usize {
        match self {
            Self::Indicator { .. } => 0,
            Self::Categorical { values } => values,
            Self::Parametric(family) => family.arity(),
        }
    }
}

/// The families whose log density is a parabola in the cell, plus a term that no parameter touches.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Parametric {
    Binomial(Binomial),
    Poisson,
    Gaussian,
}

impl Parametric {
    /// Whether its values are whole numbers. Only such a family has a [`ParametricFamily::log_base`] term.
    #[inline(always)]
    pub fn is_count(self) -> bool {
        match self {
            Self::Binomial(_) | Self::Poisson => true,
            Self::Gaussian => false,
        }
    }
}

impl Deref for Parametric {
    type Target = dyn ParametricFamily;

    #[inline]
    fn deref(&self) -> &Self::Target {
        match self {
            Self::Binomial(binomial) => binomial,
            Self::Poisson => &Poisson,
            Self::Gaussian => &Gaussian,
        }
    }
}

/// A leaf block of any family, with its parameters.
pub(crate) enum Leaves<'a> {
    Indicator(Indicators),
    Categorical(Categoricals<'a>),
    Parametric(ParametricLeaves<'a>),
    Histogram(HistogramLeaves<'a>),
}

impl<'a> Leaves<'a> {
    /// `weights` and `components` are the block's own. A family uses at most one of the two.
    #[inline]
    pub fn new(leaf: &'a Leaf, width: usize, weights: &'a [f32], components: &'a [Component]) -> Self {
        match leaf {
            &Leaf::Indicator { first } => Self::Indicator(Indicators { first: first as usize }),
            Leaf::Categorical { .. } => Self::Categorical(Categoricals { probabilities: weights, width }),
            Leaf::Parametric(family) => Self::Parametric(ParametricLeaves { family: &**family, components }),
        }
    }

    /// Of a histogram column, whose blocks are categorical over its codes.
    pub fn histogram(bins: Option<&'a Bins>, width: usize, probabilities: &'a [f32]) -> Self {
        Self::Histogram(HistogramLeaves { of_codes: Categoricals { probabilities, width }, bins })
    }
}

impl<'a> Deref for Leaves<'a> {
    type Target = dyn LeafBlock + 'a;

    #[inline]
    fn deref(&self) -> &Self::Target {
        match self {
            Self::Indicator(leaves) => leaves,
            Self::Categorical(leaves) => leaves,
            Self::Parametric(leaves) => leaves,
            Self::Histogram(leaves) => leaves,
        }
    }
}
