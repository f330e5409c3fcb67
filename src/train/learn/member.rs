//! Making and training one member.

use super::monitor::Monitor;
use super::search::Hyperparameters;
use crate::backend::DeviceOptions;
use crate::base::error::{Result, ensure};
use crate::base::limits::{MAX_BLOCKS, MAX_PARAMETERS};
use crate::base::memory::Headroom;
use crate::base::random::{self, Purpose};
use crate::base::team::{Shard, Team};
use crate::base::threads::ThreadPool;
use crate::data::{Batch, Rows};
use crate::engine::ScoreSum;
use crate::leaf::Variable;
use crate::model::Model;
use crate::optim::{Adam, Method};
use crate::structure::{StructureData, StructureOptions, Usage};
use crate::train::inputs::Inputs;
use crate::train::sampler::{HoldOut, Sampler};
use crate::train::schedule::{self, Schedule};
use crate::train::start::column_stats::{ColumnStats, Columns};
use crate::train::trainer::TableShare;
use crate::train::update_loop::{self, LoopControl};
use crate::train::{BatchSize, EmOptions, FitOptions, Init, State, Trainer};

/// A member's training: so many epochs, within these bounds on its updates.
const EPOCHS: usize = 10;
const MIN_UPDATES: usize = 60;
const MAX_UPDATES: usize = 2000;
const BATCH_ROWS: usize = 256;
/// Hyperparameters are tried on several splits of a small table, until so many rows have scored them.
const MIN_SCORED_ROWS: usize = 150;
const MAX_FOLDS: usize = 4;
/// Below this many rows, a trial holds out a fifth.
const SMALL_TABLE: usize = 50;
/// The fractions of the remaining time that a member's structure, and then its updates, may take.
const STRUCTURE_TIME_FRACTION: f64 = 0.3;
const UPDATE_TIME_FRACTION: f64 = 0.9;

/// Hyperparameters that have been tried.
pub(super) struct Trial {
    pub hyperparameters: Hyperparameters,
    /// The mean validation log-likelihood.
    pub score: f64,
    /// Those that earned it.
    pub members: Vec<Model>,
}

pub(super) struct MemberTrainer<'a, 'v> {
    variables: &'a [Variable],
    table: &'a Batch<'a>,
    validation: Option<&'a Batch<'v>>,
    /// For one member.
    hints: StructureOptions,
    /// How many the caller wants.
    pub members: Option<u32>,
    options: &'a FitOptions<'v>,
    device: &'a DeviceOptions,
    stats: ColumnStats,
    pool: ThreadPool,
    /// Members begun so far.
    count: usize,
    /// Spent on all of them, and on the latest.
    pub work: f64,
    pub latest_work: f64,
    pub latest_seconds: f64,
}

impl<'a, 'v> MemberTrainer<'a, 'v> {
    pub fn new(
        variables: &'a [Variable],
        Inputs { table, validation }: &'a Inputs<'a, 'v>,
        hints: &StructureOptions,
        options: &'a FitOptions<'v>,
        device: &'a DeviceOptions,
    ) -> Result<Self> {
        // A mixture weighs its members by their densities, which discriminative training neglects.
        let is_single = options.em.method == Method::Discriminative;
        let structure =
            hints.structure_for(if is_single { Usage::Discriminative } else { Usage::Generative });
        let (members, within) =
            if is_single { (Some(1), hints.repetitions) } else { (hints.repetitions, None) };
        let seed = random::scramble(hints.seed) ^ options.em.seed;
        Ok(Self {
            variables,
            table,
            validation: validation.as_ref(),
            hints: StructureOptions { structure, seed, repetitions: within.or(Some(1)), ..*hints },
            members,
            options,
            device,
            stats: ColumnStats::new(
                Some(table),
                Columns { variables, bins: &vec![None; variables.len()], pixels: &hints.pixels(variables) },
                &mut Team::default(),
            )?,
            pool: ThreadPool::new(device.threads)?,
            count: 0,
            work: 0.0,
            latest_work: 0.0,
            latest_seconds: 0.0,
        })
    }

    /// The rows that a trial holds out.
    fn held_out(&self) -> usize {
        match self.table.len() {
            _ if self.validation.is_some() => 0,
            rows @ ..SMALL_TABLE => rows / 5,
            rows => schedule::held_out_rows(rows),
        }
    }

    pub fn can_validate(&self) -> bool {
        self.validation.is_some() || self.held_out() > 0
    }

    pub fn trial(&mut self, hyperparameters: Hyperparameters, monitor: &mut Monitor) -> Result<Trial> {
        let held_out = self.held_out();
        let folds = if held_out > 0 { MIN_SCORED_ROWS.div_ceil(held_out).min(MAX_FOLDS) } else { 1 };
        let (mut scores, mut members) = (ScoreSum::default(), Vec::new());
        for fold in 0..folds {
            let split = HoldOut { rows: held_out, seed: self.hints.seed ^ random::scramble(fold as u64) };
            let Trained { mut trainer, sampler, _headroom } = self.train(hyperparameters, split, monitor)?;
            if monitor.is_running() || members.is_empty() {
                members.push(trainer.model()?);
            }
            if !monitor.is_running() {
                return Ok(Trial { hyperparameters, score: f64::NEG_INFINITY, members });
            }
            match self.validation {
                Some(all) => {
                    let rows: Vec<usize> =
                        (0..all.len()).step_by(all.len().div_ceil(schedule::MAX_HELD_OUT)).collect();
                    trainer.score(&all.with_rows(Rows::List(&rows)), &mut scores)?;
                }
                None => sampler.held_out(|rows| trainer.score(rows, &mut scores))?,
            }
        }
        Ok(Trial { hyperparameters, score: scores.mean_of_possible(), members })
    }

    /// A member that is trained on all the rows.
    pub fn member(&mut self, hyperparameters: Hyperparameters, monitor: &mut Monitor) -> Result<Model> {
        self.train(hyperparameters, HoldOut::default(), monitor)?.trainer.model()
    }

    fn train(
        &mut self,
        hyperparameters: Hyperparameters,
        split: HoldOut,
        monitor: &mut Monitor,
    ) -> Result<Trained<'a>> {
        let (began, seed) =
            (monitor.seconds(), random::key(self.hints.seed, Purpose::Members) ^ self.count as u64);
        self.count += 1;
        let until = began + STRUCTURE_TIME_FRACTION * monitor.seconds_left();
        let data = StructureData {
            table: self.table,
            bootstraps: true,
            may_go_on: &mut || monitor.may_prepare(until),
        };
        let structure = StructureOptions { seed, width: Some(hyperparameters.width), ..self.hints };
        let model =
            structure.make(self.variables, Some(data), &mut self.pool)?.with_bins(&self.stats.bins)?;

        // A member is a model of its own, whose size was not known when the call began.
        let _headroom = model.graph().probe_headroom()?;
        let members = self.members.unwrap_or(1) as usize;
        ensure!(
            members * model.num_parameters() <= MAX_PARAMETERS
                && members * model.graph().blocks.len() <= MAX_BLOCKS / 2,
            Structure,
            "{members} repetitions of width {} would be too large a model",
            hyperparameters.width
        );

        let (all, FitOptions { em, num_iter, batch, .. }) = (self.table.len(), self.options);
        let batch_rows = |rows: usize| match batch {
            BatchSize::Auto => BATCH_ROWS.min(rows.div_ceil(2)),
            BatchSize::Rows(_) | BatchSize::Fraction(_) => schedule::batch_rows(rows, *batch),
        };

        let sampler =
            Sampler::new(self.table, Shard::whole(all), split, batch_rows, seed, &mut Team::default())?;
        let Sampler { rows, batch_rows, .. } = sampler;
        let updates = num_iter.unwrap_or((EPOCHS * rows / batch_rows).clamp(MIN_UPDATES, MAX_UPDATES));
        // A new member has nothing to keep, and its structure has chosen its start.
        let em = EmOptions { seed, init: Init::Auto, ..*em };
        let mut trainer = Trainer::start(&model, &self.stats, &em, self.device, Team::default())?;
        trainer.require_targets(self.table)?;
        trainer.smooth_for_table(TableShare::new(&sampler, &self.stats), hyperparameters.smoothing);

        let mut control = MemberControl {
            schedule: Schedule::new(self.options, batch_rows == rows, trainer.coded_variables()),
            updates,
            began: monitor.seconds(),
            allowed_seconds: (UPDATE_TIME_FRACTION * monitor.seconds_left()).max(0.0),
            monitor,
        };
        update_loop::run(&mut trainer, &sampler, &mut control)?;
        let rows = (model.plan().cost * batch_rows) as f64;
        let per_update = if em.method == Method::Discriminative {
            // Two upward passes for every row, and both E steps for about half.
            5.0 * rows + (Adam::COST * model.num_parameters()) as f64
        } else {
            3.0 * rows
        };
        self.latest_work = per_update * updates as f64;
        (self.work, self.latest_seconds) = (self.work + self.latest_work, monitor.seconds() - began);
        Ok(Trained { trainer, sampler, _headroom })
    }
}

/// A member after its last update.
struct Trained<'a> {
    trainer: Trainer,
    sampler: Sampler<'a>,
    _headroom: Headroom,
}

/// Makes a fixed number of updates, or as many as fit the time.
struct MemberControl<'a, 'm> {
    schedule: Schedule,
    updates: usize,
    began: f64,
    allowed_seconds: f64,
    monitor: &'a mut Monitor<'m>,
}

impl LoopControl for MemberControl<'_, '_> {
    fn next_step(&mut self, updates: usize) -> Option<f64> {
        if updates == 0 || updates == self.updates {
            // Every member gets at least one update.
            return (updates == 0).then(|| self.schedule.step_after(0.0));
        }
        // Short of time, the step falls sooner, so that the member is still finished.
        let time_used = (self.monitor.seconds() - self.began) / self.allowed_seconds;
        if time_used >= 1.0 {
            self.monitor.stop(State::Time);
        }
        let done = (updates as f64 / (self.updates - 1) as f64).max(time_used);
        self.monitor.is_running().then(|| self.schedule.step_after(done))
    }

    fn after_update(&mut self, _: &mut Trainer, batch_log_likelihood: f64) -> Result<()> {
        if self.monitor.is_running() {
            self.monitor.updated(batch_log_likelihood);
        }
        Ok(())
    }
}
