//! The values in an Arrow array, whatever its type.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Date64Type, Float16Type, Float32Type, Float64Type, TimestampMicrosecondType,
    TimestampMillisecondType, TimestampNanosecondType, TimestampSecondType,
};
use arrow_array::{AnyDictionaryArray, Array, ArrayAccessor, ArrowPrimitiveType, downcast_integer_array};
use arrow_schema::{ArrowError, DataType, TimeUnit};
use chrono::DateTime;

use crate::base::error::{Error, Result, error};
use crate::table::Value;
use crate::table::spelling::number::MAX_EXACT_INTEGER;
use crate::table::spelling::time::Time;

/// Appends the values in some rows of an array, with `None` for a time beyond the calendar or a key beyond its dictionary.
pub(super) type Values<'a> = Box<dyn Fn(Range<usize>, &mut Vec<Option<Value<'a>>>) + 'a>;

pub(crate) fn unreadable_stream(cause: ArrowError) -> Error {
    error!(Data, "cannot read the Arrow stream: {cause}")
}

/// For an array of a type that [`column_of`](super::types::column_of) has accepted.
pub(super) fn values_of(array: &dyn Array) -> Result<Values<'_>> {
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
        DataType::Null => Box::new(|rows, out| out.extend(rows.map(|_| Some(Value::Missing)))),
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
        DataType::Dictionary(..) => through_keys(array.as_any_dictionary())?,
        other => return Err(error!(Data, "an array has the type {other}, which its schema does not")),
    ))
}

fn each<'a, A: ArrayAccessor + 'a>(
    array: A,
    convert: impl Fn(A::Item) -> Option<Value<'a>> + 'a,
) -> Values<'a> {
    Box::new(move |rows, out| {
        let nulls = array.nulls();
        let is_null = |row| nulls.is_some_and(|nulls| nulls.is_null(row));
        out.extend(
            rows.map(|row| if is_null(row) { Some(Value::Missing) } else { convert(array.value(row)) }),
        );
    })
}

fn through_keys(dictionary: &dyn AnyDictionaryArray) -> Result<Values<'_>> {
    let (keys, entries) = (values_of(dictionary.keys())?, values_of(dictionary.values())?);
    let valid = 0.0..dictionary.values().len() as f64;
    Ok(Box::new(move |rows, out| {
        let mut own_keys = Vec::new();
        keys(rows, &mut own_keys);
        for key in own_keys {
            match key {
                Some(Value::Number(key)) if valid.contains(&key) => {
                    entries(key as usize..key as usize + 1, out)
                }
                key => out.push(key.filter(|&key| key == Value::Missing)),
            }
        }
    }))
}

/// Calls `visit` with each value of an array that there is.
pub(super) fn for_each_value(array: &dyn Array, mut visit: impl FnMut(Value) -> Result<()>) -> Result<()> {
    let (values, mut block) = (values_of(array)?, Vec::new());
    for rows in blocks(array.len()) {
        values(rows, &mut block);
        block.drain(..).flatten().filter(|&value| value != Value::Missing).try_for_each(&mut visit)?;
    }
    Ok(())
}

/// Rows in blocks that are few enough to stay in cache while each of their columns is written.
pub(super) fn blocks(rows: usize) -> impl Iterator<Item = Range<usize>> {
    const BLOCK_ROWS: usize = 256;
    (0..rows).step_by(BLOCK_ROWS).map(move |first| first..rows.min(first + BLOCK_ROWS))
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
