//! A request with many events.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Json;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

use super::{Intake, status_code};
use crate::catalog::sites::Site;
use crate::engine::{BATCH_WEIGHT, Channel, Event, Status};
use crate::error::{Code, Error, Result};
use crate::http::Fields;
use crate::turns::Caller;

const ITEM_BYTES: usize = 64 << 10;

#[derive(Serialize, ToSchema)]
pub struct BatchAnswer {
    /// How many items had each status.
    #[serde(flatten)]
    #[schema(value_type = Object, example = json!({"counted": 9, "bot": 1}))]
    statuses: BTreeMap<&'static str, usize>,
    /// The items that were not taken.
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

/// Consecutive items of one site, which are written together.
struct Run {
    site: Arc<Site>,
    indices: Vec<usize>,
    events: Vec<Event>,
    weight: usize,
}

impl<C, E> Intake<'_, C, E>
where
    C: Fn(&Site) -> Result<Channel>,
    E: Fn(&Site, &Fields) -> Result<Event>,
{
    /// A bad item never spoils the others.
    pub async fn accept_batch(&self, items: Vec<&[u8]>) -> Result<BatchAnswer> {
        let default_site = self.call.site(&self.call.query(), self.need).await?;
        (self.channel)(&default_site)?;
        let _turn = self.call.app.batches.take(default_site.id, Caller::Keyed).await?;
        let mut answer = BatchAnswer::default();
        let mut writes = Vec::new();
        let mut submit =
            |run: Run| writes.push((run.indices, self.call.app.engine.write_run(run.site.reference(), run.events)));
        let mut run = Run::new(default_site.clone());
        for (index, item) in items.into_iter().enumerate() {
            let (site, event) = self.read_item(item, &default_site);
            let site = site.as_ref().unwrap_or(&default_site);
            let event = event.or_else(|error| {
                answer.rejected.push(Rejection { index, error });
                self.rejected(site)
            });
            let Ok(event) = event else { continue };
            if !Arc::ptr_eq(&run.site, site) || run.weight >= BATCH_WEIGHT {
                submit(std::mem::replace(&mut run, Run::new(site.clone())));
                // Redis takes this run while the next is parsed, and other requests get their turn.
                tokio::task::yield_now().await;
            }
            run.push(index, event);
        }
        submit(run);

        let (malformed, mut failure, mut any_taken) = (answer.rejected.len(), None, false);
        for (indices, write) in writes {
            match write.await {
                Ok(receipt) => {
                    any_taken |= !indices.is_empty();
                    indices.into_iter().zip(receipt.statuses).for_each(|(index, status)| answer.note(index, status));
                }
                Err(error) => {
                    let is_new = |index: &usize| {
                        answer.rejected[..malformed].binary_search_by_key(index, |known| known.index).is_err()
                    };
                    let failed: Vec<_> = indices
                        .into_iter()
                        .filter(is_new)
                        .map(|index| Rejection { index, error: error.clone() })
                        .collect();
                    answer.rejected.extend(failed);
                    failure = Some(error);
                }
            }
        }
        // Once a part is counted, a 503 would have the caller send that part again.
        answer.rejected.sort_by_key(|rejection| rejection.index);
        failure.filter(|_| !any_taken).map_or(Ok(answer), Err)
    }

    /// Also gives the item's own site, if it names one.
    fn read_item(&self, item: &[u8], default_site: &Site) -> (Option<Arc<Site>>, Result<Event>) {
        let mut own_site = None;
        let mut read = || {
            if item.len() > ITEM_BYTES {
                return Err(Code::TooLarge.because(format!("the item is larger than {} KiB", ITEM_BYTES >> 10)));
            }
            let fields = Fields::from_json(item)?;
            own_site = fields.text("site")?.map(|name| self.call.known_site(Some(&name), self.need)).transpose()?;
            (self.event)(own_site.as_deref().unwrap_or(default_site), &fields)
        };
        let event = read();
        (own_site, event)
    }
}

impl Run {
    fn new(site: Arc<Site>) -> Self {
        Self { site, indices: Vec::new(), events: Vec::new(), weight: 0 }
    }

    fn push(&mut self, index: usize, event: Event) {
        self.weight += event.weight();
        self.indices.push(index);
        self.events.push(event);
    }
}

impl Default for BatchAnswer {
    fn default() -> Self {
        let statuses = Status::ALL.into_iter().filter(|status| *status != Status::Rejected);
        Self {
            statuses: statuses.map(|status| (status.name(), 0)).collect(),
            rejected: Vec::new(),
            refused: Vec::new(),
        }
    }
}

impl BatchAnswer {
    fn note(&mut self, index: usize, status: Status) {
        if let Some(count) = self.statuses.get_mut(status.name()) {
            *count += 1;
        }
        if matches!(status, Status::Late | Status::Future | Status::OverLimit) {
            self.refused.push(Refusal { index, status });
        }
    }
}

impl IntoResponse for BatchAnswer {
    fn into_response(self) -> Response {
        let status = if self.statuses[Status::Queued.name()] > 0 { Status::Queued } else { Status::Counted };
        (status_code(status), Json(self)).into_response()
    }
}
