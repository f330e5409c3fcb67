//! Whether a record holds names or cells, judged by the records below it.

use super::options::CsvOptions;
use super::records::Record;
use super::survey::{Shape, Survey, shape_of};
use crate::table::spelling::number::is_digits;

const YEARS: std::ops::RangeInclusive<i64> = 1900..=2100;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Verdict {
    Names,
    Cells,
    Unclear,
}

/// A column whose first cell has the shape of those below it.
struct Alike<'a> {
    first: &'a str,
    has_fractions_below: bool,
    has_years_below: bool,
}

pub(super) fn judge(first: &Record, below: &[Record], options: &CsvOptions) -> Verdict {
    let (mut unlike, mut alike, mut words, mut repeated_words) = (0, Vec::new(), 0, 0);
    for (field, text) in first.cells().enumerate().filter(|(_, text)| !text.is_empty()) {
        let mut cells = below.iter().map(|record| record.cell(field));
        let mut survey = Survey::default();
        cells.clone().for_each(|cell| survey.add(cell, options, || 0));
        let (own, is_missing) = (shape_of(text), options.is_missing(text));
        let usual = if survey.cells == 0 { own } else { survey.usual_shape() };
        if usual == Shape::Word {
            words += 1;
            repeated_words += usize::from(is_missing || cells.any(|cell| cell == text));
        } else if own == usual || is_missing {
            let has_years_below =
                survey.cells > 0 && cells.all(|cell| options.is_missing(cell) || year(cell).is_some());
            alike.push(Alike { first: text, has_fractions_below: survey.has_fraction, has_years_below });
        } else {
            unlike += 1;
        }
    }

    match (unlike, alike.len()) {
        (0, 0) if 2 * repeated_words > words => Verdict::Cells,
        (_, 0) => Verdict::Names,
        (0, _) if are_headings(&alike) => Verdict::Unclear,
        (0, _) => Verdict::Cells,
        _ if unlike > alike.len() || are_headings(&alike) => Verdict::Names,
        _ => Verdict::Unclear,
    }
}

fn whole(text: &str) -> Option<i64> {
    text.parse().ok().filter(|_| is_digits(text))
}

pub(super) fn year(text: &str) -> Option<i64> {
    whole(text).filter(|number| YEARS.contains(number))
}

/// Whether numbers look like the names of columns: years, the 0, 1, 2 of a frame without names, or even steps above
/// fractions.
fn are_headings(columns: &[Alike]) -> bool {
    let Some(numbers) = columns.iter().map(|own| whole(own.first)).collect::<Option<Vec<_>>>() else {
        return false;
    };
    let steps: Vec<i64> = numbers.windows(2).map(|pair| pair[1] - pair[0]).collect();
    let is_even = !steps.is_empty() && steps.iter().all(|&step| step != 0 && step == steps[0]);
    let are_years = numbers.iter().all(|number| YEARS.contains(number));
    let is_counting = is_even && steps.len() >= 2 && steps[0] == 1 && (numbers[0] == 0 || are_years);
    is_counting
        || (are_years && !columns.iter().all(|own| own.has_years_below))
        || (is_even && columns.iter().all(|own| own.has_fractions_below))
}
