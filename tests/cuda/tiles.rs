//! Every shape of matrix tile, at widths that fill it and that do not, against the CPU.

use blockspn::{
    Device, DeviceOptions, Evaluator, Model, Precision, Product, Structure, StructureOptions, Variable,
};
use ndarray::Array2;

use crate::{greatest_difference, on, scores, table, train, tree};

/// Compares scores, and then scores after two updates, the second of which replays a graph.
fn agrees_with_the_cpu(model: &Model, data: &Array2<f32>) {
    let trained =
        |device: &DeviceOptions| scores(&train(model, data, 2, data.nrows(), device), data, &on(Device::Cpu));
    let expected = [scores(model, data, &on(Device::Cpu)), trained(&on(Device::Cpu))];
    for (precision, tolerance) in [(Precision::Full, 2e-5), (Precision::Fast, 3e-3)] {
        let device = DeviceOptions { precision, ..on(Device::Cuda) };
        for (found, expected) in [scores(model, data, &device), trained(&device)].iter().zip(&expected) {
            let difference = greatest_difference(found, expected);
            assert!(
                difference < tolerance,
                "{precision:?}, {} parameters: {difference}",
                model.num_parameters()
            );
        }
    }
}

fn chain(variables: usize, width: u32) -> Model {
    let options = StructureOptions { structure: Structure::Chain, width: Some(width), ..Default::default() };
    Model::new(&vec![Variable::Categorical(8); variables], &options).unwrap()
}

#[test]
fn sums_of_reduce_products() {
    for width in [16, 19, 32, 40, 64, 101, 128, 132] {
        agrees_with_the_cpu(&chain(5, width), &table(130, 5));
    }
}

#[test]
fn sums_of_permute_products() {
    for width in [7, 16, 20, 33] {
        agrees_with_the_cpu(&tree(4, width, Product::Permute), &table(100, 4));
    }
}

#[test]
fn heavy_sums_that_take_several_tiles_of_nodes() {
    for (width, rows) in [(260, 20), (259, 130)] {
        agrees_with_the_cpu(&chain(4, width), &table(rows, 4));
    }
}

#[test]
fn the_most_probable_rows_of_a_wide_model() {
    let mut data = table(50, 5);
    let model = train(&chain(5, 70), &data, 3, 50, &on(Device::Cpu));
    data.column_mut(1).fill(f32::NAN);
    data.column_mut(4).fill(f32::NAN);
    let [cuda, cpu] = [Device::Cuda, Device::Cpu].map(|device| {
        let mut filled = data.clone();
        Evaluator::new(&model, &on(device)).unwrap().mpe(&data, &mut filled).unwrap();
        filled
    });
    assert_eq!(cuda, cpu);
}
