//! What the CPU's scoring derives from a model's parameters alone. All the model's evaluators share it.

use std::sync::atomic::AtomicUsize;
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
    /// Scored in batches, until the large tables were begun.
    pub rows: AtomicUsize,
}

#[derive(Debug)]
pub(crate) struct FilledTables {
    pub tabulation: Arc<Tabulation>,
    pub numbers: Vec<f32>,
}
