//! Written files read back the same, and hold no formula.

use std::collections::BTreeSet;
use std::sync::Arc;

use blockspn::{Column, ColumnKind, Schema, Table};
use ndarray::{Array2, array};
use rand::RngExt;

use super::{assert_same_cells, assert_says, names, penguins, read, read_as, texts, written};
use crate::support::{MISSING, Rng, for_random_cases};

fn awkward_text(rng: &mut Rng) -> String {
    const PIECES: [&str; 18] =
        ["=", "+", "-", "@", "'", "'", " ", "\t", "\n", "\r", "\"", ",", ";", "|", "NA", "?", "a", "é"];
    (0..rng.random_range(0..4)).map(|_| PIECES[rng.random_range(0..PIECES.len())]).collect()
}

#[test]
fn any_names_and_labels_read_back_and_none_is_a_formula() {
    for_random_cases(300, |rng| {
        let column = |place| {
            let labels: BTreeSet<String> = (0..5).map(|_| awkward_text(rng)).collect();
            Column::new(awkward_text(rng) + ["x", "y", "z"][place], ColumnKind::Label)
                .with_labels(labels)
                .unwrap()
        };
        let mut columns: Vec<Column> = (0..3).map(column).collect();
        columns.truncate(rng.random_range(1..=3));
        let cells = Array2::from_shape_fn((8, columns.len()), |(_, column)| {
            if rng.random_bool(0.2) {
                MISSING
            } else {
                rng.random_range(0..=columns[column].labels().len()) as f64
            }
        });
        let table = Table::new(&Arc::new(Schema::new(columns).unwrap()), &cells).unwrap();

        let text = written(&table);
        assert_same_cells(&read_as(&text, table.schema()), &table, &text);
        let inferred = read(&text);
        assert_eq!(
            (names(inferred.schema()), texts(&inferred)),
            (names(table.schema()), texts(&table)),
            "{text:?}"
        );
        for record in csv::ReaderBuilder::new().has_headers(false).from_reader(text.as_bytes()).records() {
            assert!(
                !record.unwrap().iter().any(|cell| cell.starts_with(['=', '+', '-', '@', '\t', '\r'])),
                "{text:?}"
            );
        }
    });
}

#[test]
fn any_number_reads_back_to_the_bit() {
    for_random_cases(3, |rng| {
        let mut cells =
            Array2::from_shape_simple_fn((2000, 1), || f64::from_bits(rng.random::<u64>() & !(1 << 52)));
        let edges =
            [0.0, 1e-7, 1e15, 9_007_199_254_740_992.0, 1e16, f64::MAX, 5e-324, f64::NEG_INFINITY, MISSING];
        cells.iter_mut().zip(edges).for_each(|(cell, edge)| *cell = edge);
        let table = Table::new(read("x\n2\n").schema(), &cells).unwrap();
        assert_same_cells(&read(written(&table)), &table, "numbers");
    });
}

#[test]
fn a_real_table_and_names_like_cells_read_back() {
    let table = penguins();
    assert_eq!(read(written(&table)).schema(), table.schema());
    assert_same_cells(&read(written(&table)), &table, "penguins");

    let columns = ["2019", "2020", "7"].map(|name| Column::new(name, ColumnKind::Number));
    let years =
        Table::new(&Arc::new(Schema::new(columns.into()).unwrap()), &array![[5.0, 6.0, 7.0]]).unwrap();
    assert_eq!(names(read(written(&years)).schema()), ["2019", "2020", "7"]);
}

#[test]
fn ordinary_apostrophes_signs_and_booleans_are_written_as_they_were_read() {
    let text =
        "town,class,a,b,c\n's-Hertogenbosch,-1,True,1,0.0\n'quoted',up,False,0,1.0\nx,down,True,1,1.0\n";
    assert_eq!(written(&read(text)), text);
}

#[test]
fn a_failed_write_names_its_path_and_leaves_nothing() {
    let folder = tempfile::tempdir().unwrap();
    assert_says(penguins().write_csv(folder.path().join("absent/out.csv")), &["cannot save", "out.csv"]);
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 0);
}
