//! What tensor cores cost in accuracy. `--nocapture` prints the figures of `docs/cuda.md`.

use blockspn::{Device, DeviceOptions, Precision, Product};

use crate::{greatest_difference, on, scores, table, train, tree};

fn fast() -> DeviceOptions {
    DeviceOptions { precision: Precision::Fast, ..on(Device::Cuda) }
}

#[test]
fn fast_scores_err_by_less_than_the_stated_bound() {
    let circuits = [
        (100, 20, Product::Permute),
        (100, 32, Product::Reduce),
        (784, 32, Product::Reduce),
        (100, 128, Product::Reduce),
    ];
    for (variables, width, product) in circuits {
        let data = table(128, variables);
        let model = train(&tree(variables, width, product), &data, 5, 128, &on(Device::Cpu));
        let expected = scores(&model, &data, &on(Device::Cpu));
        let [full, fast] = [on(Device::Cuda), fast()]
            .map(|device| greatest_difference(&scores(&model, &data, &device), &expected));
        println!("{variables} variables, width {width}, {product:?}: full {full:.1e}, fast {fast:.1e} nats");
        assert!(full < 1e-4);
        assert!(fast > full && fast < 1e-3 * (variables as f64).sqrt());
    }
}

#[test]
fn fast_training_reaches_the_same_model() {
    for (width, product) in [(32, Product::Permute), (17, Product::Permute), (100, Product::Reduce)] {
        let (model, data) = (tree(6, width, product), table(300, 6));
        let [exact, rounded] = [on(Device::Cpu), fast()]
            .map(|device| scores(&train(&model, &data, 3, 150, &device), &data, &on(Device::Cpu)));
        let difference = greatest_difference(&exact, &rounded);
        assert!(difference < 5e-3, "{width}: {difference}");
    }
}

#[test]
fn narrow_blocks_keep_full_precision() {
    let (model, data) = (tree(20, 8, Product::Reduce), table(50, 20));
    assert_eq!(scores(&model, &data, &fast()), scores(&model, &data, &on(Device::Cuda)));
}
