//! A table as a record batch.

use std::sync::Arc;

use arrow_array::builder::{BooleanBuilder, GenericStringBuilder, PrimitiveBuilder};
use arrow_array::types::{
    ArrowTimestampType, Date32Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type,
    TimestampMicrosecondType, TimestampMillisecondType, TimestampNanosecondType, TimestampSecondType,
    UInt8Type, UInt16Type, UInt32Type, UInt64Type,
};
use arrow_array::{
    ArrayRef, ArrowPrimitiveType, DictionaryArray, OffsetSizeTrait, PrimitiveArray, RecordBatch,
};
use arrow_schema::Field;

use crate::base::error::{Result, error};
use crate::base::memory::{self, Headroom};
use crate::table::spelling::OTHER_LABEL;
use crate::table::{Column, ColumnKind, Dictionary, Table, Value, ValueType};

/// The most that a cell takes in an array, with its validity and apart from any text.
const BYTES_PER_CELL: usize = 9;
const BYTES_PER_COLUMN: usize = 4096;
const NANOSECONDS_PER_DAY: i64 = 86_400_000_000_000;

impl Table {
    /// The columns in the Arrow types that they were read in, without the gap flags. A column whose cells no longer fit
    /// its type gets `Float64` if they are numbers, and strings otherwise.
    pub fn to_arrow(&self) -> Result<RecordBatch> {
        // Each column takes several small allocations here, and as many again when a C stream hands it out.
        let _headroom = Headroom::probe(self.schema().columns().len() * BYTES_PER_COLUMN)?;
        let (mut fields, mut arrays) = (Vec::new(), Vec::new());
        for (place, column) in self.schema().without_flags() {
            let array = match column.dictionary.filter(|_| column.kind == ColumnKind::Label) {
                Some(_) => self.dictionary(place, column)?,
                None => Values { column, len: self.rows(), get: &|row| self.value(row, place) }.array()?,
            };
            let field = Field::new(column.name(), array.data_type().clone(), true);
            fields.push(field.with_dict_is_ordered(column.dictionary == Some(Dictionary::Ordered)));
            arrays.push(array);
        }
        RecordBatch::try_new(Arc::new(arrow_schema::Schema::new(fields)), arrays).map_err(unwritable)
    }

    fn dictionary(&self, place: usize, column: &Column) -> Result<ArrayRef> {
        let codes = (0..self.rows()).map(|row| self.cell(row, place));
        let has_other = codes.clone().any(|code| code == column.labels.len() as f64);
        let len = column.labels.len() + usize::from(has_other);
        let entries = Values { column, len, get: &|code| column.value(code as f64) }.array()?;
        memory::ensure_room_if_large(self.rows() * BYTES_PER_CELL, "an Arrow array")?;
        let keys: PrimitiveArray<Int32Type> =
            codes.map(|code| (!code.is_nan()).then_some(code as i32)).collect();
        Ok(Arc::new(DictionaryArray::try_new(keys, entries).map_err(unwritable)?))
    }
}

fn unwritable(cause: arrow_schema::ArrowError) -> crate::base::error::Error {
    error!(Data, "cannot make an Arrow batch: {cause}")
}

/// The values for one array.
struct Values<'a> {
    column: &'a Column,
    len: usize,
    get: &'a dyn Fn(usize) -> Value<'a>,
}

impl<'a> Values<'a> {
    fn array(&self) -> Result<ArrayRef> {
        memory::ensure_room_if_large(self.len * BYTES_PER_CELL, "an Arrow array")?;
        let wider = match self.column.kind {
            ColumnKind::Number | ColumnKind::Boolean => ValueType::Float64,
            ColumnKind::Timestamp => ValueType::Microseconds,
            ColumnKind::Label | ColumnKind::Date | ColumnKind::GapFlag => ValueType::Text,
        };
        self.of_type(self.column.value_type)
            .or_else(|| self.of_type(wider))
            .map_or_else(|| self.strings(), Ok)
    }

    /// `None` for text, or if a value does not fit.
    fn of_type(&self, value_type: ValueType) -> Option<ArrayRef> {
        Some(match value_type {
            ValueType::Text => return None,
            ValueType::Boolean => self.booleans()?,
            ValueType::Int8 => self.integers::<Int8Type>()?,
            ValueType::Int16 => self.integers::<Int16Type>()?,
            ValueType::Int32 => self.integers::<Int32Type>()?,
            ValueType::Int64 => self.integers::<Int64Type>()?,
            ValueType::Uint8 => self.integers::<UInt8Type>()?,
            ValueType::Uint16 => self.integers::<UInt16Type>()?,
            ValueType::Uint32 => self.integers::<UInt32Type>()?,
            ValueType::Uint64 => self.integers::<UInt64Type>()?,
            ValueType::Float32 => {
                let narrow =
                    |value| number(value).filter(|&wide| (wide as f32).is_finite() == wide.is_finite());
                Arc::new(self.primitives::<Float32Type>(|value| Some(narrow(value)? as f32))?)
            }
            ValueType::Float64 => Arc::new(self.primitives::<Float64Type>(number)?),
            ValueType::Date => {
                Arc::new(self.primitives::<Date32Type>(|value| ticks(value, NANOSECONDS_PER_DAY))?)
            }
            ValueType::Seconds => self.timestamps::<TimestampSecondType>(1_000_000_000)?,
            ValueType::Milliseconds => self.timestamps::<TimestampMillisecondType>(1_000_000)?,
            ValueType::Microseconds => self.timestamps::<TimestampMicrosecondType>(1_000)?,
            ValueType::Nanoseconds => self.timestamps::<TimestampNanosecondType>(1)?,
        })
    }

    /// The values, with labels as the numbers, booleans or times that they were read as. `None` for any other text.
    fn typed(&self) -> impl Iterator<Item = Option<Value<'a>>> {
        (0..self.len).map(|index| match (self.get)(index) {
            Value::Text(OTHER_LABEL) => None,
            Value::Text(text) => {
                text.parse().ok().map(Value::LongInteger).or_else(|| self.column.parse(text))
            }
            value @ (Value::Missing
            | Value::Number(_)
            | Value::LongInteger(_)
            | Value::Boolean(_)
            | Value::Time(_)) => Some(value),
        })
    }

    fn primitives<T: ArrowPrimitiveType>(
        &self,
        convert: impl Fn(Value<'a>) -> Option<T::Native>,
    ) -> Option<PrimitiveArray<T>> {
        let mut builder = PrimitiveBuilder::<T>::with_capacity(self.len);
        for value in self.typed() {
            let value = value?;
            builder.append_option(if value == Value::Missing { None } else { Some(convert(value)?) });
        }
        Some(builder.finish())
    }

    fn integers<T: ArrowPrimitiveType<Native: TryFrom<i128>>>(&self) -> Option<ArrayRef> {
        let whole = |value| match value {
            Value::LongInteger(whole) => Some(whole),
            Value::Missing | Value::Number(_) | Value::Boolean(_) | Value::Time(_) | Value::Text(_) => {
                number(value)
                    .filter(|&number| number as i64 as f64 == number)
                    .map(|number| i128::from(number as i64))
            }
        };
        Some(Arc::new(self.primitives::<T>(|value| whole(value)?.try_into().ok())?))
    }

    fn timestamps<T: ArrowTimestampType>(&self, nanoseconds_per_tick: i64) -> Option<ArrayRef> {
        let array = self.primitives::<T>(|value| ticks(value, nanoseconds_per_tick))?;
        Some(Arc::new(array.with_timezone_opt(self.column.time_zone())))
    }

    fn booleans(&self) -> Option<ArrayRef> {
        let mut builder = BooleanBuilder::with_capacity(self.len);
        for value in self.typed() {
            let value = value?;
            let Value::Boolean(is_true) = value else {
                (value == Value::Missing).then(|| builder.append_null())?;
                continue;
            };
            builder.append_value(is_true);
        }
        Some(Arc::new(builder.finish()))
    }

    fn strings(&self) -> Result<ArrayRef> {
        /// Of a value that is not text.
        const MOST_BYTES: usize = 40;
        let bytes_of =
            |index| if let Value::Text(text) = (self.get)(index) { text.len() } else { MOST_BYTES };
        let bytes: usize = (0..self.len).map(bytes_of).sum();
        memory::ensure_room_if_large(bytes + self.len * BYTES_PER_CELL, "an Arrow array")?;
        Ok(if i32::try_from(bytes).is_ok() {
            self.strings_with::<i32>(bytes)
        } else {
            self.strings_with::<i64>(bytes)
        })
    }

    fn strings_with<Offset: OffsetSizeTrait>(&self, bytes: usize) -> ArrayRef {
        let mut builder = GenericStringBuilder::<Offset>::with_capacity(self.len, bytes);
        for value in (0..self.len).map(self.get) {
            match value {
                Value::Missing => builder.append_null(),
                Value::Text(text) => builder.append_value(text),
                Value::Number(_) | Value::LongInteger(_) | Value::Boolean(_) | Value::Time(_) => {
                    builder.append_value(self.column.spell(value).to_string());
                }
            }
        }
        Arc::new(builder.finish())
    }
}

fn number(value: Value) -> Option<f64> {
    match value {
        Value::Number(number) => Some(number),
        Value::LongInteger(whole) => Some(whole as f64),
        Value::Boolean(is_true) => Some(is_true.into()),
        Value::Missing | Value::Time(_) | Value::Text(_) => None,
    }
}

/// A time as the nearest number of ticks since 1970.
fn ticks<T: TryFrom<i128>>(value: Value, nanoseconds_per_tick: i64) -> Option<T> {
    let Value::Time(time) = value else { return None };
    let (utc, tick) = (time.instant.and_utc(), i128::from(nanoseconds_per_tick));
    let nanoseconds = i128::from(utc.timestamp()) * 1_000_000_000 + i128::from(utc.timestamp_subsec_nanos());
    (nanoseconds + tick / 2).div_euclid(tick).try_into().ok()
}
