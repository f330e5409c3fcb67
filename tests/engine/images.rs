//! Quad structures, and class columns.

use blockspn::Structure::{Chain, HiddenChowLiu, QuadGraph, QuadTree, RandomTrees};
use blockspn::Variable::{Categorical, Gaussian, Histogram};
use blockspn::{
    EmOptions, ErrorKind, FitOptions, Image, Layer, Method, Model, Product, Structure, StructureOptions, fit,
    infer_variables,
};
use ndarray::Array2;
use rand::RngExt;

use crate::em::check_random_update_of_image;
use crate::structures::scopes;
use crate::support::models::EVERY_FAMILY;
use crate::support::structures::pick;
use crate::support::{
    MISSING, Rng, check, cpu, device, evaluator, fitted, for_random_cases, rng, scores, tables, updates,
};

pub fn quad(structure: Structure, height: u32, width: u32, channels: u32) -> StructureOptions {
    StructureOptions {
        structure,
        image: Some(Image { height, width, channels }),
        width: Some(3),
        ..Default::default()
    }
}

/// Noisy 4 by 4 images with a bright row (class 0) or column (class 1), and then their class.
pub fn bars(rng: &mut Rng, rows: usize) -> Array2<f64> {
    let mut data = Array2::zeros((rows, 17));
    for mut row in data.outer_iter_mut() {
        let (is_upright, place): (bool, usize) = (rng.random(), rng.random_range(0..4));
        for pixel in 0..16 {
            let is_bright = place == if is_upright { pixel % 4 } else { pixel / 4 };
            row[pixel] = f64::from(is_bright ^ rng.random_bool(0.03));
        }
        row[16] = is_upright.into();
    }
    data
}

/// The fraction of such rows whose class the model gets right.
pub fn accuracy(model: &Model, data: &Array2<f64>) -> f64 {
    let mut posterior =
        Array2::<f64>::zeros((data.nrows(), model.variables()[16].num_values().unwrap() as usize));
    evaluator(model).posterior(data, 16, &mut posterior).unwrap();
    let right = (0..data.nrows()).filter(|&row| posterior[(row, data[(row, 16)] as usize)] > 0.5);
    right.count() as f64 / data.nrows() as f64
}

#[test]
fn any_image_with_or_without_a_class_is_scored_and_trained_exactly() {
    for_random_cases(40, |rng| {
        let (height, width, channels) =
            (rng.random_range(1..=5), rng.random_range(1..=5), pick(rng, &[1, 1, 3, 5]));
        let mut variables = vec![pick(rng, &EVERY_FAMILY); (height * width * channels) as usize];
        let class_column = rng.random_bool(0.5).then(|| rng.random_range(0..=variables.len() as u32));
        if let Some(column) = class_column {
            variables.insert(column as usize, pick(rng, &EVERY_FAMILY[..3]));
        }
        let options = StructureOptions {
            class_column,
            product: pick(rng, &[Product::Permute, Product::Reduce]),
            repetitions: Some(rng.random_range(1..=2)),
            ..quad(
                pick(rng, &[QuadTree, QuadGraph, QuadGraph, RandomTrees, HiddenChowLiu, Chain]),
                height,
                width,
                channels,
            )
        };
        let model = Model::for_data(&variables, &tables::complete(rng, &variables, 30), &options).unwrap();
        assert_eq!(model.variables(), variables);
        assert_eq!(
            matches!(model.layers()[model.root() as usize], Layer::ClassRoot { .. }),
            class_column.is_some()
        );
        check::likelihoods(&model, &tables::messy(rng, &variables, 5));
        let columns = 0..variables.len();
        let pixels: Vec<usize> = columns.filter(|&column| Some(column as u32) != class_column).collect();
        check_random_update_of_image(rng, &model, &pixels, 5, &device());
    });
}

#[test]
fn quad_regions_are_rectangles_and_a_graph_splits_both_ways() {
    for structure in [QuadTree, QuadGraph] {
        let scopes = scopes(&Model::new(&[Gaussian; 5 * 6 * 2], &quad(structure, 5, 6, 2)).unwrap());
        for scope in scopes.iter().filter(|scope| scope.len() > 1) {
            let side = |along: fn(u32) -> u32| along(scope[scope.len() - 1] / 2) - along(scope[0] / 2) + 1;
            assert_eq!(
                scope.len() as u32,
                2 * side(|pixel| pixel / 6) * side(|pixel| pixel % 6),
                "{scope:?}"
            );
        }
        assert!(scopes.contains(&(0..36).collect()));
        assert_eq!(scopes.contains(&(0..60).filter(|cell| cell % 12 < 6).collect()), structure == QuadGraph);
    }
}

#[test]
fn a_pixel_that_was_always_dark_may_be_bright() {
    let mut data =
        Array2::from_shape_fn((200, 5), |(row, column)| [0, row % 17, row % 3, 1, row % 2][column] as u8);
    let variables = infer_variables(&data).unwrap();
    for structure in [QuadGraph, HiddenChowLiu] {
        let options = StructureOptions { class_column: Some(4), ..quad(structure, 2, 2, 1) };
        let model = fitted(&Model::for_data(&variables, &data, &options).unwrap(), &data, updates(5));
        assert_eq!(model.variables(), [17, 17, 17, 17, 2].map(Categorical));
        data[(0, 0)] = 16;
        assert!(scores(&model, &data)[0] > -20.0);
        data[(0, 0)] = 0;
    }
    let mixed = Model::new(&[Categorical(2), Gaussian], &quad(QuadTree, 1, 2, 1)).unwrap();
    assert_eq!(mixed.variables(), [Gaussian; 2]);
}

#[test]
fn few_rows_still_give_shades_and_classes() {
    let data = Array2::from_shape_fn((100, 3), |(row, column)| [0, 2 * row + 1, row][column] as u8);
    let options = StructureOptions { class_column: Some(2), ..quad(QuadTree, 1, 2, 1) };
    let variables = infer_variables(&data).unwrap();
    assert_eq!(variables, [Categorical(2), Histogram, Histogram]);
    assert_eq!(
        Model::for_data(&variables, &data, &options).unwrap().variables(),
        [200, 200, 100].map(Categorical)
    );
    let meant = [Gaussian, Gaussian, Categorical(100)];
    assert_eq!(Model::for_data(&meant, &data, &options).unwrap().variables(), meant);
}

#[test]
fn heavy_defaults_tell_many_classes_apart_from_few_rows_of_many_shades() {
    let rng = &mut rng(0);
    let patterns = Array2::from_shape_fn((40, 16), |_| rng.random_range(0..8) * 36);
    let [data, test] = [1200, 400].map(|rows| {
        Array2::from_shape_fn((rows, 17), |(row, column)| match column {
            16 => row % 40,
            _ if rng.random_bool(0.1) => rng.random_range(0..256),
            _ => patterns[(row % 40, column)],
        } as u8)
    });
    let variables = [&[Categorical(256); 16][..], &[Categorical(40)]].concat();
    let options = StructureOptions { class_column: Some(16), width: None, ..quad(QuadTree, 4, 4, 1) };
    let model = Model::for_data(&variables, &data, &options).unwrap();
    let cpu = blockspn::DeviceOptions { device: blockspn::Device::Cpu, ..device() };
    for method in [Method::Em, Method::Discriminative] {
        let options = FitOptions { em: EmOptions { method, ..Default::default() }, ..updates(60) };
        let accuracy = accuracy(&blockspn::fit(&model, &data, options, &cpu).unwrap(), &test.mapv(f64::from));
        assert!(accuracy > 0.85, "{method:?}: {accuracy}");
    }
}

#[test]
fn heavy_em_learns_classes_from_rows_that_mostly_lack_them() {
    let (mut data, test) = (bars(&mut rng(1), 1500), bars(&mut rng(2), 500));
    data.column_mut(16).iter_mut().skip(300).for_each(|label| *label = MISSING);
    for structure in [QuadTree, QuadGraph, RandomTrees, HiddenChowLiu, Chain] {
        let options = StructureOptions {
            class_column: Some(16),
            width: Some(16),
            repetitions: Some(2),
            ..quad(structure, 4, 4, 1)
        };
        let model = Model::for_data(&[Categorical(2); 17], &data, &options).unwrap();
        let accuracy = accuracy(&fit(&model, &data, updates(60), &cpu()).unwrap(), &test);
        assert!(accuracy > 0.93, "{structure:?}: {accuracy}");
    }
}

#[test]
fn a_wrong_shape_or_class_is_named() {
    let refuses = |options: StructureOptions, parts: &[&str]| {
        check::refused(
            Model::new(&[Gaussian, Gaussian, Categorical(3)], &options),
            ErrorKind::Argument,
            parts,
        );
    };
    let row = quad(QuadTree, 1, 2, 1);
    refuses(row, &["make 2 cells", "3 columns"]);
    refuses(quad(QuadTree, u32::MAX, u32::MAX, u32::MAX), &["image_height"]);
    refuses(quad(QuadTree, 0, 3, 1), &["make 0 cells"]);
    refuses(StructureOptions { image: None, ..row }, &["needs the image's shape"]);
    refuses(StructureOptions { class_column: Some(3), ..row }, &["class_column", "does not exist"]);
    refuses(StructureOptions { class_column: Some(0), ..row }, &["class_column", "Gaussian"]);
    let alone = StructureOptions { class_column: Some(0), ..Default::default() };
    check::refused(Model::new(&[Categorical(3)], &alone), ErrorKind::Argument, &["only column"]);
}
