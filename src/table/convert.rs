//! Tables made from other tables.

use std::fmt::Write;
use std::sync::Arc;

use super::builder::{NewColumn, TableBuilder};
use super::column::{Column, ColumnKind};
use super::schema::Schema;
use super::{Table, Value};
use crate::base::error::{Result, ensure, error};
use crate::base::memory;

impl Table {
    /// The table in another schema's columns and codes, such as a model's. Columns are matched by name and labels by
    /// text. Extra columns are passed over, and an absent one is an error.
    pub fn conform(&self, schema: &Arc<Schema>) -> Result<Self> {
        if Arc::ptr_eq(schema, &self.schema) {
            return Ok(self.clone());
        }
        Schema::check_size(schema.columns().len().max(self.schema.columns().len()))?;
        let names: Vec<&str> = self.schema.columns().iter().map(Column::name).collect();
        self.convert(TableBuilder::conforming(schema), &schema.locate_in(&names)?)?.finish()
    }

    /// Some of the columns, in this order, each as the kind that is given or else as it is.
    pub fn select(&self, columns: &[(&str, Option<ColumnKind>)]) -> Result<Self> {
        Schema::check_size(columns.len())?;
        let (mut new, mut sources) = (Vec::new(), Vec::new());
        for &(name, kind) in columns {
            let source = self.schema.find(name)?;
            let own = &self.schema.columns()[source];
            let kind = kind.unwrap_or(own.kind);
            let is_flag = kind == ColumnKind::GapFlag;
            ensure!(!is_flag || own.kind == kind, Argument, "{} cannot become a gap flag", own.title());
            new.push(NewColumn { column: own.as_kind(kind), is_inferred: false });
            sources.push((!is_flag).then_some(source));
        }
        self.convert(TableBuilder::collecting(new)?, &sources)?.finish()
    }

    /// With a gap flag at the end for each column that has gaps, so that a model learns where they occur.
    pub fn flag_gaps(&self) -> Result<Self> {
        Schema::check_size(self.schema.columns().len())?;
        let mut needs_flag = vec![false; self.schema.columns().len()];
        for row in self.cells.chunks(needs_flag.len()) {
            needs_flag.iter_mut().zip(row).for_each(|(needs_flag, cell)| *needs_flag |= cell.is_nan());
        }
        self.schema.gap_flags().iter().for_each(|own| needs_flag[own.column] = false);
        let flags = self.schema.without_flags().filter(|&(place, _)| needs_flag[place]);
        let columns = self.schema.columns().iter().cloned().chain(flags.map(|(_, column)| column.gap_flag()));
        self.conform(&Arc::new(Schema::new(columns.collect())?))
    }

    /// The table with only its gaps taken from `fills`, by name, so that ids and rare labels survive. A column that is
    /// empty, or cannot hold its fills, becomes their kind.
    pub fn fill(&self, fills: &Self) -> Result<Self> {
        let (rows, count) = (self.rows(), self.schema.columns().len());
        ensure!(fills.rows() == rows, Argument, "the table has {rows} rows but fills has {}", fills.rows());
        Schema::check_size(count)?;
        let (mut own_sources, mut fill_sources) = (vec![None; count], vec![None; count]);
        let names: Vec<&str> = self.schema.columns().iter().map(Column::name).collect();
        let mut columns = self.schema.columns().to_vec();
        self.schema.without_flags().for_each(|(place, _)| own_sources[place] = Some(place));
        for (source, place) in fills.schema.find_in(&names)?.into_iter().enumerate() {
            let Some(place) = place else { continue };
            fill_sources[place] = Some(source);
            let (own, theirs) = (&columns[place], &fills.schema.columns()[source]);
            let is_gap = |row: &usize| self.cell(*row, place).is_nan();
            let can_hold = |row| {
                let cell = own.cell(fills.value(row, source));
                cell.is_ok_and(|cell| own.kind != ColumnKind::Boolean || own.variable().domain().admits(cell))
            };
            if own.kind != theirs.kind && (0..rows).all(|row| is_gap(&row)) {
                columns[place] = Column { name: own.name.clone(), ..theirs.clone() };
            } else if own.kind != theirs.kind && !(0..rows).filter(is_gap).all(can_hold) {
                columns[place] = own.as_kind(theirs.kind);
            }
        }

        let columns = columns.into_iter().map(|column| NewColumn { column, is_inferred: false });
        let mut builder = self.convert(TableBuilder::collecting(columns.collect())?, &own_sources)?;
        fills.copy_into(&mut builder, &fill_sources, |row, column| self.cell(row, column).is_nan())?;
        builder.finish()
    }

    /// Adds this table's rows to an empty builder, whose columns take their cells from `sources`.
    fn convert(&self, mut builder: TableBuilder, sources: &[Option<usize>]) -> Result<TableBuilder> {
        builder.add_rows(self.rows())?;
        self.copy_into(&mut builder, sources, |_, _| true)?;
        Ok(builder)
    }

    fn copy_into(
        &self,
        builder: &mut TableBuilder,
        sources: &[Option<usize>],
        is_wanted: impl Fn(usize, usize) -> bool,
    ) -> Result<()> {
        let schema = builder.schema().clone();
        let mut routes = Vec::new();
        for (target, (&source, to)) in sources.iter().zip(schema.columns()).enumerate() {
            if let Some(source) = source {
                routes.push(Route {
                    source,
                    target,
                    conversion: Conversion::new(&self.schema.columns()[source], to, builder)?,
                });
            }
        }
        for row in 0..self.rows() {
            for route in routes.iter_mut().filter(|route| is_wanted(row, route.target)) {
                let copied = route.copy(self, row, builder);
                copied.map_err(|error| self.schema.name_in(error.at(row, Some(route.source))))?;
            }
        }
        Ok(())
    }
}

/// The way from one table's column to another's.
struct Route {
    source: usize,
    target: usize,
    conversion: Conversion,
}

enum Conversion {
    SameCells,
    /// The caller has asked for numbers as days or seconds since 1970, or the reverse.
    SinceEpoch,
    /// Each code's new cell, once it has been met.
    ByCode(Vec<Option<f64>>),
    /// Each value is spelled into this buffer, to be a label.
    BySpelling(String),
    ByValue,
}

impl Conversion {
    fn new(from: &Column, to: &Column, builder: &TableBuilder) -> Result<Self> {
        use ColumnKind::{Boolean, Date, Label, Number, Timestamp};
        Ok(match (from.kind, to.kind) {
            (Number, Number) | (Date, Date) => Self::SameCells,
            (Boolean, Boolean) if to.is_zero_or_one() || !from.is_zero_or_one() => Self::SameCells,
            (Number, Date | Timestamp) | (Date | Timestamp, Number) if builder.has_new_columns() => {
                Self::SinceEpoch
            }
            (Label, Label | Number | Boolean | Date) => {
                Self::ByCode(memory::collect((0..=from.labels.len()).map(|_| None), "the labels")?)
            }
            (_, Label) => Self::BySpelling(String::new()),
            _ => Self::ByValue,
        })
    }
}

impl Route {
    #[inline]
    fn copy(&mut self, table: &Table, row: usize, builder: &mut TableBuilder) -> Result<()> {
        let (cell, value) = (table.cell(row, self.source), || table.value(row, self.source));
        let converted = match &mut self.conversion {
            _ if cell.is_nan() => return Ok(()),
            Conversion::SameCells => cell,
            Conversion::SinceEpoch => {
                builder.schema().columns()[self.target].check_cell(cell).map(|()| cell)?
            }
            Conversion::ByCode(known) => match known[cell as usize] {
                Some(converted) => converted,
                None => *known[cell as usize].insert(builder.encode(self.target, value())?),
            },
            Conversion::BySpelling(text) => {
                text.clear();
                write!(text, "{}", table.schema.columns()[self.source].spell(value()))
                    .map_err(|cause| error!(Data, "{cause}"))?;
                builder.encode(self.target, Value::Text(text))?
            }
            Conversion::ByValue => return builder.set(row, self.target, value()),
        };
        builder.store(row, self.target, converted);
        Ok(())
    }
}
