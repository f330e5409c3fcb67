//! A table under construction, for readers and conversions.

use std::sync::Arc;

use chrono::Timelike;

use super::column::{Column, ColumnKind, ValueType};
use super::labels::Labels;
use super::schema::{GapFlag, Schema};
use super::spelling::OTHER_LABEL;
use super::value::{Value, instant_at};
use super::{Table, count_cells};
use crate::base::error::Result;
use crate::base::limits::MAX_MODEL_LABELS;
use crate::base::memory;

/// The cell of "any other label" until the list is complete.
const PENDING_OTHER: f64 = -1.0;

/// Rows that stay in cache while each of their columns is visited.
const BLOCK_ROWS: usize = 128;

/// A column that the data completes: its labels are collected, after any that it has.
pub(crate) struct NewColumn {
    pub column: Column,
    /// Whether the data decided its kind. Numbers that are all 0 or 1 then become booleans.
    pub is_inferred: bool,
}

pub(crate) struct TableBuilder {
    schema: Arc<Schema>,
    /// For each new column. If there are none, the schema is final.
    collected: Vec<Collected>,
    cells: Vec<f64>,
    nanoseconds: Vec<Vec<i32>>,
}

struct Collected {
    labels: Labels,
    is_inferred: bool,
}

impl TableBuilder {
    /// For a table with exactly this schema.
    pub fn conforming(schema: &Arc<Schema>) -> Self {
        let nanoseconds = vec![Vec::new(); schema.columns().len()];
        Self { schema: schema.clone(), collected: Vec::new(), cells: Vec::new(), nanoseconds }
    }

    pub fn collecting(columns: Vec<NewColumn>) -> Result<Self> {
        let collect = |NewColumn { column, is_inferred }: &NewColumn| {
            Ok(Collected { labels: Labels::from_distinct(column.labels())?, is_inferred: *is_inferred })
        };
        let collected = columns.iter().map(collect).collect::<Result<_>>()?;
        let schema = Schema::new(columns.into_iter().map(|new| new.column).collect())?;
        Ok(Self { collected, ..Self::conforming(&Arc::new(schema)) })
    }

    /// A builder for some later rows, which [`Self::append`] takes.
    pub fn empty_part(&self) -> Self {
        let empty = |own: &Collected| Collected { labels: Labels::default(), is_inferred: own.is_inferred };
        Self { collected: self.collected.iter().map(empty).collect(), ..Self::conforming(&self.schema) }
    }

    pub fn append(&mut self, part: &Self) -> Result<()> {
        let (first_row, count) = (self.rows(), self.nanoseconds.len());
        self.reserve_rows(part.rows())?;
        self.cells.extend_from_slice(&part.cells);
        for (column, (own, theirs)) in self.collected.iter_mut().zip(&part.collected).enumerate() {
            if theirs.labels.len() > 0 {
                let codes = theirs
                    .labels
                    .iter()
                    .map(|label| Ok(own.labels.add(label)? as f64))
                    .collect::<Result<Vec<_>>>()?;
                // Gaps and "any other" fail the comparison, and stay.
                let cells = self.cells[first_row * count + column..].iter_mut().step_by(count);
                cells.filter(|cell| **cell >= 0.0).for_each(|cell| *cell = codes[*cell as u32 as usize]);
            }
        }
        for (own, theirs) in
            self.nanoseconds.iter_mut().zip(&part.nanoseconds).filter(|(_, theirs)| !theirs.is_empty())
        {
            memory::grow(own, first_row + theirs.len() - own.len(), "the table")?;
            own.resize(first_row, 0);
            own.extend(theirs);
        }
        Ok(())
    }

    pub fn schema(&self) -> &Arc<Schema> {
        &self.schema
    }

    pub fn has_new_columns(&self) -> bool {
        !self.collected.is_empty()
    }

    pub fn rows(&self) -> usize {
        self.cells.len() / self.nanoseconds.len()
    }

    /// Adds rows of missing cells.
    #[inline]
    pub fn add_rows(&mut self, rows: usize) -> Result<()> {
        self.reserve_rows(rows)?;
        self.cells.resize(self.cells.len() + rows * self.nanoseconds.len(), f64::NAN);
        Ok(())
    }

    fn reserve_rows(&mut self, rows: usize) -> Result<()> {
        let len = count_cells(self.rows().saturating_add(rows), self.nanoseconds.len())?;
        if len > self.cells.capacity() {
            // Growing by half, and not by doubling, keeps a table within twice its cells' size.
            let more = (len - self.cells.len()).max(self.cells.len() / 2);
            memory::grow_exactly(&mut self.cells, more, "the table")?;
        }
        Ok(())
    }

    /// The cell that stands for a value. It must be stored in the same column.
    #[inline(always)]
    pub fn encode(&mut self, column: usize, value: Value) -> Result<f64> {
        let own = &self.schema.columns()[column];
        let Some(Collected { labels, .. }) = self.collected.get_mut(column) else {
            return own.cell(value);
        };
        match (own.kind, value) {
            (_, Value::Missing) => Ok(f64::NAN),
            (ColumnKind::Label, Value::Text(OTHER_LABEL)) => Ok(PENDING_OTHER),
            (ColumnKind::Label, Value::Text(text)) => Ok(labels.add(text)? as f64),
            (ColumnKind::Label, value) => Ok(labels.add(&own.spell(value).to_string())? as f64),
            _ => own.cell(value),
        }
    }

    /// As [`Self::encode`], but quicker for a label that has been met.
    #[inline(always)]
    pub fn encode_text(&mut self, column: usize, text: &str) -> Result<f64> {
        let own = &self.schema.columns()[column];
        let labels = self.collected.get(column).map_or(&*own.labels, |collected| &collected.labels);
        match labels.find_exactly(text).filter(|_| own.kind == ColumnKind::Label) {
            Some(code) => Ok(f64::from(code as u32)),
            None => self.encode_new_text(column, text),
        }
    }

    #[inline(never)]
    fn encode_new_text(&mut self, column: usize, text: &str) -> Result<f64> {
        self.encode(column, Value::Text(text))
    }

    #[inline(always)]
    pub fn store(&mut self, row: usize, column: usize, cell: f64) {
        self.cells[row * self.nanoseconds.len() + column] = cell;
    }

    #[inline(always)]
    pub fn set(&mut self, row: usize, column: usize, value: Value) -> Result<()> {
        let cell = self.encode(column, value)?;
        self.store(row, column, cell);
        if let Value::Time(time) = value
            && time.instant.nanosecond() != 0
            && self.schema.columns()[column].kind == ColumnKind::Timestamp
        {
            let lost = (time.instant - instant_at(cell)).subsec_nanos();
            let own = &mut self.nanoseconds[column];
            if lost != 0 {
                memory::grow(own, (row + 1).saturating_sub(own.len()), "the table")?;
                own.resize(own.len().max(row + 1), 0);
                own[row] = lost;
            }
        }
        Ok(())
    }

    /// Completes the columns, and sets the gap flags.
    pub fn finish(self) -> Result<Table> {
        let Self { mut schema, collected, mut cells, nanoseconds } = self;
        let count = nanoseconds.len();
        cells.shrink_to_fit();
        if !collected.is_empty() {
            let mut columns = schema.columns().to_vec();
            let mut completions = (columns.iter_mut().zip(collected))
                .map(|(column, collected)| Completion::new(column, collected))
                .collect::<Result<Vec<_>>>()?;
            for rows in cells.chunks_mut(BLOCK_ROWS * count) {
                for (column, completion) in completions.iter_mut().enumerate() {
                    completion.visit(rows[column..].iter_mut().step_by(count));
                }
            }
            for ((completion, column), nanoseconds) in completions.iter().zip(&mut columns).zip(&nanoseconds)
            {
                completion.apply(column)?;
                if nanoseconds.iter().any(|lost| lost % 1000 != 0) {
                    column.value_type = ValueType::Nanoseconds;
                }
            }
            schema = Arc::new(Schema::new(columns)?);
        }
        for row in cells.chunks_mut(count) {
            for &GapFlag { flag, column } in schema.gap_flags() {
                row[flag] = row[column].is_nan().into();
            }
        }
        Ok(Table { schema, cells: Arc::new(cells), nanoseconds: nanoseconds.into() })
    }
}

/// What a new column needs from one more pass over its cells.
enum Completion {
    Nothing,
    /// Each label's final code, if sorting changed them.
    Labels {
        sorted_codes: Vec<f64>,
        other: f64,
    },
    InferredNumbers {
        has_cells: bool,
        are_whole: bool,
        are_binary: bool,
    },
}

impl Completion {
    /// Gives the column its labels. Labels that it did not bring are sorted, unless they are as many as ids are.
    fn new(column: &mut Column, Collected { mut labels, is_inferred }: Collected) -> Result<Self> {
        if column.kind == ColumnKind::Number && is_inferred {
            return Ok(Self::InferredNumbers { has_cells: false, are_whole: true, are_binary: true });
        } else if column.kind != ColumnKind::Label {
            return Ok(Self::Nothing);
        }
        let mut sorted_codes = Vec::new();
        if column.labels.len() == 0 && column.dictionary.is_none() && labels.len() <= MAX_MODEL_LABELS {
            let sorted = labels.sorted()?;
            let codes = labels.iter().filter_map(|label| Some(sorted.find_exactly(label)? as f64));
            (sorted_codes, labels) = (memory::collect(codes, "the labels")?, sorted);
        }
        column.labels = Arc::new(labels.with_numbers()?);
        Ok(Self::Labels { sorted_codes, other: column.labels.len() as f64 })
    }

    fn visit<'a>(&mut self, cells: impl Iterator<Item = &'a mut f64>) {
        let cells = cells.filter(|cell| !cell.is_nan());
        match self {
            Self::Nothing | Self::InferredNumbers { are_whole: false, .. } => {}
            Self::Labels { sorted_codes, other } => cells.for_each(|cell| {
                let sorted = sorted_codes.get(*cell as u32 as usize).unwrap_or(cell);
                *cell = if *cell == PENDING_OTHER { *other } else { *sorted };
            }),
            Self::InferredNumbers { has_cells, are_whole, are_binary } => {
                // A copy of the flags can stay in registers.
                let (mut any, mut whole, mut binary) = (*has_cells, true, *are_binary);
                for &mut cell in cells {
                    (any, whole, binary) = (
                        true,
                        whole & (cell as i64 as f64 == cell),
                        binary & ((cell == 0.0) | (cell == 1.0)),
                    );
                }
                (*has_cells, *are_whole, *are_binary) = (any, whole, binary);
            }
        }
    }

    fn apply(&self, column: &mut Column) -> Result<()> {
        let &Self::InferredNumbers { has_cells, are_whole, are_binary } = self else { return Ok(()) };
        if !are_whole && column.value_type.is_integer() {
            column.value_type = ValueType::Float64;
        }
        if has_cells && are_binary && column.unit.is_none() {
            let spellings = if column.value_type.is_integer() { ["0", "1"] } else { ["0.0", "1.0"] };
            (column.kind, column.labels) = (ColumnKind::Boolean, Arc::new(Labels::from_distinct(spellings)?));
        }
        Ok(())
    }
}
