//! From a request to written events and their answer.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

use crate::catalog::sites::Site;
use crate::engine::{Channel, Event, Status};
use crate::error::Result;
use crate::http::{Call, Fields, Need};
use crate::time::Step;

/// hyper reuses the map for the next request, so this is enough for a browser's headers too.
const HEADERS_OF_AN_ANSWER: usize = 12;

/// How one route turns fields into events.
pub struct Intake<'a, C, E> {
    pub call: &'a Call,
    pub need: Need,
    pub channel: C,
    pub event: E,
}

#[derive(Serialize, ToSchema)]
pub struct EventAnswer {
    pub status: Status,
}

pub fn status_code(status: Status) -> StatusCode {
    if status == Status::Queued { StatusCode::ACCEPTED } else { StatusCode::OK }
}

/// It has room for the headers that every answer is given later, as growing costs more than all of them.
pub fn beacon_answer(status: Status, content_type: &'static str, body: impl Into<Body>) -> Response {
    let mut response = Response::new(body.into());
    *response.status_mut() = status_code(status);
    *response.headers_mut() = HeaderMap::with_capacity(HEADERS_OF_AN_ANSWER);
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

impl<C, E> Intake<'_, C, E>
where
    C: Fn(&Site) -> Result<Channel>,
    E: Fn(&Site, &Fields) -> Result<Event>,
{
    /// Reads the request's one event. A malformed one is noted in the intake, and is an error.
    pub async fn read_one(&self, body: &[u8]) -> Result<(Arc<Site>, Event)> {
        let (fields, readable) = match Fields::from_body(body) {
            Ok(fields) => (fields.or(self.call.query()), Ok(())),
            Err(error) => (self.call.query(), Err(error)),
        };
        let site = self.call.app.with_todays_key(self.call.site(&fields, self.need).await?).await;
        let event = self.read_for(&site, readable.map(|()| &fields)).await?;
        Ok((site, event))
    }

    /// The same where the site is known, and the fields have been read or found unreadable.
    pub async fn read_for(&self, site: &Site, fields: Result<&Fields<'_>>) -> Result<Event> {
        let event = fields.and_then(|fields| (self.event)(site, fields));
        if event.as_ref().is_err_and(|error| error.code.status() == StatusCode::BAD_REQUEST) {
            let _ = self.call.app.engine.write(site.reference(), vec![self.rejected(site)?]).await;
        }
        event
    }

    pub async fn accept_one(&self, body: &[u8]) -> Result<EventAnswer> {
        let (site, event) = self.read_one(body).await?;
        Ok(EventAnswer { status: self.call.app.engine.write(site.reference(), vec![event]).await?.statuses[0] })
    }

    pub(super) fn rejected(&self, site: &Site) -> Result<Event> {
        let now = self.call.app.clock.seconds();
        let today = Step::Day.floor(now, site.zone());
        Ok(Event { at: Some(now), ..Event::uncounted((self.channel)(site)?, today, Status::Rejected) })
    }
}

impl IntoResponse for EventAnswer {
    fn into_response(self) -> Response {
        if self.status == Status::Counted {
            return beacon_answer(self.status, "application/json", r#"{"status":"counted"}"#);
        }
        (status_code(self.status), Json(self)).into_response()
    }
}
