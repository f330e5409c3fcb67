//! What a model keeps of its table, and what it does with it.

use std::sync::Arc;

use blockspn::{
    Column, ColumnKind, EmOptions, FitOptions, Image, Method, Model, Schema, StructureOptions, Table,
    Trainer, Variable, fit, learn_table,
};
use ndarray::{Array2, array};

use super::{
    assert_says, filled, kinds, learn_with, learned, lines, names, penguins, read, read_as, samples, texts,
    written,
};
use crate::support::{cpu, evaluator, scores, updates};

fn holds(bytes: &[u8], text: &str) -> bool {
    bytes.windows(text.len()).any(|window| window == text.as_bytes())
}

fn shops() -> Table {
    read(lines("city,open,size", 120, |row| {
        format!("{},{},{}", ["Oslo", "Rome", "Bern"][row % 3], row % 2, 10 * (row % 3) + row % 5)
    }))
}

/// The probability of "any other" in the first column.
fn share_of_other(model: &Model) -> f64 {
    scores(model, &array![[3.0, f64::NAN, f64::NAN]])[0].exp()
}

#[test]
fn ids_and_free_text_reach_neither_the_file_nor_samples_but_survive_filling() {
    let table = penguins();
    let model = learned(&table);
    let (summary, bytes, synthetic) = (model.summary(), model.to_bytes().unwrap(), samples(&model, 300));
    for (column, text) in [("Individual ID", "N1A1"), ("Comments", "blood")] {
        assert!(summary.contains(&format!("{column} is left out: it holds ids or free text")), "{summary}");
        assert!(!holds(&bytes, text) && !written(&synthetic).contains(text));
        assert_says(model.schema().unwrap().find(column), &["left out"]);
    }
    assert!(summary.contains("Biscoe | Dream | Torgersen"), "{summary}");
    assert_eq!(kinds(&read(written(&synthetic))), kinds(&synthetic));
    assert_eq!(kinds(&synthetic)[7], ColumnKind::Date);

    let (before, after) = (texts(&table), texts(&filled(&model, &table)));
    for ((place, before), after) in before.indexed_iter().zip(&after) {
        let is_comment = place.1 == 16;
        assert!(if before.is_some() || is_comment { before == after } else { after.is_some() }, "{place:?}");
    }
}

#[test]
fn a_constant_column_is_not_blamed() {
    let model = learned(&penguins());
    let rows = penguins().conform(model.schema().unwrap()).unwrap();
    let mut cells = rows.cells().to_owned();
    evaluator(&model).anomaly_scores(&rows, None, Some((&mut cells).into())).unwrap();
    let region = rows.schema().find("Region").unwrap();
    assert!(cells.rows().into_iter().all(|row| row.iter().any(|&score| score > row[region] + 1.0)));
}

#[test]
fn whole_numbers_are_ids_only_under_such_a_name() {
    let table = read(lines("PassengerId,Order No.,year,Price Index,store_id,empty", 60, |row| {
        format!("{row},{row},{row},{row},{},", row % 4)
    }));
    assert_eq!(names(learned(&table).schema().unwrap()), ["year", "Price Index", "store_id"]);
    let only_ids = read("name\nAda\nBo\n");
    assert_says(
        learn_table(&only_ids, &StructureOptions::default(), updates(1), &cpu()),
        &["no column is left"],
    );
}

#[test]
fn rare_labels_are_pooled_and_never_fill_a_gap() {
    // A third of the rows have a label of their own, so that "any other" is the likeliest.
    let table = read(lines("tag,n", 900, |row| {
        if row % 3 == 0 { format!("rare{row},5") } else { format!("t{},5", row % 100) }
    }));
    let model = learned(&table);
    assert_eq!(model.variables()[0], Variable::Categorical(101));
    assert!(
        model.summary().contains("300 rare labels pooled") && !holds(&model.to_bytes().unwrap(), "rare3")
    );
    let pooled = scores(&model, &read_as("tag,n\nrare3,\n", model.schema().unwrap()))[0].exp();
    assert!((0.2..0.4).contains(&pooled), "{pooled}");
    assert!(texts(&filled(&model, &read("tag,n\n,5\n")))[(0, 0)].as_ref().unwrap().starts_with('t'));
    assert!(written(&samples(&model, 50)).contains("(other)"));
}

#[test]
fn weights_count_as_rows_among_few_labels_but_never_make_an_id_frequent() {
    let kept = |text: String, weights: &[f64]| {
        let options = FitOptions { row_weights: Some(weights), ..updates(1) };
        names(learn_with(&read(text), StructureOptions::default(), options).schema().unwrap()).join(" ")
    };
    assert_eq!(kept(lines("city,n", 3, |row| format!("c{row},5")), &[900.0, 50.0, 7.0]), "city n");
    assert_eq!(kept(lines("mail,n", 300, |row| format!("p{row}@example.org,5")), &[3.0; 300]), "n");
}

#[test]
fn a_tiny_table_keeps_its_labels_and_an_image_its_dark_pixels() {
    let tiny = read("sex,size\nm,9\nf,2\nm,9\nf,2\n,2\n");
    assert!(matches!(texts(&filled(&learned(&tiny), &tiny))[(4, 0)].as_deref(), Some("m" | "f")));
    let pixels = read(lines("a,b,c,d", 50, |row| format!("0,{row},{},{}", 5 * row, row % 2)));
    let image = Some(Image { height: 2, width: 2, channels: 1 });
    let model = learn_with(&pixels, StructureOptions { image, ..Default::default() }, updates(2));
    assert_eq!(model.variables(), [Variable::Histogram; 4]);
}

#[test]
fn another_number_among_0_and_1_is_kept_and_is_odd() {
    let model = learned(&shops());
    let rows = read_as("city,open,size\nOslo,7,\nOslo,,\nOslo,1,\n", model.schema().unwrap());
    let found = scores(&model, &rows);
    assert!((found[0] - found[1] - 1e-6_f64.ln()).abs() < 1e-4, "{found:?}");
    assert_eq!(texts(&filled(&model, &rows))[(0, 1)].as_deref(), Some("7"));

    let (mut odd_rows, mut odd_cells) = ([0.0; 3], rows.cells().to_owned());
    evaluator(&model).anomaly_scores(&rows, Some(&mut odd_rows), Some((&mut odd_cells).into())).unwrap();
    assert!(odd_rows[0] > odd_rows[2] + 3.0 && odd_cells[(0, 1)] > 5.0, "{odd_rows:?} {odd_cells}");
}

#[test]
fn what_training_never_saw_gets_a_finite_score() {
    let model = learned(&shops());
    let found = scores(
        &model,
        &read_as("city,open,size\nOslo,1,3\nLima,1,3\nOslo,1,1e9\nOslo,2,3\n", model.schema().unwrap()),
    );
    assert!(found.iter().all(|score| score.is_finite()), "{found:?}");
    assert!(found[1] < found[0] - 10.0 && found[2] < found[0] - 10.0, "{found:?}");
}

#[test]
fn any_other_label_stays_rare_until_training_sees_one() {
    let table = shops();
    let untrained = Model::new(&table.schema().variables(), &StructureOptions::default()).unwrap();
    let untrained = untrained.with_schema(Some(table.schema())).unwrap();
    let mut trainer = Trainer::new(&untrained, Some((&table).into()), &EmOptions::default(), &cpu()).unwrap();
    trainer.accumulate(&table, None).unwrap();
    trainer.update(1.0).unwrap();
    let refitted = fit(&learned(&table), &table, updates(5), &cpu()).unwrap();
    for model in [&learned(&table), &refitted, &trainer.model().unwrap()] {
        assert_eq!(model.schema().unwrap().columns(), table.schema().columns());
        assert!((1e-8..2e-6).contains(&share_of_other(model)), "{}", share_of_other(model));
    }

    let mut cells = table.cells().to_owned();
    cells.column_mut(0).iter_mut().step_by(4).for_each(|city| *city = 3.0);
    let widened = fit(&refitted, &cells, updates(20), &cpu()).unwrap();
    assert!((share_of_other(&widened) - 0.25).abs() < 0.05, "{}", share_of_other(&widened));
}

#[test]
fn a_whole_number_class_becomes_labels_at_its_place_in_the_model() {
    let line = |row: usize| format!("u{row},{},{}", [-1, 10, 200][row % 3], 10 * (row % 3) + row % 5);
    let table = read(lines("id,class,size", 150, line));
    let by_class =
        learn_with(&table, StructureOptions { class_column: Some(1), ..Default::default() }, updates(40));
    let em = EmOptions { method: Method::Discriminative, target_column: Some(1), ..Default::default() };
    let options = FitOptions { em, validation: Some((&table).into()), ..updates(100) };
    for model in [by_class, learn_with(&table, StructureOptions::default(), options)] {
        assert!(model.schema().unwrap().columns()[0].labels().eq(["-1", "10", "200"]));
        assert_eq!(
            written(&filled(&model, &read("class,size\n,2\n,12\n,22\n"))),
            "class,size\n-1,2\n10,12\n200,22\n"
        );
        let mut posterior = Array2::<f64>::zeros((1, 4));
        evaluator(&model).posterior(&array![[f64::NAN, 12.0]], 0, &mut posterior).unwrap();
        assert!(posterior[(0, 3)] < 1e-4, "{posterior}");
    }
}

#[test]
fn the_schema_is_saved_and_must_fit_the_variables() {
    let model = learned(&penguins().flag_gaps().unwrap());
    let loaded = Model::from_bytes(&model.to_bytes().unwrap()).unwrap();
    assert_eq!((loaded.schema(), loaded.summary()), (model.schema(), model.summary()));
    assert!(holds(&model.to_bytes().unwrap(), "version\":\"3\""));
    assert!(holds(&model.with_schema(None).unwrap().to_bytes().unwrap(), "version\":\"2\""));
    assert_says(model.with_schema(Some(shops().schema())), &["3 columns"]);
    assert_says(learned(&shops()).with_schema(Some(read("a,b,c\nx,0,5\n").schema())), &["\"a\"", "2 values"]);
}

#[test]
fn errors_name_the_column() {
    let (model, bad) = (learned(&shops()), array![[0.0, 0.0, 1.0], [7.0, 0.0, 1.0]]);
    let place = ["row 1, column 0 (\"city\")"];
    assert_says(evaluator(&model).log_likelihood(&bad), &place);
    assert_says(evaluator(&model).impute(&bad, &mut bad.clone()), &place);
    assert_says(fit(&model, &bad, updates(1), &cpu()), &place);
    assert_says(
        Trainer::new(&model, None, &EmOptions::default(), &cpu()).unwrap().accumulate(&bad, None),
        &place,
    );
    assert_says(model.bins(0), &["\"city\""]);
    assert_says(
        learn_table(&read("x\n2\ninf\n"), &StructureOptions::default(), updates(1), &cpu()),
        &["\"x\"", "inf"],
    );
}

#[test]
fn names_stay_text_in_a_drawing() {
    let columns = ["a\"] -> x; \\N", "b\n&lt;"].map(|name| Column::new(name, ColumnKind::Boolean));
    let schema = Arc::new(Schema::new(columns.into()).unwrap());
    let model = Model::new(&schema.variables(), &StructureOptions::default())
        .unwrap()
        .with_schema(Some(&schema))
        .unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    model.export_dot(&file).unwrap();
    let drawing = std::fs::read_to_string(&file).unwrap();
    assert!(drawing.contains(r#"{a\"] -> x; \\N}"#) && drawing.contains(r"{b\\n&amp;lt;}"), "{drawing}");
}
