//! What each query makes of a cell outside its variable's domain.

use blockspn::{ErrorKind, Evaluator, OutOfDomain};
use ndarray::array;

use super::ask::{self, Table};
use super::cases::{agreeing_columns, all_close, bits};
use crate::support::reference::LOG_ZERO;
use crate::support::{MISSING, check, evaluator, models};

/// For each of [`models::EVERY_FAMILY`].
const OUT_OF_DOMAIN: [f64; 5] = [3.0, 0.5, -1.0, 1e10, f64::INFINITY];

fn with_policy(model: &blockspn::Model, policy: OutOfDomain) -> Evaluator {
    let mut evaluator = evaluator(model);
    evaluator.set_out_of_domain(policy);
    evaluator
}

#[test]
fn by_default_the_cell_is_named_and_nothing_is_written() {
    let mut evaluator = evaluator(&models::small_trees(&models::EVERY_FAMILY));
    for (column, cell) in OUT_OF_DOMAIN.into_iter().enumerate() {
        let (valid, mut data, mut out) = (Table::ones((3, 5)), Table::ones((3, 5)), Table::zeros((3, 5)));
        data[(2, column)] = cell;
        let (asked, values) = if column == 0 { (1, 4) } else { (0, 3) };
        for (result, words) in [
            (evaluator.log_conditional(&data, &valid, &mut [0.0; 3]), "query"),
            (evaluator.log_conditional(&valid, &data, &mut [0.0; 3]), "given"),
            (evaluator.posterior(&data, asked, out.slice_mut(ndarray::s![.., ..values])), "is not"),
            (evaluator.moments(&data, &mut out, None), "is not"),
            (evaluator.cell_log_conditionals(&data, &mut out), "is not"),
            (evaluator.mpe(&data, &mut out), "is not"),
            (evaluator.sample(Some((&data).into()), 0, 0, &mut out), "is not"),
        ] {
            let error = check::refused(result, ErrorKind::Data, &[words]);
            assert_eq!((error.row(), error.column()), (Some(2), Some(column)));
        }
        assert_eq!(out, Table::zeros((3, 5)));
    }
}

#[test]
fn a_cell_that_counts_as_missing_gives_the_answers_of_one() {
    let model = models::small_trees(&models::EVERY_FAMILY);
    let rows =
        |cells: [f64; 5]| Table::from_shape_fn((6, 5), |(row, c)| if row == c { cells[c] } else { 1.0 });
    let answers = |mut evaluator: Evaluator, data: Table| {
        let (evaluator, nothing) = (&mut evaluator, Table::from_elem(data.dim(), MISSING));
        let (means, variances) = ask::moments(evaluator, &data);
        let tables = [
            ask::posterior(evaluator, &data, 1),
            ask::cell_conditionals(evaluator, &data),
            ask::mpe(evaluator, &data),
            ask::samples(evaluator, Some(&data), 0, 6),
        ];
        let mut all = evaluator.log_likelihood(&data).unwrap();
        all.extend(ask::conditional(evaluator, &data, &nothing));
        all.extend(ask::conditional(evaluator, &Table::ones(data.dim()), &data));
        all.extend(tables.into_iter().chain([means, variances]).flatten());
        all
    };
    let expected = answers(evaluator(&model), rows([MISSING; 5]));
    all_close(&answers(with_policy(&model, OutOfDomain::Missing), rows(OUT_OF_DOMAIN)), &expected);
}

#[test]
fn a_cell_that_counts_as_impossible_spoils_only_its_row() {
    let (evaluator, nan) = (&mut with_policy(&agreeing_columns(), OutOfDomain::Impossible), f64::NAN);
    let data = array![[7.0, 1.0, MISSING], [1.0, 1.0, MISSING], [7.0, -1.0, 0.0], [0.0, 1.0, 0.5]];
    let nothing = Table::from_elem(data.dim(), MISSING);
    let logs = [LOG_ZERO, 0.4f64.ln(), LOG_ZERO, LOG_ZERO];
    all_close(&evaluator.log_likelihood(&data).unwrap(), &logs);
    all_close(&ask::conditional(evaluator, &data, &nothing), &logs);
    all_close(&ask::conditional(evaluator, &nothing, &data), &[nan, 0.0, nan, nan]);
    all_close(ask::posterior(evaluator, &data, 2).column(1), &[nan, 0.8, nan, nan]);
    // A cell is to blame only where the rest of its row is possible.
    let blamed = [[LOG_ZERO, nan, nan], [0.0, 0.0, nan], [nan; 3], [nan; 3]];
    all_close(&ask::cell_conditionals(evaluator, &data), blamed.as_flattened());

    let (means, variances) = ask::moments(evaluator, &data);
    all_close(&variances, [[0.0, 0.0, nan], [0.0, 0.0, 0.16], [0.0; 3], [0.0; 3]].as_flattened());
    for mut completed in [means, ask::mpe(evaluator, &data), ask::samples(evaluator, Some(&data), 0, 4)] {
        assert!((0.0..=1.0).contains(&std::mem::replace(&mut completed[(1, 2)], MISSING)));
        assert_eq!(bits(&completed), bits(&data));
    }
}

#[test]
fn a_posterior_ignores_its_own_cell_under_every_policy() {
    for policy in [OutOfDomain::Error, OutOfDomain::Missing, OutOfDomain::Impossible] {
        let data = array![[1.0, 1.0, -1.0], [1.0, 1.0, 0.0], [1.0, 1.0, f64::INFINITY]];
        all_close(
            ask::posterior(&mut with_policy(&agreeing_columns(), policy), &data, 2).column(1),
            &[0.8; 3],
        );
    }
}
