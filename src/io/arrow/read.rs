//! A table from record batches.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{RecordBatch, RecordBatchReader};

use super::types::column_of;
use super::values::{blocks, for_each_value, unreadable_stream, values_of};
use crate::base::error::{Result, error};
use crate::base::memory;
use crate::table::spelling::{OTHER_LABEL, name_or_number};
use crate::table::{
    Column, ColumnKind, Labels, NewColumn, Schema, Table, TableBuilder, Value, ValueType, count_cells,
};

impl Table {
    /// Reads Arrow's numbers, booleans, strings, dictionaries, dates and timestamps, and refuses other types. The schema
    /// is as for [`Self::read_csv`].
    pub fn from_arrow(reader: impl RecordBatchReader, schema: Option<&Arc<Schema>>) -> Result<Self> {
        let fields = reader.schema().fields().clone();
        Schema::check_size(fields.len())?;
        let names: Vec<String> =
            fields.iter().enumerate().map(|(place, field)| name_or_number(field.name(), place)).collect();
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
                let add = |value: Value| {
                    let label = column.spell(value).to_string();
                    if label == OTHER_LABEL { Ok(()) } else { labels.add(&label).map(drop) }
                };
                for_each_value(entries, add).map_err(|error| error.within(column.title()))?;
            }
            column.labels = Arc::new(labels);
        } else if matches!(column.value_type, ValueType::Int64 | ValueType::Uint64) {
            let mut has_long = false;
            for array in arrays {
                for_each_value(array, |value| {
                    has_long |= matches!(value, Value::LongInteger(_));
                    Ok(())
                })?;
            }
            column = if has_long { column.as_kind(ColumnKind::Label) } else { column };
        }
        Ok(NewColumn { column, is_inferred: true })
    }
}

fn copy(batch: &RecordBatch, routes: &[Route], first_row: usize, builder: &mut TableBuilder) -> Result<()> {
    let values = routes.iter().map(|route| {
        values_of(batch.column(route.source)).map_err(|error| error.within(route.column.title()))
    });
    let (values, mut block) = (values.collect::<Result<Vec<_>>>()?, Vec::new());
    for rows in blocks(batch.num_rows()) {
        for (&Route { target, .. }, values) in routes.iter().zip(&values) {
            let kind = builder.schema().columns()[target].kind();
            let (is_number, is_label) = (kind == ColumnKind::Number, kind == ColumnKind::Label);
            values(rows.clone(), &mut block);
            for (row, value) in (first_row + rows.start..).zip(&block) {
                let stored = match *value {
                    Some(Value::Number(number)) if is_number => {
                        builder.store(row, target, number);
                        continue;
                    }
                    Some(Value::Text(text)) if is_label => {
                        builder.encode_text(target, text).map(|cell| builder.store(row, target, cell))
                    }
                    Some(value) => builder.set(row, target, value),
                    None => Err(error!(Data, "it is beyond the calendar, or beyond its dictionary")),
                };
                stored.map_err(|error| builder.schema().name_in(error.at(row, Some(target))))?;
            }
            block.clear();
        }
    }
    Ok(())
}
