//! How the cells of one column are spelled.

use super::escape::unescape;
use super::options::CsvOptions;
use crate::table::spelling::number::{self, DecimalMark};
use crate::table::spelling::time::{self, DateOrder};
use crate::table::spelling::{self, OTHER_LABEL};

/// So many distinct values are few, as a column of grades or sizes has.
const FEW_VALUES: usize = 20;
/// Words among numbers are labels only if there are so many, and they are this share of the cells.
const MIN_LABEL_CELLS: usize = 10;
const MIN_LABEL_SHARE: f64 = 0.05;
/// Remarks such as "n.d." have at most so many wordings, where codes such as "PC 17599" have more.
const MAX_REMARKS: usize = 5;

/// What a cell looks like, taken alone.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shape {
    Number,
    Time,
    Boolean,
    Word,
}

/// Counts the cells that fit each of two notations: point and comma, or day first and month first.
#[derive(Clone, Default)]
pub(super) struct Notations {
    fitting: [usize; 2],
    fitting_any: usize,
    /// The first cell that fits both, with two meanings.
    pub ambiguous: Option<Example>,
}

#[derive(Clone)]
pub(super) struct Example {
    pub line: u64,
    pub text: Box<str>,
}

impl Notations {
    fn add<T: PartialEq>(
        &mut self,
        readings: &[Option<T>; 2],
        cells: usize,
        example: impl FnOnce() -> Example,
    ) -> bool {
        let fits = readings.each_ref().map(Option::is_some);
        self.fitting.iter_mut().zip(fits).for_each(|(count, fits)| *count += cells * usize::from(fits));
        self.fitting_any += cells * usize::from(fits[0] || fits[1]);
        if fits == [true, true] && readings[0] != readings[1] {
            self.ambiguous.get_or_insert_with(example);
        }
        fits[0] || fits[1]
    }

    /// The notation that more cells fit.
    fn shown<T: Copy>(&self, notations: [T; 2]) -> Option<T> {
        let [first, second] = self.fitting;
        (first != second).then(|| notations[usize::from(second > first)])
    }
}

/// Counts distinct texts, up to one more than [`FEW_VALUES`].
#[derive(Clone, Default)]
struct Distinct(Vec<u32>);

impl Distinct {
    fn add(&mut self, text: &str) {
        if self.0.len() <= FEW_VALUES {
            let hash = crc32fast::hash(text.as_bytes());
            if !self.0.contains(&hash) {
                self.0.push(hash);
            }
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Survey {
    /// Those that are not missing.
    pub cells: usize,
    pub numbers: Notations,
    pub times: Notations,
    booleans: usize,
    /// The first spellings of false and of true.
    pub boolean_spellings: [Option<Box<str>>; 2],
    /// Whether a cell is escaped text or "any other label", which only columns of labels have.
    has_label: bool,
    /// Whether a number is spelled with more than digits, a sign and marks for thousands.
    pub has_fraction: bool,
    /// Those with a leading zero.
    padded_numbers: usize,
    long_integers: usize,
    years: usize,
    first_len: usize,
    has_uneven_lens: bool,
    first_unit: Option<char>,
    cells_with_unit: usize,
    pub has_clock: bool,
    zoned_times: usize,
    distinct_values: Distinct,
    distinct_words: Distinct,
}

impl Survey {
    /// Notes a cell that has been trimmed. `line` says where it stands.
    pub fn add(&mut self, text: &str, options: &CsvOptions, line: impl Fn() -> u64) {
        if !options.is_missing(text) {
            self.add_many(text, 1, line);
        }
    }

    /// Notes so many cells with one text, which does not stand for a gap.
    pub fn add_many(&mut self, text: &str, cells: usize, line: impl Fn() -> u64) {
        self.first_len = if self.cells == 0 { text.len() } else { self.first_len };
        self.has_uneven_lens |= text.len() != self.first_len;
        self.cells += cells;

        let example = || Example { line: line(), text: text.into() };
        let has_digits = text.bytes().any(|byte| byte.is_ascii_digit());
        let may_be_infinite = text.ends_with(['f', 'F', 'y', 'Y']);
        if ((has_digits || may_be_infinite) && self.add_number(text, cells, example))
            || (has_digits && self.add_time(text, cells, example))
        {
            self.distinct_values.add(text);
        } else if let Some(is_true) = spelling::boolean(text) {
            self.booleans += cells;
            self.boolean_spellings[usize::from(is_true)].get_or_insert_with(|| text.into());
        } else {
            self.has_label |= text == OTHER_LABEL || unescape(text).is_some();
            self.distinct_words.add(text);
        }
    }

    fn add_number(&mut self, text: &str, cells: usize, example: impl FnOnce() -> Example) -> bool {
        let is_digits = number::is_digits(text);
        let unit = if is_digits { None } else { number::unit_of(text) };
        if unit.is_some() && self.first_unit.is_some_and(|first| Some(first) != unit) {
            return false;
        }
        // Digits alone read the same under both marks, whatever their value.
        let read = |mark| if is_digits { Some(0.0) } else { number::parse_with_unit(text, mark, unit) };
        if !self.numbers.add(&[DecimalMark::Point, DecimalMark::Comma].map(read), cells, example) {
            return false;
        }
        self.has_fraction |= !is_digits && text.contains(['.', ',', 'e', 'E']);
        self.padded_numbers += cells * usize::from(number::is_padded(text));
        self.long_integers += cells * usize::from(number::is_long(text));
        self.years += cells * usize::from(number::year(text).is_some());
        self.first_unit = self.first_unit.or(unit);
        self.cells_with_unit += cells * usize::from(unit.is_some());
        true
    }

    fn add_time(&mut self, text: &str, cells: usize, example: impl FnOnce() -> Example) -> bool {
        let readings =
            [DateOrder::DayFirst, DateOrder::MonthFirst].map(|order| time::parse(text, Some(order)));
        if let Some(time) = readings[0].or(readings[1]) {
            self.has_clock |= time.has_clock;
            self.zoned_times += cells * usize::from(time.has_zone);
        }
        self.times.add(&readings, cells, example)
    }

    /// The commonest shape other than `Word`, with its number of cells.
    fn commonest_values(&self) -> (Shape, usize) {
        let others = [(Shape::Time, self.times.fitting_any), (Shape::Boolean, self.booleans)];
        others.into_iter().fold((Shape::Number, self.numbers.fitting_any), |most, own| {
            if own.1 > most.1 { own } else { most }
        })
    }

    /// The shape of at least half of the cells, or else `Word`.
    pub fn usual_shape(&self) -> Shape {
        let (shape, values) = self.commonest_values();
        if values > 0 && 2 * values >= self.cells { shape } else { Shape::Word }
    }

    /// What the column is to be read as. Stray words do not make it labels: reading it then fails at the first of them,
    /// with its line.
    pub fn shape(&self) -> Shape {
        let (shape, values) = self.commonest_values();
        let words = self.cells - values;
        let are_few = words <= values && !is_usual_part(words, self.cells);
        let are_remarks =
            self.distinct_values.0.len() > FEW_VALUES && self.distinct_words.0.len() <= MAX_REMARKS;
        let are_strays = are_few || are_remarks;
        if are_strays && !self.has_label && !self.holds_codes() { shape } else { Shape::Word }
    }

    /// Whether the words so far make labels of a column with so many cells, whatever its other cells are.
    pub fn has_enough_words_for(&self, cells: usize) -> bool {
        let words = self.cells - self.numbers.fitting_any - self.times.fitting_any - self.booleans;
        self.distinct_words.0.len() > MAX_REMARKS && is_usual_part(words, cells)
    }

    pub fn has_only_words(&self) -> bool {
        self.commonest_values().1 == 0
    }

    /// Whether its whole numbers are postcodes, long ids or the like, whose every digit counts. One `05` among ages is not.
    fn holds_codes(&self) -> bool {
        let has_fixed_width = self.padded_numbers > 0 && !self.has_uneven_lens && self.first_len > 2;
        let codes = self.padded_numbers + self.long_integers;
        !self.has_fraction && (has_fixed_width || codes as f64 > MIN_LABEL_SHARE * self.cells as f64)
    }

    pub fn are_all_numbers(&self) -> bool {
        self.numbers.fitting_any == self.cells
    }

    pub fn are_years(&self) -> bool {
        self.years == self.cells
    }

    pub fn decimal_mark(&self) -> Option<DecimalMark> {
        self.numbers.shown([DecimalMark::Point, DecimalMark::Comma])
    }

    pub fn date_order(&self) -> Option<DateOrder> {
        self.times.shown([DateOrder::DayFirst, DateOrder::MonthFirst])
    }

    /// The unit of at least half of the numbers.
    pub fn unit(&self) -> Option<char> {
        self.first_unit.filter(|_| 2 * self.cells_with_unit >= self.numbers.fitting_any)
    }

    /// Whether at least half of the times have an offset from UTC.
    pub fn has_zone(&self) -> bool {
        self.zoned_times > 0 && 2 * self.zoned_times >= self.times.fitting_any
    }
}

fn is_usual_part(words: usize, cells: usize) -> bool {
    words >= MIN_LABEL_CELLS && words as f64 >= MIN_LABEL_SHARE * cells as f64
}

/// What one cell looks like.
pub(super) fn shape_of(text: &str) -> Shape {
    let mut survey = Survey::default();
    survey.add(text, &CsvOptions::default(), || 0);
    survey.usual_shape()
}
