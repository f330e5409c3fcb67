//! Threads that belong to one handle: started on first need, and joined when it is freed.
//!
//! They are neither rayon's nor the standard library's, since both keep state for the life of the process, which
//! would hold the library in memory after `dlclose`, or leak with every load.

mod helper;
mod thread;

use std::sync::{Mutex, PoisonError};

use self::helper::Helper;
use crate::Result;
use crate::error::ensure;
use crate::limits::MAX_THREADS;

/// Arithmetic operations that take about as long as waking a thread.
const WORK_PER_THREAD: usize = 2_000_000;

pub(crate) struct Workers {
    /// Counting the caller's, which works too.
    threads: usize,
    helpers: Vec<Helper>,
    /// Threads do not survive `fork`, so helpers serve only the process that started them.
    process: u32,
}

impl Workers {
    pub fn new(threads: Option<usize>) -> Result<Self> {
        let threads = threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
        ensure!(
            (1..=MAX_THREADS).contains(&threads),
            Argument,
            "threads is {threads}, not from 1 to {MAX_THREADS}"
        );
        Ok(Self { threads, helpers: Vec::new(), process: 0 })
    }

    pub fn threads(&self) -> usize {
        self.threads
    }

    /// How many threads so many arithmetic operations repay.
    pub fn worth(&self, work: usize) -> usize {
        (work / WORK_PER_THREAD).clamp(1, self.threads)
    }

    /// Runs a task on every item, on up to one thread per state. Which thread takes which item is left to
    /// chance, so results must not depend on it.
    pub fn for_each<S: Send, I: Iterator + Send>(
        &mut self,
        states: &mut [S],
        items: I,
        task: impl Fn(&mut S, I::Item) + Sync,
    ) {
        if let [own] = states {
            return items.for_each(|item| task(own, item));
        }
        let helpers = self.helpers(states.len().checked_sub(1).expect("the caller's thread needs a state"));
        let (states, queue): (Vec<_>, _) = (states.iter_mut().map(Mutex::new).collect(), Mutex::new(items));
        let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
        helper::share(helpers, &|seat| {
            let mut state = states[seat].lock().unwrap_or_else(PoisonError::into_inner);
            std::iter::from_fn(next).for_each(|item| task(&mut state, item));
        });
    }

    /// So many helpers, or as many as the system will start.
    fn helpers(&mut self, count: usize) -> &mut [Helper] {
        self.disown_after_fork();
        let missing = count.min(self.threads - 1).saturating_sub(self.helpers.len());
        self.helpers.extend(std::iter::from_fn(Helper::start).take(missing));
        let count = count.min(self.helpers.len());
        &mut self.helpers[..count]
    }

    /// The parent's threads may have held their locks at the fork, so the child cannot even free them.
    fn disown_after_fork(&mut self) {
        let process = std::process::id();
        if std::mem::replace(&mut self.process, process) != process {
            self.helpers.drain(..).for_each(std::mem::forget);
        }
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        if !self.helpers.is_empty() {
            self.disown_after_fork();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::panic::{AssertUnwindSafe, catch_unwind};
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn a_panic_on_any_thread_reaches_the_caller_and_spares_the_helpers() {
        let mut workers = Workers::new(Some(3)).unwrap();
        for culprit in 0..3 {
            // It holds each thread to one item, and so opens only if all three still work.
            let (all_at_work, seats) = (Barrier::new(3), &mut [0, 1, 2]);
            let task = |seat: &mut i32, _| {
                all_at_work.wait();
                assert!(*seat != culprit, "seat {seat} fails");
            };
            let panic = catch_unwind(AssertUnwindSafe(|| workers.for_each(seats, 0..3, task))).unwrap_err();
            assert_eq!(panic.downcast_ref(), Some(&format!("seat {culprit} fails")));
        }
    }
}
