//! Making and training one member.

use super::monitor::Monitor;
use super::search::Hyperparameters;
use crate::backend::DeviceOptions;
use crate::base::error::{Result, ensure};
use crate::base::limits::{MAX_BLOCKS, MAX_PARAMETERS};
use crate::base::random::{self, Purpose};
use crate::base::team::{Shard, Team};
use crate::base::threads::ThreadPool;
use crate::data::{Batch, Rows};
use crate::engine::ScoreSum;
use crate::leaf::Variable;
use crate::model::Model;
use crate::optim::{Adam, Method};
use crate::structure::{Structure, StructureData, StructureOptions};
use crate::train::column_stats::ColumnStats;
use crate::train::sampler::Sampler;
use crate::train::schedule::{self, Schedule};
use crate::train::{BatchSize, EmOptions, FitOptions, Init, State, Trainer};

/// A member's training: so many epochs, within these bounds on its updates.
const EPOCHS: usize = 10;
const UPDATES: (usize, usize) = (60, 2000);
const BATCH_ROWS: usize = 256;
/// A recipe is tried on several splits of a small table, until so many rows have scored it.
const MIN_SCORED_ROWS: usize = 150;
const MAX_FOLDS: usize = 4;
/// Below this many rows, a trial holds out a fifth.
const SMALL_TABLE: usize = 50;
/// The shares of the remaining time that a member's structure, and then its updates, may take.
const TIME_SHARES: (f64, f64) = (0.3, 0.9);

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
        (table, validation): (&'a Batch<'a>, Option<&'a Batch<'v>>),
        hints: &StructureOptions,
        options: &'a FitOptions<'v>,
        device: &'a DeviceOptions,
    ) -> Result<Self> {
        // A mixture weighs its members by their densities, which discriminative training neglects.
        let is_single = options.em.method == Method::Discriminative;
        let structure = match hints.structure {
            // A graph would take twice as long, in what is already the slowest method.
            Structure::Auto if hints.depth.is_none() && hints.image.is_some() && is_single => {
                Structure::QuadTree
            }
            Structure::Auto if hints.depth.is_none() && hints.image.is_some() => Structure::QuadGraph,
            Structure::Auto if hints.depth.is_none() => Structure::HiddenChowLiu,
            chosen => chosen,
        };
        let (members, within) =
            if is_single { (Some(1), hints.repetitions) } else { (hints.repetitions, None) };
        let seed = random::scramble(hints.seed) ^ options.em.seed;
        Ok(Self {
            variables,
            table,
            validation,
            hints: StructureOptions { structure, seed, repetitions: within.or(Some(1)), ..*hints },
            members,
            options,
            device,
            stats: ColumnStats::new(Some(table), variables, &mut Team::default())?,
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

    /// A recipe's validation score, and the members that earned it.
    pub fn trial(
        &mut self,
        hyperparameters: Hyperparameters,
        monitor: &mut Monitor,
    ) -> Result<(f64, Vec<Model>)> {
        let held_out = self.held_out();
        let folds = if held_out > 0 { MIN_SCORED_ROWS.div_ceil(held_out).min(MAX_FOLDS) } else { 1 };
        let (mut totals, mut members) = (ScoreSum::default(), Vec::new());
        for fold in 0..folds {
            let split = (held_out, self.hints.seed ^ random::scramble(fold as u64));
            let (mut trainer, sampler) = self.train(hyperparameters, split, monitor)?;
            if monitor.is_running() || members.is_empty() {
                members.push(trainer.model()?);
            }
            if !monitor.is_running() {
                return Ok((f64::NEG_INFINITY, members));
            }
            match self.validation {
                Some(all) => {
                    let rows: Vec<usize> =
                        (0..all.len()).step_by(all.len().div_ceil(schedule::MAX_HELD_OUT)).collect();
                    trainer.score(&all.with_rows(Rows::List(&rows)), &mut totals)?;
                }
                None => sampler.held_out(|rows| trainer.score(rows, &mut totals))?,
            }
        }
        Ok((totals.mean_of_possible(), members))
    }

    /// A member that is trained on all the rows.
    pub fn member(&mut self, hyperparameters: Hyperparameters, monitor: &mut Monitor) -> Result<Model> {
        self.train(hyperparameters, (0, 0), monitor)?.0.model()
    }

    fn train(
        &mut self,
        hyperparameters: Hyperparameters,
        split: (usize, u64),
        monitor: &mut Monitor,
    ) -> Result<(Trainer, Sampler<'a>)> {
        let (began, seed) =
            (monitor.seconds(), random::key(self.hints.seed, Purpose::Members) ^ self.count as u64);
        self.count += 1;
        let until = began + TIME_SHARES.0 * monitor.seconds_left();
        let data_for_structure = StructureData {
            table: self.table,
            bootstraps: true,
            may_go_on: &mut || monitor.may_prepare(until),
        };
        let structure = StructureOptions { seed, width: Some(hyperparameters.width), ..self.hints };
        let model = structure.make(self.variables, Some(data_for_structure), &mut self.pool)?;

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
            given => schedule::batch_rows(rows, *given),
        };
        let table = (self.table, Shard { own: 0..all, total: all });
        let sampler = Sampler::new(table, split, batch_rows, seed, &mut Team::default())?;
        let Sampler { rows, batch_rows, .. } = sampler;
        let updates = num_iter.unwrap_or((EPOCHS * rows / batch_rows).clamp(UPDATES.0, UPDATES.1));
        // A new member has nothing to keep, and its structure has chosen its start.
        let em = EmOptions { seed, init: Init::Auto, ..*em };
        let mut trainer = Trainer::start(&model, &self.stats, &em, self.device, Team::default())?;
        trainer.require_targets(self.table)?;
        trainer.choose_pseudocount(hyperparameters.smoothing * batch_rows as f64 / rows as f64);

        let schedule = Schedule::new(self.options, batch_rows == rows, self.variables);
        let (ready, allowed) = (monitor.seconds(), TIME_SHARES.1 * monitor.seconds_left());
        for iteration in 0..updates {
            // Short of time, the step falls sooner, so that the member is still finished.
            let lateness = if iteration > 0 { (monitor.seconds() - ready) / allowed.max(0.0) } else { 0.0 };
            if lateness >= 1.0 {
                monitor.stop(State::Time);
            }
            if !monitor.is_running() && iteration > 0 {
                break;
            }
            let totals = trainer.sum_over_workers(Trainer::add, |visit| sampler.batch(iteration, visit))?;
            let done = (iteration as f64 / (updates - 1).max(1) as f64).max(lateness);
            trainer.step(schedule.step_after(done))?;
            if monitor.is_running() {
                monitor.updated(totals.mean());
            }
        }
        let rows = (model.plan().cost * batch_rows) as f64;
        let per_update = match em.method {
            // Two upward passes for every row, and both E steps for about half.
            Method::Discriminative => 5.0 * rows + (Adam::COST * model.num_parameters()) as f64,
            _ => 3.0 * rows,
        };
        self.latest_work = per_update * updates as f64;
        (self.work, self.latest_seconds) = (self.work + self.latest_work, monitor.seconds() - began);
        Ok((trainer, sampler))
    }
}
