//! The usual spellings of dates and timestamps, as formats for chrono.

use chrono::format::{Fixed, Item, Numeric, Pad, Parsed, StrftimeItems, parse_and_remainder};
use chrono::{Datelike, NaiveDate, NaiveDateTime};

/// From `1/2/20` to a month's full name with nanoseconds and an offset.
const LENGTHS: std::ops::RangeInclusive<usize> = 6..=50;
/// Dates that have their month's name, or the first three letters of it.
const NAMED_MONTH_FORMATS: [&str; 5] = ["%d %B %Y", "%d-%B-%Y", "%B %d, %Y", "%B %d %Y", "%d-%B-%y"];
/// chrono takes any digits for a full year.
const FIRST_FULL_YEAR: i32 = 1000;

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
pub(crate) fn parse(text: &str, order: Option<DateOrder>) -> Option<Time> {
    if !LENGTHS.contains(&text.len()) {
        return None;
    }
    let (date, rest) = date(text, order)?;
    if rest.is_empty() {
        return Some(Time { instant: date.into(), has_clock: false, has_zone: false });
    }
    with_clock(date, rest.strip_prefix(['T', ' ', ','])?.trim_start())
}

const fn field(numeric: Numeric) -> Item<'static> {
    Item::Numeric(numeric, Pad::Zero)
}

/// The date that the text starts with, and the rest.
fn date(text: &str, order: Option<DateOrder>) -> Option<(NaiveDate, &str)> {
    // A year beyond 9999, or before 0, has a sign.
    let (digits, _) = text.char_indices().skip(1).find(|(_, character)| !character.is_ascii_digit())?;
    let Some(separator @ ("-" | "/" | ".")) = text.get(digits..=digits) else {
        return with_named_month(text);
    };
    let read = |[first, second, third]: [Numeric; 3]| {
        let format =
            [field(first), Item::Literal(separator), field(second), Item::Literal(separator), field(third)];
        let mut parsed = Parsed::new();
        let rest = parse_and_remainder(&mut parsed, text, format.iter()).ok()?;
        Some((parsed.to_naive_date().ok()?, rest))
    };
    if digits >= 4 {
        return read([Numeric::Year, Numeric::Month, Numeric::Day]);
    }

    // 1/2/20 is a date, but 1.2.20 is more often a version.
    let has_short_year = |&(_, rest): &(NaiveDate, &str)| {
        let date = &text[..text.len() - rest.len()];
        date.rsplit(separator).next().is_some_and(|year| year.len() == 2)
            && (separator == "/" || date.len() == 8)
    };
    let in_order = |order| {
        let with_year = |year| match order {
            DateOrder::DayFirst => read([Numeric::Day, Numeric::Month, year]),
            DateOrder::MonthFirst => read([Numeric::Month, Numeric::Day, year]),
        };
        let full = with_year(Numeric::Year).filter(|(date, _)| date.year() >= FIRST_FULL_YEAR);
        full.or_else(|| with_year(Numeric::YearMod100).filter(has_short_year))
    };
    let numbered = match order {
        Some(order) => in_order(order),
        None => in_order(DateOrder::DayFirst).filter(|&date| in_order(DateOrder::MonthFirst) == Some(date)),
    };
    numbered.or_else(|| with_named_month(text))
}

fn with_named_month(text: &str) -> Option<(NaiveDate, &str)> {
    let read = |format: &&str| NaiveDate::parse_and_remainder(text, format).ok();
    NAMED_MONTH_FORMATS.iter().filter_map(read).find(|(date, _)| date.year() >= FIRST_FULL_YEAR)
}

/// Reads `hour:minute`, and then any of `:second`, a fraction, AM or PM, and an offset from UTC.
fn with_clock(date: NaiveDate, text: &str) -> Option<Time> {
    let has_half_day = text.contains(['M', 'm']) && !text.ends_with("GMT");
    let hour = if has_half_day { Numeric::Hour12 } else { Numeric::Hour };
    let mut parsed = Parsed::new();
    let mut read = |text, format: &[Item]| parse_and_remainder(&mut parsed, text, format.iter()).ok();

    let mut rest = read(text, &[field(hour), Item::Literal(":"), field(Numeric::Minute)])?;
    if let Some(seconds) = rest.strip_prefix(':') {
        rest = read(seconds, &[field(Numeric::Second), Item::Fixed(Fixed::Nanosecond)])?;
    }
    if has_half_day {
        rest = read(rest.trim_start(), &[Item::Fixed(Fixed::UpperAmPm)])?;
    }
    let zone = rest.trim_start();
    let clock = date.and_time(parsed.to_naive_time().ok()?);
    let instant = if matches!(zone, "" | "Z" | "UTC" | "GMT") {
        clock
    } else {
        chrono::format::parse(&mut parsed, zone, StrftimeItems::new("%#z")).ok()?;
        clock.checked_sub_offset(parsed.to_fixed_offset().ok()?)?
    };
    Some(Time { instant, has_clock: true, has_zone: !zone.is_empty() })
}
