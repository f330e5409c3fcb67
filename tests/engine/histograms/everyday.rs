//! Ordinary tables on which bell curves give confident nonsense, with default settings.

use blockspn::{FitOptions, Model, StructureOptions, Variable, infer_variables, learn};
use ndarray::{Array2, array};
use rand::RngExt;

use super::{OPEN, trained};
use crate::inference::ask::{self, Table};
use crate::support::tables::{self, normal};
use crate::support::{MISSING, Rng, check, cpu, evaluator, rng, scores};

fn inferred(data: &Table) -> Model {
    trained(&infer_variables(data).unwrap(), data)
}

/// With the first column inferred, and declared Gaussian.
fn inferred_and_gaussian(data: &Table) -> [Model; 2] {
    let mut variables = infer_variables(data).unwrap();
    assert_eq!(variables[0], Variable::Histogram);
    variables[0] = Variable::Gaussian;
    [inferred(data), trained(&variables, data)]
}

fn flag(rng: &mut Rng, probability: f64) -> f64 {
    rng.random_bool(probability).into()
}

#[test]
fn years_are_counted_as_whole_numbers() {
    let data = tables::drawn(1, 20_000, |rng| [rng.random_range(2015..=2024).into(), normal(rng)]);
    let mut evaluator = evaluator(&inferred(&data));
    let shares = ask::shares(&mut evaluator, 0, &[[2020.0, 2020.0], [2020.0, 2021.0], [2024.0, OPEN]]);
    check::near(&shares, &[0.1, 0.2, 0.1], 0.01);
}

#[test]
fn an_amount_that_is_mostly_zero_is_never_negative() {
    let data = tables::drawn(1, 5000, |rng| [flag(rng, 0.05) * (4.0 + normal(rng)).exp(), normal(rng)]);
    let mut evaluator = evaluator(&inferred(&data));
    let shares = ask::shares(&mut evaluator, 0, &[[0.0, 0.0], [0.0, OPEN], [OPEN, -1e-9]]);
    check::near(&shares[..1], &[0.95], 0.01);
    assert!(shares[1] > 0.99999 && shares[2] < 1e-12, "{shares:?}");
    assert!(ask::samples(&mut evaluator, None, 1, 1000).column(0).iter().all(|&amount| amount >= 0.0));
}

#[test]
fn a_whole_amount_keeps_its_zeros_and_its_cap_and_is_sampled_into_integers() {
    let data = tables::drawn(1, 5000, |rng| {
        let gain = if rng.random_bool(0.1) { 99_999.0 } else { (8.5 + normal(rng)).exp().round() };
        [flag(rng, 0.083) * gain, (40.0 + 12.0 * normal(rng)).round().max(17.0)]
    });
    let (variables, hints) = (infer_variables(&data).unwrap(), StructureOptions::default());
    let mut evaluator = evaluator(&learn(&variables, &data, &hints, FitOptions::default(), &cpu()).unwrap());
    let ranges = [[0.0, 0.0], [OPEN, -1.0], [99_999.0, 99_999.0], [1.0, 5000.0]];
    let count = |[low, high]: [f64; 2]| {
        data.column(0).iter().filter(|&&gain| gain >= low.max(-1.0) && gain <= high).count()
    };
    for (share, count) in ask::shares(&mut evaluator, 0, &ranges).into_iter().zip(ranges.map(count)) {
        check::near(&[5000.0 * share], &[count as f64], 1e-6 + 2.0 * (count.min(5000 - count) as f64).sqrt());
    }
    let mut drawn = Array2::<i32>::zeros((1000, 2));
    evaluator.sample(None, 1, 0, &mut drawn).unwrap();
    assert_eq!(drawn.mapv(f64::from), ask::samples(&mut evaluator, None, 1, 1000));
    assert!(drawn.iter().all(|&cell| cell >= 0));
}

#[test]
fn another_value_in_a_constant_column_is_far_less_likely() {
    for model in inferred_and_gaussian(&tables::drawn(1, 500, |rng| [0.002, normal(rng)])) {
        let scores = scores(&model, &array![[0.002, 0.0], [0.2, 0.0]]);
        assert!(scores[1].is_finite() && scores[1] < scores[0] - 20.0, "{scores:?}");
    }
}

#[test]
fn a_column_that_was_never_observed_stays_missing() {
    let model = inferred(&tables::drawn(1, 300, |rng| [MISSING, normal(rng), flag(rng, 0.5)]));
    let (mut evaluator, row) = (evaluator(&model), array![[MISSING, MISSING, 1.0]]);
    let (means, variances) = ask::moments(&mut evaluator, &row);
    let drawn = ask::samples(&mut evaluator, None, 1, 1);
    for filled in
        [ask::imputed(&mut evaluator, &row), ask::mpe(&mut evaluator, &row), drawn, means, variances]
    {
        assert_eq!(filled.mapv(f64::is_nan), array![[true, false, false]]);
    }
    assert!(ask::quantiles(&mut evaluator, &row, 0, &[0.5])[(0, 0)].is_nan());

    // A cell there says nothing, and neither does a range.
    let data = array![[MISSING, 0.3, 1.0], [7.0, 0.3, 1.0]];
    let (logs, (rows, cells)) = (scores(&model, &data), ask::anomalies(&mut evaluator, &data));
    assert_eq!((logs[0], rows[0]), (logs[1], rows[1]));
    assert!(cells[(1, 0)].is_nan() && ask::cell_conditionals(&mut evaluator, &data)[(1, 0)].is_nan());
    check::near(&ask::shares(&mut evaluator, 0, &[[1.0, 2.0]]), &[1.0], 1e-5);
}

#[test]
fn one_huge_training_cell_spoils_nothing() {
    for (huge, decimals) in [(1e15, 1.0), (9.97e36, 1e15)] {
        let mut data = tables::drawn(1, 5000, |rng| {
            [((65.0 + 8.0 * normal(rng)) * decimals).round() / decimals, flag(rng, 0.5)]
        });
        data[(1234, 0)] = huge;
        for model in inferred_and_gaussian(&data) {
            let shares = ask::shares(&mut evaluator(&model), 0, &[[30.0, 100.0], [56.5, 73.5]]);
            assert!(
                shares[0] > 0.99 && (shares[1] - 0.71).abs() < 0.03,
                "{huge}, {:?}: {shares:?}",
                model.variables()
            );
        }
    }
}

#[test]
fn a_conditional_sums_to_one_given_a_wild_cell() {
    let data = tables::drawn(1, 1000, |rng| [100.0 + normal(rng), flag(rng, 0.3)]);
    let flags = array![[MISSING, 0.0], [MISSING, 1.0]];
    for (model, wild) in
        inferred_and_gaussian(&data).iter().flat_map(|own| [(own, 999_999_999.0), (own, -1e70)])
    {
        let (mut evaluator, given) = (evaluator(model), array![[wild, MISSING], [wild, MISSING]]);
        let posterior = ask::posterior(&mut evaluator, &given, 1).row(0).to_vec();
        let in_ranges = ask::interval_given(&mut evaluator, &flags, &flags, None, &given);
        for logs in [ask::conditional(&mut evaluator, &flags, &given), in_ranges] {
            check::near(&[logs[0].exp() + logs[1].exp()], &[1.0], 1e-4);
            check::near(&[logs[0].exp(), logs[1].exp()], &posterior, 1e-4);
        }
    }
}

#[test]
fn imputing_prefers_the_common_case_to_the_sharp_one() {
    let data = tables::drawn(1, 3000, |rng| {
        let is_employed = flag(rng, 0.9);
        [is_employed * (10.5 + 0.5 * normal(rng)).exp(), is_employed]
    });
    for model in inferred_and_gaussian(&data) {
        let filled = ask::imputed(&mut evaluator(&model), &array![[MISSING, MISSING], [MISSING, 0.0]]);
        // A tenth have 0, so the median is that of the level 4/9 among the others, which is 33,900.
        assert!(filled[(0, 1)] == 1.0 && (31_000.0..37_000.0).contains(&filled[(0, 0)]), "{filled}");
        assert!(filled[(1, 0)].abs() < 100.0, "{filled}");
    }
}

#[test]
fn a_replaced_cell_is_blamed_and_not_the_column_with_the_most_values() {
    // The last column is a survey's weight, which has nothing to do with the others.
    let people = |seed, rows| {
        tables::drawn(seed, rows, |rng| {
            let grade = f64::from(rng.random_range(0..5u8));
            let pay = (7.0 + grade + 0.1 * normal(rng)).exp();
            [
                grade,
                (8.0 + 3.0 * grade + 0.5 * normal(rng)).round() + 30.0,
                pay,
                rng.random_range(10_000..1_000_000).into(),
            ]
        })
    };
    let (model, mut data, others, rng) =
        (inferred(&people(1, 3000)), people(2, 300), people(3, 300), &mut rng(4));
    let wrong: Vec<_> = (0..300)
        .filter(|&row| others[(row, 0)] != data[(row, 0)])
        .map(|row| (row, rng.random_range(0..3)))
        .collect();
    wrong.iter().for_each(|&cell| data[cell] = others[cell]);
    let (_, scores) = ask::anomalies(&mut evaluator(&model), &data);
    let blamed = |row: usize| (0..4).max_by(|&a, &b| scores[(row, a)].total_cmp(&scores[(row, b)])).unwrap();
    let found = wrong.iter().filter(|&&(row, column)| blamed(row) == column).count();
    assert!(found > wrong.len() * 8 / 10, "{found} of {}", wrong.len());
}

#[test]
fn intervals_between_quantiles_cover_their_share_of_new_cells() {
    let draw = |seed, rows| {
        tables::drawn(seed, rows, |rng| {
            let z = normal(rng);
            [z, (z + 0.5 * normal(rng)).exp()]
        })
    };
    let test = draw(2, 1000);
    let bounds = ask::quantiles(&mut evaluator(&inferred(&draw(1, 4000))), &test, 1, &[0.05, 0.95]);
    let covered =
        (0..1000).filter(|&row| (bounds[(row, 0)]..=bounds[(row, 1)]).contains(&test[(row, 1)])).count();
    assert!((880..=935).contains(&covered), "{covered}");
}
