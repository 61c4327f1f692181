//! Traffic's figures as CSV.

use axum::response::Response;
use serde::Serialize;

use crate::error::Result;
use crate::http::csv::Format;

pub struct MarkedRow<const N: usize> {
    pub cells: [String; N],
    pub imported: bool,
}

/// A figure that is not known is an empty cell.
pub fn cell(figure: Option<i64>) -> String {
    figure.map(|figure| figure.to_string()).unwrap_or_default()
}

/// As [`Format::answer`]. The CSV ends in a column `imported` only if a row is, so that of other days stays as it was.
pub fn marked_answer<const N: usize>(
    format: Format,
    whole: &impl Serialize,
    name: &str,
    header: [&str; N],
    rows: impl Iterator<Item = MarkedRow<N>>,
) -> Result<Response> {
    let rows: Vec<MarkedRow<N>> = if format == Format::Csv { rows.collect() } else { Vec::new() };
    let has_marks = rows.iter().any(|row| row.imported);
    let header = header.into_iter().chain(has_marks.then_some("imported"));
    let cells = |row: MarkedRow<N>| row.cells.into_iter().chain(has_marks.then(|| row.imported.to_string()));
    format.answer(whole, name, header, rows.into_iter().map(cells))
}
