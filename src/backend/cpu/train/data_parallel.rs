//! The E step of a small model, with a part of the rows and statistics of its own for each thread.
//!
//! Its statistics are far smaller than its rows' values, so adding them up costs less than handing the values
//! from core to core between the learner's two phases.

use super::learner::Learner;
use crate::backend::budget::Budget;
use crate::backend::cpu::passes::context::PassContext;
use crate::backend::cpu::simd::lanes::WIDE;
use crate::base::error::Result;
use crate::base::threads::ThreadPool;
use crate::data::Batch;
use crate::optim::Statistics;

/// With more parameters, each thread's statistics would not stay in its cache.
const MAX_CACHED_PARAMETERS: usize = 1 << 17;
/// The operations that a thread must have to do for each statistic that is added up afterwards.
const WORK_PER_STATISTIC: usize = 300;

/// How many parts a batch should have. With 1, the two phases serve better.
pub(crate) fn count_parts(context: PassContext, rows: usize, pool: &ThreadPool) -> usize {
    let (work, parameters) = (rows.saturating_mul(3 * context.plan.cost), context.graph.totals.parameters);
    let parts = pool.threads_for(work).min(rows / WIDE).max(1);
    let gains =
        parameters <= MAX_CACHED_PARAMETERS && parts * parameters * WORK_PER_STATISTIC <= work / parts;
    if gains { parts } else { 1 }
}

/// Adds a batch's statistics to `total`, with a part of its rows for each learner.
pub(crate) fn accumulate(
    learners: &mut [Learner],
    context: PassContext,
    budget: Budget,
    batch: &Batch,
    out: &mut [f64],
    total: &mut Statistics,
    pool: &mut ThreadPool,
) -> Result<()> {
    let rows = batch.len().div_ceil(learners.len()).next_multiple_of(WIDE);
    let mut results: Vec<Result<Option<Statistics>>> = learners.iter().map(|_| Ok(None)).collect();
    let threads = &mut vec![(); learners.len()];
    let parts = batch.pieces(rows).zip(out.chunks_mut(rows)).zip(learners.iter_mut().zip(&mut results));
    pool.for_each(threads, parts, |(), ((part, out), (learner, result))| {
        *result = ThreadPool::new(Some(1)).and_then(|mut alone| {
            learner.accumulate(context, budget, &part, out, &mut alone)?;
            learner.take_statistics(context, &mut alone).map(Some)
        });
    });
    results.into_iter().collect::<Result<Vec<_>>>()?.iter().flatten().for_each(|own| total.add(own));
    Ok(())
}
