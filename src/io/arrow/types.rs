//! Arrow's types, and the columns that they become.

use arrow_schema::{DataType, Field, TimeUnit};

use crate::base::error::{Result, error};
use crate::table::spelling::quoted;
use crate::table::{Column, ColumnKind, Dictionary, ValueType};

/// The column for a field, without its labels.
pub(super) fn column_of(field: &Field, name: String) -> Result<Column> {
    let order =
        if field.dict_is_ordered() == Some(true) { Dictionary::Ordered } else { Dictionary::Unordered };
    let (values, dictionary) = if let DataType::Dictionary(_, values) = field.data_type() {
        (&**values, Some(order))
    } else {
        (field.data_type(), None)
    };
    let value_type = value_type_of(values).ok_or_else(|| {
        error!(
            Data,
            "column {} has the Arrow type {}, which is not a number, boolean, string, date or timestamp; cast it or drop it",
            quoted(&name),
            field.data_type()
        )
    })?;
    let kind = if dictionary.is_some() { ColumnKind::Label } else { value_type.kind() };
    let zone = if let DataType::Timestamp(_, zone) = values { zone.as_deref() } else { None };
    let time_zone = zone.filter(|zone| !zone.is_empty()).map(String::from);
    Ok(Column { value_type, dictionary, time_zone, ..Column::new(name, kind) })
}

#[expect(clippy::wildcard_enum_match_arm, reason = "every other type is refused")]
fn value_type_of(data_type: &DataType) -> Option<ValueType> {
    Some(match data_type {
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => ValueType::Text,
        DataType::Boolean => ValueType::Boolean,
        DataType::Int8 => ValueType::Int8,
        DataType::Int16 => ValueType::Int16,
        DataType::Int32 => ValueType::Int32,
        DataType::Int64 => ValueType::Int64,
        DataType::UInt8 => ValueType::Uint8,
        DataType::UInt16 => ValueType::Uint16,
        DataType::UInt32 => ValueType::Uint32,
        DataType::UInt64 => ValueType::Uint64,
        DataType::Float16 | DataType::Float32 => ValueType::Float32,
        DataType::Float64 | DataType::Null => ValueType::Float64,
        DataType::Date32 | DataType::Date64 => ValueType::Date,
        DataType::Timestamp(TimeUnit::Second, _) => ValueType::Seconds,
        DataType::Timestamp(TimeUnit::Millisecond, _) => ValueType::Milliseconds,
        DataType::Timestamp(TimeUnit::Microsecond, _) => ValueType::Microseconds,
        DataType::Timestamp(TimeUnit::Nanosecond, _) => ValueType::Nanoseconds,
        _ => return None,
    })
}
