//! Answers as CSV.

use axum::Json;
use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use serde::Serialize;

use super::Fields;
use crate::error::{Error, Result};

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Json,
    Csv,
}

impl Format {
    pub fn of(query: &Fields) -> Result<Self> {
        match query.parameter("format").map(str::to_ascii_lowercase).as_deref() {
            None | Some("json") => Ok(Self::Json),
            Some("csv") => Ok(Self::Csv),
            Some(_) => Err(Error::field("format", "must be json or csv")),
        }
    }

    /// `whole` as JSON, or just its `rows` as the CSV file `name`.
    pub fn answer<const N: usize>(
        self,
        whole: &impl Serialize,
        name: &str,
        header: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> Result<Response> {
        if self == Self::Json {
            return Ok(Json(whole).into_response());
        }
        Ok(download(name, encode(std::iter::once(header.map(str::to_owned)).chain(rows))?.into()))
    }
}

pub fn download(name: &str, body: Body) -> Response {
    let disposition = format!("attachment; filename=\"{name}.csv\"");
    ([(header::CONTENT_TYPE, "text/csv; charset=utf-8"), (header::CONTENT_DISPOSITION, &disposition)], body)
        .into_response()
}

pub fn encode(rows: impl IntoIterator<Item = impl IntoIterator<Item = String>>) -> Result<Vec<u8>> {
    encode_as_given(rows.into_iter().map(|row| row.into_iter().map(as_text)))
}

/// For rows whose text has been through [`as_text`].
pub fn encode_as_given(rows: impl IntoIterator<Item = impl IntoIterator<Item = String>>) -> Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in rows {
        writer.write_record(row).map_err(Error::internal)?;
    }
    writer.into_inner().map_err(Error::internal)
}

/// An apostrophe keeps a spreadsheet from running the cell as a formula.
pub fn as_text(cell: String) -> String {
    let formula = cell.starts_with(['\t', '\r']) || cell.trim_start().starts_with(['=', '+', '-', '@']);
    if formula { format!("'{cell}") } else { cell }
}
