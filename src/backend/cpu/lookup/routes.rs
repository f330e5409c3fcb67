//! When a model's tables and margins are made, and which of them a tile uses.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use fearless_simd::Level;

use super::fill;
use crate::backend::cpu::passes::tile::{NARROW, Subject};
use crate::backend::cpu::passes::unobserved;
use crate::base::error::Result;
use crate::base::memory;
use crate::base::threads::ThreadPool;
use crate::data::Batch;
use crate::model::{FilledTables, ScoringCache};
use crate::plan::Tabulation;

/// The rows within which a model's small tables must repay their making, and its large ones.
const SMALL_ROWS: usize = 512;
const LARGE_ROWS: usize = 1 << 14;
/// The most that one set of tables may take.
const MAX_BYTES: usize = 64 << 20;

/// The tabulations that a model's plan has lately been run in.
#[derive(Default)]
pub(crate) struct Tabulations(Vec<(usize, Arc<Tabulation>)>);

impl Tabulations {
    const KEPT: usize = 6;

    /// One whose tables repay their making within so many rows.
    pub fn get(&mut self, subject: Subject, rows: usize, has_missing: bool) -> Result<Arc<Tabulation>> {
        let rows = if rows > 0 { 1 << rows.ilog2() } else { 0 };
        if let Some((_, known)) =
            self.0.iter().find(|(own, known)| (*own, known.has_missing) == (rows, has_missing))
        {
            return Ok(known.clone());
        }
        memory::ensure_spare()?;
        let mut fewer = rows;
        let tabulation = loop {
            let tabulation = Tabulation::new(subject.plan, subject.variables, fewer, has_missing);
            if tabulation.numbers() * size_of::<f32>() <= MAX_BYTES {
                break Arc::new(tabulation);
            }
            fewer /= 2;
        };
        self.0.truncate(Self::KEPT - 1);
        self.0.insert(0, (rows, tabulation.clone()));
        Ok(tabulation)
    }
}

/// The ways to run one question.
#[derive(Clone, Copy)]
pub(crate) struct Routes<'a> {
    pub usual: Subject<'a>,
    /// With the large tables.
    pub large: Option<Subject<'a>>,
}

impl<'a> Routes<'a> {
    pub fn plain(usual: Subject<'a>) -> Self {
        Self { usual, large: None }
    }

    /// For a batch's log-likelihoods, with tables of at most so many bytes. It makes what the batch warrants, and
    /// waits for no other thread, which might not exist after a fork.
    pub fn for_scoring(
        (level, most_bytes): (Level, usize),
        mut subject: Subject<'a>,
        shortcuts: &'a ScoringCache,
        batch: &Batch,
        tabulations: &mut Tabulations,
        pool: &mut ThreadPool,
    ) -> Result<Self> {
        let has_missing = batch.has_missing();
        if has_missing && shortcuts.margins.get().is_none() {
            drop(shortcuts.margins.set(unobserved::margins(
                level,
                subject.plan,
                &subject.parameters.weights,
            )?));
        }
        subject.margins = shortcuts.margins.get().map(Vec::as_slice).filter(|_| has_missing);

        let tiers = &shortcuts.tables[usize::from(has_missing)];
        let mut make = |rows: usize, most_bytes: usize| -> Result<_> {
            let tabulation = tabulations.get(subject, rows, has_missing)?;
            let fits = tabulation.numbers() * size_of::<f32>() <= most_bytes;
            fits.then(|| fill::make(level, subject, tabulation, pool)).transpose()
        };
        let route = |tables: Option<&'a Option<FilledTables>>, most_bytes: usize| {
            let FilledTables { tabulation, numbers } = tables?.as_ref()?;
            let route = Subject { tables: numbers, ..subject.running(&tabulation.top) };
            (size_of_val(route.tables) <= most_bytes).then_some(route)
        };
        if tiers.small.get().is_none()
            && let Some(small) = make(SMALL_ROWS, most_bytes)?
        {
            drop(tiers.small.set(small));
        }
        let usual = route(tiers.small.get(), most_bytes).unwrap_or(subject);

        // Lone rows neither count nor stall.
        let (rows, most_bytes) = (batch.len(), most_bytes - size_of_val(usual.tables));
        let is_counted = rows >= NARROW && tiers.rows.load(Relaxed) < LARGE_ROWS;
        let is_due = is_counted
            && (LARGE_ROWS.saturating_sub(rows)..LARGE_ROWS).contains(&tiers.rows.fetch_add(rows, Relaxed));
        if is_due && let Some(large) = make(LARGE_ROWS, most_bytes)? {
            drop(tiers.large.set(large));
        }
        Ok(Self { usual, large: route(tiers.large.get(), most_bytes).filter(|_| rows >= NARROW) })
    }

    pub fn all(self) -> impl Iterator<Item = Subject<'a>> {
        std::iter::once(self.usual).chain(self.large)
    }

    /// The large tables serve only where they give the same bits as the small, so that no answer depends on what was
    /// scored before: a table rounds as a tile does in which nothing is skipped.
    pub fn for_tile(self, rows: &Batch, lanes: usize) -> Subject<'a> {
        let is_same =
            |large: &Subject| lanes > 1 && (large.margins.is_none() || !unobserved::lacks_a_column(rows));
        self.large.filter(is_same).unwrap_or(self.usual)
    }
}
