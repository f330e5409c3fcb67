//! Files as people save them give the table that a clean one does.

use blockspn::ColumnKind::{Boolean, Date, Label, Number, Timestamp};
use blockspn::{CsvOptions, DateOrder, DecimalMark};
use rand::RngExt;

use super::{assert_same_cells, kinds, lines, names, read, read_as, texts, try_read, written};
use crate::support::for_random_cases;

const CLEAN: &str = "city,size,count,open,since\n\
                     Zürich,1.5,3,true,2020-01-31\n\
                     \"Lyon, Est\",-20.25,,false,2019-12-01\n\
                     Zürich,,1200,true,\n\
                     ,0.125,7,,2021-02-03\n";

fn each_line(text: &str, change: impl Fn(usize, &str) -> String) -> String {
    text.lines().enumerate().map(|(number, line)| change(number, line) + "\n").collect()
}

/// With this between the cells, and the comma in a label left alone.
fn separated_by(separator: &str) -> String {
    CLEAN.replace(", ", "\u{1}").replace(',', separator).replace('\u{1}', ", ")
}

fn with_dates(dates: [&str; 3]) -> String {
    CLEAN.replace("2020-01-31", dates[0]).replace("2019-12-01", dates[1]).replace("2021-02-03", dates[2])
}

fn with_gaps(word: &str) -> String {
    each_line(&separated_by("\t"), |_, line| {
        line.split('\t').map(|cell| if cell.is_empty() { word } else { cell }).collect::<Vec<_>>().join("\t")
    })
}

#[test]
fn the_clean_file_has_these_kinds_and_cells() {
    let table = read(CLEAN);
    assert_eq!(names(table.schema()), ["city", "size", "count", "open", "since"]);
    assert_eq!(kinds(&table), [Label, Number, Number, Boolean, Date]);
    assert_eq!(table.cells().row(0).to_vec(), [1.0, 1.5, 3.0, 1.0, 18_292.0]);
    assert_eq!(table.cells().iter().filter(|cell| cell.is_nan()).count(), 5);
    assert_eq!(written(&table), CLEAN);
}

#[test]
fn every_usual_form_gives_the_same_table() {
    let index = |name: &'static str, first: usize| {
        each_line(CLEAN, move |row, line| {
            if row == 0 { format!("{name}{line}") } else { format!("\"{}\",{line}", row + first - 1) }
        })
    };
    let quoted = |line: &str| {
        line.split('\t').map(|cell| format!("\"{}\"", cell.trim_matches('"'))).collect::<Vec<_>>().join(",")
    };
    let utf16 =
        |bytes: fn(u16) -> [u8; 2]| format!("\u{feff}{CLEAN}").encode_utf16().flat_map(bytes).collect();
    let mut forms: Vec<(&str, Vec<u8>)> = vec![
        ("UTF-16LE", utf16(u16::to_le_bytes)),
        ("UTF-16BE", utf16(u16::to_be_bytes)),
        ("Windows-1252", CLEAN.chars().map(|character| character as u8).collect()),
    ];
    let texts = [
        ("decimal commas", separated_by(";").replace('.', ",")),
        ("separated thousands", separated_by(";").replace('.', ",").replace("1200", "1.200")),
        ("quoted thousands", CLEAN.replace("1200", "\"1,200\"")),
        ("tabs", separated_by("\t")),
        ("bars", separated_by("|")),
        ("quotes", each_line(&separated_by("\t"), |_, line| quoted(line))),
        ("a byte order mark", format!("\u{feff}{CLEAN}")),
        ("CRLF", CLEAN.replace('\n', "\r\n")),
        ("CR", CLEAN.replace('\n', "\r")),
        ("no last line end", CLEAN.trim_end().into()),
        ("spaces", each_line(&separated_by(" , "), |_, line| format!(" {line} "))),
        ("empty rows", format!("\n{}", CLEAN.replace('\n', "\n\n,,,,\n  \n"))),
        ("a title", format!("Shops, by city\nExported 2024\n\n{CLEAN}")),
        ("a padded title", format!("Shops,,,,\n,,,,\n{CLEAN}")),
        ("Excel's hint", format!("sep=;\n{}", separated_by(";"))),
        ("trailing separators", CLEAN.replace('\n', ",\n")),
        (
            "trailing separators below the header",
            each_line(CLEAN, |row, line| format!("{line}{}", &","[..row.min(1)])),
        ),
        ("pandas' index", index(",", 0)),
        ("R's write.csv", index("\"\",", 1)),
        ("R's write.table", index("", 1)),
        ("TRUE", CLEAN.replace("true", "TRUE").replace("false", "False")),
        ("day first", with_dates(["31/01/2020", "01/12/2019", "03/02/2021"])),
        ("month first", with_dates(["1/31/20", "12/1/19", "2/3/21"])),
        ("dots", with_dates(["31.01.2020", "1.12.2019", "03.02.2021"])),
        ("year first", with_dates(["2020/01/31", "2019/12/1", "2021.02.03"])),
        ("named months", with_dates(["31 Jan 2020", "\"December 1, 2019\"", "03-FEB-21"])),
    ];
    forms.extend(texts.map(|(form, text)| (form, text.into_bytes())));
    forms.extend(["NA", "N/A", "NULL", "?", "NaN"].map(|word| (word, with_gaps(word).into_bytes())));

    let clean = read(CLEAN);
    for (form, bytes) in forms {
        for schema in [None, Some(clean.schema())] {
            let table = try_read(&bytes, schema, &CsvOptions::default())
                .unwrap_or_else(|error| panic!("{form}: {error}"));
            assert_eq!(names(table.schema()), names(clean.schema()), "{form}");
            assert_same_cells(&table, &clean, form);
        }
    }
}

#[test]
fn a_file_without_a_header_keeps_its_first_row() {
    let (clean, rows) = (read(CLEAN), CLEAN.split_once('\n').unwrap().1);
    assert_same_cells(&read(rows), &clean, "inferred");
    assert_same_cells(&read_as(rows, clean.schema()), &clean, "by position");
    assert_eq!(names(read(rows).schema())[..2], ["column_1", "column_2"]);
    for rows in
        ["1,2,3\n4,5,6\n", "0,1\n1,1\n", "5,,\n6,7,8\n", "red,big\nred,big\n", "7\n8\n", "?,1.5\n2,2.5\n"]
    {
        assert_eq!(read(rows).rows(), 2, "{rows}");
    }
    assert_eq!(read("name,city\nAda,Paris\nBo,Rome\n").rows(), 2);
    assert_eq!(names(read("id,2019,2020\n1,5,6\n2,7,8\n").schema()), ["id", "2019", "2020"]);
}

#[test]
fn timestamps_are_read_in_utc_to_the_nanosecond() {
    let naive =
        read("at\n2020-01-31 13:05:09\n2020-01-31T13:05:09\n1/31/2020 1:05:09 PM\n31 Jan 2020 13:05:09\n");
    let zoned = read("at\n2020-01-31T13:05:09Z\n2020-01-31 14:05:09+01:00\n2020-01-31 08:05:09 -0500\n");
    for table in [&naive, &zoned] {
        assert_eq!(kinds(table), [Timestamp]);
        assert!(table.cells().iter().all(|&cell| cell == 1_580_475_909.0), "{table:?}");
    }
    assert_eq!([&naive, &zoned].map(|own| own.schema().columns()[0].time_zone()), [None, Some("UTC")]);
    let exact =
        "at\n2020-01-31 13:05:09.000000010\n1969-12-31 23:59:59.999999999\n9999-12-31 00:00:00.000001\n";
    assert_eq!(written(&read(exact)), exact);
}

#[test]
fn no_digit_of_a_code_and_no_unit_is_lost() {
    let text = "zip,id,phone,price,share,flag\n02134,9007199254740993,+4915112345678,$5.5,12%,0\n90210,12,+4915112345679,-$7,0.5%,1\n";
    let table = read(text);
    assert_eq!(kinds(&table), [Label, Label, Label, Number, Number, Boolean]);
    assert_eq!(table.cells().row(1).to_vec()[3..], [-7.0, 0.5, 1.0]);
    assert_eq!(written(&table), text);
    assert_eq!(written(&read(",hp\nMazda,110\nFiat,66\n")), "column_1,hp\nMazda,110\nFiat,66\n");
}

#[test]
fn words_that_are_a_usual_part_of_a_column_make_it_labels() {
    let doors = lines("doors", 100, |row| ["2", "3", "4", "5more"][row % 4].into());
    let tickets =
        lines("ticket", 100, |row| if row % 4 == 0 { format!("PC {row}") } else { row.to_string() });
    let one_padded = lines("age", 100, |row| if row == 50 { "05".into() } else { row.to_string() });
    assert_eq!([doors, tickets, one_padded].map(|text| kinds(&read(text))[0]), [Label, Label, Number]);
}

#[test]
fn a_late_cell_decides_as_an_early_one_does() {
    const ROWS: usize = 40_000;
    let cases = [
        ("", "red", Label),
        ("17", "1,5", Number),
        ("1.234", "2,5", Number),
        ("01/02/2020", "31/01/2020", Date),
        ("2020-01-02", "2020-01-02 10:30", Timestamp),
        ("17", "39.5", Number),
        ("0", "2", Number),
    ];
    for (usual, decisive, kind) in cases {
        let [early, late] = [0, ROWS - 1].map(|place| {
            read(lines("a;b", ROWS, |row| {
                format!("some text;{}", if row == place { decisive } else { usual })
            }))
        });
        assert_eq!(kinds(&late), [Label, kind], "{decisive}");
        assert_eq!(late.schema(), early.schema(), "{decisive}");
        let cell = |table: &blockspn::Table, row| table.cells()[(row, 1)].to_bits();
        assert_eq!([cell(&late, 1), cell(&late, ROWS - 1)], [cell(&early, 1), cell(&early, 0)], "{decisive}");
    }
}

#[test]
fn a_run_of_odd_cells_decides_the_same_at_either_end() {
    const ROWS: usize = 60_000;
    let outcome = |odd: fn(usize) -> String, count: usize, first: usize| {
        let cell = |row: usize| {
            if (first..first + count).contains(&row) { odd(row) } else { (10_000 + row).to_string() }
        };
        let text = lines("a,b", ROWS, |row| format!("{},{}", cell(row), "a long text ".repeat(6)));
        try_read(text, None, &CsvOptions::default()).map(|table| kinds(&table)[0]).ok()
    };
    let check = |odd, count, expected| {
        assert_eq!([0, ROWS - count].map(|first| outcome(odd, count, first)), [expected; 2])
    };
    check(|row| format!("w{row}"), 2000, None);
    check(|row| format!("w{row}"), 4000, Some(Label));
    check(|_| "n.d.".into(), 4000, None);
    check(|_| "01234".into(), 2000, Some(Label));
    check(|_| "9007199254740993".into(), 4000, Some(Label));
}

#[test]
fn no_row_is_taken_for_a_title_or_split_by_another_separator() {
    let cases = [
        (",city\nal,paris\nbo,rome\n", "column_1,city\nal,paris\nbo,rome\n"),
        (
            "name,city,,\nal,paris,x,y\nbo,rome,u,v\n",
            "name,city,column_3,column_4\nal,paris,x,y\nbo,rome,u,v\n",
        ),
        ("People\n\nname,city\nal,paris\nbo,rome\n", "name,city\nal,paris\nbo,rome\n"),
        (
            "0,Toy,A|B\n1,Car,A|B\n2,Toy,A|B\n",
            "column_1,column_2,column_3\n0,Toy,A|B\n1,Car,A|B\n2,Toy,A|B\n",
        ),
        ("1,5;2,5\n3,5;4,25\n", "column_1,column_2\n1.5,2.5\n3.5,4.25\n"),
        (",gdp\n1990,1.5\n2000,2.5\n", "column_1,gdp\n1990,1.5\n2000,2.5\n"),
        ("age\n22\n\"\"\n\n38\n", "age\n22\nNA\n38\n"),
        ("age\r\n22\r\n\"\"\r\n\r\n38\r\n", "age\n22\nNA\n38\n"),
    ];
    for (text, clean) in cases {
        assert_eq!(written(&read(text)), clean);
    }
}

#[test]
fn line_breaks_and_stray_quotes_in_cells_survive_a_long_file() {
    const ROWS: usize = 30_000;
    let note = |row: usize| {
        if row.is_multiple_of(1001) { format!("{row}\" pipe") } else { format!("a\n{row}\n,\nb") }
    };
    let written = |row| if note(row).contains('\n') { format!("\"{}\"", note(row)) } else { note(row) };
    let cells = texts(&read(lines("n,note", ROWS, |row| format!("{row},{}", written(row)))));
    assert_eq!(cells.nrows(), ROWS);
    assert!(
        (0..ROWS).all(|row| cells[(row, 0)] == Some(row.to_string()) && cells[(row, 1)] == Some(note(row)))
    );
}

#[test]
fn options_settle_what_is_open() {
    let with = |text: &str, options| written(&try_read(text, None, &options).unwrap());
    let default = CsvOptions::default();
    assert_eq!(
        with("2019,2020\n5,6\n", CsvOptions { header: Some(true), ..default }),
        "\"2019\",\"2020\"\n5,6\n"
    );
    assert_eq!(
        with("2019,2020\n5,6\n", CsvOptions { header: Some(false), separator: Some(b','), ..default }),
        "column_1,column_2\n2019,2020\n5,6\n"
    );
    assert_eq!(
        with("x\n1,5\n2\n", CsvOptions { decimal: Some(DecimalMark::Comma), ..default }),
        "x\n1.5\n2\n"
    );
    assert_eq!(
        with("1,5\n2,7\n", CsvOptions { separator: Some(b','), ..default }),
        "column_1,column_2\n1,5\n2,7\n"
    );
    assert_eq!(
        with("d\n01/02/2020\n", CsvOptions { date_order: Some(DateOrder::DayFirst), ..default }),
        "d\n2020-02-01\n"
    );
    assert_eq!(
        with("d\n01/02/2020\n", CsvOptions { date_order: Some(DateOrder::MonthFirst), ..default }),
        "d\n2020-01-02\n"
    );
    assert_eq!(with("c,n\nNA,-\nDE,2\n", CsvOptions { missing: Some("-"), ..default }), "c,n\n'NA,\nDE,2\n");
    assert_eq!(with("n\n1.50\n2\n3+\n", CsvOptions { labels: &["n"], ..default }), "n\n1.50\n2\n3+\n");
    assert_eq!(with("a,b\n01/02/2020,13/02/2020\n", default), "a,b\n2020-02-01,2020-02-13\n");
}

#[test]
fn a_schema_matches_columns_by_name_and_labels_by_text() {
    let clean = read(CLEAN);
    let table = read_as(
        "Since,extra,open,count,size,city\n2020-01-31,x,1,3,1.5,Zu\u{308}rich\n,y,,,,Oslo\n",
        clean.schema(),
    );
    assert_eq!(table.cells().row(0), clean.cells().row(0));
    assert_eq!(texts(&table)[(1, 0)].as_deref(), Some("(other)"));
}

#[test]
fn numbers_are_rounded_as_the_standard_library_rounds_them() {
    for_random_cases(5, |rng| {
        let spelled: Vec<String> = (0..2000)
            .map(|_| {
                format!(
                    "{:.*}",
                    rng.random_range(1..18),
                    rng.random_range(-1.0..1.0) * 10_f64.powi(rng.random_range(0..14))
                )
            })
            .collect();
        let expected: Vec<f64> = spelled.iter().map(|text| text.parse().unwrap()).collect();
        let text =
            lines("x;y", spelled.len(), |row| format!("{};{}", spelled[row], spelled[row].replace('.', ",")));
        read(text).cells().columns().into_iter().for_each(|column| assert_eq!(column.to_vec(), expected));
    });
}
