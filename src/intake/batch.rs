//! A request with many events.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Json;
use axum::response::{IntoResponse, Response};
use foldhash::HashSet;
use futures_util::future::BoxFuture;
use serde::Serialize;
use utoipa::ToSchema;

use super::{Intake, status_code};
use crate::catalog::sites::Site;
use crate::engine::{BATCH_WEIGHT, Channel, Engine, Event, Receipt, Status};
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

struct Item {
    /// The site that it names, if it names one.
    own_site: Option<Arc<Site>>,
    event: Result<Event>,
}

/// Consecutive items of one site, which are written together.
struct Run {
    site: Arc<Site>,
    indices: Vec<usize>,
    events: Vec<Event>,
    weight: usize,
}

/// A run that is waiting for its writer.
struct Submitted {
    indices: Vec<usize>,
    receipt: BoxFuture<'static, Result<Receipt>>,
}

impl<C, E> Intake<'_, C, E>
where
    C: Fn(&Site) -> Result<Channel>,
    E: Fn(&Site, &Fields) -> Result<Event>,
{
    /// A bad item never spoils the others.
    pub async fn accept_batch(&self, items: Vec<&[u8]>) -> Result<BatchAnswer> {
        let default_site = self.call.site(&self.call.query(), self.need).await?;
        let default_site = self.call.app.with_todays_key(default_site).await;
        (self.channel)(&default_site)?;
        let _turn = self.call.app.batches.take(default_site.id, Caller::Keyed).await?;
        let mut answer = BatchAnswer::default();
        let mut submitted = Vec::new();
        let mut run = Run::new(default_site.clone());
        for (index, bytes) in items.into_iter().enumerate() {
            let item = self.read_item(bytes, &default_site);
            let site = item.own_site.as_ref().unwrap_or(&default_site);
            let event = item.event.or_else(|error| {
                answer.rejected.push(Rejection { index, error });
                self.rejected(site)
            });
            let Ok(event) = event else { continue };
            if !Arc::ptr_eq(&run.site, site) || run.weight >= BATCH_WEIGHT {
                let full_run = std::mem::replace(&mut run, Run::new(site.clone()));
                submitted.push(full_run.submit(&self.call.app.engine));
                // Redis takes this run while the next is parsed, and other requests get their turn.
                tokio::task::yield_now().await;
            }
            run.push(index, event);
        }
        submitted.push(run.submit(&self.call.app.engine));
        answer.with_outcomes(submitted).await
    }

    fn read_item(&self, bytes: &[u8], default_site: &Site) -> Item {
        let mut own_site = None;
        let mut read = || {
            if bytes.len() > ITEM_BYTES {
                return Err(Code::TooLarge.because(format!("the item is larger than {} KiB", ITEM_BYTES >> 10)));
            }
            let fields = Fields::from_json(bytes)?;
            if let Some(name) = fields.text("site")? {
                own_site = Some(self.call.known_site(Some(&name), self.need)?);
            }
            (self.event)(own_site.as_deref().unwrap_or(default_site), &fields)
        };
        let event = read();
        Item { own_site, event }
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

    fn submit(self, engine: &Arc<Engine>) -> Submitted {
        Submitted { indices: self.indices, receipt: Box::pin(engine.write_run(self.site.reference(), self.events)) }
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
    /// Fails only if no run was taken. Once a part is counted, a 503 would have the caller send it again.
    async fn with_outcomes(mut self, submitted: Vec<Submitted>) -> Result<Self> {
        let malformed: HashSet<usize> = self.rejected.iter().map(|rejection| rejection.index).collect();
        let (mut failure, mut any_taken) = (None, false);
        for Submitted { indices, receipt } in submitted {
            match receipt.await {
                Ok(receipt) => {
                    any_taken |= !indices.is_empty();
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
            Some(error) if !any_taken => Err(error),
            _ => Ok(self),
        }
    }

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
