//! The caller's table: every element type and layout, and cells that do not belong in it.

use blockspn::{Data, DeviceOptions, Element, ErrorKind, Evaluator, Variable, fit};
use ndarray::{Array2, ShapeBuilder, s};

use crate::support::models::{self, EVERY_FAMILY};
use crate::support::{all_parameters, check, device, evaluator, fitted, rng, scores, tables, updates};

/// What scoring and a little training make of a table.
fn outcome(data: Data) -> Vec<f64> {
    let model = models::small_trees(&EVERY_FAMILY);
    [scores(&model, data), all_parameters(&fitted(&model, data, updates(1))).concat()].concat()
}

fn check_layouts<T: Element + Default>(convert: fn(f64) -> T) {
    let plain = tables::complete(&mut rng(1), &EVERY_FAMILY, 19).mapv(|cell| cell.abs().round());
    let (expected, table) = (outcome((&plain).into()), plain.mapv(convert));

    let mut by_columns = Array2::default(table.raw_dim().f());
    by_columns.assign(&table);
    let mut spaced = Array2::default((38, 15));
    let backwards = s![..;-2, ..;-3];
    spaced.slice_mut(backwards).assign(&table);
    for view in [table.view(), by_columns.view(), spaced.slice(backwards)] {
        check::near(&outcome(view.into()), &expected, 1e-6);
    }

    let first = table.row(0);
    let repeated = scores(&models::small_trees(&EVERY_FAMILY), first.broadcast((19, 5)).unwrap());
    check::near(&repeated, &[expected[0]; 19], 1e-5);
}

#[test]
fn every_element_type_and_layout_reads_alike() {
    check_layouts(|cell| cell);
    check_layouts(|cell| cell as f32);
    check_layouts(|cell| cell as u8);
    check_layouts(|cell| cell as i32);
    check_layouts(|cell| cell as i64);
}

#[test]
fn nan_is_missing_in_f32_and_negative_zero_is_zero() {
    let model = models::small_trees(&EVERY_FAMILY);
    let found = scores(&model, &Array2::from_shape_fn((3, 5), |(row, _)| [f32::NAN, -0.0, 0.0][row]));
    check::exact(found[0], 0.0, "the missing row");
    assert_eq!(found[1], found[2]);
}

#[test]
fn a_cell_outside_its_domain_is_located() {
    let model = models::small_trees(&EVERY_FAMILY);
    let cells = [
        (0, 3.0),
        (0, -1.0),
        (1, 0.5),
        (1, 4.0),
        (2, 6.0),
        (3, 1e-20),
        (3, 5e9),
        (4, f64::INFINITY),
        (4, -1e76),
    ];
    for ((column, cell), rows) in cells.into_iter().zip([1, 20, 70].into_iter().cycle()) {
        let mut data = tables::complete(&mut rng(2), &EVERY_FAMILY, rows);
        data[(rows - 1, column)] = cell;
        let mut evaluator = evaluator(&model);
        let mut out = vec![0.0; evaluator.layer_len(0, rows).unwrap()];
        for result in [
            evaluator.log_likelihood(&data).map(drop),
            evaluator.layer_log_values(&data, 0, &mut out),
            evaluator.layer_log_gradients(&data, 0, &mut out),
            fit(&model, &data, updates(1), &device()).map(drop),
        ] {
            let place = format!("row {}, column {column}", rows - 1);
            let error = check::refused(result, ErrorKind::Data, &[&place, &format!("{cell:?}")]);
            assert_eq!((error.row(), error.column()), (Some(rows - 1), Some(column)));
        }
        check::queries(&mut evaluator, &tables::complete(&mut rng(3), &EVERY_FAMILY, 2), &[]);
    }
}

#[test]
fn zero_rows_are_a_valid_query() {
    let (mut evaluator, data) =
        (evaluator(&models::small_trees(&EVERY_FAMILY)), Array2::<f32>::zeros((0, 5)));
    assert!(evaluator.log_likelihood(&data).unwrap().is_empty());
    evaluator.layer_log_values(&data, 0, &mut []).unwrap();
    evaluator.layer_log_gradients(&data, 0, &mut []).unwrap();
}

#[test]
fn shapes_and_resources_that_do_not_fit_are_refused() {
    let model = models::small_trees(&[Variable::Gaussian; 2]);
    let (mut evaluator, data) = (evaluator(&model), Array2::<f64>::zeros((3, 2)));
    check::refused(evaluator.log_likelihood(data.t()), ErrorKind::Data, &["3 columns", "2 variables"]);
    check::refused(
        evaluator.log_likelihood_into(&data, &mut [0.0; 2]),
        ErrorKind::Argument,
        &["3 are needed"],
    );
    check::refused(
        evaluator.layer_log_values(&data, 0, &mut [0.0; 17]),
        ErrorKind::Argument,
        &["18 are needed"],
    );
    check::refused(evaluator.layer_log_values(&data, 99, &mut []), ErrorKind::Argument, &["layer 99"]);
    check::refused(evaluator.layer_len(0, usize::MAX), ErrorKind::Argument, &["cannot be held"]);

    let score_on = |device| Evaluator::new(&model, &device)?.log_likelihood(&data);
    check::refused(
        score_on(DeviceOptions { threads: Some(0), ..device() }),
        ErrorKind::Argument,
        &["threads"],
    );
    let starved = DeviceOptions { memory_limit: Some(1), ..device() };
    check::refused(score_on(starved), ErrorKind::Memory, &["memory_limit"]);
}
