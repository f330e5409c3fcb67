//! Structure, size and parameters in one call: an equal mixture of *members*, each trained on its own.
//!
//! The first members try widths and smoothings on validation rows. The rest repeat the best of those on
//! other bootstrapped structures, which gains more than any one member could with the same work.

mod member;
mod monitor;
mod search;

use self::member::MemberTrainer;
use self::monitor::Monitor;
use self::search::{Hyperparameters, Search};
use super::fit::{checked, take_stock};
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
/// The share of the work, or of `max_seconds`, after which no new recipe is tried.
const SEARCH_SHARE: f64 = 0.35;
/// No width is tried that would leave work for fewer.
const MIN_MEMBERS: f64 = 6.0;
const MAX_MEMBERS: usize = 32;
/// No member is added beyond this many parameters.
const MAX_MIXTURE_PARAMETERS: usize = 1 << 24;
/// The recipes whose members stay in the mixture. A poor member costs it little.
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
    let (table, validation) = checked(variables, &data, &options)?;
    take_stock(&table, validation.as_ref(), &mut Team::default())?;
    let mut workshop = MemberTrainer::new(variables, (&table, validation.as_ref()), hints, &options, device)?;

    let first = Hyperparameters::first(
        (0..table.len()).filter(|&row| table.weight(row) > 0.0).count(),
        hints,
        variables,
    );
    let mut search = Search::new(first, hints.width.is_none(), options.em.pseudocount.is_none());
    let mut trials: Vec<(f64, Hyperparameters, Vec<Model>)> = Vec::new();
    let mut budget = MIN_WORK;
    while let Some(hyperparameters) = search.next().filter(|_| workshop.can_validate()) {
        let (score, members) = workshop.trial(hyperparameters, &mut monitor)?;
        if trials.is_empty() {
            // Members differ more, and so gain more from each other, the more variables there are.
            let wanted = (2.0 * (variables.len() as f64).sqrt()).max(4.0);
            budget = (wanted * workshop.latest_work).clamp(MIN_WORK, MAX_WORK);
        }
        search.tell(score, budget / MIN_MEMBERS / workshop.latest_work);
        if monitor.is_running() || trials.is_empty() {
            trials.push((score, hyperparameters, members));
        }
        trials.sort_by(|a, b| b.0.total_cmp(&a.0));
        trials.truncate(KEPT_TRIALS);
        monitor.validated(trials[0].0);
        if workshop.work > SEARCH_SHARE * budget || !monitor.has_time(workshop.latest_seconds, SEARCH_SHARE) {
            break;
        }
    }

    let best = trials.first().map_or(first, |trial| trial.1);
    let mut members: Vec<Model> = trials.into_iter().flat_map(|trial| trial.2).collect();
    let mut added = 0;
    loop {
        let parameters: usize = members.iter().map(Model::num_parameters).sum();
        let is_enough = match workshop.members {
            Some(_) if options.em.method == Method::Discriminative => added > 0 || workshop.work >= budget,
            Some(count) => added >= count,
            None => {
                workshop.work >= budget
                    || members.len() >= MAX_MEMBERS
                    || parameters >= MAX_MIXTURE_PARAMETERS
            }
        };
        if !members.is_empty() && (is_enough || !monitor.is_running()) {
            break;
        }
        if !members.is_empty() && !monitor.has_time(workshop.latest_seconds, 1.0) {
            monitor.stop(State::Time);
            break;
        }
        let member = workshop.member(best, &mut monitor)?;
        if monitor.is_running() || members.is_empty() {
            members.insert(0, member);
        }
        added += 1;
    }
    members.truncate(workshop.members.map_or(MAX_MEMBERS, |count| count as usize));

    let model = Model::mixture(&members)?;
    monitor.finish();
    Ok(model)
}
