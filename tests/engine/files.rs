//! Model files: their layout, what survives in them, and what damage does.

use std::fs;

use blockspn::{EmOptions, ErrorKind, Model, Variable};
use safetensors::{Dtype, SafeTensors};

use crate::support::architecture::rewrite_checksum;
use crate::support::models::{self, EVERY_FAMILY};
use crate::support::structures::any_model;
use crate::support::{all_parameters, check, fitted, for_random_cases, rng, tables, trainer, updates};

fn tiny() -> Model {
    let leaves = [0.25, 0.75, 0.125, 0.875, -1.0, 2.0, 3.0, 4.0];
    models::mixture(&[Variable::Categorical(2), Variable::Gaussian], &[0.375, 0.625], &leaves)
}

/// The tiny model's file with some bytes replaced, and a checksum to match.
fn edited(old: &[u8], new: &[u8]) -> Vec<u8> {
    let mut bytes = tiny().to_bytes().unwrap();
    let at = bytes.windows(old.len()).position(|window| window == old).unwrap();
    bytes[at..at + old.len()].copy_from_slice(new);
    rewrite_checksum(&mut bytes);
    bytes
}

#[test]
fn random_models_survive_a_round_trip() {
    for_random_cases(40, |rng| {
        let model = any_model(rng);
        let bytes = model.to_bytes().unwrap();
        // A caller's buffer need not be aligned.
        let loaded = Model::from_bytes(&[&[0], &bytes[..]].concat()[1..]).unwrap();
        assert_eq!((loaded.variables(), loaded.layers()), (model.variables(), model.layers()));
        assert_eq!(all_parameters(&loaded), all_parameters(&model));
        assert!(loaded.to_bytes().unwrap() == bytes);
        check::likelihoods(&loaded, &tables::complete(rng, model.variables(), 1));
    });
}

#[test]
fn training_goes_on_after_loading_as_it_would_have() {
    let data = tables::complete(&mut rng(1), &EVERY_FAMILY, 30);
    let reloaded = |model: &Model| Model::from_bytes(&model.to_bytes().unwrap()).unwrap();
    let untrained = models::small_trees(&EVERY_FAMILY);
    let [trained, trained_after_loading] =
        [reloaded(&untrained), untrained].map(|model| fitted(&model, &data, updates(2)));
    check::near(&all_parameters(&trained_after_loading).concat(), &all_parameters(&trained).concat(), 1e-6);

    // With no sample, the smoothing can only come from the column profiles in the file.
    let [direct, loaded] = [reloaded(&trained), trained].map(|model| {
        let mut trainer = trainer(&model, EmOptions { pseudocount: Some(5.0), ..EmOptions::default() });
        trainer.accumulate(&data, None).unwrap();
        trainer.update(0.5).unwrap();
        all_parameters(&trainer.model().unwrap()).concat()
    });
    check::near(&loaded, &direct, 1e-6);
}

#[test]
fn the_layout_is_the_documented_one() {
    let bytes = tiny().to_bytes().unwrap();
    let file = SafeTensors::deserialize(&bytes).unwrap();
    let tensor = |name, dtype, shape: &[usize]| {
        let tensor = file.tensor(name).unwrap();
        assert_eq!((tensor.dtype(), tensor.shape()), (dtype, shape), "{name}");
        tensor.data().to_vec()
    };
    let weights = [0.25f32, 0.125, 0.75, 0.875, 0.375, 0.625];
    assert_eq!(tensor("weights", Dtype::F32, &[6]), weights.map(f32::to_le_bytes).concat());
    assert_eq!(
        tensor("components", Dtype::F64, &[2, 2]),
        [-1.0, 2.0, 3.0, 4.0].map(f64::to_le_bytes).concat()
    );
    assert_eq!(tensor("profiles", Dtype::F64, &[2, 4]), [0; 64]);
    assert_eq!(tensor("checksum", Dtype::U8, &[4]), crc32fast::hash(&bytes[..bytes.len() - 4]).to_le_bytes());
    let architecture: serde_json::Value =
        serde_json::from_slice(file.tensor("architecture").unwrap().data()).unwrap();
    let (_, example) = include_str!("../../docs/format.md").split_once("```json").unwrap();
    let expected: serde_json::Value = serde_json::from_str(example.split_once("```").unwrap().0).unwrap();
    assert_eq!(architecture, expected);
}

#[test]
fn every_truncation_and_flipped_bit_is_refused() {
    let bytes = tiny().to_bytes().unwrap();
    for at in 0..bytes.len() {
        check::refused(Model::from_bytes(&bytes[..at]), ErrorKind::Format, &[]);
        for bit in 0..8 {
            let mut damaged = bytes.clone();
            damaged[at] ^= 1 << bit;
            check::refused(Model::from_bytes(&damaged), ErrorKind::Format, &[]);
        }
    }
    check::refused(Model::from_bytes(&[&bytes[..], &[0]].concat()), ErrorKind::Format, &[]);
}

#[test]
fn a_matching_checksum_does_not_make_a_model_valid() {
    let cases: [(&[u8], &[u8], &str); 6] = [
        (b"\"columns\":[0,1]", b"\"columns\":[1,1]", "not decomposable"),
        (b"\"input\":1", b"\"input\":2", "input layer 2"),
        (b"\"root\":2", b"\"root\":7", "layer 7"),
        (&0.375f32.to_le_bytes(), &0.5f32.to_le_bytes(), "sum to 1"),
        (&0.375f32.to_le_bytes(), &f32::NAN.to_le_bytes(), "a weight"),
        (&4f64.to_le_bytes(), &(-4f64).to_le_bytes(), "standard deviation"),
    ];
    for (old, new, cause) in cases {
        check::refused(Model::from_bytes(&edited(old, new)), ErrorKind::Format, &[cause]);
    }
}

#[test]
fn a_newer_version_says_so() {
    let bytes = edited(b"_version\":\"1\"", b"_version\":\"4\"");
    check::refused(Model::from_bytes(&bytes), ErrorKind::Format, &["version 4", "newer"]);
}

#[test]
fn saving_replaces_the_file_whole_and_leaves_nothing_beside_it() {
    let folder = tempfile::tempdir().unwrap();
    let (path, earlier) = (folder.path().join("model"), folder.path().join("earlier"));
    fs::write(&path, "old").unwrap();
    // A second name for the old file would see any write made in place.
    fs::hard_link(&path, &earlier).unwrap();
    tiny().save(&path).unwrap();
    assert_eq!(fs::read(&earlier).unwrap(), b"old");
    assert_eq!(Model::load(&path).unwrap().to_bytes().unwrap(), tiny().to_bytes().unwrap());
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
}

#[test]
fn paths_that_cannot_be_used_are_named() {
    let folder = tempfile::tempdir().unwrap();
    let (absent, text) = (folder.path().join("absent").join("model"), folder.path().join("notes.txt"));
    fs::write(&text, "no model").unwrap();
    check::refused(tiny().save(&absent), ErrorKind::Io, &["cannot save", "absent"]);
    check::refused(tiny().save(folder.path()), ErrorKind::Io, &["not a regular file"]);
    check::refused(Model::load(&absent), ErrorKind::Io, &["cannot load", "absent"]);
    check::refused(Model::load(&text), ErrorKind::Format, &["notes.txt", "not a model file"]);
}
