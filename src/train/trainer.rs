//! EM, one step at a time.

use super::discriminative::ConditionalObjective;
use super::options::{check_fraction, checksums};
use super::sampler::Sampler;
use super::start::column_stats::{self, ColumnStats, Columns};
use super::start::init::{self, Started};
use super::start::other_labels::UnseenOthers;
use super::start::unsettled::Unsettled;
use super::{EmOptions, schedule};
use crate::backend::DeviceOptions;
use crate::base::error::{Result, ensure};
use crate::base::team::Team;
use crate::data::{Batch, Data};
use crate::engine::{Engine, ScoreSum};
use crate::leaf::Variable;
use crate::model::{Definition, Model};
use crate::optim::{Adam, BELL_ROWS, Method, UpdateRule};

/// The pseudocount that a trainer chooses, in rows of average weight. It cannot know how much data is
/// to come, so this is only enough to keep unseen values possible.
const STREAMING_PSEUDOCOUNT: f64 = 0.01;
/// A conditional likelihood's gradient is far smaller than the flows, and that much smoothing would outweigh it.
const DISCRIMINATIVE_PSEUDOCOUNT: f64 = 0.001;

/// EM driven by the caller, for data that streams or does not fit in memory: any number of
/// [`accumulate`](Self::accumulate) calls, then one [`update`](Self::update).
pub struct Trainer {
    engine: Engine,
    definition: Definition,
    pub(super) team: Team,
    method: Method,
    /// For the discriminative method alone.
    discriminator: Option<Discriminator>,
    pseudocount: Option<f64>,
    /// What stands in for a `pseudocount` of `None`, in rows of average weight.
    chosen_pseudocount: f64,
    /// The [`UpdateRule::sparsity`] that goes with it.
    sparsity: f64,
    /// Of the whole table, if the trainer has been told of it.
    table: Option<TableShare>,
    unsettled: Unsettled,
    pub(super) unseen_others: UnseenOthers,
    seed: u64,
    /// The rows since the last update.
    seen: SeenRows,
}

struct Discriminator {
    objective: ConditionalObjective,
    adam: Adam,
}

/// How one update's batch stands to a whole table.
#[derive(Clone, Copy)]
pub(super) struct TableShare {
    /// Of the table's rows.
    fraction: f64,
    /// The weight that counts as one row.
    unit_weight: f64,
}

impl TableShare {
    pub fn new(sampler: &Sampler, stats: &ColumnStats) -> Self {
        Self { fraction: sampler.batch_rows as f64 / sampler.rows as f64, unit_weight: stats.unit_weight }
    }
}

/// Of the rows that are possible and have weight.
#[derive(Clone, Copy, Default)]
struct SeenRows {
    weight: f64,
    count: f64,
}

impl Trainer {
    /// `sample` is typical rows. It is needed only where histogram or Gaussian leaves are to start from the data.
    pub fn new(
        model: &Model,
        sample: Option<Data>,
        options: &EmOptions,
        device: &DeviceOptions,
    ) -> Result<Self> {
        Self::with_team(model, sample, options, device, Team::default())
    }

    /// One of several workers' trainers. All pass the same model and options, and any may bring a sample.
    /// They wait for each other here and in [`update`](Self::update), and either fails for all or for none.
    pub fn with_team(
        model: &Model,
        sample: Option<Data>,
        options: &EmOptions,
        device: &DeviceOptions,
        mut team: Team,
    ) -> Result<Self> {
        let sample = options.check().and_then(|()| {
            let checked = sample
                .filter(|rows| rows.rows() > 0)
                .map(|rows| Batch::checked(rows, None, model.variables()));
            checked.transpose().map_err(|error| model.definition().name_in(error).within("sample"))
        });
        let sample = team.handshake(sample, || checksums(model, options))?;
        let _headroom = team.agree(model.graph().probe_headroom())?;
        let stats = ColumnStats::new(sample.as_ref(), Columns::of(model.definition()), &mut team)?;
        Self::start(model, &stats, options, device, team)
    }

    /// For a team that has made its handshake.
    pub(super) fn start(
        model: &Model,
        stats: &ColumnStats,
        options: &EmOptions,
        device: &DeviceOptions,
        mut team: Team,
    ) -> Result<Self> {
        let started = init::start(model, stats, options);
        let (rank, Started { model, is_unseen }) = (team.rank(), &team.agree(started)?);
        let discriminator = || {
            Ok(Discriminator {
                objective: ConditionalObjective::new(model.circuit(), options, rank)?,
                adam: Adam::new(model.graph())?,
            })
        };
        let discriminator =
            team.agree((options.method == Method::Discriminative).then(discriminator).transpose())?;
        let engine = team.agree(Engine::new(model, device))?;
        let chosen_pseudocount =
            if discriminator.is_some() { DISCRIMINATIVE_PSEUDOCOUNT } else { STREAMING_PSEUDOCOUNT };
        Ok(Self {
            engine,
            definition: model.definition().clone(),
            team,
            method: options.method,
            discriminator,
            pseudocount: options.pseudocount,
            chosen_pseudocount,
            sparsity: 1.0,
            table: None,
            unsettled: Unsettled::new(model.definition(), |column| is_unseen[column]),
            unseen_others: UnseenOthers::before_training(model),
            seed: options.seed,
            seen: SeenRows::default(),
        })
    }

    /// The E step. Returns the rows' weighted mean log-likelihood, or 0 if they have no weight. A refused
    /// batch leaves the statistics as they were. A row that the model finds impossible adds nothing to
    /// them, and makes the mean `-inf`. The discriminative method passes over rows without a target.
    pub fn accumulate<'a>(&mut self, data: impl Into<Data<'a>>, row_weights: Option<&[f64]>) -> Result<f64> {
        let data = data.into();
        let batch = Batch::checked(data.reborrow(), row_weights, &self.definition.circuit.variables);
        let batch = batch.map_err(|error| self.definition.name_in(error))?;
        let _headroom = self.definition.circuit.graph.probe_headroom()?;
        let mut scores = ScoreSum::default();
        self.unsettled.note(&batch)?;
        self.add(&batch, &mut scores)?;
        self.unseen_others.note(&batch);
        Ok(scores.mean())
    }

    /// The M step, with a step size in (0, 1]. It clears the statistics; without any, it does nothing.
    pub fn update(&mut self, step_size: f64) -> Result<()> {
        let checked = check_fraction("step_size", step_size)
            .and_then(|()| self.definition.circuit.graph.probe_headroom());
        let _headroom = self.team.agree(checked)?;
        self.team.require_equal("step_size", step_size)?;
        self.unseen_others.agree(&mut self.team)?;
        self.step(step_size)?;
        if let Some(stats) = self.unsettled.measure(&self.definition, &mut self.team)? {
            let settled = self.settle(&stats);
            self.team.agree(settled).inspect_err(|error| self.team.poison(error))?;
        }
        Ok(())
    }

    /// Goes on with a model in which the columns that have shown a second value start again.
    fn settle(&mut self, stats: &ColumnStats) -> Result<()> {
        let model = self.model().and_then(|model| self.unsettled.settle(&model, stats, self.seed))?;
        let adam = self.discriminator.is_some().then(|| Adam::new(model.graph())).transpose()?;
        self.engine.load(&model)?;
        if let (Some(discriminator), Some(adam)) = (&mut self.discriminator, adam) {
            discriminator.adam = adam;
        }
        self.definition = model.definition().clone();
        Ok(())
    }

    /// The model as the last update left it. Later updates do not change it.
    pub fn model(&mut self) -> Result<Model> {
        self.unseen_others
            .make_rare(self.definition.clone().with(self.engine.model()?.flat_parameters().clone()))
    }

    /// Spreads a whole table's smoothing over its batches. `pseudocount` is per node and epoch, suits binary variables,
    /// and is used unless the caller has set one.
    pub(super) fn smooth_for_table(&mut self, table: TableShare, pseudocount: f64) {
        (self.table, self.chosen_pseudocount) = (Some(table), pseudocount * table.fraction);
        if self.pseudocount.is_none() && self.discriminator.is_none() {
            self.sparsity = schedule::sparsity(&self.definition.circuit.variables);
        }
    }

    /// The variables, with histograms as categorical ones over their codes.
    pub(super) fn coded_variables(&self) -> &[Variable] {
        &self.definition.circuit.coded_variables
    }

    pub(super) fn agreed_model(&mut self) -> Result<Model> {
        let model = self.model();
        self.team.agree(model)
    }

    pub(super) fn step(&mut self, step: f64) -> Result<()> {
        let mut seen = [self.seen.weight, self.seen.count];
        self.team.sum(&mut seen)?;
        let [weight, rows] = seen;
        if weight == 0.0 {
            return Ok(());
        }
        // A stream's table is the rows that a model remembers, which are those of `1 / step` batches.
        let row_weight = self.table.map_or(step * column_stats::unit_weight(weight, rows), |table| {
            table.fraction * table.unit_weight
        });
        let rule = UpdateRule {
            method: self.method,
            step,
            pseudocount: self.pseudocount.unwrap_or(self.chosen_pseudocount * weight / rows),
            is_pseudocount_chosen: self.pseudocount.is_none(),
            sparsity: self.sparsity,
            rows: weight,
            bell_weight: BELL_ROWS * row_weight,
            profiles: &self.definition.profiles,
            bins: &self.definition.circuit.bins,
        };
        let (engine, team) = (&mut self.engine, &mut self.team);
        let updated = match &mut self.discriminator {
            Some(Discriminator { adam, .. }) => engine.adam_step(adam, &rule, team),
            None => engine.em_step(&rule, team),
        };
        if let (Err(error), false) = (&updated, team.is_alone()) {
            // The statistics are gone after a failure, and the workers' parameters may differ.
            team.poison(error);
        }
        updated?;
        if self.definition.drawn.contains(&true) {
            self.definition.drawn = vec![false; self.definition.drawn.len()].into();
        }
        self.seen = SeenRows::default();
        Ok(())
    }

    /// The E step over checked rows.
    pub(super) fn add(&mut self, batch: &Batch, scores: &mut ScoreSum) -> Result<()> {
        let before = *scores;
        match &mut self.discriminator {
            Some(Discriminator { objective, .. }) => objective.accumulate(&mut self.engine, batch, scores)?,
            None if self.method == Method::HardEm => self.engine.accumulate_hard(batch, scores)?,
            None => self.engine.accumulate(batch, scores)?,
        }
        self.seen.weight += scores.weight - before.weight;
        self.seen.count += (scores.rows - before.rows) as f64;
        Ok(())
    }

    /// The scores of all workers over the batches that `for_each_batch` gives to a pass.
    pub(super) fn sum_over_workers(
        &mut self,
        pass: fn(&mut Self, &Batch, &mut ScoreSum) -> Result<()>,
        for_each_batch: impl FnOnce(&mut dyn FnMut(&Batch) -> Result<()>) -> Result<()>,
    ) -> Result<ScoreSum> {
        let mut scores = ScoreSum::default();
        let outcome = for_each_batch(&mut |batch| pass(self, batch, &mut scores));
        self.team.agree(outcome)?;
        scores.summed_over(&mut self.team)
    }

    pub(super) fn score(&mut self, batch: &Batch, scores: &mut ScoreSum) -> Result<()> {
        match &mut self.discriminator {
            Some(Discriminator { objective, .. }) => objective.score(&mut self.engine, batch, scores),
            None => self.engine.score(batch, scores),
        }
    }

    /// Refuses rows from which the discriminative method could learn nothing.
    pub(super) fn require_targets(&mut self, table: &Batch) -> Result<()> {
        let Some(Discriminator { objective: ConditionalObjective { target, .. }, .. }) = self.discriminator
        else {
            return Ok(());
        };
        let has_target = |row| table.weight(row) > 0.0 && !table.data.cell(row, target).is_nan();
        let [has_any] = self.team.any([(0..table.len()).any(has_target)])?;
        let target = self.definition.column_title(target);
        ensure!(has_any, Data, "target_column: {target} is missing in every row that has weight");
        Ok(())
    }
}
