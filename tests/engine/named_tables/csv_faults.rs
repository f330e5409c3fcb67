//! What the reader refuses, and what it then says.

use std::io::{self, Read, Seek};

use blockspn::{CsvOptions, ErrorKind, Table};
use rand::RngExt;

use super::{assert_same_cells, assert_says, lines, read, try_read, written};
use crate::support::for_random_cases;

#[track_caller]
fn refused(text: &str, parts: &[&str]) {
    assert_says(try_read(text, None, &CsvOptions::default()), parts);
}

#[test]
fn what_is_ambiguous_names_the_option_that_settles_it() {
    refused("2019,2020,2021\n5,6,7\n8,9,10\n", &["line 1", "option header"]);
    refused("2019,2020,2021\n2000,2010,2005\n", &["option header"]);
    refused("country,2019,2020\nPeru,5,6\n", &["option header"]);
    refused("2019,2020\n5,6\n", &["option header"]);
    refused("region,15,25,35\nUS,100,200,300\nDE,110,210,310\n", &["option header"]);
    refused("0,1,2\n5,6,7\n", &["option header"]);
    refused("oops,5,6\n1,2,3\n4,5,6\n", &["option header"]);
    refused("d,n\n01/02/2020,1\n03/04/2020,2\n", &["line 2", "\"d\"", "01/02/2020", "option date_order"]);
    refused("x\n1,5\n2,25\n", &["line 2", "1,5", "decimal", "separator"]);
    refused("1,5\n2,5\n", &["line 1", "1,5", "decimal", "separator"]);
    refused("a,b\n\"1,234\",x\n", &["line 2", "1,234", "option decimal"]);
    refused("a;b\n1.234;x\n", &["line 2", "1.234", "option decimal"]);
}

#[test]
fn a_ragged_line_is_named_by_its_line_in_the_file() {
    for end in ["\n", "\r\n"] {
        refused(
            &"a,b,c\n1,2,3\n\n4,\"x\ny\",6\n7,8\n".replace('\n', end).replace('2', "z"),
            &["line 6 has 2 cells", "header has 3"],
        );
        refused(&"Title\n\na,b\n1,2\n3,4\n5,6,7".replace('\n', end), &["line 6 has 3 cells"]);
    }
    refused("a,b\r1,2\r\r3,4\r5\r", &["line 5 has 1 cell"]);
    refused("id,tags,v\n1,x|y,0.5\n2,x|y,1.5\n3,x|y,2.5\n4,x|y\n", &["line 5 has 2 cells"]);
    refused("a,b\nx,y,z\nu,v,w\n", &["line 2 has 3 cells"]);
    refused("name\nSmith, John\nDoe, Jane\n", &["line 2 has 2 cells"]);
    refused("a,b\n1,2,3\n", &["line 2 has 3 cells"]);
    refused("a,b\n5,2,3\n7,5,6\n", &["line 2 has 3 cells"]);
    refused("a,b\n1,x\n2,\"y\n3,z\n", &["line 3", "quote"]);
}

#[test]
fn a_stray_word_is_named_and_does_not_retype_its_column() {
    refused(
        "a,b\n1,2\n3,oops\n",
        &["line 3", "column \"b\"", "\"oops\" is not a number", "missing", "labels"],
    );
    refused("a;b\n1,5;x\n2,5;y\n3.5;z\n", &["line 4", "\"3.5\""]);
    refused("d\n2020-01-31\n2020-02-30\n2020-03-01\n", &["line 3", "not a date"]);
    refused("t\n2020-01-31 10:00Z\n2020-01-31 10:00Z\n2020-01-31 10:00\n", &["line 4", "offset"]);
    refused(
        &lines("x", 100, |row| if row % 3 > 0 { "n.d.".into() } else { format!("{row}.5") }),
        &["line 3", "n.d."],
    );
    for (usual, stray) in [("true", "ture"), ("17", "99999999999999999999"), ("50%", "0.5")] {
        refused(&lines("x", 100, |row| if row == 50 { stray } else { usual }.into()), &["line 52", stray]);
    }
    for place in [0, 30_000] {
        let text =
            lines("a,b", 30_001, |row| if row == place { "text,1O".into() } else { format!("text,{row}") });
        let error = try_read(text, None, &CsvOptions::default()).unwrap_err();
        assert!(error.to_string().contains(&format!("line {}", place + 2)), "{error}");
        assert_eq!((error.kind(), error.row(), error.column()), (ErrorKind::Data, Some(place), Some(1)));
    }
}

#[test]
fn other_faults_name_their_cause() {
    refused("", &["empty"]);
    refused("a,b,a\n1,2,3\n", &["two columns", "\"a\""]);
    refused("a\0,\0b\0\n\0", &["UTF-16"]);
    refused("item,n\nnails,5\nscrews,7\nTotal,12\n", &["line 4", "adds up"]);
    assert_eq!(read("item,n\nnails,5\nscrews,7\nTotal,3\n").rows(), 3);
    let schema = read("a,b\n1,x\n").schema().clone();
    assert_says(try_read("a,c\n1,x\n", Some(&schema), &CsvOptions::default()), &["no column \"b\""]);
    assert_says(
        try_read("a\n1\n", None, &CsvOptions { labels: &["z"], ..Default::default() }),
        &["labels", "\"z\""],
    );
    assert_says(
        Table::read_csv("tests/data", None, &CsvOptions::default()),
        &["tests/data", "not a regular file"],
    );
}

/// A start, and then one byte for ever.
struct Endless {
    start: &'static [u8],
    byte: u8,
    position: usize,
}

impl Read for Endless {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        buffer.fill(self.byte);
        let start = self.start.get(self.position..).unwrap_or_default();
        buffer.iter_mut().zip(start).for_each(|(out, byte)| *out = *byte);
        self.position += buffer.len();
        Ok(buffer.len())
    }
}

impl Seek for Endless {
    fn seek(&mut self, _: io::SeekFrom) -> io::Result<u64> {
        self.position = 0;
        Ok(0)
    }
}

#[test]
fn an_endless_record_is_refused_at_the_limit() {
    for (start, byte) in [(&b"a,b\n1,\""[..], b'x'), (b"a", b',')] {
        assert_says(
            Table::from_csv(Endless { start, byte, position: 0 }, None, &CsvOptions::default()),
            &["limit"],
        );
    }
}

#[test]
fn damaged_files_are_refused_or_read_back_as_they_are_written() {
    let original = b"t,n,d,b\n\"a, b\",1.5,2020-01-31,true\n'=c,-2e3,31/01/2020 10:00,FALSE\n\xe9,NA,,\n";
    for_random_cases(300, |rng| {
        let mut bytes = original.to_vec();
        for _ in 0..rng.random_range(1..4) {
            let place = rng.random_range(0..bytes.len());
            bytes[place] = b",;\t\"'\n\r 0.-=\xff"[rng.random_range(0..13)];
        }
        if let Ok(table) = try_read(&bytes, None, &CsvOptions::default()) {
            let again = try_read(written(&table), Some(table.schema()), &CsvOptions::default());
            assert_same_cells(&again.unwrap(), &table, &String::from_utf8_lossy(&bytes));
        }
    });
}
