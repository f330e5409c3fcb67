//! Imported models against what DeeProb-kit computed for them.

use std::fs;
use std::path::{Path, PathBuf};

use blockspn::{EmOptions, Init, Method, Model};
use ndarray::Array2;

use crate::support::{all_parameters, check, keeping, scores, trainer};

const FOLDERS: [&str; 4] = ["chow_liu_leaves", "learnspn_mixed", "shared_discrete", "shared_mixed"];

fn path(folder: &str, file: &str) -> PathBuf {
    Path::new("tests/vectors").join(folder).join(file)
}

fn model(folder: &str) -> Model {
    Model::import_deeprob(path(folder, "model.json")).unwrap()
}

fn numbers(folder: &str, file: &str) -> Vec<f64> {
    let text = fs::read_to_string(path(folder, file)).unwrap();
    text.lines().flat_map(|line| line.split(',')).map(|cell| cell.parse().unwrap()).collect()
}

fn rows(model: &Model, folder: &str, file: &str) -> Array2<f64> {
    let (cells, columns) = (numbers(folder, file), model.variables().len());
    Array2::from_shape_vec((cells.len() / columns, columns), cells).unwrap()
}

#[test]
fn likelihoods_agree_with_deeprob_kit_also_after_saving() {
    for folder in FOLDERS {
        let model = model(folder);
        let (rows, expected) = (rows(&model, folder, "rows.csv"), numbers(folder, "log_likelihood.csv"));
        check::near(&scores(&model, &rows), &expected, 1e-4);
        let loaded = Model::from_bytes(&model.to_bytes().unwrap()).unwrap();
        check::near(&scores(&loaded, &rows), &expected, 1e-4);
    }
}

#[test]
fn an_em_step_agrees_with_deeprob_kit() {
    for folder in ["shared_discrete", "shared_mixed"] {
        let model = model(folder);
        let mut trainer = trainer(&model, keeping(Method::EmBlend, 0.0));
        trainer.accumulate(&rows(&model, folder, "em_batch.csv"), None).unwrap();
        trainer.update(numbers(folder, "em_step_size.txt")[0]).unwrap();
        let found = scores(&trainer.model().unwrap(), &rows(&model, folder, "rows.csv"));
        check::near(&found, &numbers(folder, "log_likelihood_after_em.csv"), 1e-3);
    }
}

#[test]
fn training_starts_from_the_imported_parameters() {
    let model = model("learnspn_mixed");
    let started = trainer(&model, EmOptions { init: Init::Auto, ..EmOptions::default() }).model().unwrap();
    assert_eq!(all_parameters(&started), all_parameters(&model));
}
