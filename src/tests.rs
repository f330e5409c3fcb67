//! Each backend alone, and the CPU's at every instruction set, against the f64 path.
//!
//! The engine redoes whatever the backend declines, so a backend that declined every row would pass the
//! tests of the public API. Here it must answer.

use fearless_simd::Level;
use ndarray::Array2;
use rand::{RngExt, SeedableRng};

use crate::backend::cpu::Cpu;
use crate::backend::cuda::Cuda;
use crate::backend::reference::RowPass;
use crate::backend::request::{
    Choice, ConditionalMoments, Conditionals, LeafPosterior, Path, Quantity, Request, TypedRequest,
};
use crate::backend::{Backend, Device, DeviceOptions, answer};
use crate::base::random::Rng;
use crate::base::threads::ThreadPool;
use crate::circuit::{BlockId, Product};
use crate::data::{Batch, Rows};
use crate::engine::rounding_bound::RoundingBound;
use crate::engine::{check, self_test};
use crate::leaf::Variable;
use crate::leaf::range::RangeLayout;
use crate::model::Model;
use crate::optim::{Method, UpdateRule};
use crate::plan::{Plan, Tabulation};
use crate::query::Evaluator;
use crate::structure::StructureOptions;
use crate::train::{EmOptions, FitOptions, fit};

/// One count for each size of tile, and one that takes several chunks.
const ROW_COUNTS: [usize; 4] = [2, 19, 100, 1100];

/// Enough for the large look-up tables.
const MANY_ROWS: usize = 1 << 14;

/// An emulated processor computes a hundred times more slowly, so it gets less to do.
fn is_emulated() -> bool {
    std::env::var_os("BLOCKSPN_TEST_EMULATED").is_some()
}

fn is_on_cuda() -> bool {
    std::env::var("BLOCKSPN_TEST_DEVICE").is_ok_and(|device| device == "cuda")
}

fn row_counts() -> impl Iterator<Item = usize> {
    ROW_COUNTS.into_iter().take(if is_emulated() { 3 } else { ROW_COUNTS.len() })
}

/// The backends for the device that the tests run on, with their names.
fn backends(model: &Model) -> Vec<(String, Box<dyn Backend>)> {
    if is_on_cuda() {
        return vec![(
            "CUDA".into(),
            Box::new(Cuda::new(self_test::usable_gpu(0).unwrap(), model, &DeviceOptions::default()).unwrap()),
        )];
    }
    let best = Level::new();
    let mut levels = vec![Level::baseline(), best];
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    levels.extend(best.as_avx2().filter(|_| best.as_avx512().is_some()).map(Level::Avx2));
    if is_emulated() {
        levels = vec![best];
    }
    levels
        .into_iter()
        .map(|level| (format!("{level:?}"), Box::new(Cpu::new(model, level, None)) as _))
        .collect()
}

/// Rows from three clusters, with a tenth of their cells missing.
fn table(variables: &[Variable], rows: usize) -> Array2<f64> {
    let mut rng = Rng::seed_from_u64(rows as u64);
    Array2::from_shape_fn((rows, variables.len()), |(row, column)| {
        let level = (row + column) % 3 * 2 + rng.random_range(0..4);
        match variables[column] {
            _ if rng.random_bool(0.1) => f64::NAN,
            Variable::Gaussian | Variable::Histogram => level as f64 + rng.random::<f64>(),
            variable @ (Variable::Indicator(_)
            | Variable::Categorical(_)
            | Variable::Binomial(_)
            | Variable::Poisson) => (level % variable.num_values().unwrap_or(u32::MAX) as usize) as f64,
        }
    })
}

/// The same as backends take it, with codes in place of a histogram's cells.
fn coded_table(model: &Model, rows: usize) -> Array2<f64> {
    let mut cells = table(model.variables(), rows);
    for (mut column, bins) in cells.columns_mut().into_iter().zip(&model.circuit().bins) {
        if let Some(bins) = bins {
            column.mapv_inplace(|cell| if cell.is_nan() { cell } else { bins.encode_one(cell).0 as f64 });
        }
    }
    cells
}

/// Ready-made trees over every family, as they are after a little smoothed training and after more.
fn ordinary_models() -> Vec<Model> {
    use Variable::{Binomial, Categorical, Gaussian, Histogram, Indicator, Poisson};
    let mixed = [Indicator(3), Categorical(2), Categorical(20), Binomial(9), Poisson, Gaussian, Gaussian];
    let with_histograms = [Histogram, Categorical(3), Histogram, Gaussian, Histogram];
    let shapes = [
        (&mixed[..], Product::Permute, 5, None, 100),
        (&mixed[2..], Product::Permute, 17, None, 1),
        (&mixed, Product::Reduce, 33, None, 30),
        (&mixed[..4], Product::Reduce, 100, None, 3),
        (&mixed.repeat(3), Product::Reduce, 7, Some(2), 30),
        (&with_histograms, Product::Permute, 5, None, 30),
        (&with_histograms, Product::Reduce, 19, None, 3),
        (&[Gaussian; 40], Product::Permute, 4, None, 100),
        (&[Categorical(2); 40], Product::Reduce, 8, None, 100),
    ];
    let train = |(variables, product, width, depth, updates): (&[Variable], _, _, _, _)| {
        let options = StructureOptions {
            product,
            width: Some(width),
            depth,
            repetitions: Some(2),
            ..Default::default()
        };
        // Few rows leave values unseen, so they need more smoothing.
        let (rows, updates, pseudocount) = if is_emulated() { (50, 1, 5.0) } else { (1000, updates, 0.25) };
        let (model, data) = (Model::new(variables, &options).unwrap(), table(variables, rows));
        let em = EmOptions { pseudocount: Some(pseudocount), ..Default::default() };
        let options = FitOptions { em, num_iter: Some(updates), ..FitOptions::default() };
        fit(&model, &data, options, &DeviceOptions { device: Device::Cpu, ..Default::default() }).unwrap()
    };
    shapes.map(train).into()
}

/// Calls `visit` with the f64 pass over each row.
fn for_each_f64_pass(model: &Model, batch: &Batch, mut visit: impl FnMut(&RowPass)) {
    let mut pass = RowPass::new(model.circuit()).unwrap();
    for row in 0..batch.len() {
        pass.load(&batch.data, row);
        pass.compute_gradients(model);
        visit(&pass);
    }
}

/// Ten times tighter than the contract, since these circuits are shallow.
fn assert_close(found: f64, exact: f64, what: &str) {
    assert!(
        found == exact || (found - exact).abs() <= 1e-5 + 1e-6 * exact.abs(),
        "{what}: {found}, not {exact}"
    );
}

/// Every backend answers for every row, and rightly.
fn check_logs(model: &Model, blocks: &[BlockId], quantity: Quantity, rows: usize) {
    let (graph, data) = (model.graph(), coded_table(model, rows));
    let batch = Batch::new((&data).into(), model.variables()).unwrap();
    let mut expected: Vec<f64> = Vec::new();
    for_each_f64_pass(model, &batch, |pass| {
        expected.extend(
            blocks.iter().flat_map(|&block| pass.logs(&graph[block], quantity)).map(|log| log.to_f64()),
        );
    });
    let plan = Plan::new(graph, &[blocks, &[model.circuit().root]].concat());
    for (name, mut backend) in backends(model) {
        let (mut found, mut pool) = (vec![f64::NAN; expected.len()], ThreadPool::new(Some(2)).unwrap());
        backend
            .answer(Request::Nodes { plan: &plan, blocks, quantity }, &batch, &mut found, &mut pool)
            .unwrap();
        let what = format!("{name}, {rows} rows");
        found.iter().zip(&expected).for_each(|(&found, &expected)| assert_close(found, expected, &what));
    }
}

/// Every backend scores every row as evaluators ask it to, and rightly. The rows are repeated so many times.
fn check_scores(model: &Model, data: &Array2<f64>, repeats: usize) {
    let mut expected = Vec::new();
    for_each_f64_pass(model, &Batch::whole(data.into()), |pass| expected.push(pass.log_root(model).to_f64()));
    let rows: Vec<usize> = (0..data.nrows() * repeats).map(|row| row % data.nrows()).collect();
    let all = Batch::whole(data.into());
    for (name, mut backend) in backends(model) {
        // With a cache of its own, each backend fills the look-up tables itself.
        backend.set_parameters(model.flat_parameters().clone()).unwrap();
        let (mut found, mut pool) = (vec![f64::NAN; rows.len()], ThreadPool::new(Some(2)).unwrap());
        backend
            .answer(Request::LogLikelihood, &all.with_rows(Rows::List(&rows)), &mut found, &mut pool)
            .unwrap();
        let what = format!("{name}, {} rows", rows.len());
        found.iter().zip(&rows).for_each(|(&found, &row)| assert_close(found, expected[row], &what));

        if name != "CUDA" && model.variables().iter().all(|variable| variable.num_values() == Some(2)) {
            let cache = backend.model().unwrap().scoring_cache();
            let tiers = if all.has_missing() { &cache.with_missing } else { &cache.complete };
            assert!(matches!(tiers.small.get(), Some(Some(_))), "{what}: no look-up table was used");
            assert_eq!(matches!(tiers.large.get(), Some(Some(_))), rows.len() >= MANY_ROWS, "{what}");
            assert_eq!(cache.marginal_weights.get().is_some(), all.has_missing(), "{what}");
        }
    }
}

#[test]
fn every_backend_scores_ordinary_rows_itself() {
    for model in ordinary_models() {
        for rows in row_counts() {
            let some_missing = coded_table(&model, rows);
            let complete = some_missing.mapv(|cell| if cell.is_nan() { 1.0 } else { cell });
            // Steps over columns that a whole tile lacks are skipped, and rows that observe few go one by one.
            let keeping = |is_kept: &dyn Fn(usize, usize) -> bool| {
                Array2::from_shape_fn(complete.dim(), |at| {
                    if is_kept(at.0, at.1) { complete[at] } else { f64::NAN }
                })
            };
            let (few_columns, scattered) =
                (keeping(&|_, column| column % 5 < 2), keeping(&|row, column| (row + column) % 20 == 0));
            for data in [&complete, &some_missing, &few_columns, &scattered] {
                check_scores(&model, data, 1);
                if rows == 100 && !is_emulated() && !is_on_cuda() {
                    check_scores(&model, data, MANY_ROWS.div_ceil(rows));
                }
            }
        }
    }
}

#[test]
fn every_backend_computes_a_layers_values_itself() {
    for model in ordinary_models() {
        let leaves = &model.circuit().grids[0].blocks;
        ROW_COUNTS[..3].iter().for_each(|&rows| check_logs(&model, leaves, Quantity::Value, rows));
    }
}

#[test]
fn every_backend_differentiates_ordinary_rows_itself() {
    for model in ordinary_models() {
        let leaves = &model.circuit().grids[0].blocks;
        ROW_COUNTS[..3].iter().for_each(|&rows| check_logs(&model, leaves, Quantity::Gradient, rows));
    }
}

/// Every backend's answers pass the engine's check, in all but a few rows, and are the f64 path's. `numbers` lists what
/// is to be compared in a row's answer, beside the root.
fn check_answers(
    model: &Model,
    request: Request,
    data: &Array2<f64>,
    numbers: impl Fn(usize, &mut [f64]) -> Vec<f64>,
) {
    let (batch, len) = (Batch::whole(data.into()), request.answer_len(model.circuit()));
    let (mut pass, mut expected) = (RowPass::new(model.circuit()).unwrap(), vec![0.0; batch.len() * len]);
    for (row, answer) in expected.chunks_mut(len).enumerate() {
        pass.answer(model, request, &batch.data, row, answer);
    }
    for (name, mut backend) in backends(model) {
        let (mut found, mut pool) = (vec![f64::NAN; expected.len()], ThreadPool::new(Some(2)).unwrap());
        backend.answer(request, &batch, &mut found, &mut pool).unwrap();
        let mut declined = 0;
        for (row, (found, expected)) in found.chunks_mut(len).zip(expected.chunks_mut(len)).enumerate() {
            if !check::accept(request, found, 0.0, 0.0) {
                declined += 1;
                continue;
            }
            let what = format!("{name}, row {row}");
            assert_close(answer::log_root(found), answer::log_root(expected), &what);
            for (found, expected) in numbers(row, found).into_iter().zip(numbers(row, expected)) {
                assert_close(found, expected, &what);
            }
        }
        assert!(declined * 20 <= batch.len(), "{name} declined {declined} of {} rows", batch.len());
    }
}

#[test]
fn every_backend_answers_queries_on_ordinary_rows_itself() {
    for model in ordinary_models() {
        let (mut data, summaries) = (coded_table(&model, 70), &model.leaf_summaries().unwrap());
        data.column_mut(1).fill(f64::NAN);
        check_answers(&model, Conditionals.request(), &data, |_, words| {
            Conditionals.answer(words).cells.iter().map(|cell| cell.log_probability()).collect()
        });
        let moments = ConditionalMoments { summaries };
        check_answers(&model, moments.request(), &data, |row, words| {
            let missing =
                moments.answer(words).cells.iter().zip(data.row(row)).filter(|(_, cell)| cell.is_nan());
            missing.flat_map(|(cell, _)| [cell.mean, cell.variance]).collect()
        });
        for columns in [1..2, 1..3, 0..model.variables().len()] {
            let posterior = &LeafPosterior::new(&model, columns.clone());
            check_answers(&model, posterior.request(), &data, |row, words| {
                let (missing, flows) = (
                    columns.clone().filter(|&column| data[[row, column]].is_nan()),
                    posterior.answer(words).flows,
                );
                missing.flat_map(|column| flows[posterior.of(column).flows.clone()].to_vec()).collect()
            });
        }
        // Paths may differ where two inputs tie, but their values may not.
        let choice = Choice::Best { summed_out: None, modes: Some(summaries) };
        let path = Path { choice, variables: model.variables().len(), edges: 0 };
        check_answers(&model, path.request(), &data, |_, _| Vec::new());
        // From 0 up to each cell that is at least 1.
        let highs = data.mapv(|cell| if cell >= 1.0 { cell } else { f64::NAN });
        let ranges = ndarray::concatenate![ndarray::Axis(1), &highs * 0.0, highs];
        let layout =
            RangeLayout { variables: model.variables().len(), has_end_weights: false, weight_starts: None };
        check_answers(&model, Request::Range(layout), &ranges, |_, _| Vec::new());
        let is_coded = Array2::from_shape_fn(data.dim(), |(_, column)| {
            f64::from(model.circuit().bins[column].is_some())
        });
        let ranges =
            ndarray::concatenate![ndarray::Axis(1), ranges, 1.0 - 0.3 * &is_coded, 1.0 - 0.9 * &is_coded];
        check_answers(
            &model,
            Request::Range(RangeLayout { has_end_weights: true, ..layout }),
            &ranges,
            |_, _| Vec::new(),
        );
    }
}

#[test]
fn every_backend_trains_on_ordinary_rows_itself() {
    for (model, rows) in
        ordinary_models().iter().flat_map(|model| row_counts().map(move |rows| (model, rows)))
    {
        let (graph, data) = (model.graph(), coded_table(model, rows));
        let batch = Batch::new((&data).into(), model.variables()).unwrap();
        let updated = |backend: &mut dyn Backend, pool: &mut ThreadPool| {
            let (rows, profiles) = (rows as f64, model.profiles());
            let rule = UpdateRule {
                method: Method::Em,
                step: 0.5,
                pseudocount: 0.1,
                is_pseudocount_chosen: false,
                sparsity: 4.0,
                rows,
                bell_weight: 0.2,
                profiles,
                bins: &model.circuit().bins,
            };
            backend.update(&rule, pool).unwrap();
            let parameters = backend.model().unwrap().flat_parameters();
            let weights = parameters.weights.iter().map(|&weight| f64::from(weight));
            weights.chain(parameters.components.iter().flat_map(|leaf| leaf.parameters)).collect::<Vec<_>>()
        };

        let (mut host, mut scores) = (Cpu::new(model, Level::baseline(), None), Vec::new());
        for_each_f64_pass(model, &batch, |pass| {
            scores.push(pass.log_root(model).to_f64());
            let mut statistics = host.host_statistics().unwrap().slices();
            for block in graph.parameterized_blocks() {
                pass.add_statistics(model, block, 1.0, &mut statistics.take(block));
            }
        });
        let mut pool = ThreadPool::new(Some(2)).unwrap();
        let expected = updated(&mut host, &mut pool);

        for (name, mut backend) in backends(model) {
            let mut found = vec![f64::NAN; rows];
            backend.accumulate(&batch, &mut found, &mut pool).unwrap();
            let what = format!("{name}, {rows} rows");
            found.iter().zip(&scores).for_each(|(&found, &expected)| assert_close(found, expected, &what));
            let parameters = updated(&mut *backend, &mut pool);
            parameters
                .iter()
                .zip(&expected)
                .for_each(|(&found, &expected)| assert_close(found, expected, &what));
        }
    }
}

#[test]
fn tables_are_made_only_where_they_save_work() {
    let top_cost = |variable, width, rows, has_missing| {
        let options = StructureOptions { width: Some(width), ..Default::default() };
        let model = Model::new(&[variable; 64], &options).unwrap();
        let tabulation = Tabulation::new(model.plan(), model.variables(), rows, has_missing).unwrap();
        assert!(tabulation.tables.iter().all(|table| table.states < rows));
        tabulation.top.cost as f64 / model.plan().cost as f64
    };
    // Of a tree's 62 sums, 6 lie above scopes of 8 variables, and 14 above scopes of 4.
    assert!(top_cost(Variable::Categorical(2), 16, 512, false) < 0.13);
    assert!((0.2..0.3).contains(&top_cost(Variable::Categorical(2), 16, 512, true)));
    assert_eq!(top_cost(Variable::Categorical(2), 16, 16, false), 1.0);
    assert_eq!(top_cost(Variable::Categorical(100), 16, 512, false), 1.0);
    assert_eq!(top_cost(Variable::Gaussian, 16, 512, false), 1.0);
}

#[test]
fn ordinary_models_round_less_than_any_rows_tolerance() {
    let options = StructureOptions { width: Some(16), ..Default::default() };
    let large = Model::new(&[Variable::Gaussian; 100], &options).unwrap();
    for model in ordinary_models().into_iter().chain([large]) {
        let bound = RoundingBound::new(&model, true).unwrap().of_gradients(model.plan()).unwrap();
        assert!(bound < 1e-4, "{bound}");
    }
}

#[test]
fn an_outlier_is_answered_until_its_exponent_would_overflow() {
    let model = Model::new(&[Variable::Gaussian; 4], &StructureOptions::default()).unwrap();
    let data = ndarray::array![[1e4, 0.0, 0.0, 0.0], [1e5, 0.0, 0.0, 0.0], [f64::INFINITY, 0.0, 0.0, 0.0]];
    let batch = Batch::new((&data).into(), model.variables()).unwrap();
    for (name, mut backend) in backends(&model) {
        let (mut found, mut pool) = ([0.0; 3], ThreadPool::new(Some(1)).unwrap());
        backend.answer(Request::LogLikelihood, &batch, &mut found, &mut pool).unwrap();
        assert_eq!(found.map(f64::is_nan), [false, true, true], "{name}");
    }
}

#[test]
fn an_evaluator_short_of_memory_leaves_the_large_tables_to_others() {
    let options = StructureOptions { width: Some(16), repetitions: Some(1), ..Default::default() };
    let model = Model::new(&[Variable::Categorical(2); 26], &options).unwrap();
    let has_large_tables_after = |memory_limit, rows| {
        let device = DeviceOptions { device: Device::Cpu, memory_limit, ..Default::default() };
        Evaluator::new(&model, &device).unwrap().log_likelihood(&Array2::<u8>::zeros((rows, 26))).unwrap();
        matches!(model.scoring_cache().complete.large.get(), Some(Some(_)))
    };
    assert!(!has_large_tables_after(Some(200_000), MANY_ROWS));
    assert!(has_large_tables_after(None, 100));
}

#[test]
fn a_gpu_does_not_send_ordinary_rows_of_a_wide_model_to_the_f64_path() {
    let options = StructureOptions {
        product: Product::Permute,
        width: Some(64),
        repetitions: Some(1),
        ..Default::default()
    };
    let model = Model::new(&[Variable::Categorical(2); 30], &options).unwrap();
    let bound = RoundingBound::new(&model, true).unwrap().of_root;
    assert!(bound < 1e-4, "{bound}");
}
