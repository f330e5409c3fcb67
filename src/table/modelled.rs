//! The schema that a model gets from its training table.
//!
//! A model is handed around and its samples are published, so it keeps no label that only a row or two hold. Such
//! labels are pooled as "any other", and a column that consists mostly of them is left out.

use std::sync::Arc;

use super::Table;
use super::column::{Column, ColumnKind};
use super::labels::Labels;
use super::schema::{LeftOut, Reason, Schema};
use super::spelling::composed;
use crate::base::error::{Result, ensure};
use crate::base::limits::MAX_MODEL_LABELS;
use crate::base::memory;

/// A value that fewer rows hold is rare. In a column with few cells, one row fewer will do.
const MIN_ROWS: f64 = 3.0;
const FEW_CELLS: f64 = 30.0;
/// A weight above 1 is a count of rows only among so few labels. Otherwise survey weights would make every id frequent.
const FEW_LABELS: usize = 32;
/// A column is free text if most of its labels are rare, and the others have so many words on average.
const SENTENCE_WORDS: usize = 5;
/// Distinct whole numbers may as well be years or prices, so they are ids only if their name ends in one of these ...
const ID_ENDINGS: [&str; 10] = ["id", "key", "no", "nr", "number", "phone", "rowid", "ssn", "uid", "userid"];
/// ... or is one of these.
const ID_NAMES: [&str; 2] = ["index", "row"];

/// Each column's part in a model.
enum Choice {
    Keep(Column),
    LeaveOut(Reason),
}

impl Table {
    /// The schema of a model of this table. `classes` are the columns that it is to predict: they are never left out,
    /// whole numbers there become labels, and none is pooled.
    pub(crate) fn model_schema(&self, classes: &[usize], row_weights: Option<&[f64]>) -> Result<Schema> {
        let weight_of = |row: usize| row_weights.map_or(1.0, |all| all[row]);
        let mut choices = Vec::new();
        for (place, column) in self.schema.columns().iter().enumerate() {
            let cells = (0..self.rows())
                .map(|row| Weighted { cell: self.cell(row, place), weight: weight_of(row) })
                .filter(|own| own.weight > 0.0 && !own.cell.is_nan());
            choices.push(
                choose(column, cells, classes.contains(&place))
                    .map_err(|error| error.within(column.title()))?,
            );
        }

        let mut is_orphan = vec![false; choices.len()];
        for flag in self.schema.gap_flags() {
            is_orphan[flag.flag] = matches!(choices[flag.column], Choice::LeaveOut(_));
        }
        let (mut columns, mut left_out) = (Vec::new(), Vec::new());
        for ((choice, column), is_orphan) in choices.into_iter().zip(self.schema.columns()).zip(is_orphan) {
            match choice {
                _ if is_orphan => {}
                Choice::Keep(column) => columns.push(column),
                Choice::LeaveOut(reason) => left_out.push(LeftOut { name: column.name.clone(), reason }),
            }
        }
        ensure!(
            !columns.is_empty(),
            Data,
            "no column is left to model: each is empty, or holds ids or free text"
        );
        Ok(Schema::new(columns)?.with_left_out(left_out))
    }
}

/// An observed cell, with its row's weight.
#[derive(Clone, Copy)]
struct Weighted {
    cell: f64,
    weight: f64,
}

fn choose(column: &Column, cells: impl Iterator<Item = Weighted> + Clone, is_class: bool) -> Result<Choice> {
    let are_whole = || cells.clone().all(|own| own.cell.fract() == 0.0);
    Ok(match column.kind {
        _ if cells.clone().next().is_none() => {
            ensure!(!is_class, Data, "it is to be predicted, but is empty");
            Choice::LeaveOut(Reason::Empty)
        }
        ColumnKind::Label => pool_labels(column, cells, is_class)?,
        ColumnKind::Number if is_class && are_whole() => Choice::Keep(as_classes(column, cells)?),
        ColumnKind::Number
            if is_named_as_id(&column.name) && are_whole() && are_mostly_rare(cells.clone())? =>
        {
            Choice::LeaveOut(Reason::Distinct)
        }
        ColumnKind::Number
        | ColumnKind::Boolean
        | ColumnKind::Date
        | ColumnKind::Timestamp
        | ColumnKind::GapFlag => Choice::Keep(column.clone()),
    })
}

fn pool_labels(column: &Column, cells: impl Iterator<Item = Weighted>, is_class: bool) -> Result<Choice> {
    let labels = &column.labels;
    let mut counts: Vec<f64> = memory::zeros(labels.len() + 1, "the labels")?;
    cells.for_each(|own| {
        counts[own.cell as usize] += if labels.len() <= FEW_LABELS { own.weight.max(1.0) } else { 1.0 }
    });
    let other_rows = counts.pop().unwrap_or_default();
    // Spellings that look the same are one label, with the count of all.
    for (code, label) in labels.iter().enumerate() {
        if let Some(usual) = labels.find_exactly(&composed(label)).filter(|&usual| usual != code) {
            counts[usual] += std::mem::take(&mut counts[code]);
        }
    }

    let rows = counts.iter().sum::<f64>() + other_rows;
    let least = if is_class { 1.0 } else { MIN_ROWS - f64::from(rows < FEW_CELLS) };
    let rare = counts.iter().filter(|&&count| count > 0.0 && count < least);
    let (pooled_labels, rare_rows) = (rare.clone().count(), rare.sum::<f64>());
    let mut kept = memory::collect((0..labels.len()).filter(|&code| counts[code] >= least), "the labels")?;
    let kept_words: usize = kept.iter().map(|&code| labels.get(code).split_whitespace().count()).sum();
    let is_prose = pooled_labels > kept.len() && kept_words >= SENTENCE_WORDS * kept.len();
    if kept.is_empty() || is_prose || 2.0 * rare_rows > rows {
        return Ok(Choice::LeaveOut(Reason::Distinct));
    }
    let pooled_labels = pooled_labels + kept.len().saturating_sub(MAX_MODEL_LABELS);
    if kept.len() > MAX_MODEL_LABELS {
        kept.sort_unstable_by(|&left, &right| counts[right].total_cmp(&counts[left]).then(left.cmp(&right)));
        kept.truncate(MAX_MODEL_LABELS);
        kept.sort_unstable();
    }
    let mut listed = Labels::default();
    kept.iter().try_for_each(|&code| listed.add(&composed(labels.get(code))).map(drop))?;
    Ok(Choice::Keep(Column { labels: Arc::new(listed.with_numbers()?), pooled_labels, ..column.clone() }))
}

fn sorted(cells: impl Iterator<Item = Weighted>) -> Result<Vec<Weighted>> {
    let mut cells = memory::collect(cells, "a column")?;
    cells.sort_unstable_by(|left, right| left.cell.total_cmp(&right.cell));
    Ok(cells)
}

fn as_classes(column: &Column, cells: impl Iterator<Item = Weighted>) -> Result<Column> {
    let mut values = sorted(cells)?;
    values.dedup_by_key(|own| own.cell);
    let count = values.len();
    ensure!(count <= MAX_MODEL_LABELS, Data, "{count} classes exceed the limit of {MAX_MODEL_LABELS}");
    let labels = values.iter().map(|own| column.spell(column.value(own.cell)).to_string());
    column.as_kind(ColumnKind::Label).with_labels(labels)
}

fn are_mostly_rare(cells: impl Iterator<Item = Weighted>) -> Result<bool> {
    let cells = sorted(cells)?;
    let counts = cells.chunk_by(|left, right| left.cell == right.cell).map(<[_]>::len);
    Ok(2 * counts.filter(|&rows| (rows as f64) < MIN_ROWS).sum::<usize>() > cells.len())
}

/// As are `id`, `Order No.`, `customer_id`, `PassengerId`, and the index of a frame that pandas has saved twice.
fn is_named_as_id(name: &str) -> bool {
    let last_part = name.rsplit(|character: char| !character.is_alphabetic()).find(|part| !part.is_empty());
    let last_part = last_part.unwrap_or("");
    // In camel case, a word starts at a capital that follows a small letter.
    let is_word_start = |pair: &[u8]| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase();
    let start = last_part.as_bytes().windows(2).rposition(is_word_start).map_or(0, |before| before + 1);
    let is_among = |words: &[&str], text: &str| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    // NO is nitric oxide.
    name != "NO"
        && (name.starts_with("Unnamed: ")
            || is_among(&ID_NAMES, name)
            || is_among(&ID_ENDINGS, &last_part[start..]))
}
