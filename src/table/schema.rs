//! The columns of a table or of a model.

use serde::{Deserialize, Serialize};

use super::column::{Column, ColumnKind};
use super::labels::Labels;
use super::spelling::{composed, quoted};
use crate::base::error::{Error, Result, ensure, error};
use crate::base::limits::MAX_VARIABLES;
use crate::base::memory;
use crate::leaf::Variable;

const GAP_FLAG_SUFFIX: &str = " IS NULL";
/// The most small allocations that reading or converting a table makes for one column.
const BYTES_PER_COLUMN: usize = 2048;

/// Named columns, in the order of a matrix's columns or a model's variables. It never changes.
#[derive(Debug, PartialEq)]
pub struct Schema {
    columns: Vec<Column>,
    /// A name's code is its column's place.
    names: Labels,
    gap_flags: Vec<GapFlag>,
    /// The places of the columns that are boolean because their numbers were all 0 or 1.
    zero_or_one: Vec<usize>,
    left_out: Vec<LeftOut>,
}

/// The places of a gap flag and of the column that it belongs to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct GapFlag {
    pub flag: usize,
    pub column: usize,
}

/// A column of the training table that a model does not have.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct LeftOut {
    pub name: String,
    pub reason: Reason,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Reason {
    /// Ids or free text.
    Distinct,
    Empty,
}

impl Schema {
    /// Names must be distinct, and a gap flag needs its column.
    pub fn new(columns: Vec<Column>) -> Result<Self> {
        ensure!(!columns.is_empty(), Argument, "a table needs at least one column");
        Self::check_size(columns.len())?;
        let mut names = Labels::default();
        for (place, column) in columns.iter().enumerate() {
            column.check().map_err(|error| error.within(column.title()))?;
            ensure!(
                names.add(&column.name)? == place,
                Argument,
                "two columns are named {}",
                quoted(&column.name)
            );
        }
        let link = |(flag, own): (usize, &Column)| {
            let column = own.name.strip_suffix(GAP_FLAG_SUFFIX).and_then(|name| names.find_exactly(name));
            let column =
                column.filter(|&column| columns[column].kind != ColumnKind::GapFlag).ok_or_else(|| {
                    error!(
                        Argument,
                        "{}: a gap flag's name is another column's, and then{GAP_FLAG_SUFFIX}",
                        own.title()
                    )
                })?;
            Ok(GapFlag { flag, column })
        };
        let flags = columns.iter().enumerate().filter(|(_, column)| column.kind == ColumnKind::GapFlag);
        let gap_flags = flags.map(link).collect::<Result<_>>()?;
        let zero_or_one = (0..columns.len()).filter(|&place| columns[place].is_zero_or_one()).collect();
        Ok(Self { columns, names, gap_flags, zero_or_one, left_out: Vec::new() })
    }

    /// Refuses more columns than the limit, or than there is memory to describe.
    pub(crate) fn check_size(columns: usize) -> Result<()> {
        ensure!(columns <= MAX_VARIABLES, Data, "{columns} columns exceed the limit of {MAX_VARIABLES}");
        memory::ensure_room_if_large(columns * BYTES_PER_COLUMN, "the columns")
    }

    /// The columns, in order.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// The place of the column with this name.
    pub fn find(&self, name: &str) -> Result<usize> {
        self.position(name).ok_or_else(|| match self.left_out.iter().find(|own| own.name == name) {
            Some(own) => {
                error!(Argument, "column {} is left out of the model: {}", quoted(name), own.reason.text())
            }
            None => error!(Argument, "no column is named {}", quoted(name)),
        })
    }

    /// The variables that model the columns.
    pub fn variables(&self) -> Vec<Variable> {
        self.columns.iter().map(Column::variable).collect()
    }

    pub(crate) fn position(&self, name: &str) -> Option<usize> {
        self.names.find_exactly(name)
    }

    pub(crate) fn gap_flags(&self) -> &[GapFlag] {
        &self.gap_flags
    }

    pub(crate) fn zero_or_one(&self) -> &[usize] {
        &self.zero_or_one
    }

    pub(crate) fn left_out(&self) -> &[LeftOut] {
        &self.left_out
    }

    pub(crate) fn with_left_out(self, left_out: Vec<LeftOut>) -> Self {
        Self { left_out, ..self }
    }

    /// The columns that readers look for and writers write, with their places.
    pub(crate) fn without_flags(&self) -> impl Iterator<Item = (usize, &Column)> + Clone {
        self.columns.iter().enumerate().filter(|(_, column)| column.kind != ColumnKind::GapFlag)
    }

    /// As [`Self::find_in`], but refuses names that lack a column.
    pub(crate) fn locate_in(&self, names: &[&str]) -> Result<Vec<Option<usize>>> {
        let places = self.find_in(names)?;
        match self.without_flags().find(|&(column, _)| places[column].is_none()) {
            Some((_, absent)) => Err(error!(Data, "the data has no {}", absent.title())),
            None => Ok(places),
        }
    }

    /// For each column but the gap flags, its place among some data's names. If no name is the same, one that differs
    /// only in case or in spaces around it is taken.
    pub(crate) fn find_in(&self, names: &[&str]) -> Result<Vec<Option<usize>>> {
        let loosely = |name: &str| composed(name.trim()).to_lowercase();
        let mut places = vec![None; self.columns.len()];
        let mut unclaimed = std::collections::HashMap::<String, Vec<usize>>::new();
        for (place, name) in names.iter().enumerate() {
            match self.position(name) {
                Some(column) => {
                    ensure!(places[column].is_none(), Data, "two columns are named {}", quoted(name));
                    places[column] = Some(place);
                }
                None => unclaimed.entry(loosely(name)).or_default().push(place),
            }
        }
        for (column, place) in self.columns.iter().zip(&mut places) {
            if column.kind == ColumnKind::GapFlag {
                *place = None;
            } else if place.is_none()
                && let Some(&[only]) = unclaimed.remove(&loosely(&column.name)).as_deref()
            {
                *place = Some(only);
            }
        }
        Ok(places)
    }

    /// Adds the name of the column that an error is about.
    pub(crate) fn name_in(&self, error: Error) -> Error {
        match error.column().and_then(|column| self.columns.get(column)) {
            Some(column) => error.with_column_name(&quoted(&column.name)),
            None => error,
        }
    }
}

impl Reason {
    pub fn text(self) -> &'static str {
        match self {
            Self::Distinct => "it holds ids or free text",
            Self::Empty => "it is empty",
        }
    }
}

impl Column {
    pub(super) fn gap_flag(&self) -> Self {
        Self::new(format!("{}{GAP_FLAG_SUFFIX}", self.name), ColumnKind::GapFlag)
    }
}
