//! Batches that span several chunks and are large enough for a second thread.

use blockspn::{BatchSize, ErrorKind, Evaluator, FitOptions, Method, Product, Variable, fit};
use ndarray::{Array2, array};

use crate::em::check_random_update;
use crate::support::check::{self, live_layers};
use crate::support::models::{self, EVERY_FAMILY, LEAVES};
use crate::support::structures::{any_model, pick};
use crate::support::{evaluator, for_random_cases, keeping, rng, tables, trainer, updates, with_threads};

#[test]
fn random_models_match_the_reference_on_one_thread_and_two() {
    for_random_cases(20, |rng| {
        let (model, rows) = (any_model(rng), pick(rng, &[513, 700, 1100]));
        let device = with_threads(pick(rng, &[1, 2, 2]));
        let (data, layer) = (tables::messy(rng, model.variables(), rows), pick(rng, &live_layers(&model)));
        check::queries(&mut Evaluator::new(&model, &device).unwrap(), &data, &[layer]);
        check_random_update(rng, &model, rows, &device);
    });
}

#[test]
fn wide_blocks_match_the_reference_on_several_threads() {
    let rng = &mut rng(1);
    for (product, width, rows, threads) in
        [(Product::Permute, 17, 530, 2), (Product::Permute, 33, 70, 3), (Product::Reduce, 150, 100, 2)]
    {
        let (model, device) = (models::trees(&EVERY_FAMILY, product, width, 1), with_threads(threads));
        let data = tables::messy(rng, &EVERY_FAMILY, rows);
        check::queries(&mut Evaluator::new(&model, &device).unwrap(), &data, &[0]);
        check::likelihoods(&model, &tables::complete(rng, &EVERY_FAMILY, 2));
        check_random_update(rng, &model, rows, &device);
    }
}

#[test]
fn the_same_seed_data_and_threads_give_the_same_bits() {
    let variables = EVERY_FAMILY.repeat(3);
    let model = models::trees(&variables, Product::Permute, 8, 4);
    let mut data = tables::complete(&mut rng(2), &variables, 3000);
    // These rows take the f64 path, whose statistics must also add up in a fixed order.
    data.column_mut(4).iter_mut().step_by(100).for_each(|cell| *cell = 1e7);
    for threads in [1, 2] {
        let train = |seed| {
            let mut options = FitOptions { batch: BatchSize::Rows(1200), ..updates(5) };
            options.em = blockspn::EmOptions { seed, ..keeping(Method::Em, 0.1) };
            // A GPU adds its statistics in any order.
            let device = blockspn::DeviceOptions { device: blockspn::Device::Cpu, ..with_threads(threads) };
            fit(&model, &data, options, &device).unwrap().to_bytes().unwrap()
        };
        assert!(train(1) == train(1), "on {threads} threads");
        assert!(train(1) != train(2), "the seed decides the batches");
    }
}

#[test]
fn many_rows_keep_their_places() {
    let rows = 150_001;
    let model = models::mixture(&[Variable::Gaussian; 2], &[1.0], &[0.0, 1.0, 1.0, 2.0]);
    let mut data = tables::clusters(&mut rng(3), rows, 2);
    data[(140_000, 0)] = 1e9;
    check::queries(&mut evaluator(&model), &data, &[LEAVES]);

    data[(149_999, 1)] = f64::INFINITY;
    let error = check::refused(evaluator(&model).log_likelihood(&data), ErrorKind::Data, &["inf"]);
    assert_eq!((error.row(), error.column()), (Some(149_999), Some(1)));
}

#[test]
fn counts_beyond_f32_are_not_lost() {
    let model = models::mixture(&[Variable::Categorical(2)], &[1.0], &[0.5, 0.5]);
    let mut trainer = trainer(&model, keeping(Method::Em, 0.0));
    let zero: Array2<u8> = array![[0]];
    trainer.accumulate(zero.broadcast((20_000_000, 1)).unwrap(), None).unwrap();
    trainer.accumulate(&array![[1u8]], Some(&[2e7])).unwrap();
    trainer.update(1.0).unwrap();
    check::near(&trainer.model().unwrap().parameters(LEAVES).unwrap(), &[0.5, 0.5], 1e-6);
}
