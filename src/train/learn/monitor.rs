//! Progress reports, cancellation and the time limit, across all members.

use std::time::Instant;

use crate::train::{Progress, ProgressFn, State};

/// Between updates, the longest that the caller goes without a report.
const QUIET_SECONDS: f64 = 0.1;

pub(super) struct Monitor<'a> {
    report: Option<&'a mut ProgressFn<'a>>,
    started: Instant,
    max_seconds: f64,
    progress: Progress,
    ending: Option<State>,
}

impl<'a> Monitor<'a> {
    pub fn new(report: Option<&'a mut ProgressFn<'a>>, max_seconds: Option<f64>) -> Self {
        let max_seconds = max_seconds.unwrap_or(f64::INFINITY);
        Self { report, started: Instant::now(), max_seconds, progress: Progress::start(None), ending: None }
    }

    pub fn seconds(&self) -> f64 {
        self.started.elapsed().as_secs_f64()
    }

    pub fn seconds_left(&self) -> f64 {
        self.max_seconds - self.seconds()
    }

    pub fn is_running(&self) -> bool {
        self.ending.is_none()
    }

    /// Whether so many more seconds fit in a fraction of the time.
    pub fn has_time(&self, seconds: f64, fraction: f64) -> bool {
        self.is_running() && self.seconds() + seconds < fraction * self.max_seconds
    }

    pub fn stop(&mut self, reason: State) {
        self.ending.get_or_insert(reason);
    }

    pub fn updated(&mut self, batch_log_likelihood: f64) {
        self.progress.iteration += 1;
        self.progress.best_iteration = self.progress.iteration;
        self.progress.batch_log_likelihood = batch_log_likelihood;
        self.report_now();
    }

    pub fn validated(&mut self, best: f64) {
        self.progress.validation_log_likelihood = Some(best).filter(|best| best.is_finite());
    }

    /// For long work between updates: reports now and then, and says whether that work may go on.
    pub fn may_prepare(&mut self, until: f64) -> bool {
        if self.is_running() && self.seconds() - self.progress.seconds > QUIET_SECONDS {
            self.report_now();
        }
        self.is_running() && self.seconds() < until
    }

    /// Makes the last report.
    pub fn finish(mut self) {
        self.progress.state = self.ending.unwrap_or(State::Converged);
        self.report_now();
    }

    fn report_now(&mut self) {
        self.progress.seconds = self.seconds();
        if self.report.as_mut().is_some_and(|report| report(&self.progress).is_break()) {
            self.stop(State::Cancelled);
        }
    }
}
