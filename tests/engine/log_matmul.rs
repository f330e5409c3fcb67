//! Matrix products of logarithms.

use blockspn::{ErrorKind, log_matmul};
use ndarray::{Array3, ArrayView3, ShapeBuilder, array};
use rand::RngExt;

use crate::support::reference::log_sum;
use crate::support::structures::pick;
use crate::support::{Rng, check, for_random_cases, rng};

const LOG_ZERO: f32 = f32::NEG_INFINITY;

fn multiply(a: &Array3<f32>, b: &Array3<f32>) -> blockspn::Result<Array3<f32>> {
    let mut out = Array3::from_elem((a.dim().0, a.dim().1, b.dim().2), f32::NAN);
    log_matmul(a.view(), b.view(), out.view_mut(), Some(2)).map(|()| out)
}

fn check_product(a: &Array3<f32>, b: &Array3<f32>, out: ArrayView3<f32>) {
    for ((i, row, column), &found) in out.indexed_iter() {
        let terms = (0..a.dim().2).map(|k| f64::from(a[(i, row, k)]) + f64::from(b[(i, k, column)]));
        check::exact(found.into(), log_sum(terms), format_args!("entry [{i}, {row}, {column}]"));
    }
}

/// Random logs about an offset, stored plainly or transposed.
fn logs(rng: &mut Rng, batch: usize, rows: usize, columns: usize, offset: f32) -> Array3<f32> {
    let (spread, zeros) = (pick(rng, &[0.01, 1.0, 20.0, 60.0, 1000.0]), pick(rng, &[0.0, 0.0, 0.5]));
    let is_transposed = rng.random();
    let entry =
        |_| if rng.random_bool(zeros) { LOG_ZERO } else { offset + rng.random_range(-spread..spread) };
    if is_transposed {
        Array3::from_shape_fn((batch, columns, rows), entry).permuted_axes([0, 2, 1])
    } else {
        Array3::from_shape_fn((batch, rows, columns), entry)
    }
}

#[test]
fn maxima_in_different_places_do_not_underflow() {
    let out = multiply(&array![[[0.0, -200.0]]], &array![[[-200.0], [0.0]]]).unwrap();
    check::exact(out[(0, 0, 0)].into(), -199.306_853, "the product");
}

#[test]
fn zeros_and_empty_sums_give_minus_infinity() {
    let out =
        multiply(&array![[[LOG_ZERO, LOG_ZERO], [0.0, LOG_ZERO]]], &array![[[1.0, LOG_ZERO], [2.0, 3.0]]]);
    assert_eq!(out.unwrap().mapv(|log| log == LOG_ZERO), array![[[true, true], [false, true]]]);
    let out = multiply(&Array3::zeros((2, 3, 0)), &Array3::zeros((2, 0, 4)));
    assert_eq!(out.unwrap(), Array3::from_elem((2, 3, 4), LOG_ZERO));
    assert!(multiply(&Array3::zeros((2, 0, 3)), &Array3::zeros((2, 3, 4))).unwrap().is_empty());
}

#[test]
fn random_products_are_exact_in_any_layout() {
    for_random_cases(200, |rng| {
        let [m, k, n] = [(); 3].map(|()| pick(rng, &[1, 2, 3, 16, 17, 33]));
        let (batch, offset) = (rng.random_range(1..=3), pick(rng, &[0.0, 0.0, 100.0, -1e6, 1e30]));
        let sign = pick(rng, &[1.0, -1.0]);
        let (a, b) = (logs(rng, batch, m, k, offset), logs(rng, batch, k, n, sign * offset));
        let mut out = Array3::zeros((batch, m, n).set_f(rng.random()));
        log_matmul(a.view(), b.view(), out.view_mut(), Some(1)).unwrap();
        check_product(&a, &b, out.view());
    });
}

#[test]
fn long_and_tall_products_are_exact() {
    let rng = &mut rng(1);
    for (m, k, n) in [(600, 70, 40), (2, 2500, 3)] {
        let (a, b) = (logs(rng, 2, m, k, 0.0), logs(rng, 2, k, n, 0.0));
        check_product(&a, &b, multiply(&a, &b).unwrap().view());
    }
    // Equal terms all round the same way.
    let (mut a, b) = (Array3::from_elem((1, 1, 300_000), -12.7), Array3::zeros((1, 300_000, 1)));
    a[(0, 0, 0)] = -1.0;
    check_product(&a, &b, multiply(&a, &b).unwrap().view());
}

#[test]
fn entries_that_are_no_logarithms_and_unequal_shapes_are_refused() {
    let good = Array3::zeros((1, 2, 2));
    for entry in [f32::NAN, f32::INFINITY, f32::MAX] {
        let bad = array![[[0.0, 0.0], [entry, 0.0]]];
        check::refused(multiply(&good, &bad), ErrorKind::Data, &["matrix 0 of b", "row 1, column 0"]);
    }
    check::refused(
        multiply(&good, &Array3::zeros((1, 3, 2))),
        ErrorKind::Argument,
        &["[1, 2, 2]", "[1, 3, 2]"],
    );
}
