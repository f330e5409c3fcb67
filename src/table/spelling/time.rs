//! The usual spellings of dates and timestamps.
//!
//! chrono knows the calendar, the months' names and the offsets. Plain numbers are split here, because its formats take
//! longer than all the rest of reading a file.

use chrono::format::{Parsed, StrftimeItems};
use chrono::{Datelike, NaiveDate, NaiveDateTime};

/// From `1/2/20` to a month's full name with nanoseconds and an offset.
const LENGTHS: std::ops::RangeInclusive<usize> = 6..=50;
/// Dates that have their month's name, or the first three letters of it.
const NAMED_MONTH_FORMATS: [&str; 5] = ["%d %B %Y", "%d-%B-%Y", "%B %d, %Y", "%B %d %Y", "%d-%B-%y"];
/// chrono takes any digits for a full year.
const FIRST_FULL_YEAR: i32 = 1000;
/// A year of two digits lies from 1969 to 2068, as in POSIX and chrono.
const FIRST_SHORT_YEAR: u32 = 69;

/// How to read a date such as 01/02/2020.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    /// 1 February.
    DayFirst,
    /// 2 January.
    MonthFirst,
}

/// A date or a timestamp.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Time {
    /// In UTC if it has a zone. A date is its midnight.
    pub instant: NaiveDateTime,
    pub has_clock: bool,
    pub has_zone: bool,
}

/// Without an order, only what reads the same in both.
#[inline]
pub(crate) fn parse(text: &str, order: Option<DateOrder>) -> Option<Time> {
    if !LENGTHS.contains(&text.len()) {
        return None;
    }
    let (date, rest) = numbered_date(text, order).or_else(|| other_date(text))?;
    if rest.is_empty() {
        return Some(Time { instant: date.into(), has_clock: false, has_zone: false });
    }
    with_clock(date, rest.strip_prefix(['T', ' ', ','])?.trim_start())
}

/// The digits that a text starts with, as a number.
#[derive(Clone, Copy)]
struct Digits {
    value: u32,
    count: usize,
}

/// Takes up to nine digits, and at least one, off the start of the text.
#[inline(always)]
fn take_digits(text: &mut &str) -> Option<Digits> {
    let add = |own: Digits, digit: u8| Digits {
        value: 10 * own.value + u32::from(digit - b'0'),
        count: own.count + 1,
    };
    let digits = text.bytes().take(9).take_while(u8::is_ascii_digit).fold(Digits { value: 0, count: 0 }, add);
    *text = &text[digits.count..];
    (digits.count > 0).then_some(digits)
}

#[inline(always)]
fn take_digits_after(separator: char, text: &mut &str) -> Option<Digits> {
    *text = text.strip_prefix(separator)?;
    take_digits(text)
}

/// The date that the text starts with, in three numbers, and the rest.
#[inline]
fn numbered_date(mut text: &str, order: Option<DateOrder>) -> Option<(NaiveDate, &str)> {
    let first = take_digits(&mut text)?;
    let separator = text.chars().next().filter(|separator| matches!(separator, '-' | '/' | '.'))?;
    let (second, third) =
        (take_digits_after(separator, &mut text)?, take_digits_after(separator, &mut text)?);
    let year = match [first.count, second.count, third.count] {
        [4, 1..=2, 1..=2] => {
            return Some((NaiveDate::from_ymd_opt(first.value as i32, second.value, third.value)?, text));
        }
        [1..=2, 1..=2, 4] => third.value,
        // 1/2/20 is a date, but 1.2.20 is more often a version.
        [1..=2, 1..=2, 2] if separator == '/' || first.count + second.count == 4 => {
            third.value + if third.value < FIRST_SHORT_YEAR { 2000 } else { 1900 }
        }
        _ => return None,
    };
    let (day, month) = match order {
        Some(DateOrder::DayFirst) => (first.value, second.value),
        Some(DateOrder::MonthFirst) => (second.value, first.value),
        None => (first.value == second.value).then_some((first.value, second.value))?,
    };
    Some((NaiveDate::from_ymd_opt(year as i32, month, day)?, text))
}

fn other_date(text: &str) -> Option<(NaiveDate, &str)> {
    let read = |format: &str| NaiveDate::parse_and_remainder(text, format).ok();
    if text.starts_with(['+', '-']) {
        // A year beyond 9999, or before 0, has a sign and at least four digits.
        return read("%Y-%m-%d").filter(|_| text.bytes().skip(1).take(4).all(|byte| byte.is_ascii_digit()));
    }
    // Most other text is turned away here, before the formats are tried: a month's name is first, or after the day.
    let after_day =
        text.trim_start_matches(|first: char| first.is_ascii_digit()).trim_start_matches([' ', '-']);
    if !after_day.bytes().take(3).all(|byte| byte.is_ascii_alphabetic()) {
        return None;
    }
    NAMED_MONTH_FORMATS.into_iter().filter_map(read).find(|(date, _)| date.year() >= FIRST_FULL_YEAR)
}

/// Reads `hour:minute`, and then any of `:second`, a fraction, AM or PM, and an offset from UTC.
#[inline]
fn with_clock(date: NaiveDate, mut text: &str) -> Option<Time> {
    let mut hour = take_digits(&mut text)?.value;
    let minute = take_digits_after(':', &mut text)?.value;
    let second = if text.starts_with(':') { take_digits_after(':', &mut text)?.value } else { 0 };
    let mut nanoseconds = 0;
    if let Some(mark @ ('.' | ',')) = text.chars().next() {
        let fraction = take_digits_after(mark, &mut text)?;
        nanoseconds = fraction.value * 10_u32.pow(9 - fraction.count as u32);
    }
    text = text.trim_start();
    if let Some((half @ ("AM" | "am" | "PM" | "pm"), rest)) = text.split_at_checked(2) {
        let is_afternoon = half.starts_with(['P', 'p']);
        hour = (1..=12).contains(&hour).then_some(hour % 12 + 12 * u32::from(is_afternoon))?;
        text = rest.trim_start();
    }

    let mut instant = date.and_hms_nano_opt(hour, minute, second, nanoseconds)?;
    if !matches!(text, "" | "Z" | "UTC" | "GMT") {
        let mut parsed = Parsed::new();
        chrono::format::parse(&mut parsed, text, StrftimeItems::new("%#z")).ok()?;
        instant = instant.checked_sub_offset(parsed.to_fixed_offset().ok()?)?;
    }
    Some(Time { instant, has_clock: true, has_zone: !text.is_empty() })
}
