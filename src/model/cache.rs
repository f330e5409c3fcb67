//! What the CPU's scoring derives from a model's parameters alone. All the model's evaluators share it.

use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, OnceLock};

use crate::plan::Tabulation;

/// Each part is made by the first call that needs it.
#[derive(Debug, Default)]
pub(crate) struct ScoringCache {
    /// The look-up tables for complete rows, and for rows with missing cells.
    pub complete: Tiers,
    pub with_missing: Tiers,
    /// For each sum over an outer product, its weights added up over the right factor, and then over the left.
    pub marginal_weights: OnceLock<Vec<f32>>,
}

/// Small look-up tables, and larger ones for when many rows have been scored. Either is `None` if none would gain.
#[derive(Debug, Default)]
pub(crate) struct Tiers {
    pub small: OnceLock<Option<FilledTables>>,
    pub large: OnceLock<Option<FilledTables>>,
    /// Scored in batches, counted until the large tables are due.
    pub rows: AtomicUsize,
    /// Whether a call is filling the large tables, or has filled them.
    pub is_large_claimed: AtomicBool,
}

#[derive(Debug)]
pub(crate) struct FilledTables {
    pub tabulation: Arc<Tabulation>,
    pub numbers: Vec<f32>,
}
