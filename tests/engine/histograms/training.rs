//! Histograms in every structure and method, with weights, and in a stream.

use blockspn::Structure::{Chain, HiddenChowLiu, QuadGraph, QuadTree, RandomTrees};
use blockspn::Variable::{Categorical, Gaussian, Histogram};
use blockspn::{
    BatchSize, EmOptions, ErrorKind, FitOptions, Image, Model, Product, StructureOptions, Trainer, Variable,
    fit, learn,
};
use ndarray::{Axis, array, s};
use rand::RngExt;

use super::OPEN;
use crate::inference::ask::{self, Table};
use crate::saved_models::METHODS;
use crate::support::tables::{self, normal};
use crate::support::{
    MISSING, all_parameters, architecture, check, cpu, device, evaluator, fitted, mean_score, models, rng,
    scores, updates,
};

const SQUARE: Image = Image { height: 2, width: 2, channels: 1 };
const LABELLED: [Variable; 5] = [Histogram, Histogram, Histogram, Histogram, Categorical(2)];

/// Four numbers that are never negative, a tenth of them missing, and the class that they follow.
fn labelled(seed: u64, rows: usize) -> Table {
    tables::drawn(seed, rows, |rng| {
        let class = f64::from(rng.random::<bool>());
        let mut cell =
            || if rng.random_bool(0.1) { MISSING } else { (1.0 + 3.0 * class + normal(rng)).max(0.0) };
        [cell(), cell(), cell(), cell(), class]
    })
}

/// The model tells the classes of new rows apart, and knows that no cell is negative.
#[track_caller]
fn check_learned(model: &Model, what: impl std::fmt::Debug) {
    let (mut evaluator, test) = (evaluator(model), labelled(2, 100));
    let posterior = ask::posterior(&mut evaluator, &test, 4);
    let right = (0..100).filter(|&row| posterior[(row, test[(row, 4)] as usize)] > 0.5).count();
    assert!(right >= 95, "{what:?}: {right} rows are right");
    let negative = ask::shares(&mut evaluator, 0, &[[OPEN, -1e-9]])[0];
    assert!(negative < 1e-12, "{what:?}: {negative:e} is negative");
}

#[test]
fn every_method_trains_every_structure() {
    let data = labelled(1, 400);
    for structure in [RandomTrees, Chain, HiddenChowLiu, QuadTree, QuadGraph] {
        let image = matches!(structure, QuadTree | QuadGraph).then_some(SQUARE);
        let (width, repetitions, class_column) = (Some(4), Some(1), Some(4));
        let options =
            StructureOptions { structure, image, width, repetitions, class_column, ..Default::default() };
        let untrained = Model::for_data(&LABELLED, &data, &options).unwrap();
        for method in METHODS {
            let options = || FitOptions { em: EmOptions { method, ..Default::default() }, ..updates(40) };
            let model = fit(&untrained, &data, options(), &cpu()).unwrap();
            check_learned(&model, (structure, method));
            check::likelihoods(&model, &labelled(3, 5));
        }
    }
}

#[test]
fn every_method_trains_on_this_device_as_on_the_cpu() {
    let (data, untrained) = (labelled(1, 100), models::trees(&LABELLED, Product::Reduce, 3, 1));
    for method in METHODS {
        let em = EmOptions { method, target_column: Some(4), ..Default::default() };
        let options = || FitOptions { em, batch: BatchSize::Rows(50), ..updates(3) };
        let (found, expected) =
            (fitted(&untrained, &data, options()), fit(&untrained, &data, options(), &cpu()).unwrap());
        assert_ne!(all_parameters(&found), all_parameters(&models::with_bins(&untrained, &data)));
        check::near(&all_parameters(&found).concat(), &all_parameters(&expected).concat(), 2e-3);
    }
}

#[test]
fn the_members_that_learn_makes_share_their_bins() {
    let data = labelled(1, 400);
    let hints = StructureOptions { width: Some(4), repetitions: Some(3), ..Default::default() };
    let model = learn(&LABELLED, &data, &hints, FitOptions::default(), &cpu()).unwrap();
    check_learned(&model, "learn");
    check::likelihoods(&model, &labelled(3, 5));
    assert_eq!(
        model.bins(0).unwrap(),
        models::with_bins(&models::small_trees(&LABELLED), &data).bins(0).unwrap()
    );
}

#[test]
fn weights_count_rows_and_small_ones_are_a_mere_scale() {
    let (rng, variables) = (&mut rng(1), [Histogram; 4]);
    let (mut data, untrained) =
        (tables::realistic(rng, &variables, 120), models::trees(&variables, Product::Reduce, 1, 1));
    let counts: Vec<usize> = (0..120).map(|row| row % 4).collect();
    // A row with no weight leaves no trace.
    data.row_mut(0).fill(-1e9);
    let train = |data: &Table, row_weights: Option<&[f64]>| {
        let em = EmOptions { pseudocount: Some(0.0), ..Default::default() };
        fitted(
            &untrained,
            data,
            FitOptions { em, row_weights, batch: BatchSize::Fraction(1.0), ..updates(1) },
        )
    };
    let check_same = |found: Model, expected: Model| {
        (0..4).for_each(|column| assert_eq!(found.bins(column).unwrap(), expected.bins(column).unwrap()));
        check::near(&all_parameters(&found).concat(), &all_parameters(&expected).concat(), 1e-5);
    };
    let copies: Vec<usize> = (0..120).flat_map(|row| vec![row; counts[row]]).collect();
    let weights: Vec<f64> = counts.iter().map(|&count| count as f64).collect();
    check_same(train(&data, Some(&weights)), train(&data.select(Axis(0), &copies), None));
    for weight in [0.5f64.powi(40), 0.1, 1.0 / 120.0] {
        check_same(train(&data, Some(&[weight; 120])), train(&data, None));
    }
}

#[test]
fn bins_from_part_of_a_large_table_follow_its_weights() {
    let data = tables::drawn(1, 70_000, |rng| [rng.random_range(0.0..2.0)]);
    let weights: Vec<f64> = data.iter().map(|&cell| if cell < 1.0 { 3.0 } else { 1.0 }).collect();
    let options = FitOptions { row_weights: Some(&weights), ..updates(1) };
    let edges =
        fit(&models::small_trees(&[Histogram]), &data, options, &cpu()).unwrap().bins(0).unwrap().edges;
    let below = edges.iter().filter(|&&edge| edge < 1.0).count() as f64 / edges.len() as f64;
    assert!((0.65..0.8).contains(&below), "{below} of {} edges", edges.len());
}

#[test]
fn a_trainer_needs_a_sample_to_start_from() {
    let refused = Trainer::new(&models::small_trees(&[Histogram]), None, &EmOptions::default(), &device());
    check::refused(refused, ErrorKind::Argument, &["sample is needed", "column 0"]);
}

#[test]
fn a_constant_or_missing_first_sample_does_not_stick() {
    let draw = |seed| tables::drawn(seed, 200, |rng| [0.002 + 1e-4 * normal(rng), normal(rng)]);
    for (variable, first) in
        [(Histogram, 0.002), (Histogram, MISSING), (Gaussian, 0.002), (Gaussian, 0.0), (Gaussian, MISSING)]
    {
        let mut sample = draw(1).slice(s![..10, ..]).to_owned();
        sample.column_mut(0).fill(first);
        let model = models::trees(&[variable, Gaussian], Product::Reduce, 2, 1);
        let mut trainer =
            Trainer::new(&model, Some((&sample).into()), &EmOptions::default(), &device()).unwrap();
        for batch in [sample].into_iter().chain((2..7).map(draw)) {
            trainer.accumulate(&batch, None).unwrap();
            trainer.update(0.7).unwrap();
        }
        let shares =
            ask::shares(&mut evaluator(&trainer.model().unwrap()), 0, &[[0.0019, 0.0021], [0.0017, 0.0023]]);
        assert!(
            (shares[0] - 0.683).abs() < 0.06 && shares[1] > 0.97,
            "{variable:?} after {first}: {shares:?}"
        );
    }
}

#[test]
fn a_column_that_is_constant_within_each_batch_keeps_all_its_values() {
    for variable in [Histogram, Gaussian] {
        let (model, batches) =
            (models::small_trees(&[variable]), [5.0, 7.0].map(|cell| Table::from_elem((100, 1), cell)));
        let mut trainer =
            Trainer::new(&model, Some((&batches[0]).into()), &EmOptions::default(), &device()).unwrap();
        for batch in batches.iter().cycle().take(12) {
            trainer.accumulate(batch, None).unwrap();
            trainer.update(0.3).unwrap();
        }
        let shares = ask::shares(&mut evaluator(&trainer.model().unwrap()), 0, &[[3.0, 6.0], [6.0, 9.0]]);
        check::near(&shares, &[0.5, 0.5], 0.2);
    }
}

#[test]
fn a_sample_of_one_row_does_not_restart_gaussians_that_were_set() {
    let model = models::mixture(&[Gaussian], &[0.5, 0.5], &[-2.0, 1.0, 2.0, 1.0]);
    let data = tables::clusters(&mut rng(1), 100, 1);
    let sample = Some(data.slice(s![..1, ..]).into());
    let mut trainer = Trainer::new(&model, sample, &EmOptions::default(), &device()).unwrap();
    trainer.accumulate(&data, None).unwrap();
    trainer.update(0.01).unwrap();
    check::near(&all_parameters(&trainer.model().unwrap()).concat(), &all_parameters(&model).concat(), 0.02);
}

#[test]
fn a_column_that_only_slight_rows_observe_is_learned_and_saved() {
    let data = Table::from_shape_fn((40, 1), |(row, _)| if row < 30 { MISSING } else { row as f64 });
    let weights: Vec<f64> = (0..40).map(|row| if row < 30 { 1.0 } else { 1e-9 }).collect();
    let model = fitted(
        &models::small_trees(&[Histogram]),
        &data,
        FitOptions { row_weights: Some(&weights), ..updates(1) },
    );
    let loaded = Model::from_bytes(&model.to_bytes().unwrap()).unwrap();
    assert!(ask::shares(&mut evaluator(&loaded), 0, &[[0.0, 64.0]])[0] > 0.3);
}

#[test]
fn bins_stay_when_training_goes_on() {
    let (rng, variables) = (&mut rng(1), [Histogram; 2]);
    let first = fitted(&models::small_trees(&variables), &tables::clusters(rng, 100, 2), updates(1));
    let later = tables::clusters(rng, 100, 2) + 3.0;
    let second = fitted(&first, &later, updates(3));
    assert_eq!(second.bins(0).unwrap(), first.bins(0).unwrap());
    assert!(mean_score(&second, &later) > mean_score(&first, &later) + 1.0);
}

#[test]
fn pixels_share_a_scale() {
    // The first pixel is dark in every training image.
    let data = tables::drawn(1, 300, |rng| {
        [0.0, rng.random(), rng.random(), rng.random()].map(|x: f64| (20.0 * x).round() / 20.0)
    });
    let lit = array![[0.0, 0.5, 0.5, 0.5], [0.05, 0.5, 0.5, 0.5]];
    for variable in [Histogram, Gaussian] {
        let [shared, apart] = [Some(SQUARE), None].map(|image| {
            let options =
                StructureOptions { image, width: Some(2), repetitions: Some(1), ..Default::default() };
            // What ties the pixels together must survive in the file.
            let untrained =
                Model::from_bytes(&Model::new(&[variable; 4], &options).unwrap().to_bytes().unwrap());
            fit(&untrained.unwrap(), &data, updates(10), &cpu()).unwrap()
        });
        let [shared_cost, cost_apart] =
            [&shared, &apart].map(|model| scores(model, &lit)).map(|logs| logs[0] - logs[1]);
        assert!(shared_cost < 15.0 && cost_apart > 25.0, "{variable:?}: {shared_cost} and {cost_apart} nats");
        if variable == Histogram {
            assert_eq!(
                architecture::of(&shared)["histograms"][0]["columns"],
                serde_json::json!([0, 1, 2, 3])
            );
        }
    }
}
