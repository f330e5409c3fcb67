//! Models of where the gaps are.

use blockspn::{Model, Table};
use ndarray::{Array2, array};

use super::{filled, learned, lines, names, read, read_as, samples, texts, written};
use crate::support::{MISSING, evaluator, scores};

/// A quarter travel first class. Of those, four in five have a deck, which is C for three in four. Of the rest, one in
/// 25 has deck F.
fn passengers() -> Table {
    let line = |row: usize| match (row % 4, row / 4) {
        (0, place) => format!("first,{},{}", ["", "B", "C", "C", "C"][place % 5], 80 + place % 7),
        (_, place) => format!("third,{},{}", if place % 25 == 0 { "F" } else { "" }, 8 + place % 7),
    };
    read(lines("class,deck,fare", 1000, line)).flag_gaps().unwrap()
}

fn probability(model: &Model, lower: [f64; 4], upper: [f64; 4], weights: Option<&Array2<f64>>) -> f64 {
    let mut log = [0.0];
    evaluator(model).log_interval(&array![lower], &array![upper], weights.map(Into::into), &mut log).unwrap();
    log[0].exp()
}

#[test]
fn readers_set_the_flags_and_writers_leave_them_out() {
    let table = passengers();
    assert_eq!(names(table.schema()), ["class", "deck", "fare", "deck IS NULL"]);
    assert_eq!(table.flag_gaps().unwrap().schema(), table.schema());
    assert_eq!(
        read_as("fare,deck,class\n9,,third\n9,C,first\n", table.schema()).cells().column(3).to_vec(),
        [1.0, 0.0]
    );
    let flagged = Table::new(table.schema(), &array![[0.0, 1.0, 9.0, 1.0], [0.0, 1.0, 9.0, 0.0]]).unwrap();
    assert_eq!(written(&flagged), "class,deck,fare\nfirst,,9\nfirst,C,9\n");
    assert_eq!(flagged.to_arrow().unwrap().num_columns(), 3);
}

#[test]
fn samples_and_counts_have_the_tables_share_of_gaps() {
    let model = learned(&passengers());
    let gaps = texts(&samples(&model, 4000)).column(1).iter().filter(|deck| deck.is_none()).count();
    assert!((gaps as f64 / 4000.0 - 0.77).abs() < 0.03, "{gaps}");

    let (open, is_null, is_c) =
        ([MISSING; 4], [MISSING, MISSING, MISSING, 1.0], [MISSING, 1.0, MISSING, MISSING]);
    let only_c = array![[1.0, 1.0, 1.0, 0.0, 1.0, 0.0, 0.0, 1.0, 1.0]];
    let by_bounds = probability(&model, is_c, is_c, None);
    assert!((probability(&model, is_null, is_null, None) - 0.77).abs() < 0.02);
    assert!((by_bounds - 0.15).abs() < 0.02, "{by_bounds}");
    assert!((probability(&model, open, open, Some(&only_c)) - by_bounds).abs() < 1e-4);
    assert!((scores(&model, &array![is_c])[0].exp() - by_bounds).abs() < 1e-4);
    let both = [MISSING, 1.0, MISSING, 1.0];
    assert_eq!(probability(&model, both, both, None), 0.0);
}

#[test]
fn a_cell_that_is_given_or_predicted_is_no_gap() {
    let table = passengers();
    let (model, mut out) = (learned(&table), Array2::<f64>::zeros((200, 4)));
    evaluator(&model)
        .sample(Some((&array![[MISSING, 2.0, MISSING, MISSING]]).into()), 1, 0, &mut out)
        .unwrap();
    assert!(
        texts(&Table::new(table.schema(), &out).unwrap())
            .column(1)
            .iter()
            .all(|deck| deck.as_deref() == Some("F"))
    );

    let rows = read_as("class,deck,fare\nfirst,,83\nthird,,9\n", table.schema());
    assert_eq!(written(&filled(&model, &rows)), "class,deck,fare\nfirst,C,83\nthird,F,9\n");
    let (mut known, mut posteriors) =
        (rows.cells().to_owned(), [(); 2].map(|()| Array2::<f64>::zeros((2, 4))));
    known.column_mut(3).fill(0.0);
    evaluator(&model).posterior(&rows, 1, &mut posteriors[0]).unwrap();
    evaluator(&model).posterior(&known, 1, &mut posteriors[1]).unwrap();
    assert_eq!(posteriors[0], posteriors[1]);
    evaluator(&model).impute(&rows, &mut known).unwrap();
    assert_eq!(known.column(3).to_vec(), [0.0, 0.0]);
}
