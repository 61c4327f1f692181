//! Counts on their way in.

use axum::Json;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::labels;
use super::record::{Flaw, Given, Record};
use crate::catalog::keys::Scope;
use crate::catalog::sites::{Counter, NamedDefinition, Site};
use crate::engine::{Channel, END, Event, Touch};
use crate::error::{Code, Error, Result};
use crate::http::openapi::SiteParameter;
use crate::http::{Call, Fields, Items, Need, Routes};
use crate::intake::{Arrival, BatchAnswer, EventAnswer, FUTURE_SECONDS, Intake};
use crate::spreadsheet::{TimeError, read_time};
use crate::time::{Step, parse_time};

/// Each costs another reading of the record.
const MAX_FIELDS_OF_THE_PRESENT: usize = 4;
const EVENT_BYTES: usize = 64 << 10;

pub fn count_routes() -> Routes {
    Routes::new().routes(routes!(post_count, describe_counter))
}

#[derive(ToSchema)]
#[expect(dead_code, reason = "describes what `read_count` reads")]
struct CountFields {
    /// Exactly the counter's labels. Numbers are taken as text.
    #[schema(example = json!({"user": "alice", "action": "search"}))]
    labels: std::collections::HashMap<String, String>,
    /// Defaults to 1, and is never 0. A negative one is a correction, which needs an `id`.
    #[schema(minimum = -1e15, maximum = 1e15)]
    n: Option<i64>,
    /// RFC 3339, or Unix seconds or milliseconds. Defaults to now.
    at: Option<String>,
    /// Makes a repeat of the event a `duplicate`.
    id: Option<String>,
}

#[derive(ToSchema, serde::Serialize)]
#[serde(untagged)]
enum CountAnswer {
    One(EventAnswer),
    Batch(BatchAnswer),
}

/// Add to a counter
///
/// The body is one object, or a batch of up to 10,000 as a JSON array or JSON Lines.
#[utoipa::path(post, path = "/count/{counter}", tag = "Writing", security(("key" = ["write"])),
    params(("counter" = String, Path, example = "usage"), SiteParameter), request_body = CountFields, responses(
        (status = 200, description = "Counted, or why not", body = CountAnswer),
        (status = 202, description = "Queued while Redis is away", body = CountAnswer)))]
async fn post_count(call: Call) -> Result<CountAnswer> {
    call.require(Scope::Write)?;
    let (name, catalog) = (call.subject(), &call.app.catalog);
    if call.known_site(call.query().parameter("site"), Need::Write).is_ok_and(|site| site.counter(&name).is_err()) {
        catalog.refresh_after_miss().await;
    }
    let intake = Intake {
        call: &call,
        need: Need::Write,
        channel: |site: &Site| Ok(Channel::Counter(catalog.counter(site, &name)?.number)),
        event: |site: &Site, fields: &Fields| read_count(&call, site, catalog.counter(site, &name)?, fields),
    };
    let upload = call.batch_body().await?;
    let declared_lines =
        call.header(header::CONTENT_TYPE).is_some_and(|kind| kind.contains("ndjson") || kind.contains("jsonl"));
    match Items::split(&upload.bytes)? {
        Items::One(one) if !declared_lines && one.len() > EVENT_BYTES => {
            Err(Code::TooLarge.because(format!("one event is larger than {} KiB", EVENT_BYTES >> 10)))
        }
        Items::One(one) if !declared_lines => intake.accept_one(one).await.map(CountAnswer::One),
        items => {
            let site = call.site(&call.query(), Need::Write).await?;
            refuse_fields_in_query(&call, &site, catalog.counter(&site, &name)?)?;
            intake.accept_batch(items.into_vec()).await.map(CountAnswer::Batch)
        }
    }
}

/// The labels that a counter's events must have
#[utoipa::path(get, path = "/count/{counter}", tag = "Writing", security(("key" = ["write"])),
    params(("counter" = String, Path, example = "usage"), SiteParameter),
    responses((status = 200, description = "Its definition", body = NamedDefinition)))]
async fn describe_counter(call: Call) -> Result<Json<NamedDefinition>> {
    call.require(Scope::Write)?;
    call.app.catalog.refresh_after_miss().await;
    let site = call.site(&call.query(), Need::Write).await?;
    Ok(Json(call.app.catalog.counter(&site, &call.subject())?.into()))
}

impl IntoResponse for CountAnswer {
    fn into_response(self) -> Response {
        match self {
            Self::One(answer) => answer.into_response(),
            Self::Batch(answer) => answer.into_response(),
        }
    }
}

fn read_count(call: &Call, site: &Site, counter: &Counter, fields: &Fields) -> Result<Event> {
    let (channel, series, zone) = (Channel::Counter(counter.number), counter.series(), site.zone());
    let record = read_record(call, site, counter, fields)?;
    let at = record.time.as_ref().map(|time| instant(time, site)).transpose()?;
    let arrival =
        Arrival::new(call, channel, at.map(|at| at.saturating_mul(1000)), record.id.as_ref().map(|id| &*id.text))?;
    let count = record.amount()?.unwrap_or(1);
    if count < 0 && record.id.is_none() {
        return Err(Error::field(
            "id",
            "is missing: a negative `n` needs one of its own, so that a retry cannot take it away twice",
        ));
    }
    let key = key_of(&record)?;
    let too_late = counter.max_late_seconds.map_or(0, |seconds| arrival.now - i64::from(seconds));
    // An event older than all that is kept could never be read.
    let (coarsest, retention) = counter.ladder[counter.ladder.len() - 1];
    let kept_from = if retention.keeps_window_ending(arrival.at, arrival.now) {
        0
    } else {
        retention.horizon(coarsest, zone, arrival.now)
    };
    Ok(arrival.event(site, too_late.max(kept_from), None, || {
        let day = Step::Day.floor(arrival.at, zone);
        let bucket = if series.step == Step::Day { day } else { series.step.floor(arrival.at, zone) };
        Event::counted(channel, day, vec![Touch { count, ..Touch::new(series, bucket, key) }])
    }))
}

/// A field that may be the time is refused, unless it holds the present: then it changes nothing.
fn read_record<'a>(call: &Call, site: &Site, counter: &'a Counter, fields: &'a Fields) -> Result<Record<'a>> {
    let mut ignored = Vec::new();
    loop {
        match Record::from_fields(fields, &counter.labels, &ignored) {
            Err(Flaw::Stray { name, .. })
                if !ignored.contains(&name)
                    && ignored.len() < MAX_FIELDS_OF_THE_PRESENT
                    && fields.text(&name).ok().flatten().is_some_and(|text| is_present(call, site, &text)) =>
            {
                ignored.push(name);
            }
            record => return Ok(record?),
        }
    }
}

fn is_present(call: &Call, site: &Site, text: &str) -> bool {
    parse_time(text, site.zone()).is_ok_and(|time| (time - call.app.clock.seconds()).abs() <= FUTURE_SECONDS)
}

/// A batch's items take nothing from the query but their site.
fn refuse_fields_in_query(call: &Call, site: &Site, counter: &Counter) -> Result<()> {
    let query = call.query();
    let record = read_record(call, site, counter, &query)?;
    let amount = record.amount.iter().filter(|amount| amount.text != "1");
    let time = record.time.iter().filter(|time| !is_present(call, site, &time.text));
    match amount.chain(time).next() {
        Some(given) => Err(Error::field(given.name, "in the query is not applied to a batch: give it in each item")),
        None => Ok(()),
    }
}

/// Takes the API's own spellings of a time, and those of files where they have one meaning.
fn instant(time: &Given, site: &Site) -> Result<i64> {
    let parsed = parse_time(&time.text, site.zone()).or_else(|cause| match read_time(time.text.trim(), None) {
        Ok(respelled) => parse_time(&respelled, site.zone()),
        Err(TimeError::Ambiguous(_)) => Err("may have the day or the month first: write it as 2026-03-08"),
        Err(TimeError::Unreadable(_)) => Err(cause),
    });
    parsed.map_err(|cause| Error::field(time.name, cause))
}

fn key_of(record: &Record) -> Result<String> {
    let mut key = String::with_capacity(32);
    for label in record.labels() {
        let (label, value) = label?;
        if value.name == "site" {
            return Err(Error::field("site", "names the site; give the label of that name under `labels`"));
        }
        key.push_str(&labels::encode(label, &value.text)?);
        key.push(END);
    }
    if key.len() > labels::KEY_BYTES {
        return Err(Error::field("labels", format!("are longer than {} bytes together", labels::KEY_BYTES)));
    }
    Ok(key)
}
