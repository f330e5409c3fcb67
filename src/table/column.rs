//! What a schema knows of one column.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::labels::Labels;
use super::spelling::{OTHER_LABEL, number, quoted};
use crate::base::error::{Result, ensure};
use crate::leaf::Variable;

/// What a column holds, and how its cells stand for that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ColumnKind {
    /// The number itself.
    Number,
    /// The label's place in the column's list. One past the last stands for any other label.
    Label,
    /// 0 or 1.
    Boolean,
    /// Days since 1970.
    Date,
    /// Seconds since 1970, in UTC.
    Timestamp,
    /// Named `NAME IS NULL`, and 1 where column `NAME` is missing.
    GapFlag,
}

/// The type that a column's values were read in, and that Arrow gets back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ValueType {
    Text,
    Boolean,
    Int8,
    Int16,
    Int32,
    Int64,
    Uint8,
    Uint16,
    Uint32,
    Uint64,
    Float32,
    Float64,
    Date,
    Seconds,
    Milliseconds,
    Microseconds,
    Nanoseconds,
}

impl ValueType {
    /// The kind of column that holds such values, unless they are labels or only 0 and 1.
    pub fn kind(self) -> ColumnKind {
        use ValueType::{Int8, Int16, Int32, Int64, Uint8, Uint16, Uint32, Uint64};
        match self {
            Self::Text => ColumnKind::Label,
            Self::Boolean => ColumnKind::Boolean,
            Int8
            | Int16
            | Int32
            | Int64
            | Uint8
            | Uint16
            | Uint32
            | Uint64
            | Self::Float32
            | Self::Float64 => ColumnKind::Number,
            Self::Date => ColumnKind::Date,
            Self::Seconds | Self::Milliseconds | Self::Microseconds | Self::Nanoseconds => {
                ColumnKind::Timestamp
            }
        }
    }

    pub fn is_number(self) -> bool {
        self.kind() == ColumnKind::Number
    }

    pub fn is_integer(self) -> bool {
        self.is_number() && !matches!(self, Self::Float32 | Self::Float64)
    }
}

/// Marks labels that came as an Arrow dictionary, such as a pandas or Polars categorical.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Dictionary {
    Unordered,
    Ordered,
}

/// A column's name and kind, with its labels or time zone. The model file holds these fields.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Column {
    pub(crate) name: String,
    pub(crate) kind: ColumnKind,
    #[serde(rename = "type")]
    pub(crate) value_type: ValueType,
    /// A boolean column has two: its spellings of false and true.
    #[serde(default, skip_serializing_if = "has_none")]
    pub(crate) labels: Arc<Labels>,
    /// How many labels were too rare in training to be listed.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub(crate) pooled_labels: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) dictionary: Option<Dictionary>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) time_zone: Option<String>,
    /// The percent or currency sign that its numbers are written with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) unit: Option<char>,
}

fn has_none(labels: &Arc<Labels>) -> bool {
    labels.len() == 0
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl Column {
    /// A column with no labels yet. A boolean one is spelled `false` and `true`.
    pub fn new(name: impl Into<String>, kind: ColumnKind) -> Self {
        let (value_type, labels) = match kind {
            ColumnKind::Number => (ValueType::Float64, &[][..]),
            ColumnKind::Label => (ValueType::Text, &[][..]),
            ColumnKind::Boolean | ColumnKind::GapFlag => (ValueType::Boolean, &["false", "true"][..]),
            ColumnKind::Date => (ValueType::Date, &[][..]),
            ColumnKind::Timestamp => (ValueType::Microseconds, &[][..]),
        };
        Self {
            name: name.into(),
            kind,
            value_type,
            labels: Arc::new(Labels::from_distinct(labels).unwrap_or_default()),
            pooled_labels: 0,
            dictionary: None,
            time_zone: None,
            unit: None,
        }
    }

    /// With these distinct labels or, for a boolean column, these spellings of false and true.
    pub fn with_labels<T: AsRef<str>>(self, labels: impl IntoIterator<Item = T>) -> Result<Self> {
        let labels = Labels::from_distinct(labels).map_err(|error| error.within(self.title()))?;
        Ok(Self { labels: Arc::new(labels), ..self })
    }

    /// With the time zone that Arrow's readers show its timestamps in. The cells count from 1970 in UTC regardless.
    pub fn with_time_zone(self, time_zone: impl Into<String>) -> Self {
        Self { time_zone: Some(time_zone.into()), ..self }
    }

    /// Its name, which is distinct within a schema.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it holds.
    pub fn kind(&self) -> ColumnKind {
        self.kind
    }

    /// Its labels in the order of their codes, or its spellings of false and true.
    pub fn labels(&self) -> impl ExactSizeIterator<Item = &str> {
        self.labels.iter()
    }

    /// The time zone of its timestamps, if they came with one.
    pub fn time_zone(&self) -> Option<&str> {
        self.time_zone.as_deref()
    }

    /// The variable that models it.
    pub fn variable(&self) -> Variable {
        match self.kind {
            ColumnKind::Number | ColumnKind::Date | ColumnKind::Timestamp => Variable::Histogram,
            ColumnKind::Label => Variable::Categorical(self.labels.len() as u32 + 1),
            ColumnKind::Boolean | ColumnKind::GapFlag => Variable::Categorical(2),
        }
    }

    /// Whether it is boolean only because its numbers were all 0 or 1. Later data may hold any number there.
    #[inline]
    pub(crate) fn is_zero_or_one(&self) -> bool {
        self.kind == ColumnKind::Boolean && self.value_type.is_number()
    }

    /// How messages refer to it.
    pub(crate) fn title(&self) -> String {
        format!("column {}", quoted(&self.name))
    }

    /// The same column as another kind, with its labels still to be collected. As labels, its values keep their type.
    pub(crate) fn as_kind(&self, kind: ColumnKind) -> Self {
        let new = Self::new(self.name.clone(), kind);
        if kind == self.kind {
            self.clone()
        } else if kind == ColumnKind::Label {
            Self { value_type: self.value_type, time_zone: self.time_zone.clone(), ..new }
        } else if kind == ColumnKind::Number && self.value_type.is_number() {
            Self { value_type: self.value_type, ..new }
        } else {
            new
        }
    }

    pub(super) fn check(&self) -> Result<()> {
        let count = self.labels.len();
        ensure!(!self.name.is_empty(), Argument, "its name is empty");
        ensure!(!self.name.contains('\0'), Argument, "its name holds a NUL character");
        match self.kind {
            ColumnKind::Label => {
                let has_other = self.labels.find_exactly(OTHER_LABEL).is_some();
                ensure!(!has_other, Argument, "{OTHER_LABEL} stands for any label that is not listed");
            }
            ColumnKind::Boolean | ColumnKind::GapFlag => {
                ensure!(count == 2, Argument, "it has {count} labels, not one for false and one for true");
            }
            ColumnKind::Number | ColumnKind::Date | ColumnKind::Timestamp => {
                ensure!(count == 0, Argument, "it has labels, but its kind is {:?}", self.kind);
            }
        }
        if let Some(zone) = &self.time_zone {
            ensure!(!zone.is_empty() && !zone.contains('\0'), Argument, "{} is no time zone", quoted(zone));
            let has_times = matches!(self.kind, ColumnKind::Timestamp | ColumnKind::Label);
            ensure!(has_times, Argument, "it has a time zone, but its kind is {:?}", self.kind);
        }
        let is_unit = |unit: char| number::unit_of(unit.encode_utf8(&mut [0; 4])).is_some();
        ensure!(self.unit.is_none_or(is_unit), Argument, "its unit is neither a percent nor a currency sign");
        Ok(())
    }
}
