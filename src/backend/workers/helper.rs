//! A thread that joins in its owner's jobs.

#![expect(unsafe_code, reason = "a job borrows from the stack of the thread that waits for it")]

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::thread::Thread;
use crate::panics;

/// How long a thread looks out for a change before it sleeps. Waking it can take longer than a small model's
/// whole pass.
const PATIENCE: Duration = Duration::from_micros(300);

/// What each thread does, given its seat. The owner's is 0.
type Job<'a> = &'a (dyn Fn(usize) + Sync);

pub(super) struct Helper {
    board: Arc<Board>,
    _thread: Thread,
}

#[derive(Default)]
enum Status {
    #[default]
    Idle,
    Offered(Job<'static>, usize),
    Working,
    Done(std::thread::Result<()>),
    Dismissed,
}

/// Where a helper and its owner leave word for each other.
#[derive(Default)]
struct Board {
    /// With the number of threads that sleep until it changes: waking none would still be a system call.
    status: Mutex<(Status, u8)>,
    changed: Condvar,
}

type Notice<'a> = MutexGuard<'a, (Status, u8)>;

/// Runs a job here, and on those helpers that get to it before it ends here.
pub(super) fn share(helpers: &mut [Helper], job: Job) {
    // SAFETY: no helper keeps the job beyond the loop below, and nothing can unwind before that has ended.
    let lent = unsafe { std::mem::transmute::<Job, Job<'static>>(job) };
    for (seat, Helper { board, .. }) in (1..).zip(&*helpers) {
        board.post(Status::Offered(lent, seat));
    }
    let mut outcome = catch_unwind(AssertUnwindSafe(|| job(0)));
    for Helper { board, .. } in &*helpers {
        let mut notice = board.wait_until(|status| !matches!(status, Status::Working));
        if let Status::Done(theirs) = std::mem::take(&mut notice.0) {
            outcome = outcome.and(theirs);
        }
    }
    outcome.unwrap_or_else(|panic| resume_unwind(panic));
}

impl Helper {
    /// `None` if the system will not start a thread.
    pub fn start() -> Option<Self> {
        let board = Arc::<Board>::default();
        let theirs = board.clone();
        Some(Self { _thread: Thread::start(move || panics::quietly(|| theirs.serve()))?, board })
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        self.board.post(Status::Dismissed);
    }
}

impl Board {
    fn serve(&self) {
        loop {
            let mut notice =
                self.wait_until(|status| matches!(status, Status::Offered(..) | Status::Dismissed));
            let Status::Offered(job, seat) = std::mem::replace(&mut notice.0, Status::Working) else {
                return;
            };
            drop(notice);
            let outcome = catch_unwind(AssertUnwindSafe(|| job(seat)));
            self.post(Status::Done(outcome));
        }
    }

    fn lock(&self) -> Notice<'_> {
        self.status.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn post(&self, status: Status) {
        let mut notice = self.lock();
        notice.0 = status;
        let sleepers = notice.1;
        drop(notice);
        if sleepers > 0 {
            self.changed.notify_all();
        }
    }

    fn wait_until(&self, is_due: impl Fn(&Status) -> bool) -> Notice<'_> {
        let (mut notice, mut since) = (self.lock(), Instant::now());
        while !is_due(&notice.0) {
            if since.elapsed() < PATIENCE {
                drop(notice);
                std::thread::yield_now();
                notice = self.lock();
            } else {
                notice.1 += 1;
                notice = self.changed.wait(notice).unwrap_or_else(PoisonError::into_inner);
                notice.1 -= 1;
                // A helper that woke too late for one job is then in time for the next.
                since = Instant::now();
            }
        }
        notice
    }
}
