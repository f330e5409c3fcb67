//! From the surveys of a file's fields to the table's columns, and to how each field is read.

use std::ops::Range;
use std::sync::Arc;

use super::layout::Layout;
use super::options::CsvOptions;
use super::survey::{Example, Shape, Survey};
use crate::base::error::{Result, ensure, error};
use crate::table::spelling::number::{self, DecimalMark};
use crate::table::spelling::quoted;
use crate::table::spelling::time::{self, DateOrder, Time};
use crate::table::{Column, ColumnKind, NewColumn, Schema, TableBuilder, ValueType};

/// How a field's text becomes a value. It refuses a cell that would have led the survey to another plan.
#[derive(Clone, Copy)]
pub(super) enum Reading {
    Number(NumberReading),
    Time(TimeReading),
    Boolean,
    Text,
}

#[derive(Clone, Copy)]
pub(super) struct NumberReading {
    pub mark: DecimalMark,
    /// The marks that a cell may not have, because the survey has not shown what they mean.
    unsettled_marks: &'static [u8],
    pub unit: Option<char>,
    /// Whether a schema says that these are numbers. Otherwise none may lose digits, or lack the unit.
    is_declared: bool,
    takes_padded: bool,
}

impl NumberReading {
    /// What [`Self::read`] gives, for the commonest cells, and `None` for any other.
    #[inline(always)]
    pub fn read_plain(self, text: &[u8]) -> Option<f64> {
        let number = number::short(text, self.mark)?;
        let is_padded = matches!(text, [b'0', b'0'..=b'9', ..]);
        // The point is the only unsettled mark that can stand in such a cell.
        let is_unsettled = self.unsettled_marks.len() > 1 && text.contains(&b'.');
        (!is_padded && !is_unsettled && self.unit.is_none()).then_some(number)
    }

    #[inline]
    pub fn read(self, text: &str) -> Option<f64> {
        let number = number::parse_with_unit(text, self.mark, self.unit)?;
        let is_unsettled = self.unsettled_marks.iter().any(|&mark| text.bytes().any(|byte| byte == mark));
        let is_doubtful = || {
            number::is_long(text)
                || (!self.takes_padded && number::is_padded(text))
                || self.unit.is_some_and(|unit| number != 0.0 && !text.contains(unit))
        };
        (!is_unsettled && (self.is_declared || !is_doubtful())).then_some(number)
    }
}

#[derive(Clone, Copy)]
pub(super) struct TimeReading {
    order: Option<DateOrder>,
    pub takes_clock: bool,
    /// Whether every time has an offset from UTC, or none has. Without a choice, any may.
    pub has_zone: Option<bool>,
}

impl TimeReading {
    #[inline]
    pub fn read(self, text: &str) -> Option<Time> {
        let fits = |time: &Time| {
            (self.takes_clock || !time.has_clock) && self.has_zone.is_none_or(|all| all == time.has_zone)
        };
        time::parse(text, self.order).filter(fits)
    }
}

/// One field that is read, and its place in the table.
#[derive(Clone, Copy)]
pub(super) struct Route {
    pub field: usize,
    pub reading: Reading,
    pub column: usize,
}

pub(super) struct Plan {
    pub builder: TableBuilder,
    pub routes: Vec<Route>,
    /// The fields after a trailing separator, which must stay empty.
    pub empty_fields: Range<usize>,
    /// Whether the first field is passed over as row numbers, which it must stay.
    pub has_index: bool,
}

pub(super) struct Planner<'a> {
    layout: &'a Layout,
    surveys: &'a [Survey],
    /// Whether they cover every row.
    is_complete: bool,
    options: &'a CsvOptions<'a>,
    /// What the columns that show one have in common.
    shared_mark: Option<DecimalMark>,
    shared_order: Option<DateOrder>,
}

impl<'a> Planner<'a> {
    pub fn new(
        layout: &'a Layout,
        surveys: &'a [Survey],
        is_complete: bool,
        options: &'a CsvOptions,
    ) -> Self {
        let of_shape = |shape| surveys.iter().filter(move |survey| survey.shape() == shape);
        let shared_mark = only(of_shape(Shape::Number).filter_map(Survey::decimal_mark));
        let shared_order = only(of_shape(Shape::Time).filter_map(Survey::date_order));
        Self { layout, surveys, is_complete, options, shared_mark, shared_order }
    }

    /// The columns are those that the file shows.
    pub fn infer(&self) -> Result<Plan> {
        let (mut columns, mut routes) = (Vec::new(), Vec::new());
        let (first, end) = (usize::from(self.has_index()), self.used_fields());
        for field in first..end {
            let (name, survey) = (self.layout.name(field), &self.surveys[field]);
            let shape = if self.is_named_as_labels(field) { Shape::Word } else { survey.shape() };
            let (column, reading) = self.infer_column(name, field, shape)?;
            routes.push(Route { field, reading, column: columns.len() });
            columns.push(NewColumn { column, is_inferred: true });
        }
        let builder = TableBuilder::collecting(columns)?;
        for name in self.options.labels {
            builder.schema().find(name).map_err(|error| error.within("labels"))?;
        }
        Ok(Plan { builder, routes, empty_fields: end..self.surveys.len(), has_index: first > 0 })
    }

    fn infer_column(&self, name: String, field: usize, shape: Shape) -> Result<(Column, Reading)> {
        let survey = &self.surveys[field];
        Ok(match shape {
            Shape::Number => {
                let value_type = if survey.has_fraction || survey.cells == 0 {
                    ValueType::Float64
                } else {
                    ValueType::Int64
                };
                let column =
                    Column { value_type, unit: survey.unit(), ..Column::new(name, ColumnKind::Number) };
                (column, Reading::Number(self.number_reading(field, None)?))
            }
            Shape::Time => {
                let (takes_clock, has_zone) = (survey.has_clock, survey.has_zone());
                let column =
                    Column::new(name, if takes_clock { ColumnKind::Timestamp } else { ColumnKind::Date });
                let column = if has_zone { column.with_time_zone("UTC") } else { column };
                (
                    column,
                    Reading::Time(TimeReading {
                        order: self.date_order(field)?,
                        takes_clock,
                        has_zone: Some(has_zone),
                    }),
                )
            }
            Shape::Boolean => {
                let seen = survey.boolean_spellings.iter().flatten().next().map_or("", |text| &**text);
                let spelling = |is_true: bool| {
                    let own = survey.boolean_spellings[usize::from(is_true)].as_deref();
                    own.map_or_else(|| in_case_of(seen, is_true), String::from)
                };
                (
                    Column::new(name, ColumnKind::Boolean).with_labels([false, true].map(spelling))?,
                    Reading::Boolean,
                )
            }
            Shape::Word => (Column::new(name, ColumnKind::Label), Reading::Text),
        })
    }

    /// The columns are the schema's. A file without a header may also have just those, in their order.
    pub fn conform(&self, schema: &Arc<Schema>) -> Result<Plan> {
        let mut names: Vec<String> = (0..self.surveys.len()).map(|field| self.layout.name(field)).collect();
        if !self.layout.has_header && self.used_fields() == schema.without_flags().count() {
            names = schema.without_flags().map(|(_, column)| column.name.clone()).collect();
        }
        let fields = schema.locate_in(&names.iter().map(String::as_str).collect::<Vec<_>>())?;
        let mut routes = Vec::new();
        for (place, (column, field)) in schema.columns().iter().zip(fields).enumerate() {
            let Some(field) = field else { continue };
            let survey = &self.surveys[field];
            let is_numbers = survey.cells > 0 && survey.usual_shape() == Shape::Number;
            let reading = match column.kind {
                ColumnKind::Boolean if !is_numbers => Reading::Text,
                ColumnKind::Number | ColumnKind::Boolean => {
                    Reading::Number(self.number_reading(field, Some(column))?)
                }
                ColumnKind::Date | ColumnKind::Timestamp => Reading::Time(TimeReading {
                    order: self.date_order(field)?,
                    takes_clock: true,
                    has_zone: None,
                }),
                ColumnKind::Label | ColumnKind::GapFlag => Reading::Text,
            };
            routes.push(Route { field, reading, column: place });
        }
        Ok(Plan { builder: TableBuilder::conforming(schema), routes, empty_fields: 0..0, has_index: false })
    }

    /// Whether the first field is the row numbers that pandas and R write under no name.
    fn has_index(&self) -> bool {
        let first = &self.surveys[0];
        let is_whole = first.shape() == Shape::Number && first.are_all_numbers() && !first.has_fraction;
        let is_index = first.cells == 0 || (is_whole && !first.are_years() && !self.is_named_as_labels(0));
        self.layout.has_header && self.layout.names[0].is_empty() && self.used_fields() > 1 && is_index
    }

    fn is_named_as_labels(&self, field: usize) -> bool {
        self.options.labels.contains(&self.layout.name(field).as_str())
    }

    /// Without the unnamed and empty ones at the end.
    fn used_fields(&self) -> usize {
        self.surveys
            .iter()
            .rposition(|survey| survey.cells > 0)
            .map_or(0, |last| last + 1)
            .max(self.layout.required)
    }

    fn number_reading(&self, field: usize, declared: Option<&Column>) -> Result<NumberReading> {
        let mark = self.decimal_mark(field)?;
        let unsettled_marks: &[u8] = match mark {
            Some(_) => b"",
            None if self.layout.separator() == b';' => b",.",
            None => b",",
        };
        Ok(NumberReading {
            mark: mark.unwrap_or(DecimalMark::Point),
            unsettled_marks,
            unit: declared.and_then(|column| column.unit).or(self.surveys[field].unit()),
            is_declared: declared.is_some(),
            takes_padded: self.is_complete,
        })
    }

    fn decimal_mark(&self, field: usize) -> Result<Option<DecimalMark>> {
        let survey = &self.surveys[field];
        let mark = self.options.decimal.or(survey.decimal_mark()).or(self.shared_mark);
        let (None, Some(example)) = (mark, &survey.numbers.ambiguous) else { return Ok(mark) };
        // Files have semicolons where the comma is the decimal mark, and only there is 1.234 likely to be whole.
        let is_fraction = example.text.contains('.') && self.layout.separator() != b';';
        ensure!(
            is_fraction,
            Data,
            "{} may have a decimal mark or separated thousands; set the option decimal to '.' or ','",
            self.place_of(example, field)
        );
        Ok(Some(DecimalMark::Point))
    }

    fn date_order(&self, field: usize) -> Result<Option<DateOrder>> {
        let survey = &self.surveys[field];
        let order = self.options.date_order.or(survey.date_order()).or(self.shared_order);
        let (None, Some(example)) = (order, &survey.times.ambiguous) else { return Ok(order) };
        let place = self.place_of(example, field);
        Err(error!(
            Data,
            "{place} may have the day or the month first; set the option date_order to say which"
        ))
    }

    fn place_of(&self, Example { line, text }: &Example, field: usize) -> String {
        format!("line {line}, column {}: {}", quoted(&self.layout.name(field)), quoted(text))
    }
}

/// The one value that all are.
fn only<T: PartialEq>(mut values: impl Iterator<Item = T>) -> Option<T> {
    values.next().filter(|first| values.all(|other| other == *first))
}

/// `true` or `false`, with capitals where the other word has them.
fn in_case_of(other: &str, is_true: bool) -> String {
    let word = is_true.to_string();
    let capitals = other.bytes().take_while(u8::is_ascii_uppercase).count();
    let (upper, lower) = word.split_at(if capitals > 1 { word.len() } else { capitals });
    upper.to_uppercase() + lower
}
