//! The training loop.

use std::time::Instant;

use super::column_stats::ColumnStats;
use super::options::terms;
use super::sampler::Sampler;
use super::schedule::{self, Schedule};
use super::{FitOptions, Progress, State, Trainer};
use crate::backend::DeviceOptions;
use crate::base::error::{Result, ensure};
use crate::base::team::{Shard, Team};
use crate::data::{Batch, Data, Visits};
use crate::engine::ScoreSum;
use crate::leaf::Variable;
use crate::model::Model;

/// Updates between validations: an epoch, but not so many that stopping comes late.
const LONGEST_ROUND: usize = 500;

/// Trains a copy of `model`. With validation rows, given or held out, the result is the model that
/// was best on them; otherwise it is the latest.
///
/// On the CPU, the same seed, data and thread count give the same bits.
pub fn fit<'a>(
    model: &Model,
    data: impl Into<Data<'a>>,
    mut options: FitOptions,
    device: &DeviceOptions,
) -> Result<Model> {
    let started = Instant::now();
    let (data, mut team) = (data.into(), std::mem::take(&mut options.team));
    let shared = (options.em, options.num_iter, options.batch, options.step_size);
    let (table, validation) =
        team.meet(checked(model.variables(), &data, &options), || terms(model, shared))?;
    let (shard, has_validation) = take_stock(&table, validation.as_ref(), &mut team)?;

    let is_open = options.num_iter.is_none();
    let held_out = if is_open && !has_validation { schedule::held_out_rows(shard.total) } else { 0 };
    let (seed, batch_rows) = (options.em.seed, |rows| schedule::batch_rows(rows, options.batch));
    let sampler = Sampler::new((&table, shard), (held_out, seed), batch_rows, seed, &mut team)?;
    let mut schedule = Schedule::new(&options, sampler.is_full_batch(), model.variables());
    let stats = ColumnStats::new(Some(&table), model.variables(), &mut team)?;
    let mut trainer = Trainer::start(model, &stats, &options.em, device, team)?;
    trainer.require_targets(&table)?;
    trainer.choose_pseudocount(schedule::pseudocount(sampler.batch_rows, sampler.rows));

    let mut validator =
        Validator { given: validation.as_ref(), sampler: &sampler, table: &table, best: None };
    let is_judged = has_validation || is_open;
    let round = sampler.batches_per_epoch().min(LONGEST_ROUND);
    let mut progress = Progress::start(options.num_iter);
    if is_open {
        validator.assess(&mut trainer, &mut progress)?;
    }

    while progress.state == State::Running {
        let totals =
            trainer.sum_over_workers(Trainer::add, |visit| sampler.batch(progress.iteration, visit))?;
        trainer.step(schedule.step(progress.iteration))?;
        progress.iteration += 1;
        progress.batch_log_likelihood = totals.mean();

        let is_last = Some(progress.iteration) == options.num_iter;
        let is_due = is_judged && (is_last || progress.iteration.is_multiple_of(round));
        let has_converged = is_due && schedule.has_converged(validator.assess(&mut trainer, &mut progress)?);
        if !is_judged {
            progress.best_iteration = progress.iteration;
        }
        progress.seconds = started.elapsed().as_secs_f64();
        let is_cancelled = options.progress.as_mut().is_some_and(|report| report(&progress).is_break());
        let is_late = options.max_seconds.is_some_and(|limit| progress.seconds >= limit);
        let [is_cancelled, is_late] = trainer.team.any([is_cancelled, is_late])?;
        let endings = [
            (is_cancelled, State::Cancelled),
            (is_last, State::Iterations),
            (has_converged, State::Converged),
            (is_late, State::Time),
        ];
        progress.state =
            endings.into_iter().find(|ending| ending.0).map_or(State::Running, |ending| ending.1);
        if is_judged && !is_due && progress.state != State::Running {
            validator.assess(&mut trainer, &mut progress)?;
        }
    }

    let trained = match validator.best {
        Some((best, totals)) => {
            progress.validation_log_likelihood = Some(totals.mean());
            best
        }
        None => trainer.agreed_model()?,
    };
    progress.seconds = started.elapsed().as_secs_f64();
    if let Some(report) = options.progress {
        // There is nothing left to cancel.
        let _ = report(&progress);
    }
    Ok(trained)
}

/// This worker's rows to train on and to validate with.
pub(super) fn checked<'a, 'o: 'a>(
    variables: &[Variable],
    data: &'a Data,
    options: &FitOptions<'o>,
) -> Result<(Batch<'a>, Option<Batch<'o>>)> {
    options.check()?;
    let table = Batch::checked(data.reborrow(), options.row_weights, variables)?;
    let validation = options.validation.map(|rows| Batch::checked(rows, None, variables)).transpose();
    let validation = validation.map_err(|error| error.within("validation"))?;
    Ok((table.visited(Visits::Training), validation.map(|rows| rows.visited(Visits::Validation))))
}

/// Refuses rows that nothing can be learned from. Returns this worker's share, and whether any validates.
pub(super) fn take_stock(
    table: &Batch,
    validation: Option<&Batch>,
    team: &mut Team,
) -> Result<(Shard, bool)> {
    let shard = team.shard(table.len())?;
    let has_validation_rows = validation.is_some_and(|rows| rows.len() > 0);
    let [has_weight, has_validation, has_validation_rows] = team.any([
        (0..table.len()).any(|row| table.weight(row) > 0.0),
        validation.is_some(),
        has_validation_rows,
    ])?;
    ensure!(shard.total > 0, Data, "the data has no rows to train on");
    ensure!(has_weight, Argument, "row_weights are all zero");
    ensure!(has_validation_rows || !has_validation, Data, "validation has no rows");
    Ok((shard, has_validation))
}

/// Scores models on the validation rows, and keeps the best.
struct Validator<'a, 'v> {
    given: Option<&'a Batch<'v>>,
    sampler: &'a Sampler<'a>,
    table: &'a Batch<'a>,
    best: Option<(Model, ScoreSum)>,
}

impl Validator<'_, '_> {
    /// Scores the trainer's model, and notes the result in the report.
    fn assess(&mut self, trainer: &mut Trainer, progress: &mut Progress) -> Result<f64> {
        let mut totals = trainer.sum_over_workers(Trainer::score, |visit| match self.given {
            Some(rows) => visit(rows),
            None => self.sampler.held_out(visit),
        })?;
        if totals.rows == 0 {
            // Nothing is held out that has weight and is possible, so the training rows must serve.
            totals = trainer.sum_over_workers(Trainer::score, |visit| visit(self.table))?;
        }
        let score = totals.mean_of_possible();
        if self.best.as_ref().is_none_or(|(_, best)| score > best.mean_of_possible()) {
            self.best = Some((trainer.agreed_model()?, totals));
            progress.best_iteration = progress.iteration;
        }
        progress.validation_log_likelihood = Some(totals.mean());
        Ok(score)
    }
}
