//! Routes that count named events.

use utoipa_axum::routes;

use super::named_event::NamedEventFields;
use super::{PageFields, intake};
use crate::access::Action;
use crate::channel;
use crate::error::Result;
use crate::http::openapi::body_schema;
use crate::http::{Call, Items, Routes, SiteParameter};
use crate::intake::{ArrivalFields, BatchAnswer, EventAnswer, IdempotencyKey, SenderFields, WriteParameters};

pub fn event_routes() -> Routes {
    Routes::new().routes(routes!(post_event)).routes(routes!(post_events))
}

body_schema!(EventFields: NamedEventFields, PageFields, SenderFields, ArrivalFields, SiteParameter);

/// Count an event, such as a sign-up
///
/// An event is not a page view. It is in detail and in `/stats/top/event`, but in no other top list and no curve of
/// page views. The body is a JSON object under any content type, or a form.
#[utoipa::path(post, path = "/event", tag = "Writing", security((), ("key" = ["write"])),
    params(SiteParameter, WriteParameters, IdempotencyKey),
    request_body = EventFields, responses(
        (status = 200, description = "Counted, or why not", body = EventAnswer),
        (status = 202, description = "Queued while Redis is away", body = EventAnswer)))]
pub async fn post_event(call: Call) -> Result<EventAnswer> {
    intake(&call, Action::SendBeacon, channel::EVENTS).accept_one(&call.event_body().await?).await
}

/// Count up to 10,000 events
///
/// The body is a JSON array or JSON Lines. A bad item never spoils the others.
#[utoipa::path(post, path = "/events", tag = "Writing", security(("key" = ["write"])),
    params(SiteParameter, WriteParameters, IdempotencyKey),
    request_body = Vec<EventFields>, responses(
        (status = 200, description = "The number of items with each status", body = BatchAnswer),
        (status = 202, description = "Some are queued while Redis is away", body = BatchAnswer)))]
async fn post_events(call: Call) -> Result<BatchAnswer> {
    call.require(Action::Write)?;
    let upload = call.batch_body().await?;
    intake(&call, Action::Write, channel::EVENTS).accept_batch(Items::split(&upload.bytes)?.into_vec()).await
}
