//! Answers as CSV.

use std::time::Duration;

use axum::body::Body;
use axum::http::{HeaderName, HeaderValue, header};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use utoipa::{IntoParams, ToSchema};

use super::{App, Form};
use crate::error::{Code, Error, Result};
use crate::text::is_formula;

pub const ESTIMATED_HEADER: HeaderName = HeaderName::from_static("hitmeter-estimated");

/// A download holds a database snapshot, so it is aborted when its client stops reading for this long.
const SEND_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Json,
    Csv,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct FormatParameter {
    /// Defaults to `json`.
    #[param(inline)]
    pub format: Option<Format>,
}

impl Format {
    pub fn of(query: &Form) -> Result<Self> {
        Ok(query.read::<FormatParameter>()?.format.unwrap_or(Self::Json))
    }

    /// Answers with `json` as JSON, or with `header` and `rows` as the CSV file `name`.
    pub fn answer<'a>(
        self,
        json: &impl Serialize,
        name: &str,
        header: impl IntoIterator<Item = &'a str>,
        rows: impl IntoIterator<Item = impl IntoIterator<Item = String>>,
    ) -> Result<Response> {
        if self == Self::Json {
            // A curve makes many small writes, which a `Vec` takes faster than the buffer of axum's `Json`.
            let body = serde_json::to_vec(json).map_err(Error::internal)?;
            return Ok(([(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))], body).into_response());
        }
        let header = encode([header.into_iter().map(str::to_owned)])?;
        Ok(download(name, [header, encode(rows)?].concat().into()))
    }
}

/// Says in a header that the answer's visitors or readers are estimates. A CSV file or a badge has no place for the
/// field `estimated`.
pub fn mark_estimated(answer: impl IntoResponse) -> Response {
    let mut response = answer.into_response();
    response.headers_mut().insert(ESTIMATED_HEADER, HeaderValue::from_static("true"));
    response
}

pub fn download(name: &str, body: Body) -> Response {
    let disposition = format!("attachment; filename=\"{name}.csv\"");
    ([(header::CONTENT_TYPE, "text/csv; charset=utf-8"), (header::CONTENT_DISPOSITION, &disposition)], body)
        .into_response()
}

/// Passes the chunks of a download to its response. In the channel, `None` marks the end.
#[derive(Clone)]
pub struct Sink(mpsc::Sender<Result<Option<Vec<u8>>>>);

impl Sink {
    pub async fn send(&self, chunk: Vec<u8>) -> Result<()> {
        self.pass(Ok(Some(chunk))).await
    }

    async fn pass(&self, message: Result<Option<Vec<u8>>>) -> Result<()> {
        self.0.send_timeout(message, SEND_TIMEOUT).await.map_err(|_| Code::RequestTimeout.because("the client left"))
    }
}

/// Streams what `write` sends. A failure before the first chunk is an ordinary error. A later failure aborts the
/// response, so that a partial file cannot be mistaken for a complete file.
pub async fn streamed<W>(app: &App, name: &str, write: impl FnOnce(Sink) -> W) -> Result<Response>
where
    W: Future<Output = Result<()>> + Send + 'static,
{
    let (sender, mut chunks) = mpsc::channel(2);
    let (ledger, sink) = (app.ledger.clone(), Sink(sender));
    let writing = write(sink.clone());
    tokio::spawn(async move {
        let outcome = ledger.while_postgres_is_up(writing).await;
        let _ = sink.pass(outcome.map(|()| None)).await;
    });
    let first = chunks.recv().await.ok_or_else(cut_short)??;
    let rest = stream::try_unfold(chunks, |mut chunks| async move {
        let chunk = chunks.recv().await.ok_or_else(cut_short)??;
        Ok::<_, Error>(chunk.map(|chunk| (chunk, chunks)))
    });
    Ok(download(name, Body::from_stream(stream::iter(first.map(Ok)).chain(rest))))
}

fn cut_short() -> Error {
    Code::RequestTimeout.because("the download was cut short")
}

/// Encodes rows as CSV, with every cell passed through [`as_text`].
pub fn encode(rows: impl IntoIterator<Item = impl IntoIterator<Item = String>>) -> Result<Vec<u8>> {
    encode_as_given(rows.into_iter().map(|row| row.into_iter().map(as_text)))
}

/// Like [`encode`], but the caller has already passed users' text through [`as_text`].
pub fn encode_as_given(rows: impl IntoIterator<Item = impl IntoIterator<Item = String>>) -> Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in rows {
        writer.write_record(row).map_err(Error::internal)?;
    }
    writer.into_inner().map_err(Error::internal)
}

/// An apostrophe keeps a spreadsheet from running the cell as a formula.
pub fn as_text(cell: String) -> String {
    if is_formula(&cell) { format!("'{cell}") } else { cell }
}
