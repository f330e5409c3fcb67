//! Text in aligned columns.

pub(super) enum Align {
    Left,
    Right,
}

pub(super) fn table<const N: usize>(
    columns: &[(&str, Align); N],
    rows: impl Iterator<Item = [String; N]>,
) -> String {
    let titles = columns.each_ref().map(|(title, _)| title.to_string());
    let rows: Vec<[String; N]> = [titles].into_iter().chain(rows).collect();
    let widths: [usize; N] =
        std::array::from_fn(|i| rows.iter().map(|row| row[i].chars().count()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).zip(columns).map(|((cell, width), (_, align))| match align {
            Align::Left => format!("{cell:<width$}"),
            Align::Right => format!("{cell:>width$}"),
        });
        format!("{}\n", cells.collect::<Vec<_>>().join("  ").trim_end())
    };
    rows.iter().map(line).collect()
}
