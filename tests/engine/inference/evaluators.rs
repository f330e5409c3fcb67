//! Answers do not depend on what an evaluator did before, nor on its threads and memory.

use blockspn::{DeviceOptions, Evaluator};

use super::cases::{any_column, rows_for};
use super::conditionals::{check_cell_conditionals, check_posteriors};
use super::moments::check_moments;
use super::mpe::check_mpe;
use super::ranges::Queries;
use crate::support::structures::any_model;
use crate::support::{Rng, check, for_random_cases, with_threads};

/// Holds every query that draws nothing to the reference, on random rows.
pub fn check_all(rng: &mut Rng, evaluator: &mut Evaluator) {
    let model = evaluator.model().clone();
    let data = rows_for(rng, &model);
    Queries::random(rng, &model).check(evaluator);
    check_mpe(evaluator, &data);
    check_moments(evaluator, &data);
    check_cell_conditionals(evaluator, &data);
    if let Some(column) = any_column(rng, &model, |variable| variable.num_values().is_some()) {
        check_posteriors(evaluator, &data, column);
    }
}

#[test]
fn an_evaluator_keeps_nothing_of_its_last_model() {
    for_random_cases(4, |rng| {
        let mut evaluator = Evaluator::new(&any_model(rng), &with_threads(3)).unwrap();
        for _ in 0..3 {
            check_all(rng, &mut evaluator);
            evaluator.set_model(&any_model(rng)).unwrap();
        }
    });
}

#[test]
fn little_memory_gives_the_same_answers() {
    for_random_cases(6, |rng| {
        let model = any_model(rng);
        let rows = rows_for(rng, &model);
        let tight = check::tightest_device(|device| {
            Evaluator::new(&model, device)?.moments(&rows, &mut rows.clone(), None)
        });
        // Other queries have longer answers, or longer rows.
        let device = DeviceOptions { memory_limit: tight.memory_limit.map(|limit| 2 * limit), ..tight };
        check_all(rng, &mut Evaluator::new(&model, &device).unwrap());
    });
}
