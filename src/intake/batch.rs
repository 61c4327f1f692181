//! Reads and writes a request with many events, and reports what became of each item.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Json;
use axum::response::{IntoResponse, Response};
use foldhash::HashSet;
use futures_util::future::BoxFuture;
use serde::Serialize;
use utoipa::ToSchema;

use super::retry::{assign_item_ids, conflict, idempotency_key};
use super::{Intake, WriteParameters, refuse_conflict, status_code};
use crate::catalog::sites::Site;
use crate::error::{Code, Error, Result};
use crate::fair_semaphore::Caller;
use crate::http::{Form, SiteParameter};
use crate::ledger::{BATCH_WEIGHT, Channel, Event, Ledger, Receipt, Status};

const ITEM_BYTES: usize = 64 << 10;

#[derive(Serialize, ToSchema)]
pub struct BatchAnswer {
    /// How many items had each status.
    #[serde(flatten)]
    #[schema(value_type = Object, example = json!({"counted": 9, "bot": 1}))]
    statuses: BTreeMap<&'static str, usize>,
    /// The items that were not taken, by index from 0. An item with the code of a 503 may have counted: send it again
    /// with the same `id`.
    rejected: Vec<Rejection>,
    /// The items that were `late`, `future` or `over_limit`.
    refused: Vec<Refusal>,
}

#[derive(Serialize, ToSchema)]
struct Rejection {
    index: usize,
    #[serde(flatten)]
    error: Error,
}

#[derive(Serialize, ToSchema)]
struct Refusal {
    index: usize,
    status: Status,
}

/// A parsed item, ready to be written. A malformed item becomes an event with the status `rejected`.
struct Item {
    index: usize,
    site: Arc<Site>,
    event: Event,
}

/// Consecutive items of one site, which are written together.
struct SiteRun {
    site: Arc<Site>,
    indices: Vec<usize>,
    events: Vec<Event>,
    weight: usize,
}

/// A run that has been handed to the ledger, with its pending receipt.
struct SubmittedRun {
    indices: Vec<usize>,
    receipt: BoxFuture<'static, Result<Receipt>>,
}

impl<C, E> Intake<'_, C, E>
where
    C: Fn(&Site) -> Result<Channel>,
    E: Fn(&Site, &Form) -> Result<Event>,
{
    /// A bad item never spoils the others.
    pub async fn accept_batch(&self, items: Vec<&[u8]>) -> Result<BatchAnswer> {
        let (call, query) = (self.call, self.call.query());
        let default_site = call.app.with_todays_hash_key(call.site(&query, self.action).await?).await;
        // Fails the whole request if the site has no such channel, as for an unknown counter.
        (self.channel)(&default_site)?;
        let (ignored, key) = (WriteParameters::ignored(call, &query)?, idempotency_key(call)?);
        query.without(&ignored).refuse_rest(&[])?;
        let _permit = call.app.batches.acquire(default_site.id, Caller::Keyed).await?;

        let mut answer = BatchAnswer::default();
        let mut items = items.into_iter().enumerate().filter_map(|(index, bytes)| {
            let mut site = default_site.clone();
            let event = self.read_item(bytes, &ignored, &mut site).or_else(|error| {
                answer.rejected.push(Rejection { index, error });
                self.rejected(&site)
            });
            Some(Item { index, site, event: event.ok()? })
        });
        let (mut submitted, mut read_ahead) = (Vec::new(), Vec::new());
        if let Some(key) = key {
            for item in items.by_ref() {
                read_ahead.push(item);
                tokio::task::coop::consume_budget().await;
            }
            submitted.extend(self.claim_key(&key, &mut read_ahead).await?);
        }
        let mut run = SiteRun::new(default_site.clone());
        for Item { index, site, event } in read_ahead.into_iter().chain(items) {
            if !Arc::ptr_eq(&run.site, &site) || run.weight >= BATCH_WEIGHT {
                submitted.push(std::mem::replace(&mut run, SiteRun::new(site)).submit(&call.app.ledger));
                // Redis writes this run while the next is parsed, and other requests can proceed.
                tokio::task::yield_now().await;
            }
            run.push(index, event);
        }
        submitted.push(run.submit(&call.app.ledger));
        answer.with_outcomes(submitted).await
    }

    /// Replaces `site` if the item names a site of its own.
    fn read_item(&self, bytes: &[u8], ignored: &[String], site: &mut Arc<Site>) -> Result<Event> {
        if bytes.len() > ITEM_BYTES {
            return Err(Code::TooLarge.because(format!("the item is larger than {} KiB", ITEM_BYTES >> 10)));
        }
        let form = Form::from_json(bytes)?.without(ignored);
        if let Some(name) = form.read::<SiteParameter>()?.site {
            *site = self.call.known_site(Some(name), self.action)?;
        }
        self.read_event(site, &form)
    }

    /// Writes one item before the others. If `key` was already used for a different batch, that write conflicts and
    /// nothing counts.
    async fn claim_key(&self, key: &str, items: &mut Vec<Item>) -> Result<Option<SubmittedRun>> {
        let Some(first) = assign_item_ids(self.call, key, items.iter_mut().map(|item| &mut item.event)) else {
            return Ok(None);
        };
        let Item { index, site, event } = items.remove(first);
        let receipt = self.call.app.ledger.write_bulk(site.reference(), vec![event]).await?;
        refuse_conflict(receipt.statuses[0])?;
        Ok(Some(SubmittedRun { indices: vec![index], receipt: Box::pin(async { Ok(receipt) }) }))
    }
}

impl SiteRun {
    fn new(site: Arc<Site>) -> Self {
        Self { site, indices: Vec::new(), events: Vec::new(), weight: 0 }
    }

    fn push(&mut self, index: usize, event: Event) {
        self.weight += event.weight();
        self.indices.push(index);
        self.events.push(event);
    }

    fn submit(self, ledger: &Arc<Ledger>) -> SubmittedRun {
        SubmittedRun { indices: self.indices, receipt: Box::pin(ledger.write_bulk(self.site.reference(), self.events)) }
    }
}

impl Default for BatchAnswer {
    fn default() -> Self {
        let statuses = Status::ALL
            .into_iter()
            .filter(|status| !matches!(status, Status::Rejected | Status::Conflict | Status::RateLimited));
        Self {
            statuses: statuses.map(|status| (status.name(), 0)).collect(),
            rejected: Vec::new(),
            refused: Vec::new(),
        }
    }
}

impl BatchAnswer {
    /// Fails only if no run was written. Once part of a batch has counted, a 503 would make the caller send that part
    /// again.
    async fn with_outcomes(mut self, submitted: Vec<SubmittedRun>) -> Result<Self> {
        let malformed: HashSet<usize> = self.rejected.iter().map(|rejection| rejection.index).collect();
        let (mut failure, mut any_written) = (None, false);
        for SubmittedRun { indices, receipt } in submitted {
            match receipt.await {
                Ok(receipt) => {
                    any_written |= !indices.is_empty();
                    for (index, status) in indices.into_iter().zip(receipt.statuses) {
                        self.note(index, status);
                    }
                }
                Err(error) => {
                    for index in indices.into_iter().filter(|index| !malformed.contains(index)) {
                        self.rejected.push(Rejection { index, error: error.clone() });
                    }
                    failure = Some(error);
                }
            }
        }
        self.rejected.sort_by_key(|rejection| rejection.index);
        match failure {
            Some(error) if !any_written => Err(error),
            _ => Ok(self),
        }
    }

    fn note(&mut self, index: usize, status: Status) {
        if let Some(count) = self.statuses.get_mut(status.name()) {
            *count += 1;
        }
        match status {
            Status::Late | Status::Future | Status::OverLimit => self.refused.push(Refusal { index, status }),
            Status::Conflict => self.rejected.push(Rejection { index, error: conflict() }),
            _ => {}
        }
    }
}

impl IntoResponse for BatchAnswer {
    fn into_response(self) -> Response {
        let status = if self.statuses[Status::Queued.name()] > 0 { Status::Queued } else { Status::Counted };
        (status_code(status), Json(self)).into_response()
    }
}
