//! A file's rows, a batch at a time. One thread splits the next batch into cells while another works on the last.

use std::ops::ControlFlow;

use super::layout::Layout;
use super::records::{Record, Records, Source};
use crate::base::error::Result;
use crate::base::threads::ThreadPool;

/// A batch ends at either size, so that it stays in cache.
const BATCH_BYTES: usize = if cfg!(fuzzing) { 1 << 7 } else { 1 << 17 };
const BATCH_ROWS: usize = 1 << 10;

/// Calls `visit` with each batch in turn, until it breaks. Returns whether the file ended.
pub(super) fn for_each(
    source: &mut dyn Source,
    layout: &Layout,
    mut visit: impl FnMut(&[Record]) -> Result<ControlFlow<()>> + Send,
) -> Result<bool> {
    let mut splitter = Splitter { records: layout.records(source)?, layout, rows: 0, has_ended: false };
    let (mut current, mut next) = (Vec::new(), Vec::new());
    let mut pool = ThreadPool::new(None)?;
    let mut split = splitter.refill(&mut current);
    // The rows before a faulty one are visited first, since they may have a fault of their own.
    while split.is_ok() && !splitter.has_ended {
        let mut visited = Ok(ControlFlow::Continue(()));
        let tasks: [&mut (dyn FnMut() + Send); 2] =
            [&mut || visited = visit(&current), &mut || split = splitter.refill(&mut next)];
        pool.for_each(&mut [(); 2][..pool.threads().min(2)], tasks.into_iter(), |(), task| task());
        if visited?.is_break() {
            return Ok(false);
        }
        std::mem::swap(&mut current, &mut next);
    }
    let _ = visit(&current)?;
    split.map(|()| true)
}

struct Splitter<'a> {
    records: Records<'a>,
    layout: &'a Layout,
    rows: usize,
    has_ended: bool,
}

impl Splitter<'_> {
    /// Replaces a batch with the next, which after an error holds the rows before it.
    fn refill(&mut self, batch: &mut Vec<Record>) -> Result<()> {
        let (mut reused, mut bytes) = (std::mem::replace(batch, Vec::with_capacity(batch.len())), 0);
        while bytes < BATCH_BYTES && batch.len() < BATCH_ROWS {
            let Some(record) = self.records.next(reused.pop().unwrap_or_default())? else {
                self.has_ended = true;
                break;
            };
            self.layout.check_len(&record).map_err(|error| error.located(self.rows, None))?;
            (self.rows, bytes) = (self.rows + 1, bytes + record.bytes());
            batch.push(record);
        }
        Ok(())
    }
}
