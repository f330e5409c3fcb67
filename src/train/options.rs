//! What users choose about training, and what they are told of it.

use std::ops::ControlFlow;

use crate::base::error::{Result, ensure};
use crate::base::limits::MAX_ROW_WEIGHT;
use crate::base::team::{Checksum, Team};
use crate::data::Data;
use crate::model::Model;
use crate::optim::Method;

/// Where training starts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Init {
    /// Parameters that were set or trained are kept. Other parametric leaves start from the data.
    #[default]
    Auto,
    /// From the model's parameters as they are.
    Keep,
    /// From new random parameters, and parametric leaves from the data. Zero weights stay.
    Random,
}

/// How many rows each update sees.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum BatchSize {
    /// Chosen from the number of rows.
    #[default]
    Auto,
    /// So many, or all if there are fewer.
    Rows(usize),
    /// A fraction of the rows, in (0, 1].
    Fraction(f64),
}

/// The options that [`fit`](crate::fit) and a [`Trainer`](crate::Trainer) share.
#[derive(Clone, Copy, Debug, Default)]
pub struct EmOptions {
    /// Decides the start, the batches and the rows held out.
    pub seed: u64,
    /// The update rule.
    pub method: Method,
    /// Where training starts.
    pub init: Init,
    /// Rows of smoothing per node and update. `None` is chosen from the data.
    pub pseudocount: Option<f64>,
    /// What the discriminative method predicts. `None` is the column of the model's class root.
    pub target_column: Option<u32>,
    /// The chance, in [0, 1), that the discriminative method marginalises each other cell. `None` is 0.2.
    pub dropout: Option<f64>,
}

/// Is told of training's progress, and may break to stop it.
pub type ProgressFn<'a> = dyn FnMut(&Progress) -> ControlFlow<()> + 'a;

/// How [`fit`](crate::fit) trains. `None` leaves a choice to the library.
#[derive(Default)]
pub struct FitOptions<'a> {
    /// The start, the rule and the smoothing.
    pub em: EmOptions,
    /// How many updates to make. `None` goes on until the validation likelihood stops rising.
    pub num_iter: Option<usize>,
    /// How many rows each update sees.
    pub batch: BatchSize,
    /// In (0, 1]. `None` is a falling schedule, or 1 for a full batch.
    pub step_size: Option<f64>,
    /// Stops training after the update that passes this time.
    pub max_seconds: Option<f64>,
    /// How many times each row counts.
    pub row_weights: Option<&'a [f64]>,
    /// Rows by which the best model is picked. If `None`, they are held out when `num_iter` is `None`.
    pub validation: Option<Data<'a>>,
    /// Called after every update and once at the end. Breaking stops training, which still succeeds.
    pub progress: Option<&'a mut ProgressFn<'a>>,
    /// The workers to train with. Each passes the same model and options, and its own rows and validation rows.
    pub team: Team,
}

/// Whether training goes on, or why it stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// More updates may follow.
    Running,
    /// All requested updates were made.
    Iterations,
    /// The validation likelihood stopped rising.
    Converged,
    /// The time ran out.
    Time,
    /// The progress callback asked to stop.
    Cancelled,
}

/// A report on training. Log-likelihoods are weighted means per row; in discriminative training, of the target
/// given the other cells.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// Updates made so far.
    pub iteration: usize,
    /// Updates requested, if their number is fixed.
    pub num_iter: Option<usize>,
    /// The update whose model is the best by validation; the latest if there is no validation.
    pub best_iteration: usize,
    /// Of the latest batch, before its update.
    pub batch_log_likelihood: f64,
    /// The latest measurement; in the last report, that of the model returned. In `learn`, the best trial's.
    pub validation_log_likelihood: Option<f64>,
    /// Since the call began.
    pub seconds: f64,
    /// `Running`, except in the last report.
    pub state: State,
}

impl Progress {
    pub(super) fn start(num_iter: Option<usize>) -> Self {
        Self {
            iteration: 0,
            num_iter,
            best_iteration: 0,
            batch_log_likelihood: 0.0,
            validation_log_likelihood: None,
            seconds: 0.0,
            state: State::Running,
        }
    }
}

impl EmOptions {
    pub(super) fn check(&self) -> Result<()> {
        let pseudocount = self.pseudocount.unwrap_or(0.0);
        let is_in_range = (0.0..=MAX_ROW_WEIGHT).contains(&pseudocount);
        ensure!(is_in_range, Argument, "pseudocount is {pseudocount:?}, not from 0 to {MAX_ROW_WEIGHT:e}");
        let dropout = self.dropout.unwrap_or(0.0);
        ensure!((0.0..1.0).contains(&dropout), Argument, "dropout is {dropout:?}, not in [0, 1)");
        Ok(())
    }
}

impl FitOptions<'_> {
    pub(super) fn check(&self) -> Result<()> {
        ensure!(self.num_iter != Some(0), Argument, "num_iter must be at least 1");
        match self.batch {
            BatchSize::Auto => {}
            BatchSize::Rows(rows) => {
                ensure!(rows > 0, Argument, "batch_size must be at least 1");
            }
            BatchSize::Fraction(fraction) => check_fraction("batch_fraction", fraction)?,
        }
        let seconds = self.max_seconds.unwrap_or(f64::INFINITY);
        ensure!(seconds > 0.0, Argument, "max_seconds is {seconds:?}, not a positive number");
        check_fraction("step_size", self.step_size.unwrap_or(1.0))?;
        self.em.check()
    }
}

pub(super) fn check_fraction(name: &str, value: f64) -> Result<()> {
    ensure!(value > 0.0 && value <= 1.0, Argument, "{name} is {value:?}, not in (0, 1]");
    Ok(())
}

/// What workers must have in common.
pub(super) fn checksums(model: &Model, options: impl std::fmt::Debug) -> Result<Vec<Checksum>> {
    Ok(vec![
        Checksum { name: "model", value: model.checksum()? },
        Checksum { name: "options", value: crc32fast::hash(format!("{options:?}").as_bytes()) },
    ])
}
