//! The CSV reader. Whatever it accepts must read back the same once written, and survive Arrow.

#![no_main]

use std::io::Cursor;

use blockspn::{CsvOptions, ErrorKind, Table};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let options = CsvOptions::default();
    let table = match Table::from_csv(Cursor::new(bytes), None, &options) {
        Ok(table) => table,
        Err(error) => {
            return assert!(matches!(
                error.kind(),
                ErrorKind::Data | ErrorKind::Format | ErrorKind::Argument
            ));
        }
    };
    let file = tempfile::NamedTempFile::new().unwrap();
    table.write_csv(&file).unwrap();
    let again = Table::read_csv(&file, Some(table.schema()), &options).unwrap();
    let mut pairs = table.cells().into_iter().zip(again.cells());
    assert_eq!(again.rows(), table.rows());
    assert!(pairs.all(|(first, second)| first == second || (first.is_nan() && second.is_nan())));
    assert_eq!(table.to_arrow().unwrap().num_rows(), table.rows());
});
