//! Samples follow the model, by chi-square tests, and depend on nothing but their seed and number.

use blockspn::{DeviceOptions, Evaluator, Model, Variable};
use ndarray::{Axis, array, s};
use rand::RngExt;

use super::ask::{self, Table};
use super::cases::{FAR, agreeing_columns, agrees_with, any_column, bits, check_completed, rows_for};
use super::masses::{self, Range};
use crate::support::reference::{LOG_ZERO, Reference};
use crate::support::structures::{any_model, finite_model, histogram_model};
use crate::support::{MISSING, Rng, check, evaluator, for_random_cases, models, rng, tables, with_threads};

/// The counts of some outcomes fit their probabilities. A true model fails about once in three million.
#[track_caller]
fn check_fit(outcomes: impl IntoIterator<Item = (usize, f64)>, draws: usize) {
    let mut outcomes: Vec<_> =
        outcomes.into_iter().map(|(count, p)| (count as f64, p * draws as f64)).collect();
    assert_eq!(outcomes.iter().map(|outcome| outcome.0).sum::<f64>(), draws as f64, "{outcomes:?}");
    assert!(outcomes.iter().all(|&(count, expected)| count == 0.0 || expected > 1e-7), "{outcomes:?}");
    // Outcomes are pooled to an expected count of 10 or more, or the statistic would not be chi-square.
    outcomes.sort_by(|a, b| a.1.total_cmp(&b.1));
    let mut pools = vec![(0.0, 0.0)];
    for &(count, expected) in &outcomes {
        match pools.last_mut() {
            Some(pool) if pool.1 < 10.0 => *pool = (pool.0 + count, pool.1 + expected),
            _ => pools.push((count, expected)),
        }
    }
    let statistic: f64 = pools.iter().map(|(count, expected)| (count - expected).powi(2) / expected).sum();
    // Wilson and Hilferty: (χ² / k)^(1/3) is nearly normal, with mean 1 - 2/(9k) and variance 2/(9k).
    // The limit is five deviations up.
    let freedom = (pools.len() - 1).max(1) as f64;
    let limit = freedom * (1.0 - 2.0 / (9.0 * freedom) + 5.0 * (2.0 / (9.0 * freedom)).sqrt()).powi(3);
    assert!(statistic < limit, "chi-square is {statistic}, beyond {limit}, for {outcomes:?}");
}

/// Draws rows, and tests how two missing columns fall between these cuts, which are no whole numbers.
#[track_caller]
fn check_pair(model: &Model, evidence: Option<&Table>, columns: [usize; 2], cuts: &[f64], draws: usize) {
    let (drawn, reference) = (ask::samples(&mut evaluator(model), evidence, 7, draws), Reference::new(model));
    let nothing = Table::from_elem((1, drawn.ncols()), MISSING);
    let given = evidence.unwrap_or(&nothing).row(0);
    check_completed(&reference, given, drawn.row(draws - 1));
    let (total, edges) =
        (reference.log_likelihood(given), [&[f64::NEG_INFINITY], cuts, &[f64::INFINITY]].concat());
    let pairs = edges.windows(2).flat_map(|first| edges.windows(2).map(move |second| [first, second]));
    let outcomes = pairs.filter(|[first, second]| columns[0] != columns[1] || first == second).map(|bins| {
        let mut ranges = vec![None; drawn.ncols()];
        (0..2).for_each(|i| ranges[columns[i]] = Some(Range::new(bins[i][0], bins[i][1])));
        let holds =
            |row: &usize| (0..2).all(|i| (bins[i][0]..bins[i][1]).contains(&drawn[(*row, columns[i])]));
        ((0..draws).filter(holds).count(), (masses::log_mass(&reference, given, &ranges) - total).exp())
    });
    check_fit(outcomes, draws);
}

/// One row that is possible, with these columns missing, if a few tries find it.
fn possible_evidence(rng: &mut Rng, model: &Model, missing: &[usize]) -> Option<Table> {
    let (mut rows, reference) = (rows_for(rng, model), Reference::new(model));
    missing.iter().for_each(|&column| rows.column_mut(column).fill(MISSING));
    let row = rows.outer_iter().find(|row| reference.log_likelihood(row.view()) > LOG_ZERO)?;
    Some(row.insert_axis(Axis(0)).to_owned())
}

#[test]
fn every_state_is_drawn_with_its_probability() {
    const DRAWS: usize = 1500;
    for_random_cases(16, |rng| {
        let model = finite_model(rng);
        let (reference, states) = (Reference::new(&model), tables::all_states(model.variables()));
        let nothing = Table::from_elem((1, states.ncols()), MISSING);
        for evidence in [None, possible_evidence(rng, &model, &[])] {
            let drawn = ask::samples(&mut evaluator(&model), evidence.as_ref(), rng.random(), DRAWS);
            let given = evidence.as_ref().unwrap_or(&nothing).row(0);
            let total = reference.log_likelihood(given);
            let outcomes =
                states.outer_iter().filter(|state| agrees_with(state.view(), given)).map(|state| {
                    let count = drawn.outer_iter().filter(|row| *row == state).count();
                    (count, (reference.log_likelihood(state) - total).exp())
                });
            check_fit(outcomes, DRAWS);
        }
    });
}

#[test]
fn pairs_of_columns_are_drawn_with_their_probabilities() {
    for_random_cases(17, |rng| {
        let model = any_model(rng);
        let columns = [(); 2].map(|()| any_column(rng, &model, |_| true).unwrap());
        let mut evidence = possible_evidence(rng, &model, &columns);
        let is_gaussian = |column: &usize| model.variables()[*column] == Variable::Gaussian;
        let other = (0..model.variables().len()).filter(is_gaussian).find(|column| !columns.contains(column));
        if let (Some(evidence), Some(column), true) = (&mut evidence, other, rng.random()) {
            evidence[(0, column)] = FAR;
        }
        for evidence in [None, evidence.as_ref()] {
            check_pair(&model, evidence, columns, &[-0.5, 0.5, 1.5, 3.5], 800);
        }
    });
}

#[test]
fn histograms_are_drawn_with_their_probabilities() {
    for_random_cases(14, |rng| {
        let model = histogram_model(rng);
        let histogram = any_column(rng, &model, |variable| variable == Variable::Histogram).unwrap();
        let columns = [histogram, any_column(rng, &model, |_| true).unwrap()];
        for evidence in [None, possible_evidence(rng, &model, &columns).as_ref()] {
            check_pair(&model, evidence, columns, &[-4.55, -0.95, -0.05, 0.05, 1.05, 3.55, 9.55], 800);
        }
    });
}

#[test]
fn each_family_is_drawn_from_its_leaf() {
    for (variable, parameters, mean, deviation) in [
        (Variable::Gaussian, &[1.7e9, 60.0][..], 1.7e9, 60.0),
        (Variable::Poisson, &[0.0], 0.0, 1.0),
        (Variable::Poisson, &[2.5], 2.5, 1.6),
        (Variable::Poisson, &[1e6], 1e6, 1e3),
        (Variable::Binomial(9), &[0.8], 6.4, 1.1),
        (Variable::Binomial(9), &[1.0], 8.0, 1.0),
        (Variable::Binomial(2001), &[0.3], 600.0, 20.0),
        (Variable::Categorical(5), &[0.1, 0.0, 0.5, 0.4, 0.0], 2.0, 1.0),
    ] {
        let cuts = [-2.5, -1.5, -0.7, 0.0, 0.7, 1.5, 2.5].map(|z: f64| mean + z * deviation + 0.01);
        check_pair(&models::mixture(&[variable], &[1.0], parameters), None, [0, 0], &cuts, 4000);
    }
}

#[test]
fn a_mixture_is_drawn_in_its_weights_or_in_its_posterior() {
    // The first column names the component, and the last is alike in all.
    let names = [1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0];
    let leaves = [&names[..], &[0.9, 0.1, 0.5, 0.5, 0.2, 0.8], &[0.0, 1.0].repeat(3)].concat();
    let variables = [Variable::Categorical(3), Variable::Categorical(2), Variable::Gaussian];
    let mut evaluator = evaluator(&models::mixture(&variables, &[0.7, 0.2, 0.1], &leaves));
    for (evidence, probabilities) in [
        (None, [0.7, 0.2, 0.1]),
        (Some(array![[MISSING, 1.0, MISSING]]), [0.28, 0.4, 0.32]),
        (Some(array![[MISSING, 1.0, FAR]]), [0.28, 0.4, 0.32]),
    ] {
        let drawn = ask::samples(&mut evaluator, evidence.as_ref(), 1, 10_000);
        let count = |value: f64| drawn.column(0).iter().filter(|&&cell| cell == value).count();
        check_fit([0.0, 1.0, 2.0].map(count).into_iter().zip(probabilities), 10_000);
    }
}

#[test]
fn evidence_may_cover_the_whole_scope_of_a_product() {
    let mut builder = blockspn::Builder::new(&[Variable::Categorical(2); 3], 3).unwrap();
    let [pair, last] = [&[0, 1][..], &[2]].map(|columns| builder.leaves(columns, 2).unwrap());
    let covered = builder.permute_product(pair, 2).unwrap();
    let sums = builder.sum(covered, 2).unwrap();
    let all = builder.product(&[sums, last], blockspn::Product::Reduce).unwrap();
    let root = builder.root_sum(all).unwrap();
    let evidence = array![[0.0, 0.0, MISSING]];
    for model in [builder.build(root).unwrap(), agreeing_columns()] {
        check_pair(&model, Some(&evidence), [2, 2], &[0.5], 4000);
        super::mpe::check_mpe(&mut evaluator(&model), &evidence);
        super::moments::check_moments(&mut evaluator(&model), &evidence);
    }
}

#[test]
fn a_sample_depends_on_neither_threads_nor_batches_nor_memory() {
    const ROWS: usize = 150;
    for_random_cases(8, |rng| {
        let model = any_model(rng);
        let rows = rows_for(rng, &model);
        let evidence = rows.select(Axis(0), &(0..ROWS).map(|row| row % rows.nrows()).collect::<Vec<_>>());
        for evidence in [None, Some(&evidence)] {
            let draw = |device: &DeviceOptions, cuts: &[usize]| {
                let (mut evaluator, mut out) =
                    (Evaluator::new(&model, device)?, Table::zeros((ROWS, rows.ncols())));
                for cut in cuts.windows(2) {
                    let part = s![cut[0]..cut[1], ..];
                    // The rows' numbers wrap around.
                    let first_row = (u64::MAX - 20).wrapping_add(cut[0] as u64);
                    evaluator.sample(
                        evidence.map(|all| all.slice(part).into()),
                        5,
                        first_row,
                        out.slice_mut(part),
                    )?;
                }
                Ok(bits(&out))
            };
            let whole = draw(&with_threads(1), &[0, ROWS]).unwrap();
            assert_eq!(draw(&with_threads(3), &[0, 1, 4, 21, ROWS]).unwrap(), whole);
            let tight = check::tightest_device(|device| draw(device, &[0, 1]).map(drop));
            assert_eq!(draw(&tight, &[0, ROWS]).unwrap(), whole);
        }
    });
}

#[test]
fn rows_beyond_the_first_piece_keep_their_numbers() {
    const ROWS: usize = 66_000;
    let model = models::mixture(&[Variable::Gaussian], &[0.5, 0.5], &[0.0, 1.0, 9.0, 1.0]);
    let mut evaluator = Evaluator::new(&model, &with_threads(2)).unwrap();
    let (all, mut last) = (ask::samples(&mut evaluator, None, 3, ROWS), Table::zeros((1000, 1)));
    evaluator.sample(None, 3, (ROWS - 1000) as u64, &mut last).unwrap();
    assert_eq!(last, all.slice(s![ROWS - 1000.., ..]));
}

#[test]
fn neighbouring_rows_and_seeds_are_independent() {
    const DRAWS: usize = 3000;
    let (mut evaluator, seed) = (evaluator(&agreeing_columns()), rng(0).random::<u32>().into());
    let [own, other] = [seed, seed + 1].map(|seed| ask::samples(&mut evaluator, None, seed, 2 * DRAWS));
    // The first column comes from the path alone, and the last from its leaf too.
    for (column, probabilities) in [(0, [0.6, 0.4]), (2, [0.62, 0.38])] {
        let first = own.slice(s![..;2, column]);
        for second in [own.slice(s![1..;2, column]), other.slice(s![..;2, column])] {
            let outcome = |(a, b): (usize, usize)| {
                let count =
                    first.iter().zip(second).filter(|&(&x, &y)| (x, y) == (a as f64, b as f64)).count();
                (count, probabilities[a] * probabilities[b])
            };
            check_fit([(0, 0), (0, 1), (1, 0), (1, 1)].map(outcome), DRAWS);
        }
    }
}
