//! Reading counters.

use axum::Json;
use axum::response::{IntoResponse, Response};
use futures_util::TryStreamExt;
use serde::Serialize;
use serde_json::{Map, Value};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::labels;
use super::query::{Query, cursor_of, row_of};
use crate::catalog::keys::Scope;
use crate::engine::{Row, Snapshot};
use crate::error::Result;
use crate::http::csv::{self, Format};
use crate::http::openapi::{FormatParameter, ListParameters, RangeParameters, SiteParameter};
use crate::http::{Call, Need, Routes, paging};
use crate::time::{Zone, format_time};

const CSV_CHUNK_ROWS: usize = 2000;

pub fn query_routes() -> Routes {
    Routes::new().routes(routes!(counter_stats))
}

#[derive(Serialize, ToSchema)]
struct CounterPage {
    site: String,
    timezone: &'static str,
    /// The range that was added up.
    from: String,
    to: String,
    /// Over all pages, whatever `search` finds.
    total: i64,
    rows: Vec<CounterRow>,
    /// The `cursor` of the next page, or null on the last.
    next: Option<String>,
    /// On all pages, if `total_rows=true` asks for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    total_rows: Option<i64>,
}

#[derive(Serialize, ToSchema)]
struct CounterRow {
    /// Only with `step`.
    #[serde(skip_serializing_if = "Option::is_none")]
    start: Option<String>,
    #[schema(value_type = HashMap<String, String>)]
    labels: Map<String, Value>,
    count: i64,
}

/// A counter's values, grouped, filtered and paged
///
/// `label.NAME=VALUE` filters by a label; given several times, it keeps any of the values. A key
/// with `labels` sees only their counts.
#[utoipa::path(get, path = "/stats/counters/{counter}", tag = "Stats", security(("key" = ["read"])),
    params(
        ("counter" = String, Path, example = "usage"), SiteParameter, RangeParameters,
        ("step" = Option<String>, Query, description = "`1m`, `5m`, `hour`, `day`, `month` or `year`; adds `start` to rows"),
        ("by" = Option<String>, Query, explode, description = "Labels to group by, separated by commas or given one by one"),
        ("label.NAME" = Option<HashMap<String, String>>, Query, style = Form, explode,
            description = "Filters: each is sent as a parameter of its own, such as `label.user=alice`"),
        ("sort" = Option<String>, Query, description = "`count` for the largest first"),
        ("limit" = Option<u32>, Query, description = "Rows in a page; defaults to 1,000", minimum = 1, maximum = 10000),
        ("cursor" = Option<String>, Query, description = "The `next` of the page before"),
        ("offset" = Option<u32>, Query, description = "Rows to skip"), ListParameters, FormatParameter),
    responses((status = 200, description = "One page as JSON, or all rows as CSV",
        content((CounterPage = "application/json"), (String = "text/csv")))))]
async fn counter_stats(call: Call) -> Result<Response> {
    let (app, parameters) = (&call.app, call.query());
    let key = call.require(Scope::Read)?;
    // What is kept decides the answer, so a change on another replica must be known here.
    app.catalog.refresh().await?;
    let site = call.site(&parameters, Need::Counts).await?;
    let (counter, zone) = (call.counter(&site)?, site.zone());
    let query = Query::read(&parameters, counter, key.labels.as_ref(), zone, app.clock.seconds())?;
    let (format, limit) = (Format::of(&parameters)?, parameters.number("limit", 1..=10_000)?.unwrap_or(1000) as usize);
    let after = parameters.parameter("cursor").map(row_of).transpose()?;
    let offset = parameters.number("offset", 0..=u32::MAX)?.unwrap_or(0);
    let has_total_rows = parameters.switch("total_rows")?;
    if format == Format::Csv && (after.is_some() || offset > 0) {
        let field = if after.is_some() { "cursor" } else { "offset" };
        return Err(paging::not_with_csv(field));
    }
    let mut snapshot =
        app.engine.snapshot(site.reference(), call.caller(), &[(counter.series(), query.selection.range)]).await?;
    if format == Format::Csv {
        return csv::streamed(app, &counter.name, |sink| write_csv(query, snapshot, sink)).await;
    }

    let total = snapshot.total(&query.selection).await?;
    let rows = snapshot.page(&query.selection, after, offset, limit + 1).await?;
    let total_rows = if has_total_rows { Some(snapshot.row_count(&query.selection).await?) } else { None };
    let next = (rows.len() > limit).then(|| cursor_of(&rows[limit - 1])).transpose()?;
    let rows = rows.iter().take(limit).map(|row| CounterRow {
        start: start_of(&query, row, zone),
        labels: query.grouped_labels().cloned().zip(labels::decode(&row.labels).map(Value::from)).collect(),
        count: row.count,
    });
    let (from, to) = (format_time(query.selection.range.from, zone), format_time(query.selection.range.to, zone));
    Ok(Json(CounterPage {
        site: site.name.clone(),
        timezone: zone.name(),
        from,
        to,
        total,
        rows: rows.collect(),
        next,
        total_rows,
    })
    .into_response())
}

fn start_of(query: &Query, row: &Row, zone: Zone) -> Option<String> {
    query.selection.starts.as_ref().map(|_| format_time(row.start, zone))
}

async fn write_csv(query: Query, mut snapshot: Snapshot, sink: csv::Sink) -> Result<()> {
    let zone = snapshot.site.zone;
    let start = query.selection.starts.as_ref().map(|_| "start".to_owned());
    let mut chunk =
        csv::encode([start.into_iter().chain(query.grouped_labels().cloned()).chain(["count".to_owned()])])?;
    let mut statement = snapshot.all_rows(&query.selection);
    let mut rows = snapshot.stream(&mut statement).try_chunks(CSV_CHUNK_ROWS);
    while let Some(rows) = rows.try_next().await.map_err(|failed| failed.1)? {
        let cells = |row: &Row| {
            let labels = labels::decode(&row.labels).map(csv::as_text);
            start_of(&query, row, zone).into_iter().chain(labels).chain([row.count.to_string()]).collect::<Vec<_>>()
        };
        chunk.extend(csv::encode_as_given(rows.iter().map(cells))?);
        sink.send(std::mem::take(&mut chunk)).await?;
    }
    sink.send(chunk).await
}
