//! Tables of results: their types, layouts and shapes, and filling in place.

use blockspn::{ErrorKind, Evaluator, Input, Model, OutOfDomain, Variable};
use ndarray::{Array2, ShapeBuilder, array, s};

use super::ask::{self, Table};
use super::cases::{agreeing_columns, all_close, bits};
use crate::support::{MISSING, check, evaluator, models, rng, tables};

/// A real column about zero, and a count that is most often 300.
fn real_and_count() -> Model {
    models::mixture(&[Variable::Gaussian, Variable::Poisson], &[1.0], &[0.0, 1.0, 300.5])
}

/// The queries that return observed cells.
type Completion = fn(&mut Evaluator, Input, blockspn::DataMut) -> blockspn::Result<()>;
const COMPLETIONS: [Completion; 3] = [
    |evaluator, data, out| evaluator.mpe(data, out),
    |evaluator, data, out| evaluator.sample(Some(data), 1, 0, out),
    |evaluator, data, out| evaluator.moments(data, out, None),
];

#[test]
fn observed_cells_come_back_bit_for_bit() {
    let mut evaluator = evaluator(&real_and_count());
    let doubles = array![[-0.0, -0.0], [5e-324, 4_294_967_295.0], [0.1, 0.0], [-1e75, 3.0]];
    let singles = array![[-0.0, -0.0], [1e-45, 16_777_216.0], [0.1, 0.0], [f32::MAX, 3.0]];
    let integers = array![[i64::MAX, 0], [i64::MIN, 1], [(1 << 53) + 1, 2], [1_700_000_000_123_456_789, 3]];
    for complete in COMPLETIONS {
        let mut outs = (Table::ones((4, 2)), Array2::<f32>::ones((4, 2)), Array2::<i64>::ones((4, 2).f()));
        complete(&mut evaluator, (&doubles).into(), (&mut outs.0).into()).unwrap();
        complete(&mut evaluator, (&singles).into(), (&mut outs.1).into()).unwrap();
        complete(&mut evaluator, (&integers).into(), (&mut outs.2).into()).unwrap();
        assert_eq!(bits(&outs.0), bits(&doubles));
        assert_eq!(outs.1.mapv(f32::to_bits), singles.mapv(f32::to_bits));
        assert_eq!(outs.2, integers);
        complete(&mut evaluator, Input::Output(0), (&mut outs.2).into()).unwrap();
        assert_eq!(outs.2, integers);
    }
}

#[test]
fn an_integer_table_is_filled_where_a_marker_counts_as_missing() {
    let mut evaluator = evaluator(&real_and_count());
    evaluator.set_out_of_domain(OutOfDomain::Missing);
    let mut table = array![[(1_i64 << 53) + 1, -1], [2, 7]];
    evaluator.mpe(Input::Output(0), &mut table).unwrap();
    assert_eq!(table.column(0), array![(1 << 53) + 1, 2]);
    assert_eq!(table.column(1), array![300, 7]);
}

#[test]
fn filling_in_place_or_in_any_layout_gives_the_same_table() {
    let mut evaluator = evaluator(&models::small_trees(&models::EVERY_FAMILY));
    let mut data = tables::complete(&mut rng(0), &models::EVERY_FAMILY, 70);
    data.iter_mut().step_by(3).for_each(|cell| *cell = MISSING);
    let cells: Completion = |evaluator, data, out| evaluator.cell_log_conditionals(data, out);
    for query in COMPLETIONS.into_iter().chain([cells]) {
        let (mut apart, mut in_place, mut wide) =
            (Table::zeros((70, 5)), data.clone(), Table::zeros((70, 10).f()));
        query(&mut evaluator, (&data).into(), (&mut apart).into()).unwrap();
        query(&mut evaluator, Input::Output(0), (&mut in_place).into()).unwrap();
        query(&mut evaluator, (&data).into(), wide.slice_mut(s![..;-1, ..;2]).into()).unwrap();
        all_close(&in_place, apart.as_slice().unwrap());
        all_close(wide.slice(s![..;-1, ..;2]), apart.as_slice().unwrap());
        assert!(wide.slice(s![.., 1..;2]).iter().all(|&cell| cell == 0.0));
    }

    let (mut means, mut variances) = (Table::zeros((70, 5)), data.clone());
    evaluator.moments(Input::Output(1), &mut means, Some((&mut variances).into())).unwrap();
    assert_eq!((means, variances), ask::moments(&mut evaluator, &data));
}

#[test]
fn a_result_that_its_table_cannot_hold_is_refused() {
    let mut evaluator = evaluator(&real_and_count());
    let incomplete = array![[1.0, 2.0], [1.0, MISSING]];
    let (mut bytes, mut integers) = (Array2::<u8>::zeros((2, 2)), Array2::<i32>::zeros((2, 2)));
    let (mut singles, mut doubles) = (Array2::<f32>::zeros((2, 2)), Table::zeros((2, 2)));
    for (result, words, column) in [
        (evaluator.mpe(&incomplete, &mut bytes), ["out", "300.0", "u8"], 1),
        (evaluator.mpe(&array![[1.0, 2.0], [-1.0, 2.0]], &mut bytes), ["out", "-1.0", "u8"], 0),
        (evaluator.moments(&incomplete, &mut integers, None), ["mean", "300.5", "i32"], 1),
        (
            evaluator.moments(&incomplete, &mut doubles, Some((&mut integers).into())),
            ["variance", "300.5", "i32"],
            1,
        ),
        (
            evaluator.sample(Some((&array![[1.0, 2.0], [MISSING, 2.0]]).into()), 0, 0, &mut integers),
            ["out", "fit", "i32"],
            0,
        ),
        (evaluator.mpe(&array![[1.0, 2.0], [1e60, 2.0]], &mut singles), ["out", "1e60", "f32"], 0),
    ] {
        let error = check::refused(result, ErrorKind::Data, &words);
        assert_eq!((error.row(), error.column()), (Some(1), Some(column)));
    }
    let impossible = array![[0.0, 1.0, MISSING]];
    let undefined = self::evaluator(&agreeing_columns()).mpe(&impossible, &mut Array2::<u8>::zeros((1, 3)));
    check::refused(undefined, ErrorKind::Data, &["NaN", "u8"]);
}

#[test]
fn a_refused_result_leaves_the_observed_cells_in_place() {
    let mut evaluator = evaluator(&real_and_count());
    evaluator.set_out_of_domain(OutOfDomain::Missing);
    let given = array![[(1_i64 << 53) + 1, 4], [(1 << 53) + 3, -1], [5, 6]];
    let mut table = given.clone();
    check::refused(evaluator.moments(Input::Output(0), &mut table, None), ErrorKind::Data, &["300.5"]);
    assert_eq!(table, given);
}

#[test]
fn tables_of_the_wrong_shape_are_refused() {
    let (mut evaluator, data, mut fitting) =
        (evaluator(&agreeing_columns()), Table::zeros((2, 3)), Table::zeros((2, 3)));
    let mut long = Table::zeros((3, 3));
    for (result, words) in [
        (evaluator.mpe(&data, &mut long), "out has 3 rows"),
        (evaluator.cell_log_conditionals(&data, &mut Table::zeros((2, 4))), "4 columns"),
        (evaluator.moments(&data, &mut fitting, Some((&mut long).into())), "variance has 3 rows"),
        (evaluator.sample(None, 0, 0, &mut Table::zeros((2, 2))), "2 columns"),
        (evaluator.sample(Some((&data).into()), 0, 0, &mut long), "evidence has 2 rows"),
        (evaluator.mpe(Input::Output(1), &mut fitting), "no output 1"),
        (evaluator.log_conditional(&data, &long, &mut [0.0; 3]), "given has 3"),
        (evaluator.log_conditional(&data, &data, &mut [0.0]), "room for 1"),
        (evaluator.log_interval(&data, &data, None, &mut [0.0]), "room for 1"),
    ] {
        check::refused(result, ErrorKind::Argument, &[words]);
    }
}

#[test]
fn zero_rows_give_zero_results() {
    let (evaluator, none) = (&mut evaluator(&agreeing_columns()), Table::zeros((0, 3)));
    assert!(ask::conditional(evaluator, &none, &none).is_empty());
    assert!(ask::interval(evaluator, &none, &none, Some(&Table::zeros((0, 6)))).is_empty());
    assert_eq!(ask::posterior(evaluator, &none, 1).dim(), (0, 2));
    assert_eq!(ask::moments(evaluator, &none), (none.clone(), none.clone()));
    assert_eq!(ask::cell_conditionals(evaluator, &none), none);
    assert_eq!(ask::mpe(evaluator, &none), none);
    for evidence in [None, Some(&none), Some(&Table::zeros((1, 3)))] {
        assert_eq!(ask::samples(evaluator, evidence, 0, 0), none);
    }
}
