//! Training a given model in one call.

use std::time::Instant;

use super::inputs::{Inputs, TeamRows};
use super::options::checksums;
use super::sampler::{HoldOut, Sampler};
use super::schedule::{self, Schedule};
use super::start::column_stats::{ColumnStats, Columns};
use super::trainer::TableShare;
use super::update_loop::{self, LoopControl};
use super::{FitOptions, Progress, ProgressFn, State, Trainer};
use crate::backend::DeviceOptions;
use crate::base::error::Result;
use crate::data::Data;
use crate::engine::ScoreSum;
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
    let inputs =
        Inputs::new(model.variables(), &data, &options).map_err(|error| model.definition().name_in(error));
    let inputs = team.handshake(inputs, || checksums(model, shared))?;
    let TeamRows { shard, has_validation } = inputs.count(&mut team)?;
    let _headroom = team.agree(model.graph().probe_headroom())?;

    let (is_open, seed) = (options.num_iter.is_none(), options.em.seed);
    let rows = if is_open && !has_validation { schedule::held_out_rows(shard.total) } else { 0 };
    let batch_rows = |rows| schedule::batch_rows(rows, options.batch);
    let sampler = Sampler::new(&inputs.table, shard, HoldOut { rows, seed }, batch_rows, seed, &mut team)?;
    let stats = ColumnStats::new(Some(&inputs.table), Columns::of(model.definition()), &mut team)?;
    let mut trainer = Trainer::start(model, &stats, &options.em, device, team)?;
    trainer.require_targets(&inputs.table)?;
    trainer.unseen_others.note(&inputs.table);
    trainer.unseen_others.agree(&mut trainer.team)?;
    trainer.smooth_for_table(TableShare::new(&sampler, &stats), schedule::PSEUDOCOUNT);

    let mut control = FitControl {
        schedule: Schedule::new(&options, sampler.is_full_batch(), trainer.coded_variables()),
        validator: (has_validation || is_open).then_some(Validator {
            inputs: &inputs,
            sampler: &sampler,
            best: None,
        }),
        round: sampler.batches_per_epoch().min(LONGEST_ROUND),
        progress: Progress::start(options.num_iter),
        report: options.progress,
        started,
        max_seconds: options.max_seconds,
    };
    if let (Some(validator), true) = (&mut control.validator, is_open) {
        validator.validate(&mut trainer, &mut control.progress)?;
    }
    update_loop::run(&mut trainer, &sampler, &mut control)?;
    control.finish(&mut trainer)
}

/// Validates, reports, and decides when to stop.
struct FitControl<'a, 'v> {
    schedule: Schedule,
    validator: Option<Validator<'a, 'v>>,
    /// Updates between validations.
    round: usize,
    progress: Progress,
    report: Option<&'v mut ProgressFn<'v>>,
    started: Instant,
    max_seconds: Option<f64>,
}

impl LoopControl for FitControl<'_, '_> {
    fn next_step(&mut self, updates: usize) -> Option<f64> {
        (self.progress.state == State::Running).then(|| self.schedule.step(updates))
    }

    fn after_update(&mut self, trainer: &mut Trainer, batch_log_likelihood: f64) -> Result<()> {
        let progress = &mut self.progress;
        progress.iteration += 1;
        progress.batch_log_likelihood = batch_log_likelihood;

        let is_last = Some(progress.iteration) == progress.num_iter;
        let is_due = is_last || progress.iteration.is_multiple_of(self.round);
        let mut has_converged = false;
        match &mut self.validator {
            Some(validator) if is_due => {
                has_converged = self.schedule.has_converged(validator.validate(trainer, progress)?)
            }
            Some(_) => {}
            None => progress.best_iteration = progress.iteration,
        }
        progress.seconds = self.started.elapsed().as_secs_f64();
        let is_cancelled = self.report.as_mut().is_some_and(|report| report(progress).is_break());
        let is_late = self.max_seconds.is_some_and(|limit| progress.seconds >= limit);
        let [is_cancelled, is_late] = trainer.team.any([is_cancelled, is_late])?;
        let endings = [
            (is_cancelled, State::Cancelled),
            (is_last, State::Iterations),
            (has_converged, State::Converged),
            (is_late, State::Time),
        ];
        progress.state =
            endings.into_iter().find_map(|(holds, state)| holds.then_some(state)).unwrap_or(State::Running);
        if let (Some(validator), true) = (&mut self.validator, !is_due && progress.state != State::Running) {
            validator.validate(trainer, progress)?;
        }
        Ok(())
    }
}

impl FitControl<'_, '_> {
    /// Makes the last report, and returns the best model or else the latest.
    fn finish(mut self, trainer: &mut Trainer) -> Result<Model> {
        let trained = match self.validator.and_then(|validator| validator.best) {
            Some(Validated { model, scores }) => {
                self.progress.validation_log_likelihood = Some(scores.mean());
                model
            }
            None => trainer.agreed_model()?,
        };
        self.progress.seconds = self.started.elapsed().as_secs_f64();
        if let Some(report) = self.report {
            // There is nothing left to cancel.
            let _ = report(&self.progress);
        }
        Ok(trained)
    }
}

/// Scores models on the validation rows, and keeps the best.
struct Validator<'a, 'v> {
    inputs: &'a Inputs<'a, 'v>,
    sampler: &'a Sampler<'a>,
    best: Option<Validated>,
}

struct Validated {
    model: Model,
    scores: ScoreSum,
}

impl Validator<'_, '_> {
    /// Scores the trainer's model, and notes the result in the report.
    fn validate(&mut self, trainer: &mut Trainer, progress: &mut Progress) -> Result<f64> {
        let mut scores = trainer.sum_over_workers(Trainer::score, |visit| match &self.inputs.validation {
            Some(rows) => visit(rows),
            None => self.sampler.held_out(visit),
        })?;
        if scores.rows == 0 {
            // Nothing is held out that has weight and is possible, so the training rows must serve.
            scores = trainer.sum_over_workers(Trainer::score, |visit| visit(&self.inputs.table))?;
        }
        let score = scores.mean_of_possible();
        if self.best.as_ref().is_none_or(|best| score > best.scores.mean_of_possible()) {
            self.best = Some(Validated { model: trainer.agreed_model()?, scores });
            progress.best_iteration = progress.iteration;
        }
        progress.validation_log_likelihood = Some(scores.mean());
        Ok(score)
    }
}
