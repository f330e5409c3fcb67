//! A table from record batches.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Date64Type, Float16Type, Float32Type, Float64Type, TimestampMicrosecondType,
    TimestampMillisecondType, TimestampNanosecondType, TimestampSecondType,
};
use arrow_array::{
    Array, ArrayAccessor, ArrowPrimitiveType, RecordBatch, RecordBatchReader, downcast_integer_array,
};
use arrow_schema::{ArrowError, DataType, TimeUnit};
use chrono::DateTime;

use super::types::column_of;
use crate::base::error::{Error, Result, error};
use crate::base::memory;
use crate::table::spelling::OTHER_LABEL;
use crate::table::spelling::number::MAX_EXACT_INTEGER;
use crate::table::spelling::time::Time;
use crate::table::{
    Column, ColumnKind, Labels, NewColumn, Schema, Table, TableBuilder, Value, ValueType, count_cells,
};

/// The value in each row of an array, or `None` for a time beyond the calendar.
type Values<'a> = Box<dyn Fn(usize) -> Option<Value<'a>> + 'a>;

impl Table {
    /// Reads Arrow's numbers, booleans, strings, dictionaries, dates and timestamps, and refuses other types. The schema
    /// is as for [`Self::read_csv`].
    pub fn from_arrow(reader: impl RecordBatchReader, schema: Option<&Arc<Schema>>) -> Result<Self> {
        let fields = reader.schema().fields().clone();
        Schema::check_size(fields.len())?;
        let name_of = |(place, name): (usize, &String)| {
            if name.is_empty() { format!("column_{}", place + 1) } else { name.clone() }
        };
        let names: Vec<String> = fields.iter().map(|field| field.name()).enumerate().map(name_of).collect();
        let sources = match schema {
            Some(schema) => schema.locate_in(&names.iter().map(String::as_str).collect::<Vec<_>>())?,
            None => (0..names.len()).map(Some).collect(),
        };
        let mut routes = Vec::new();
        for (target, source) in sources.into_iter().enumerate() {
            if let Some(source) = source {
                routes.push(Route {
                    source,
                    target,
                    column: column_of(&fields[source], names[source].clone())?,
                });
            }
        }

        let (mut batches, mut rows) = (Vec::new(), 0_usize);
        for batch in reader {
            let batch = batch.map_err(unreadable_stream)?;
            rows = rows.saturating_add(batch.num_rows());
            count_cells(rows, routes.len())?;
            memory::grow(&mut batches, 1, "the batches")?;
            batches.push(batch);
        }
        let mut builder = match schema {
            Some(schema) => TableBuilder::conforming(schema),
            None => TableBuilder::collecting(
                routes.iter().map(|route| route.new_column(&batches)).collect::<Result<_>>()?,
            )?,
        };
        builder.add_rows(rows)?;
        let mut first_row = 0;
        for batch in &batches {
            copy(batch, &routes, first_row, &mut builder)?;
            first_row += batch.num_rows();
        }
        builder.finish()
    }
}

pub(crate) fn unreadable_stream(cause: ArrowError) -> Error {
    error!(Data, "cannot read the Arrow stream: {cause}")
}

/// A field that is read, and its place in the table.
struct Route {
    source: usize,
    target: usize,
    column: Column,
}

impl Route {
    /// Whole numbers that an f64 would round become labels. A dictionary's labels keep their order.
    fn new_column(&self, batches: &[RecordBatch]) -> Result<NewColumn> {
        let (mut column, arrays) =
            (self.column.clone(), batches.iter().map(|batch| batch.column(self.source)));
        if column.dictionary.is_some() {
            let (mut labels, mut previous) = (Labels::default(), None);
            for entries in arrays.map(|array| array.as_any_dictionary().values()) {
                let data = entries.to_data();
                if previous.replace(data.clone()).is_some_and(|previous| data.ptr_eq(&previous)) {
                    continue;
                }
                let present = (0..entries.len())
                    .filter_map(values_of(entries)?)
                    .filter(|&value| value != Value::Missing);
                for label in
                    present.map(|value| column.spell(value).to_string()).filter(|label| label != OTHER_LABEL)
                {
                    labels.add(&label).map_err(|error| error.within(column.title()))?;
                }
            }
            column.labels = Arc::new(labels);
        } else if matches!(column.value_type, ValueType::Int64 | ValueType::Uint64) {
            for array in arrays {
                if (0..array.len())
                    .filter_map(values_of(array)?)
                    .any(|value| matches!(value, Value::LongInteger(_)))
                {
                    column = column.as_kind(ColumnKind::Label);
                    break;
                }
            }
        }
        Ok(NewColumn { column, is_inferred: true })
    }
}

fn copy(batch: &RecordBatch, routes: &[Route], first_row: usize, builder: &mut TableBuilder) -> Result<()> {
    let values = routes.iter().map(|route| values_of(batch.column(route.source)));
    let values = values.collect::<Result<Vec<_>>>()?;
    for (row, in_batch) in (first_row..).zip(0..batch.num_rows()) {
        for (route, values) in routes.iter().zip(&values) {
            let value = values(in_batch).ok_or_else(|| error!(Data, "the time is beyond any calendar"));
            let stored = value.and_then(|value| builder.set(row, route.target, value));
            stored.map_err(|error| builder.schema().name_in(error.at(row, Some(route.target))))?;
        }
    }
    Ok(())
}

/// For an array of a type that [`column_of`] has accepted.
fn values_of(array: &dyn Array) -> Result<Values<'_>> {
    use TimeUnit::{Microsecond, Millisecond, Nanosecond, Second};
    fn number<'a>(number: f64) -> Option<Value<'a>> {
        Some(if number.is_nan() { Value::Missing } else { Value::Number(number) })
    }
    fn text(text: &str) -> Option<Value<'_>> {
        Some(Value::Text(text))
    }
    fn integer(whole: i128) -> Option<Value<'static>> {
        let is_exact = whole.unsigned_abs() <= MAX_EXACT_INTEGER.into();
        Some(if is_exact { Value::Number(whole as i64 as f64) } else { Value::LongInteger(whole) })
    }
    let has_zone = matches!(array.data_type(), DataType::Timestamp(_, Some(zone)) if !zone.is_empty());
    let has_clock = matches!(array.data_type(), DataType::Timestamp(..));
    let time = move |utc: Option<DateTime<_>>| {
        Some(Value::Time(Time { instant: utc?.naive_utc(), has_clock, has_zone }))
    };

    Ok(downcast_integer_array!(
        array => each(array, |whole| integer(whole.into())),
        DataType::Null => Box::new(|_| Some(Value::Missing)),
        DataType::Boolean => each(array.as_boolean(), |is_true| Some(Value::Boolean(is_true))),
        DataType::Float16 => primitives::<Float16Type>(array, |half| number(half.into())),
        DataType::Float32 => primitives::<Float32Type>(array, |single| number(single.into())),
        DataType::Float64 => primitives::<Float64Type>(array, number),
        DataType::Utf8 => each(checked(array)?.as_string::<i32>(), text),
        DataType::LargeUtf8 => each(checked(array)?.as_string::<i64>(), text),
        DataType::Utf8View => each(checked(array)?.as_string_view(), text),
        DataType::Date32 => primitives::<Date32Type>(array, move |days| time(DateTime::from_timestamp(i64::from(days) * 86_400, 0))),
        DataType::Date64 => primitives::<Date64Type>(array, move |count| time(DateTime::from_timestamp_millis(count))),
        DataType::Timestamp(Second, _) => primitives::<TimestampSecondType>(array, move |count| time(DateTime::from_timestamp(count, 0))),
        DataType::Timestamp(Millisecond, _) => primitives::<TimestampMillisecondType>(array, move |count| time(DateTime::from_timestamp_millis(count))),
        DataType::Timestamp(Microsecond, _) => primitives::<TimestampMicrosecondType>(array, move |count| time(DateTime::from_timestamp_micros(count))),
        DataType::Timestamp(Nanosecond, _) => primitives::<TimestampNanosecondType>(array, move |count| time(Some(DateTime::from_timestamp_nanos(count)))),
        DataType::Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            let (keys, entries, count) = (values_of(dictionary.keys())?, values_of(dictionary.values())?, dictionary.values().len());
            Box::new(move |row| match keys(row)? {
                Value::Number(key) if (0.0..count as f64).contains(&key) => entries(key as usize),
                key => Some(key).filter(|&key| key == Value::Missing),
            })
        }
        other => return Err(error!(Data, "an array has the type {other}, which its schema does not")),
    ))
}

fn each<'a, A: ArrayAccessor + 'a>(
    array: A,
    convert: impl Fn(A::Item) -> Option<Value<'a>> + 'a,
) -> Values<'a> {
    Box::new(move |row| if array.is_null(row) { Some(Value::Missing) } else { convert(array.value(row)) })
}

fn primitives<'a, T: ArrowPrimitiveType>(
    array: &'a dyn Array,
    convert: impl Fn(T::Native) -> Option<Value<'a>> + 'a,
) -> Values<'a> {
    each(array.as_primitive::<T>(), convert)
}

/// Arrays that came through the C interface have had neither their offsets nor their UTF-8 checked.
fn checked(array: &dyn Array) -> Result<&dyn Array> {
    array.to_data().validate_full().map_err(unreadable_stream)?;
    Ok(array)
}
