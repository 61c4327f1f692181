//! Writes curves and top lists as CSV.

use axum::response::Response;
use serde::Serialize;

use crate::error::Result;
use crate::http::csv::Format;

pub struct CsvRow<const N: usize> {
    pub cells: [String; N],
    pub imported: bool,
}

/// A figure that is not known is an empty cell.
pub fn cell(figure: Option<i64>) -> String {
    figure.map(|figure| figure.to_string()).unwrap_or_default()
}

/// Like [`Format::answer`], and adds a last column `imported` to the CSV if any row is imported.
pub fn answer_with_imported<const N: usize>(
    format: Format,
    whole: &impl Serialize,
    name: &str,
    header: [&str; N],
    rows: impl Iterator<Item = CsvRow<N>>,
) -> Result<Response> {
    let rows: Vec<CsvRow<N>> = if format == Format::Csv { rows.collect() } else { Vec::new() };
    let has_imported = rows.iter().any(|row| row.imported);
    let header = header.into_iter().chain(has_imported.then_some("imported"));
    let cells = |row: CsvRow<N>| row.cells.into_iter().chain(has_imported.then(|| row.imported.to_string()));
    format.answer(whole, name, header, rows.into_iter().map(cells))
}
