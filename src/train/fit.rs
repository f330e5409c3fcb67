//! The training loop.

use std::time::Instant;

use super::sampler::Sampler;
use super::schedule::{self, Schedule};
use super::{FitOptions, Progress, State, Trainer};
use crate::backend::Totals;
use crate::data::{Batch, Visits};
use crate::error::ensure;
use crate::{Data, DeviceOptions, Model, Result};

/// Updates between validations: an epoch, but not so many that stopping comes late.
const LONGEST_ROUND: usize = 500;

/// Trains a copy of `model` by EM. With validation rows, given or held out, the result is the model that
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
    options.check()?;
    let (data, given_validation) = (data.into(), options.validation);
    let table =
        Batch::checked(data.reborrow(), options.row_weights, model.variables())?.visited(Visits::Training);
    ensure!(table.len() > 0, Data, "the data has no rows to train on");
    ensure!((0..table.len()).any(|row| table.weight(row) > 0.0), Argument, "row_weights are all zero");
    let validation = given_validation.map(|rows| checked_validation(rows, model)).transpose()?;

    let held_out = schedule::held_out_rows(table.len(), &options);
    let training_rows = table.len() - held_out;
    let batch_rows = schedule::batch_rows(training_rows, options.batch);
    let sampler = Sampler::new(&table, held_out, batch_rows, options.em.seed);
    let mut schedule = Schedule::new(&options, batch_rows == training_rows, model.variables().len());
    let mut trainer = Trainer::start(model, Some(&table), &options.em, device)?;
    trainer.chosen_pseudocount = schedule::pseudocount(batch_rows, training_rows);

    let mut judge = Judge { given: validation.as_ref(), sampler: &sampler, table: &table, best: None };
    let is_judged = validation.is_some() || options.num_iter.is_none();
    let round = sampler.batches_per_epoch().min(LONGEST_ROUND);
    let mut progress = Progress {
        iteration: 0,
        num_iter: options.num_iter,
        best_iteration: 0,
        batch_log_likelihood: 0.0,
        validation_log_likelihood: None,
        seconds: 0.0,
        state: State::Running,
    };
    if options.num_iter.is_none() {
        judge.assess(&mut trainer, &mut progress)?;
    }

    while progress.state == State::Running {
        let mut totals = Totals::default();
        sampler.batch(progress.iteration, |batch| trainer.add(batch, &mut totals))?;
        trainer.update(schedule.step(progress.iteration))?;
        progress.iteration += 1;
        progress.batch_log_likelihood = totals.mean();

        let is_last = Some(progress.iteration) == options.num_iter;
        let is_due = is_judged && (is_last || progress.iteration.is_multiple_of(round));
        let has_converged = is_due && schedule.has_converged(judge.assess(&mut trainer, &mut progress)?);
        if !is_judged {
            progress.best_iteration = progress.iteration;
        }
        progress.seconds = started.elapsed().as_secs_f64();
        let is_cancelled = options.progress.as_mut().is_some_and(|report| report(&progress).is_break());
        let is_late = options.max_seconds.is_some_and(|limit| progress.seconds >= limit);
        let endings = [
            (is_cancelled, State::Cancelled),
            (is_last, State::Iterations),
            (has_converged, State::Converged),
            (is_late, State::Time),
        ];
        progress.state =
            endings.into_iter().find(|ending| ending.0).map_or(State::Running, |ending| ending.1);
        if is_judged && !is_due && progress.state != State::Running {
            judge.assess(&mut trainer, &mut progress)?;
        }
    }

    let trained = match judge.best {
        Some((best, totals)) => {
            progress.validation_log_likelihood = Some(totals.mean());
            best
        }
        None => trainer.model()?,
    };
    progress.seconds = started.elapsed().as_secs_f64();
    if let Some(report) = options.progress {
        // There is nothing left to cancel.
        let _ = report(&progress);
    }
    Ok(trained)
}

fn checked_validation<'a>(rows: Data<'a>, model: &Model) -> Result<Batch<'a>> {
    ensure!(rows.rows() > 0, Data, "validation has no rows");
    let checked =
        Batch::checked(rows, None, model.variables()).map_err(|error| error.within("validation"))?;
    Ok(checked.visited(Visits::Validation))
}

/// Scores models on the validation rows, and keeps the best.
struct Judge<'a, 'v> {
    given: Option<&'a Batch<'v>>,
    sampler: &'a Sampler<'a>,
    table: &'a Batch<'a>,
    best: Option<(Model, Totals)>,
}

impl Judge<'_, '_> {
    /// Scores the trainer's model, and notes the result in the report.
    fn assess(&mut self, trainer: &mut Trainer, progress: &mut Progress) -> Result<f64> {
        let mut totals = Totals::default();
        match self.given {
            Some(rows) => trainer.score(rows, &mut totals)?,
            None => self.sampler.held_out(|rows| trainer.score(rows, &mut totals))?,
        }
        if totals.rows == 0 {
            // Nothing is held out that has weight and is possible, so the training rows must serve.
            trainer.score(self.table, &mut totals)?;
        }
        let score = totals.mean_of_possible();
        if self.best.as_ref().is_none_or(|(_, best)| score > best.mean_of_possible()) {
            self.best = Some((trainer.model()?, totals));
            progress.best_iteration = progress.iteration;
        }
        progress.validation_log_likelihood = Some(totals.mean());
        Ok(score)
    }
}
