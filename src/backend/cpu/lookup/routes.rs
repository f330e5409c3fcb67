//! When a model's tables and marginal weights are made, and which of them a tile uses.

use std::sync::atomic::Ordering::Relaxed;

use super::fill;
use super::tabulations::Tabulations;
use crate::backend::cpu::passes::context::PassContext;
use crate::backend::cpu::passes::unobserved;
use crate::backend::cpu::simd::lanes::NARROW;
use crate::base::error::Result;
use crate::base::threads::ThreadPool;
use crate::data::Batch;
use crate::model::{FilledTables, ScoringCache};

/// The rows within which a model's small look-up tables must save the work of filling them, and its large ones.
const SMALL_ROWS: usize = 512;
const LARGE_ROWS: usize = 1 << 14;

/// The ways to run one request.
#[derive(Clone, Copy)]
pub(crate) struct Routes<'a> {
    pub usual: PassContext<'a>,
    /// With the large tables.
    pub large: Option<PassContext<'a>>,
}

impl<'a> Routes<'a> {
    pub fn without_tables(usual: PassContext<'a>) -> Self {
        Self { usual, large: None }
    }

    /// For a batch's log-likelihoods, with tables of at most so many bytes. It makes what the batch warrants, and
    /// waits for no other thread, which might not exist after a fork.
    pub fn for_scoring(
        mut context: PassContext<'a>,
        cache: &'a ScoringCache,
        most_bytes: usize,
        batch: &Batch,
        tabulations: &mut Tabulations,
        pool: &mut ThreadPool,
    ) -> Result<Self> {
        let has_missing = batch.has_missing();
        if has_missing && cache.marginal_weights.get().is_none() {
            drop(cache.marginal_weights.set(unobserved::marginal_weights(
                context.level,
                context.plan,
                &context.parameters.weights,
            )?));
        }
        context.marginal_weights = cache.marginal_weights.get().map(Vec::as_slice).filter(|_| has_missing);

        let tiers = if has_missing { &cache.with_missing } else { &cache.complete };

        let route = |tables: Option<&'a Option<FilledTables>>, most_bytes: usize| {
            let FilledTables { tabulation, numbers } = tables?.as_ref()?;
            let route = PassContext { tables: numbers, ..context.running(&tabulation.top) };
            (size_of_val(route.tables) <= most_bytes).then_some(route)
        };
        if tiers.small.get().is_none() {
            let tabulation = tabulations.get(context, SMALL_ROWS, has_missing)?;
            if tabulation.bytes() <= most_bytes {
                drop(tiers.small.set(fill::make(context, tabulation, pool)?));
            }
        }
        let usual = route(tiers.small.get(), most_bytes).unwrap_or(context);

        // A call on a few rows does not count, so it never waits for the large tables to be filled.
        let (rows, most_bytes) = (batch.len(), most_bytes - size_of_val(usual.tables));
        if rows >= NARROW && !tiers.is_large_claimed.load(Relaxed) {
            if tiers.rows.load(Relaxed) < LARGE_ROWS {
                tiers.rows.fetch_add(rows, Relaxed);
            }
            let mut fill_large = || -> Result<()> {
                // Only a call that has the memory for them claims them, so one with a small limit leaves them to others.
                let tabulation = tabulations.get(context, LARGE_ROWS, has_missing)?;
                if tabulation.bytes() <= most_bytes && !tiers.is_large_claimed.swap(true, Relaxed) {
                    let large = fill::make(context, tabulation, pool);
                    drop(
                        tiers.large.set(large.inspect_err(|_| tiers.is_large_claimed.store(false, Relaxed))?),
                    );
                }
                Ok(())
            };
            // Where memory has run out the small tables serve, and the count starts again.
            if tiers.rows.load(Relaxed) >= LARGE_ROWS && fill_large().is_err() {
                tiers.rows.store(0, Relaxed);
            }
        }
        Ok(Self { usual, large: route(tiers.large.get(), most_bytes).filter(|_| rows >= NARROW) })
    }

    pub fn all(self) -> impl Iterator<Item = PassContext<'a>> {
        std::iter::once(self.usual).chain(self.large)
    }

    /// The large tables serve only where they give the same bits as the small, so that no answer depends on what was
    /// scored before: a table rounds as a tile does in which nothing is skipped.
    pub fn for_tile(self, rows: &Batch, lanes: usize) -> PassContext<'a> {
        let is_same = |large: &PassContext| {
            lanes > 1 && (large.marginal_weights.is_none() || !unobserved::lacks_a_column(rows))
        };
        self.large.filter(is_same).unwrap_or(self.usual)
    }
}
