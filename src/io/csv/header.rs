//! Whether a record holds names or cells, judged by the records below it.

use std::collections::HashSet;

use super::options::CsvOptions;
use super::records::Record;
use super::survey::{Shape, Survey, shape_of};
use crate::table::spelling::number::{is_digits, year};

/// With fewer rows below it, a label that does not come again is no surprise.
const MANY_ROWS: usize = 20;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Verdict {
    Names,
    /// Words above words, with nothing to tell them apart. Most files have a header, so a first line is taken for one.
    Words,
    Cells,
    Unclear,
}

/// How the first cell of each column compares with those below it.
#[derive(Default)]
struct Comparison<'a> {
    /// Columns of numbers, times or booleans whose first cell is something else.
    unlike: usize,
    /// Those whose first cell is one too.
    alike: Vec<Alike<'a>>,
    /// Columns of words.
    words: usize,
    /// Those whose first word comes again.
    repeated_words: usize,
    /// Those whose first word does not, although the others do.
    lone_words: usize,
}

struct Alike<'a> {
    first: &'a str,
    has_fractions_below: bool,
    has_years_below: bool,
}

pub(super) fn judge(first: &Record, below: &[Record], options: &CsvOptions) -> Verdict {
    let own = Comparison::new(first, below, options);
    let has_lone_words = own.lone_words > 0 && own.repeated_words == 0;
    if own.unlike > 0 {
        // A word above numbers is a name, unless it may be a stray word in a row of numbers.
        if own.unlike > own.alike.len() || own.has_headings() { Verdict::Names } else { Verdict::Unclear }
    } else if !own.alike.is_empty() {
        let is_suspect = own.has_headings() || (has_lone_words && below.len() >= MANY_ROWS);
        if is_suspect { Verdict::Unclear } else { Verdict::Cells }
    } else if 2 * own.repeated_words > own.words {
        Verdict::Cells
    } else if has_lone_words {
        Verdict::Names
    } else {
        Verdict::Words
    }
}

impl<'a> Comparison<'a> {
    fn new(first: &'a Record, below: &[Record], options: &CsvOptions) -> Self {
        let mut own = Self::default();
        for (field, text) in first.cells().enumerate().filter(|(_, text)| !text.is_empty()) {
            let cells =
                below.iter().map(|record| record.cell(field)).filter(|cell| !options.is_missing(cell));
            let mut survey = Survey::default();
            cells.clone().for_each(|cell| survey.add(cell, options, || 0));
            let (shape, is_missing) = (shape_of(text), options.is_missing(text));
            let usual = if survey.cells == 0 { shape } else { survey.usual_shape() };
            if usual == Shape::Word {
                let distinct: HashSet<&str> = cells.collect();
                let is_repeated = is_missing || distinct.contains(text);
                own.words += 1;
                own.repeated_words += usize::from(is_repeated);
                own.lone_words += usize::from(!is_repeated && 2 * distinct.len() < survey.cells);
            } else if shape == usual || is_missing {
                let has_years_below = survey.cells > 0 && survey.are_years();
                own.alike.push(Alike {
                    first: text,
                    has_fractions_below: survey.has_fraction,
                    has_years_below,
                });
            } else {
                own.unlike += 1;
            }
        }
        own
    }

    /// Whether the first cells that are numbers look like names: years, the 0, 1, 2 of a frame without names, or even
    /// steps such as ages or wavelengths.
    fn has_headings(&self) -> bool {
        let whole = |own: &Alike| own.first.parse().ok().filter(|_| is_digits(own.first));
        let Some(numbers) = self.alike.iter().map(whole).collect::<Option<Vec<i64>>>() else { return false };
        let steps: Vec<i64> = numbers.windows(2).map(|pair| pair[1] - pair[0]).collect();
        let is_even = !steps.is_empty() && steps.iter().all(|&step| step != 0 && step == steps[0]);
        let is_long_run = is_even && steps.len() >= 2;
        let are_years = self.alike.iter().all(|own| year(own.first).is_some());

        let is_counting = is_long_run && steps[0] == 1 && (numbers[0] == 0 || are_years);
        let is_beside_a_name = is_long_run && steps[0] > 1 && self.words > 0 && self.repeated_words == 0;
        is_counting
            || is_beside_a_name
            || (are_years && !self.alike.iter().all(|own| own.has_years_below))
            || (is_even && self.alike.iter().all(|own| own.has_fractions_below))
    }
}
