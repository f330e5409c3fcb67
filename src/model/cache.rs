//! What scoring works out from a model's parameters alone. All its evaluators share it.

use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, OnceLock};

use crate::plan::Tabulation;

/// Each part is made by the first call that needs it.
#[derive(Debug, Default)]
pub(crate) struct ScoringCache {
    /// For complete rows, and for rows with missing cells.
    pub tables: [Tiers; 2],
    /// For each sum over an outer product, its weights added up over the right factor, and then over the left.
    pub margins: OnceLock<Vec<f32>>,
}

/// Small tables, and larger ones for when many rows have been scored. Either is `None` if no table gains.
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
