//! A model's schema.

use std::sync::Arc;

use super::{Definition, Model};
use crate::base::error::{Error, Result, ensure};
use crate::table::spelling::quoted;
use crate::table::{ColumnKind, GapFlag, Schema};

/// Of a label that training never saw, or of another number where it saw only 0 and 1.
pub(crate) const UNSEEN_PROBABILITY: f32 = 1e-6;

impl Model {
    /// The names, kinds and labels of its columns, if it has them. Training and saving keep them.
    pub fn schema(&self) -> Option<&Arc<Schema>> {
        self.definition.schema.as_ref()
    }

    /// The same model with another schema, or with none. A column of labels needs a variable with a value for each,
    /// and may have one more for any other label. A boolean one needs two values.
    pub fn with_schema(&self, schema: Option<&Arc<Schema>>) -> Result<Self> {
        let columns = schema.map_or(&[][..], |schema| schema.columns());
        let (count, variables) = (columns.len(), self.variables().len());
        let is_whole = schema.is_none() || count == variables;
        ensure!(is_whole, Argument, "the schema has {count} columns but the model has {variables} variables");
        for (column, &variable) in columns.iter().zip(self.variables()) {
            let Some(needed) = column.variable().num_values() else { continue };
            let lacks_other = column.kind == ColumnKind::Label && variable.num_values() == Some(needed - 1);
            ensure!(
                variable.num_values() == Some(needed) || lacks_other,
                Argument,
                "{} needs a variable with {needed} values, but the model's is {variable:?}",
                column.title()
            );
        }
        Ok(Self {
            definition: Definition { schema: schema.cloned(), ..self.definition.clone() },
            ..self.clone()
        })
    }

    /// The value of a column's variable that stands for any other label, if it has one.
    pub(crate) fn other_code(&self, column: usize) -> Option<usize> {
        let own = &self.schema()?.columns()[column];
        let has_other = own.kind == ColumnKind::Label
            && own.variable().num_values() == self.variables()[column].num_values();
        has_other.then(|| own.labels.len())
    }

    /// The columns in which training saw only 0 and 1, but where a query may bring any number.
    pub(crate) fn zero_or_one(&self) -> &[usize] {
        self.schema().map_or(&[], |schema| schema.zero_or_one())
    }

    pub(crate) fn gap_flags(&self) -> &[GapFlag] {
        self.schema().map_or(&[], |schema| schema.gap_flags())
    }
}

impl Definition {
    /// Adds the name of the column that an error is about.
    pub fn name_in(&self, error: Error) -> Error {
        match &self.schema {
            Some(schema) => schema.name_in(error),
            None => error,
        }
    }

    /// How messages refer to a column that exists.
    pub fn column_title(&self, column: usize) -> String {
        match &self.schema {
            Some(schema) => format!("column {column} ({})", quoted(schema.columns()[column].name())),
            None => format!("column {column}"),
        }
    }
}
