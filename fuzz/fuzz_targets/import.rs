//! The import of DeeProb-kit's JSON, and the export of whatever it accepts.

#![no_main]

use std::io::Write;

use blockspn::{ErrorKind, Model};

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(text).unwrap();
    let model = match Model::import_deeprob(&file) {
        Ok(model) => model,
        Err(error) => return assert_eq!(error.kind(), ErrorKind::Format, "{error}"),
    };
    blockspn_fuzz::exercise(&model);
    match model.export_deeprob(&file) {
        Ok(()) => assert_eq!(Model::import_deeprob(&file).unwrap().variables(), model.variables()),
        Err(error) => assert_eq!(error.kind(), ErrorKind::Structure, "{error}"),
    }
});
