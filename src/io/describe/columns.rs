//! The table of a model's named columns.

use super::text_table::{Align, table};
use super::{counted, grouped, printable};
use crate::table::{Column, ColumnKind, Schema};

/// The most columns that are listed.
const MAX_COLUMNS: usize = 100;
const SHOWN_LABELS: usize = 4;

pub(super) fn describe(schema: &Schema) -> String {
    let row = |(place, column): (usize, &Column)| {
        [place.to_string(), printable(column.name()), kind_name(column.kind()).into(), details(column)]
    };
    let more = schema.columns().len().checked_sub(MAX_COLUMNS).filter(|&more| more > 0);
    let more =
        more.map(|more| ["...".into(), format!("({} more)", grouped(more)), String::new(), String::new()]);
    let rows = schema.columns().iter().enumerate().take(MAX_COLUMNS).map(row).chain(more);
    let titles = [("column", Align::Right), ("name", Align::Left), ("kind", Align::Left), ("", Align::Left)];
    let mut text = table(&titles, rows);
    for own in schema.left_out() {
        text += &format!("{} is left out: {}\n", printable(&own.name), own.reason.text());
    }
    text
}

fn kind_name(kind: ColumnKind) -> &'static str {
    match kind {
        ColumnKind::Number => "number",
        ColumnKind::Label => "label",
        ColumnKind::Boolean => "boolean",
        ColumnKind::Date => "date",
        ColumnKind::Timestamp => "timestamp",
        ColumnKind::GapFlag => "gap flag",
    }
}

fn details(column: &Column) -> String {
    if column.kind() != ColumnKind::Label {
        return column.time_zone().map(printable).unwrap_or_default();
    }
    let mut parts: Vec<String> = column.labels().take(SHOWN_LABELS).map(printable).collect();
    let more = column.labels().len() - parts.len();
    parts.extend((more > 0).then(|| format!("{} more", grouped(more))));
    parts.extend(
        (column.pooled_labels > 0).then(|| format!("{} pooled", counted(column.pooled_labels, "rare label"))),
    );
    parts.join(" | ")
}
