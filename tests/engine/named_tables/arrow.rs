//! Record batches in and out. The Python package's tests try other implementations of Arrow.

use std::sync::Arc;

use arrow_array::types::Int32Type;
use arrow_array::{
    ArrayRef, BinaryArray, BooleanArray, Date32Array, DictionaryArray, Float32Array, Int8Array, Int32Array,
    Int64Array, RecordBatch, RecordBatchIterator, StringArray, TimestampNanosecondArray,
    TimestampSecondArray, UInt64Array,
};
use blockspn::ColumnKind::{Boolean, Date, Label, Number, Timestamp};
use blockspn::{Result, Schema, Table};
use ndarray::array;

use super::{assert_says, kinds, read};

fn batch(columns: Vec<(&str, ArrayRef)>) -> RecordBatch {
    RecordBatch::try_from_iter_with_nullable(columns.into_iter().map(|(name, array)| (name, array, true)))
        .unwrap()
}

fn table_of(batches: &[RecordBatch], schema: Option<&Arc<Schema>>) -> Result<Table> {
    Table::from_arrow(RecordBatchIterator::new(batches.iter().cloned().map(Ok), batches[0].schema()), schema)
}

#[test]
fn slices_of_every_kind_come_back_as_they_were() {
    let sizes = Arc::new(StringArray::from(vec!["small", "unused", "large"]));
    let whole = batch(vec![
        ("small", Arc::new(Int8Array::from(vec![Some(-3), None, Some(100)]))),
        ("binary", Arc::new(Int64Array::from(vec![Some(0), Some(1), None]))),
        ("id", Arc::new(UInt64Array::from(vec![Some(7), None, Some(u64::MAX)]))),
        ("single", Arc::new(Float32Array::from(vec![Some(0.1), Some(f32::MAX), None]))),
        ("flag", Arc::new(BooleanArray::from(vec![None, Some(true), Some(false)]))),
        ("text", Arc::new(StringArray::from(vec![Some(""), Some(" NA"), None]))),
        (
            "size",
            Arc::new(DictionaryArray::<Int32Type>::new(
                Int32Array::from(vec![Some(2), None, Some(0)]),
                sizes,
            )),
        ),
        ("day", Arc::new(Date32Array::from(vec![Some(-1), None, Some(20_000)]))),
        (
            "zoned",
            Arc::new(TimestampSecondArray::from(vec![None, Some(-5), Some(9)]).with_timezone("+02:00")),
        ),
        (
            "exact",
            Arc::new(TimestampNanosecondArray::from(vec![Some(1_700_000_000_123_456_789), Some(-1), None])),
        ),
    ]);
    let table = table_of(&[whole.slice(0, 1), whole.slice(1, 0), whole.slice(1, 2)], None).unwrap();
    assert_eq!(
        kinds(&table),
        [Number, Boolean, Label, Number, Boolean, Label, Label, Date, Timestamp, Timestamp]
    );
    assert_eq!(table.to_arrow().unwrap(), whole);
    assert_eq!(table.fill(&table).unwrap().to_arrow().unwrap(), whole);
}

#[test]
fn a_cell_that_its_type_cannot_hold_widens_the_type() {
    let table = table_of(&[batch(vec![("n", Arc::new(Int8Array::from(vec![5])))])], None).unwrap();
    for cell in [300.0, 0.5] {
        let wide = Table::new(table.schema(), &array![[cell]]).unwrap().to_arrow().unwrap();
        assert_eq!(wide, batch(vec![("n", Arc::new(arrow_array::Float64Array::from(vec![cell])))]));
    }
}

#[test]
fn another_type_is_refused_by_name_unless_the_schema_passes_over_it() {
    let batches = [batch(vec![
        ("n", Arc::new(Int8Array::from(vec![5]))),
        ("blob", Arc::new(BinaryArray::from(vec![&b"x"[..]]))),
    ])];
    assert_says(table_of(&batches, None), &["\"blob\"", "Binary"]);
    assert_eq!(table_of(&batches, Some(read("n\n2\n").schema())).unwrap().cells(), array![[5.0]]);
}
