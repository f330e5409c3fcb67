//! The tabulations that a model's plan has lately been run in.

use std::sync::Arc;

use crate::backend::cpu::passes::context::PassContext;
use crate::base::error::Result;
use crate::plan::Tabulation;

/// The most that one tabulation's look-up tables may take.
const MAX_BYTES: usize = 64 << 20;
const KEPT: usize = 6;

#[derive(Default)]
pub(crate) struct Tabulations {
    /// The latest first.
    entries: Vec<Entry>,
}

struct Entry {
    /// What it was asked for, rounded down to a power of two.
    rows: usize,
    tabulation: Arc<Tabulation>,
}

impl Tabulations {
    /// One whose look-up tables save more work within so many rows than filling them takes.
    pub fn get(&mut self, context: PassContext, rows: usize, has_missing: bool) -> Result<Arc<Tabulation>> {
        let rows = if rows > 0 { 1 << rows.ilog2() } else { 0 };
        let matches = |entry: &&Entry| entry.rows == rows && entry.tabulation.has_missing == has_missing;
        if let Some(entry) = self.entries.iter().find(matches) {
            return Ok(entry.tabulation.clone());
        }
        let mut fewer = rows;
        let tabulation = loop {
            let tabulation = Tabulation::new(context.plan, context.variables, fewer, has_missing)?;
            if tabulation.bytes() <= MAX_BYTES {
                break Arc::new(tabulation);
            }
            fewer /= 2;
        };
        self.entries.truncate(KEPT - 1);
        self.entries.insert(0, Entry { rows, tabulation: tabulation.clone() });
        Ok(tabulation)
    }
}
