//! The E step of a small model, with a share of the rows and statistics of its own for each thread.
//!
//! Its statistics are far smaller than its rows' values, so adding them up costs less than handing the values
//! from core to core between the learner's two phases.

use fearless_simd::Level;

use super::learner::Learner;
use crate::backend::budget::Budget;
use crate::backend::cpu::passes::tile::{Subject, WIDE};
use crate::base::error::Result;
use crate::base::threads::ThreadPool;
use crate::circuit::Circuit;
use crate::data::Batch;
use crate::optim::Statistics;

/// With more parameters, each thread's statistics would not stay in its cache.
const MAX_CACHED_PARAMETERS: usize = 1 << 17;
/// The operations that a thread must have to do for each statistic that is added up afterwards.
const WORK_PER_STATISTIC: usize = 300;

/// How many shares a batch should have. With 1, the two phases serve better.
pub(crate) fn count(circuit: &Circuit, subject: Subject, rows: usize, pool: &ThreadPool) -> usize {
    let (work, parameters) = (rows.saturating_mul(3 * subject.plan.cost), circuit.graph.totals.parameters);
    let shares = pool.threads_for(work).min(rows / WIDE).max(1);
    let gains =
        parameters <= MAX_CACHED_PARAMETERS && shares * parameters * WORK_PER_STATISTIC <= work / shares;
    if gains { shares } else { 1 }
}

/// Adds a batch's statistics to `total`, with a share of its rows for each learner.
pub(crate) fn accumulate(
    learners: &mut [Learner],
    (level, budget): (Level, Budget),
    (circuit, subject): (&Circuit, Subject),
    (batch, out): (&Batch, &mut [f64]),
    total: &mut Statistics,
    pool: &mut ThreadPool,
) -> Result<()> {
    let rows = batch.len().div_ceil(learners.len()).next_multiple_of(WIDE);
    let mut results: Vec<Result<Option<Statistics>>> = learners.iter().map(|_| Ok(None)).collect();
    let threads = &mut vec![(); learners.len()];
    let shares = batch.pieces(rows).zip(out.chunks_mut(rows)).zip(learners.iter_mut().zip(&mut results));
    pool.for_each(threads, shares, |(), ((share, out), (learner, result))| {
        *result = ThreadPool::new(Some(1)).and_then(|mut alone| {
            learner.accumulate((level, budget), (circuit, subject), &share, out, &mut alone)?;
            learner.take_statistics(level, circuit, subject, &mut alone).map(Some)
        });
    });
    results.into_iter().collect::<Result<Vec<_>>>()?.iter().flatten().for_each(|own| total.add(own));
    Ok(())
}
