//! Queries on long and wide circuits, and on more rows than go through in one piece.

use blockspn::{ErrorKind, Evaluator, OutOfDomain, Product, Variable};
use ndarray::array;

use crate::inference::ask::{self, Table};
use crate::inference::cases::{FAR, close};
use crate::inference::evaluators::check_all;
use crate::support::models::{self, EVERY_FAMILY};
use crate::support::{MISSING, check, rng, with_threads};

#[test]
fn long_and_wide_circuits_match_the_reference() {
    for model in [
        models::chain(Variable::Gaussian, 200, 3, None),
        models::chain(Variable::Categorical(3), 200, 2, None),
        models::trees(&EVERY_FAMILY.repeat(2), Product::Permute, 16, 2),
        models::trees(&EVERY_FAMILY.repeat(4), Product::Reduce, 64, 1),
    ] {
        check_all(&mut rng(1), &mut Evaluator::new(&model, &with_threads(2)).unwrap());
    }
}

#[test]
fn late_rows_get_the_answers_of_early_ones() {
    const ROWS: usize = 70_000;
    const PERIOD: usize = 101;
    let model = models::small_trees(&[Variable::Categorical(2), Variable::Gaussian, Variable::Poisson]);
    let evaluator = &mut Evaluator::new(&model, &with_threads(2)).unwrap();
    evaluator.set_out_of_domain(OutOfDomain::Impossible);
    let mut data = Table::from_shape_fn((ROWS, 3), |(row, column)| match row % PERIOD {
        7 => [2.0, 0.0, MISSING][column],
        50 => [MISSING, FAR, 1.0][column],
        turn if turn % 4 == column => MISSING,
        turn => [(turn % 2) as f64, (turn as f64).sin(), (turn % 5) as f64][column],
    });
    let (given, upper) = (&data * &array![MISSING, 1.0, 1.0], &data + 1.0);
    let logs = [
        evaluator.log_likelihood(&data).unwrap(),
        ask::conditional(evaluator, &data, &given),
        ask::interval(evaluator, &data, &upper, None),
    ];
    let (means, variances) = ask::moments(evaluator, &data);
    let tables = [
        ask::posterior(evaluator, &data, 0),
        ask::cell_conditionals(evaluator, &data),
        ask::mpe(evaluator, &data),
    ];
    let logs = logs.map(|logs| Table::from_shape_vec((ROWS, 1), logs).unwrap());
    for (query, table) in logs.iter().chain(&tables).chain([&means, &variances]).enumerate() {
        for ((row, column), &found) in table.indexed_iter() {
            close(found, table[(row % PERIOD, column)], 1e-4, format_args!("query {query}, row {row}"));
        }
    }

    data[(ROWS - 1, 1)] = 1e60;
    let result = evaluator.mpe(&data, &mut ndarray::Array2::<f32>::zeros(data.dim()));
    assert_eq!(check::refused(result, ErrorKind::Data, &["f32"]).row(), Some(ROWS - 1));
}
