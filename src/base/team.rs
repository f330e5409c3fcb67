//! Workers that train one model together, each on rows of its own.
//!
//! They share nothing but a function that sums arrays. Every worker must make the same calls to it, so
//! whatever can fail on one worker is settled by [`Team::agree`] before anyone goes on.

use std::ops::Range;

use super::error::{Error, ErrorKind, Result, ensure, error};
use super::limits::MAX_WORKERS;

/// Numbers summed in one call, so that their count, and that of their bytes, fits a C `int`.
const MAX_NUMBERS: usize = 1 << 27;
/// How much of a failed worker's message the others receive.
const MESSAGE_BYTES: usize = 400;

/// Replaces each value by its sum over all workers, which must all get the same bits, or gives a reason.
pub type AllreduceFn = dyn FnMut(&mut [f64]) -> std::result::Result<(), String> + Send;

/// One worker's link to the others. The default is a worker on its own.
pub struct Team {
    rank: u32,
    size: u32,
    allreduce: Option<Box<AllreduceFn>>,
    /// After a failed sum or update, the workers are out of step.
    failure: Option<Error>,
}

impl Default for Team {
    fn default() -> Self {
        Self { rank: 0, size: 1, allreduce: None, failure: None }
    }
}

/// Something that all workers must have in common.
pub(crate) struct Checksum {
    pub name: &'static str,
    pub value: u32,
}

/// Where a worker's rows lie among all the rows, which are taken in the order of the ranks.
#[derive(Clone)]
pub(crate) struct Shard {
    pub own: Range<usize>,
    pub total: usize,
}

impl Shard {
    /// Of a worker on its own.
    pub fn whole(rows: usize) -> Self {
        Self { own: 0..rows, total: rows }
    }

    /// A row's number in this worker's table, if it is there.
    pub fn find(&self, row: usize) -> Option<usize> {
        self.own.contains(&row).then(|| row - self.own.start)
    }
}

impl Team {
    /// Worker `rank`, counted from 0, of `num_workers`.
    pub fn new(rank: u32, num_workers: u32, allreduce: Box<AllreduceFn>) -> Self {
        Self { rank, size: num_workers, allreduce: Some(allreduce), failure: None }
    }

    pub(crate) fn rank(&self) -> u32 {
        self.rank
    }

    pub(crate) fn is_alone(&self) -> bool {
        self.allreduce.is_none()
    }

    /// The first exchange, whose length does not depend on `size`. Fails on every worker if any has failed so far,
    /// or if they differ in their number or in their `checksums`.
    pub(crate) fn handshake<T>(
        &mut self,
        own: Result<T>,
        checksums: impl FnOnce() -> Result<Vec<Checksum>>,
    ) -> Result<T> {
        if self.is_alone() {
            return own;
        }
        let (rank, size, count) = (self.rank, self.size, self.count_workers()?);
        let checked = own.and_then(|own| {
            ensure!(
                f64::from(size) == count,
                Argument,
                "num_workers is {size}, but allreduce sums over {count}"
            );
            ensure!(size <= MAX_WORKERS, Argument, "{size} workers exceed the limit of {MAX_WORKERS}");
            ensure!(rank < size, Argument, "rank is {rank}, but there are {size} workers");
            Ok((own, checksums()?))
        });
        let (own, checksums) = self.agree(checked)?;
        if let Some(rank) = self.gather(&[1.0])?.iter().position(|&workers| workers > 1.0) {
            return Err(error!(Argument, "several workers have rank {rank}"));
        }
        checksums
            .into_iter()
            .try_for_each(|Checksum { name, value }| self.require_equal(name, value.into()))?;
        Ok(own)
    }

    /// Gives a worker its own result only if all have succeeded.
    pub(crate) fn agree<T>(&mut self, own: Result<T>) -> Result<T> {
        let mut failures = [f64::from(own.is_err())];
        self.sum(&mut failures)?;
        if self.is_alone() || failures == [0.0] {
            return own;
        }
        // The failed worker of lowest rank sends its message to the others. The failure may be a wrong `size` or
        // `rank`, so the flags' length comes from the count, and ranks beyond it use one last flag.
        let workers = (self.count_workers()? as usize).min(MAX_WORKERS as usize);
        let (mut has_failed, slot) = (vec![0.0; workers + 1], workers.min(self.rank as usize));
        has_failed[slot] = f64::from(own.is_err());
        self.sum(&mut has_failed)?;
        let is_lowest = has_failed.iter().position(|&count| count > 0.0) == Some(slot);
        // The number of senders, the kind of error, and the bytes of its message.
        let mut report = [0.0; 2 + MESSAGE_BYTES];
        if let Some(error) = own.as_ref().err().filter(|_| is_lowest) {
            let text = error.clone().within(format_args!("worker {}", self.rank)).to_string();
            report[..2].copy_from_slice(&[1.0, f64::from(error.kind() as u8)]);
            report[2..].iter_mut().zip(text.bytes()).for_each(|(number, byte)| *number = byte.into());
        }
        self.sum(&mut report)?;
        own?;
        ensure!(report[0] == 1.0, Argument, "several workers have one rank, or ranks beyond their number");
        let text: Vec<u8> =
            report[2..].iter().map(|&byte| byte as u8).take_while(|&byte| byte != 0).collect();
        let kind = ErrorKind::ALL.get(report[1] as usize).copied().unwrap_or(ErrorKind::Callback);
        Err(Error::new(kind, String::from_utf8_lossy(&text)))
    }

    /// How many workers `allreduce` really sums over.
    fn count_workers(&mut self) -> Result<f64> {
        let mut count = [1.0];
        self.sum(&mut count).map(|()| count[0])
    }

    /// Every worker's numbers, in the order of the ranks.
    pub(crate) fn gather(&mut self, own: &[f64]) -> Result<Vec<f64>> {
        let mut all = vec![0.0; own.len() * self.size as usize];
        all[own.len() * self.rank as usize..][..own.len()].copy_from_slice(own);
        self.sum(&mut all)?;
        Ok(all)
    }

    pub(crate) fn require_equal(&mut self, name: &str, own: f64) -> Result<()> {
        let all = self.gather(&[own])?;
        match all.iter().position(|&other| other != all[0]) {
            Some(rank) => Err(error!(Argument, "workers 0 and {rank} differ in their {name}")),
            None => Ok(()),
        }
    }

    pub(crate) fn shard(&mut self, rows: usize) -> Result<Shard> {
        let (own, total) = self.interval(rows as f64)?;
        Ok(Shard { own: own.start as usize..own.end as usize, total: total as usize })
    }

    /// Where this worker's length lies when all are laid end to end, and their total.
    pub(crate) fn interval(&mut self, length: f64) -> Result<(Range<f64>, f64)> {
        let all = self.gather(&[length])?;
        let start: f64 = all[..self.rank as usize].iter().sum();
        Ok((start..start + length, all.iter().sum()))
    }

    /// For each flag, whether any worker sets it.
    pub(crate) fn any<const N: usize>(&mut self, flags: [bool; N]) -> Result<[bool; N]> {
        let mut counts = flags.map(f64::from);
        self.sum(&mut counts)?;
        Ok(counts.map(|count| count > 0.0))
    }

    /// Makes every later exchange fail with an error that all workers have had.
    pub(crate) fn poison(&mut self, error: &Error) {
        self.failure.get_or_insert_with(|| error.clone().within("an earlier update failed"));
    }

    pub(crate) fn sum(&mut self, values: &mut [f64]) -> Result<()> {
        if let (Some(allreduce), None) = (&mut self.allreduce, &self.failure) {
            let outcome = values.chunks_mut(MAX_NUMBERS).try_for_each(allreduce);
            self.failure = outcome.err().map(|reason| error!(Callback, "allreduce failed: {reason}"));
        }
        self.failure.clone().map_or(Ok(()), Err)
    }
}
