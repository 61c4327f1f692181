//! The route that reads a counter, as pages of JSON or as CSV.

use axum::Json;
use axum::response::{IntoResponse, Response};
use futures_util::TryStreamExt;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::labels;
use super::query::{CounterQuery, GroupParameters, cursor_of, row_of};
use super::windows::SumRow;
use crate::access::Action;
use crate::error::Result;
use crate::http::csv::Format;
use crate::http::{
    Call, FormatParameter, Limit, ListParameters, Offset, RangeParameters, Routes, SiteParameter, csv, paging,
};
use crate::ledger::Snapshot;
use crate::time::{Zone, format_time};

const CSV_CHUNK_ROWS: usize = 2000;

pub fn query_routes() -> Routes {
    Routes::new().routes(routes!(counter_stats))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct PageParameters<'a> {
    /// Rows in a page. Defaults to 1,000.
    #[param(inline)]
    limit: Option<Limit>,
    /// The `next` of the page before.
    cursor: Option<&'a str>,
    /// Rows to skip.
    #[param(inline)]
    offset: Option<Offset>,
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
/// `label.NAME=VALUE` filters by a label; given several times, it keeps any of the values. For a key with `labels`, the
/// totals, rows, searches and cursors come from its own counts alone. A window with no counts has no row.
///
/// Dates are exact: with `step=month`, `from=2026-03-05` gives a March row that starts counting on the 5th. Times are
/// widened to whole windows of `step`, or without one of the counter's finest step. If that is the day, a time within a
/// day is 400. A `step` or a bound that would split a window whose finer steps have expired is 400
/// `resolution_unavailable`, whether or not `archive` has run yet.
///
/// In the default order, `cursor` skips and repeats no row as counts change. With `offset`, rows can move between
/// pages. CSV streams all rows, and takes none of the parameters of pages.
#[utoipa::path(get, path = "/stats/counters/{counter}", tag = "Stats", security(("key" = ["read"])),
    params(
        ("counter" = String, Path, example = "usage"), SiteParameter, RangeParameters,
        GroupParameters,
        ("label.NAME" = Option<HashMap<String, String>>, Query, style = Form, explode,
            description = "Filters: each is sent as a parameter of its own, such as `label.user=alice`"),
        PageParameters, ListParameters, FormatParameter),
    responses((status = 200, description = "One page as JSON, or all rows as CSV",
        content((CounterPage = "application/json"), (String = "text/csv")))))]
async fn counter_stats(call: Call) -> Result<Response> {
    let (app, parameters) = (&call.app, call.query());
    call.require(Action::ReadCounts)?;
    // The counter's retention decides the answer, so a change on another replica must be seen first.
    app.catalog.refresh().await?;
    let site = call.site(&parameters, Action::ReadCounts).await?;
    let (counter, zone) = (call.counter(&site, Action::ReadCounts)?, site.zone());
    let query = CounterQuery::read(&parameters, counter, &call.principal, zone, app.clock.seconds())?;
    let (format, PageParameters { limit, cursor, offset }) = (Format::of(&parameters)?, parameters.read()?);
    let after = cursor.map(row_of).transpose()?;
    let offset = offset.map_or(0, |offset| offset.0);
    let has_total_rows = parameters.read::<ListParameters>()?.total_rows;
    let paging_parameters = [
        ("cursor", after.is_some()),
        ("offset", offset > 0),
        ("limit", limit.is_some()),
        ("total_rows", has_total_rows),
    ];
    if let Some((field, _)) = paging_parameters.iter().find(|(_, is_given)| *is_given && format == Format::Csv) {
        return Err(paging::not_with_csv(field));
    }
    let mut snapshot =
        app.ledger.snapshot(site.reference(), call.caller(), &[(counter.series(), query.selection.range)]).await?;
    if format == Format::Csv {
        return csv::streamed(app, &counter.name, |sink| write_csv(query, snapshot, sink)).await;
    }

    let limit = limit.map_or(1000, |limit| limit.0 as usize);
    let total = query.selection.total(&mut snapshot).await?;
    let rows = query.selection.page(&mut snapshot, after, offset, limit + 1).await?;
    let total_rows = if has_total_rows { Some(query.selection.row_count(&mut snapshot).await?) } else { None };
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

fn start_of(query: &CounterQuery, row: &SumRow, zone: Zone) -> Option<String> {
    query.selection.starts.as_ref().map(|_| format_time(row.start, zone))
}

async fn write_csv(query: CounterQuery, mut snapshot: Snapshot, sink: csv::Sink) -> Result<()> {
    let zone = snapshot.site.zone;
    let start = query.selection.starts.as_ref().map(|_| "start".to_owned());
    let mut chunk =
        csv::encode([start.into_iter().chain(query.grouped_labels().cloned()).chain(["count".to_owned()])])?;
    let mut statement = query.selection.all_rows(&snapshot);
    let mut rows = statement.stream(&mut snapshot).try_chunks(CSV_CHUNK_ROWS);
    while let Some(rows) = rows.try_next().await.map_err(|failed| failed.1)? {
        let cells = |row: &SumRow| {
            let labels = labels::decode(&row.labels).map(csv::as_text);
            start_of(&query, row, zone).into_iter().chain(labels).chain([row.count.to_string()]).collect::<Vec<_>>()
        };
        chunk.extend(csv::encode_as_given(rows.iter().map(cells))?);
        sink.send(std::mem::take(&mut chunk)).await?;
    }
    sink.send(chunk).await
}
