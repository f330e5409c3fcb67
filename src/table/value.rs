//! Between a column's cells and the values that they stand for. Every reader and writer goes through these.

use std::fmt;

use chrono::{DateTime, NaiveDateTime, TimeDelta};

use super::column::{Column, ColumnKind};
use super::spelling::number::{self, DecimalMark};
use super::spelling::time::{self, Time};
use super::spelling::{self, OTHER_LABEL, quoted};
use crate::base::error::{Error, Result, ensure, error};

const SECONDS_PER_DAY: f64 = 86_400.0;
/// Times lie within about 20,000 years of 1970, which leaves room for samples beyond 9999-12-31.
const MAX_DAYS: f64 = 7.3e6;
/// The zones in which a time without an offset needs no conversion.
const UTC_NAMES: [&str; 4] = ["UTC", "Etc/UTC", "+00:00", "Z"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Value<'a> {
    Missing,
    Number(f64),
    /// A whole number that no f64 equals.
    LongInteger(i128),
    Boolean(bool),
    Time(Time),
    Text(&'a str),
}

impl Column {
    /// One field of a record as a cell: a label, a number with a decimal point, `true` or `false`, or a date or
    /// timestamp. The empty text, `NA` and the like are missing, unless they are labels. It allocates nothing.
    pub fn encode(&self, text: &str) -> Result<f64> {
        let trimmed = text.trim();
        let is_label = |text| self.labels.find_exactly(text).is_some();
        let value = match trimmed {
            _ if is_label(text) => Value::Text(text),
            _ if is_label(trimmed) => Value::Text(trimmed),
            _ if trimmed.is_empty() || spelling::is_missing_word(trimmed) => Value::Missing,
            _ => Value::Text(trimmed),
        };
        self.cell(value).map_err(|error| error.within(self.title()))
    }

    /// A cell as the text that [`Self::encode`] reads, which is empty if it is missing. It allocates nothing.
    pub fn decode(&self, cell: f64) -> Result<impl fmt::Display> {
        self.check_cell(cell).map_err(|error| error.within(self.title()))?;
        Ok(self.spell(self.value(cell)))
    }

    /// The cell that stands for a value, or an error if the column cannot hold it.
    #[inline]
    pub(crate) fn cell(&self, value: Value) -> Result<f64> {
        use ColumnKind::{Boolean, Date, GapFlag, Label, Number, Timestamp};
        match (self.kind, value) {
            (_, Value::Missing) => Ok(f64::NAN),
            (Number, Value::Number(number)) => Ok(number),
            (Number, Value::LongInteger(whole)) => Ok(whole as f64),
            (Number | Boolean | GapFlag, Value::Boolean(is_true)) => Ok(is_true.into()),
            (Boolean | GapFlag, Value::Number(number)) if number == 0.0 || number == 1.0 => Ok(number.abs()),
            (Boolean, Value::Number(number)) if self.is_zero_or_one() => Ok(number),
            (Date | Timestamp, Value::Time(time)) => self.time_cell(time),
            (Label, Value::Text(text)) => Ok(self.labels.find(text).unwrap_or(self.labels.len()) as f64),
            (Label, value) => self.cell(Value::Text(&self.spell(value).to_string())),
            (_, Value::Text(text)) if text.is_empty() || spelling::is_missing_word(text) => Ok(f64::NAN),
            (_, Value::Text(text)) => self.cell(self.parse(text).ok_or_else(|| self.misfit(value))?),
            _ => Err(self.misfit(value)),
        }
    }

    #[inline]
    fn time_cell(&self, time: Time) -> Result<f64> {
        if let Some(zone) =
            self.time_zone.as_deref().filter(|zone| !time.has_zone && !UTC_NAMES.contains(zone))
        {
            let instant = time.instant;
            return Err(error!(
                Data,
                "{instant} needs an offset from UTC, since the column's time zone is {zone}"
            ));
        }
        let utc = time.instant.and_utc();
        let cell = if self.kind == ColumnKind::Date {
            (utc.timestamp() as f64 / SECONDS_PER_DAY).floor()
        } else {
            utc.timestamp() as f64 + f64::from(utc.timestamp_subsec_nanos()) / 1e9
        };
        self.check_cell(cell).map(|()| cell)
    }

    /// What a text spells, in the notation that [`Self::spell`] writes.
    pub(crate) fn parse(&self, text: &str) -> Option<Value<'static>> {
        let text = text.trim();
        let spelled_here =
            (self.kind == ColumnKind::Boolean).then(|| self.labels.find_exactly(text)).flatten();
        (spelled_here.map(|code| Value::Boolean(code == 1)))
            .or_else(|| number::parse_with_unit(text, DecimalMark::Point, self.unit).map(Value::Number))
            .or_else(|| spelling::boolean(text).map(Value::Boolean))
            .or_else(|| time::parse(text, None).map(Value::Time))
    }

    #[cold]
    fn misfit(&self, value: Value) -> Error {
        error!(Data, "{} is not {}", quoted(&self.spell(value).to_string()), self.kind.one_value())
    }

    /// Refuses a cell that stands for no value.
    #[inline]
    pub(crate) fn check_cell(&self, cell: f64) -> Result<()> {
        let is_near = |days: f64| cell.is_nan() || days.abs() <= MAX_DAYS;
        let is_valid = match self.kind {
            ColumnKind::Number => true,
            ColumnKind::Boolean if self.is_zero_or_one() => true,
            ColumnKind::Label | ColumnKind::Boolean | ColumnKind::GapFlag => {
                let domain = self.variable().domain();
                ensure!(domain.admits(cell), Data, "{cell:?} is not {domain}");
                true
            }
            ColumnKind::Date => is_near(cell),
            ColumnKind::Timestamp => is_near(cell / SECONDS_PER_DAY),
        };
        ensure!(is_valid, Data, "{cell:?} is not {} within 20,000 years of 1970", self.kind.one_value());
        Ok(())
    }

    /// What a checked cell stands for. A date is rounded to a day, and a timestamp to a microsecond.
    #[inline]
    pub(crate) fn value(&self, cell: f64) -> Value<'_> {
        match self.kind {
            _ if cell.is_nan() => Value::Missing,
            ColumnKind::Number => Value::Number(cell),
            ColumnKind::Label if cell as usize == self.labels.len() => Value::Text(OTHER_LABEL),
            ColumnKind::Label => Value::Text(self.labels.get(cell as usize)),
            ColumnKind::Boolean if cell != 0.0 && cell != 1.0 => Value::Number(cell),
            ColumnKind::Boolean | ColumnKind::GapFlag => Value::Boolean(cell == 1.0),
            ColumnKind::Date => {
                let instant = instant_at(cell.round() * SECONDS_PER_DAY);
                Value::Time(Time { instant, has_clock: false, has_zone: false })
            }
            ColumnKind::Timestamp => Value::Time(Time {
                instant: instant_at(cell),
                has_clock: true,
                has_zone: self.time_zone.is_some(),
            }),
        }
    }

    /// A value as text. Times are in ISO 8601.
    pub(crate) fn spell<'a>(&'a self, value: Value<'a>) -> impl fmt::Display + use<'a> {
        fmt::from_fn(move |f| match value {
            Value::Missing => Ok(()),
            Value::Number(number) => number::write(f, number, self.unit),
            Value::LongInteger(whole) => write!(f, "{whole}"),
            Value::Boolean(is_true) if self.kind == ColumnKind::Boolean => {
                f.write_str(self.labels.get(is_true.into()))
            }
            Value::Boolean(is_true) => write!(f, "{is_true}"),
            Value::Time(Time { instant, has_clock: false, .. }) => write!(f, "{}", instant.date()),
            Value::Time(Time { instant, has_zone, .. }) => {
                write!(f, "{instant}{}", if has_zone { "Z" } else { "" })
            }
            Value::Text(text) => f.write_str(text),
        })
    }
}

impl ColumnKind {
    /// For messages.
    pub(crate) fn one_value(self) -> &'static str {
        match self {
            Self::Number => "a number",
            Self::Label => "a label",
            Self::Boolean | Self::GapFlag => "true or false",
            Self::Date => "a date",
            Self::Timestamp => "a timestamp",
        }
    }
}

/// To the nearest microsecond, which is about what an f64 holds of a time in this century.
pub(super) fn instant_at(seconds: f64) -> NaiveDateTime {
    let whole = DateTime::from_timestamp(seconds.floor() as i64, 0).expect("the cell was checked");
    whole.naive_utc() + TimeDelta::microseconds(((seconds - seconds.floor()) * 1e6).round() as i64)
}
