//! Threads that belong to one handle: started on first need, and joined when it is freed.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rayon::ThreadPoolBuilder;

use super::error::{Result, ensure};
use super::limits::MAX_THREADS;
use super::{host, memory, panics};

/// Arithmetic operations that take about as long as waking a thread.
const WORK_PER_THREAD: usize = 2_000_000;
/// How long a thread polls for more work before it sleeps. Waking it can take longer than a small
/// model's whole pass.
const POLLING_TIME: Duration = Duration::from_micros(300);

/// A thread's stack, as the standard library makes it.
const STACK_BYTES: usize = 2 << 20;

pub(crate) struct ThreadPool {
    /// Counting the caller's, which works too.
    threads: usize,
    helpers: Option<Helpers>,
}

struct Helpers {
    /// `None` if the system would not start the threads.
    pool: Option<rayon::ThreadPool>,
    handles: Vec<JoinHandle<()>>,
    /// The threads that are polling for work.
    polling: Arc<AtomicUsize>,
    /// Threads do not survive `fork`, so a pool serves only the process that started it.
    process: u32,
}

impl ThreadPool {
    pub fn new(threads: Option<usize>) -> Result<Self> {
        let threads = threads.unwrap_or_else(|| thread::available_parallelism().map_or(1, usize::from));
        ensure!(
            (1..=MAX_THREADS).contains(&threads),
            Argument,
            "threads is {threads}, not from 1 to {MAX_THREADS}"
        );
        Ok(Self { threads, helpers: None })
    }

    pub fn threads(&self) -> usize {
        self.threads
    }

    /// How many threads so many arithmetic operations are worth waking.
    pub fn threads_for(&self, work: usize) -> usize {
        (work / WORK_PER_THREAD).clamp(1, self.threads)
    }

    /// Runs a task on every item, on one thread per state. Which thread takes which item is left to
    /// chance, so results must not depend on it.
    pub fn for_each<S: Send, I: Iterator + Send>(
        &mut self,
        states: &mut [S],
        items: I,
        task: impl Fn(&mut S, I::Item) + Sync,
    ) {
        let (own, others) = states.split_first_mut().expect("the caller's thread needs a state");
        let Some(Helpers { pool: Some(pool), polling, .. }) = (!others.is_empty()).then(|| self.helpers())
        else {
            return items.for_each(|item| task(own, item));
        };

        let queue = Mutex::new(items);
        let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
        let drain = |state: &mut S| std::iter::from_fn(next).for_each(|item| task(state, item));
        let (count, finished) = (others.len(), AtomicUsize::new(0));
        pool.in_place_scope(|scope| {
            for state in others {
                scope.spawn(|_| {
                    drain(state);
                    finished.fetch_add(1, Ordering::Relaxed);
                });
            }
            drain(own);
            let since = Instant::now();
            while finished.load(Ordering::Relaxed) < count && since.elapsed() < POLLING_TIME {
                thread::yield_now();
            }
        });
        for _ in polling.load(Ordering::Relaxed)..count {
            polling.fetch_add(1, Ordering::Relaxed);
            let polling = polling.clone();
            pool.spawn(move || {
                poll();
                polling.fetch_sub(1, Ordering::Relaxed);
            });
        }
    }

    fn helpers(&mut self) -> &Helpers {
        self.helpers.take_if(|helpers| helpers.process != std::process::id());
        self.helpers.get_or_insert_with(|| Helpers::start(self.threads - 1))
    }
}

/// Runs a pool's tasks until there have been none for a while.
fn poll() {
    let mut since = Instant::now();
    while since.elapsed() < POLLING_TIME {
        match rayon::yield_now() {
            Some(rayon::Yield::Executed) => since = Instant::now(),
            _ => thread::yield_now(),
        }
    }
}

impl Helpers {
    fn start(count: usize) -> Self {
        host::stay_loaded();
        let mut handles = Vec::new();
        let pool = ThreadPoolBuilder::new().num_threads(count).spawn_handler(|worker| {
            // A thread whose first allocations fail aborts the process.
            memory::ensure_room(STACK_BYTES, "a thread").map_err(std::io::Error::other)?;
            let thread = thread::Builder::new().name("blockspn".into());
            handles.push(thread.spawn(|| panics::quietly(|| worker.run()))?);
            Ok(())
        });
        Self {
            pool: host::without_signals(|| pool.build().ok()),
            handles,
            polling: Arc::default(),
            process: std::process::id(),
        }
    }
}

impl Drop for Helpers {
    fn drop(&mut self) {
        let (pool, handles) = (self.pool.take(), std::mem::take(&mut self.handles));
        if self.process == std::process::id() {
            drop(pool);
            handles.into_iter().for_each(|handle| drop(handle.join()));
        } else {
            // The parent's threads may have held the pool's locks at the fork.
            std::mem::forget((pool, handles));
        }
    }
}
