//! Schemas, and tables made from other tables.

use std::sync::Arc;

use blockspn::ColumnKind::{Boolean, Date, GapFlag, Label, Number, Timestamp};
use blockspn::{Column, Schema, Table};
use ndarray::array;

use super::{assert_says, kinds, read, written};

#[test]
fn a_schema_refuses_columns_that_contradict_themselves() {
    let refused = |columns: &[Column], part| assert_says(Schema::new(columns.to_vec()), &[part]);
    refused(&[], "at least one");
    refused(&[Column::new("a", Number), Column::new("a", Label)], "two columns");
    refused(&[Column::new("", Number)], "empty");
    refused(&[Column::new("a", Number).with_labels(["x"]).unwrap()], "labels");
    refused(&[Column::new("a", Label).with_labels(["(other)"]).unwrap()], "(other)");
    refused(&[Column::new("a", Date).with_time_zone("UTC")], "time zone");
    refused(&[Column::new("a", Number), Column::new("b IS NULL", GapFlag)], "gap flag");
    assert_says(Column::new("a", Label).with_labels(["x", "x"]), &["\"x\"", "twice"]);
}

#[test]
fn fields_are_encoded_and_decoded() {
    let table = read(
        "l,n,b,d,t\nred,1.5,yes,2020-01-31,2020-01-31 10:00Z\n'NA,2,no,,\n"
            .replace("yes", "TRUE")
            .replace("no", "FALSE"),
    );
    let [label, number, boolean, date, timestamp] = table.schema().columns() else { panic!() };
    let cases = [
        (label, " red", 1.0, "red"),
        (label, "NA", 0.0, "NA"),
        (label, "blue", 2.0, "(other)"),
        (number, "-1e3", -1000.0, "-1000"),
        (boolean, "true", 1.0, "TRUE"),
        (date, "1969-12-31", -1.0, "1969-12-31"),
        (timestamp, "1970-01-01T01:00:00.25+01:00", 0.25, "1970-01-01 00:00:00.250Z"),
    ];
    for (column, text, cell, decoded) in cases {
        assert_eq!(column.encode(text).unwrap(), cell, "{text}");
        assert_eq!(column.decode(cell).unwrap().to_string(), decoded);
    }
    assert!([label.encode(""), number.encode("NA")].iter().all(|cell| cell.as_ref().unwrap().is_nan()));
    assert_says(number.encode("tall"), &["column \"n\"", "\"tall\" is not a number"]);
    assert_says(boolean.encode("2"), &["true or false"]);
    assert_says(date.encode("01/02/2020"), &["not a date"]);
    assert_says(label.decode(3.0).map(drop), &["from 0 to 2"]);
    assert_says(
        Column::new("t", Timestamp).with_time_zone("Europe/Paris").encode("2020-01-31 10:00"),
        &["offset"],
    );
    assert_says(
        Table::new(table.schema(), &array![[0.0, 0.0, 0.0, 1e30, 0.0]]),
        &["row 0, column 3 (\"d\")"],
    );
}

#[test]
fn conforming_goes_by_names_and_texts_and_not_by_codes() {
    let columns = vec![
        Column::new("grade", Label).with_labels(["02", "1.50", "x"]).unwrap(),
        Column::new("colour", Label).with_labels(["red", "blue"]).unwrap(),
        Column::new("n", Number),
    ];
    let schema = Arc::new(Schema::new(columns).unwrap());
    let table =
        read("n,colour,extra,grade\n0,blue,a,1.5\n1,red,b,2\n1,green,c,7\n").conform(&schema).unwrap();
    assert_eq!(table.cells(), array![[1.0, 1.0, 0.0], [0.0, 0.0, 1.0], [3.0, 2.0, 1.0]]);
    assert_says(read("n,grade\n1,2\n").conform(&schema), &["no column \"colour\""]);
    assert_says(read("n,colour,grade\nmany,red,2\n").conform(&schema), &["row 0", "\"n\"", "\"many\""]);
}

#[test]
fn selecting_reorders_and_retypes() {
    let table = read("zip,at,flag,word\n10115,86400,1,a\n9,0,0,b\n");
    let chosen =
        table.select(&[("flag", Some(Number)), ("zip", Some(Label)), ("at", Some(Timestamp))]).unwrap();
    assert_eq!(kinds(&chosen), [Number, Label, Timestamp]);
    assert_eq!(chosen.cells().column(1).to_vec(), [1.0, 0.0]);
    assert_eq!(written(&chosen), "flag,zip,at\n1,10115,1970-01-02 00:00:00\n0,9,1970-01-01 00:00:00\n");
    assert_says(table.select(&[("word", Some(Number))]), &["\"word\"", "not a number"]);
    assert_says(table.select(&[("zip", Some(Boolean))]), &["\"10115\" is not true or false"]);
    assert_says(table.select(&[("zap", None)]), &["\"zap\""]);
}

#[test]
fn filling_takes_only_gaps_and_widens_a_column_that_cannot_hold_them() {
    let table = read("id,colour,empty,children,doors\nu1,teal,,0,4\nu2,,,,\n");
    let fills = read("doors,children,empty,colour,unused\nfive,3,x,red,1\nmany,2,y,red,1\n");
    let filled = table.fill(&fills).unwrap();
    assert_eq!(written(&filled), "id,colour,empty,children,doors\nu1,teal,x,0,4\nu2,red,y,2,many\n");
    assert_says(table.fill(&read("colour\nred\n")), &["2 rows", "fills has 1"]);
}
