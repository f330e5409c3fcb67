//! Structure, size and parameters in one call: an equal mixture of *members*, each trained on its own.
//!
//! The first members try widths and smoothings on validation rows. The rest repeat the best of those on
//! other bootstrapped structures, which gains more than any one member could with the same work.

mod member;
mod monitor;
mod search;
mod table;

pub use self::table::learn_table;

use self::member::{MemberTrainer, Trial};
use self::monitor::Monitor;
use self::search::{Hyperparameters, Search};
use super::inputs::Inputs;
use super::{FitOptions, State};
use crate::backend::DeviceOptions;
use crate::base::error::{Result, ensure};
use crate::base::team::Team;
use crate::data::Data;
use crate::leaf::Variable;
use crate::model::Model;
use crate::optim::Method;
use crate::structure::StructureOptions;

/// The work to spend, in the operations of [`Plan::cost`](crate::plan::Plan): on two cores, from about a
/// second to two minutes. Work, unlike time, gives the same model on every run.
const MIN_WORK: f64 = 3e10;
const MAX_WORK: f64 = 4e12;
/// The fraction of the work, or of `max_seconds`, after which no new setting is tried.
const SEARCH_FRACTION: f64 = 0.35;
/// No width is tried that would leave work for fewer.
const MIN_MEMBERS: f64 = 6.0;
const MAX_MEMBERS: usize = 32;
/// No member is added beyond this many parameters.
const MAX_MIXTURE_PARAMETERS: usize = 1 << 24;
/// The trials whose members stay in the mixture. A poor member costs it little.
const KEPT_TRIALS: usize = 3;

/// Chooses a structure for the data and trains it. `hints` fixes what the caller knows, where `repetitions` is
/// the number of members. Of the options, `num_iter` counts each member's updates, and `team` must be the default.
///
/// Without `max_seconds`, the same seed, data and thread count give the same bits on the CPU.
pub fn learn<'a>(
    variables: &[Variable],
    data: impl Into<Data<'a>>,
    hints: &StructureOptions,
    mut options: FitOptions,
    device: &DeviceOptions,
) -> Result<Model> {
    let mut monitor = Monitor::new(options.progress.take(), options.max_seconds);
    ensure!(options.team.is_alone(), Argument, "allreduce is set, but a structure is learned by one worker");
    ensure!(hints.repetitions != Some(0), Argument, "repetitions must be at least 1");
    let is_class = |&column: &u32| {
        options.em.method == Method::Discriminative
            && variables.get(column as usize).is_some_and(|target| target.num_values().is_some())
    };
    let hints = &StructureOptions {
        class_column: hints.class_column.or(options.em.target_column.filter(is_class)),
        ..*hints
    };
    let data = data.into();
    let variables = &hints.variables(variables, Some(data))?;
    let inputs = Inputs::new(variables, &data, &options)?;
    inputs.count(&mut Team::default())?;
    let table = &inputs.table;
    let mut member_trainer = MemberTrainer::new(variables, &inputs, hints, &options, device)?;

    let first = Hyperparameters::first(
        (0..table.len()).filter(|&row| table.weight(row) > 0.0).count(),
        hints,
        variables,
    );
    let mut search = Search::new(first, hints.width.is_none(), options.em.pseudocount.is_none());
    let mut trials: Vec<Trial> = Vec::new();
    let mut budget = MIN_WORK;
    while let Some(hyperparameters) = search.next().filter(|_| member_trainer.can_validate()) {
        let trial = member_trainer.trial(hyperparameters, &mut monitor)?;
        if trials.is_empty() {
            // Members differ more, and so gain more from each other, the more variables there are.
            let wanted = (2.0 * (variables.len() as f64).sqrt()).max(4.0);
            budget = (wanted * member_trainer.latest_work).clamp(MIN_WORK, MAX_WORK);
        }
        search.record(trial.score, budget / MIN_MEMBERS / member_trainer.latest_work);
        if monitor.is_running() || trials.is_empty() {
            trials.push(trial);
        }
        trials.sort_by(|a, b| b.score.total_cmp(&a.score));
        trials.truncate(KEPT_TRIALS);
        monitor.validated(trials[0].score);
        if member_trainer.work > SEARCH_FRACTION * budget
            || !monitor.has_time(member_trainer.latest_seconds, SEARCH_FRACTION)
        {
            break;
        }
    }

    let best = trials.first().map_or(first, |trial| trial.hyperparameters);
    let mut members: Vec<Model> = trials.into_iter().flat_map(|trial| trial.members).collect();
    let mut added = 0;
    loop {
        let parameters: usize = members.iter().map(Model::num_parameters).sum();
        let is_enough = match member_trainer.members {
            Some(_) if options.em.method == Method::Discriminative => {
                added > 0 || member_trainer.work >= budget
            }
            Some(count) => added >= count,
            None => {
                member_trainer.work >= budget
                    || members.len() >= MAX_MEMBERS
                    || parameters >= MAX_MIXTURE_PARAMETERS
            }
        };
        if !members.is_empty() && (is_enough || !monitor.is_running()) {
            break;
        }
        if !members.is_empty() && !monitor.has_time(member_trainer.latest_seconds, 1.0) {
            monitor.stop(State::Time);
            break;
        }
        let member = member_trainer.member(best, &mut monitor)?;
        if monitor.is_running() || members.is_empty() {
            members.insert(0, member);
        }
        added += 1;
    }
    members.truncate(member_trainer.members.map_or(MAX_MEMBERS, |count| count as usize));

    let model = Model::mixture(&members)?;
    monitor.finish();
    Ok(model)
}
