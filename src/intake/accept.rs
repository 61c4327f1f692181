//! Turns a request into events, writes them, and answers.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::retry::{refuse_conflict, refuse_two_ids};
use crate::access::Action;
use crate::catalog::sites::Site;
use crate::error::{Error, Result};
use crate::http::{Call, Form};
use crate::ledger::{Channel, Event, Status};
use crate::time::Step;

/// The capacity of a response's header map. hyper reuses the map for the next request, so it also fits a browser's
/// headers.
const RESPONSE_HEADERS: usize = 12;
const MAX_IGNORED: usize = 100;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct WriteParameters<'a> {
    /// Up to 100 fields to leave out, with commas between. With a key, any other unknown field is refused.
    #[serde(default, borrow)]
    ignore: Vec<&'a str>,
}

impl WriteParameters<'_> {
    /// The names of the fields that the caller wants left out.
    pub fn ignored(call: &Call, form: &Form) -> Result<Vec<String>> {
        if !call.is_strict() {
            return Ok(Vec::new());
        }
        let lists = form.read::<WriteParameters>()?.ignore;
        let names = lists.into_iter().flat_map(|list| list.split(',')).map(|name| name.trim().to_owned());
        let names: Vec<String> = names.take(MAX_IGNORED + 1).collect();
        if names.len() > MAX_IGNORED {
            return Err(Error::field("ignore", format!("has more than {MAX_IGNORED} names")));
        }
        Ok(names)
    }
}

/// With a key, refuses any field that nothing has read. A keyless beacon still counts if it has unknown fields.
pub fn refuse_rest(call: &Call, form: &Form, also_known: &[&str]) -> Result<()> {
    if !call.is_strict() {
        return Ok(());
    }
    form.refuse_rest(also_known).map_err(|error| match error.field_and_cause() {
        Some((name, _)) => error.code.because(format!("{error}. To leave it out, add `ignore={name}` to the query")),
        None => error,
    })
}

/// How one route turns fields into events. `channel` gives the route's channel on a site, and `event` reads one event
/// from a form.
pub struct Intake<'a, C, E> {
    pub call: &'a Call,
    /// What the caller must be allowed to do on the event's site.
    pub action: Action,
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

/// Reserves room for the headers that are added later, because growing the map costs more than inserting them all.
pub fn beacon_answer(status: Status, content_type: &'static str, body: impl Into<Body>) -> Response {
    let mut response = Response::new(body.into());
    *response.status_mut() = status_code(status);
    *response.headers_mut() = HeaderMap::with_capacity(RESPONSE_HEADERS);
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

impl<C, E> Intake<'_, C, E>
where
    C: Fn(&Site) -> Result<Channel>,
    E: Fn(&Site, &Form) -> Result<Event>,
{
    /// Reads the request's single event. A malformed event is an error, and is counted as `rejected`.
    pub async fn read_one(&self, body: &[u8]) -> Result<(Arc<Site>, Event)> {
        let (form, validity) = match Form::from_body(body) {
            Ok(form) => (form.or(self.call.query()), Ok(())),
            Err(error) => (self.call.query(), Err(error)),
        };
        let ignored = WriteParameters::ignored(self.call, &form)?;
        let form = form.without(&ignored);
        let validity = validity.and_then(|()| if self.call.is_strict() { form.refuse_overridden() } else { Ok(()) });
        let site = self.call.app.with_todays_hash_key(self.call.site(&form, self.action).await?).await;
        let event = self.read_for(&site, validity.map(|()| &form)).await?;
        Ok((site, event))
    }

    /// Like [`Self::read_one`], when the site is known. `form` is an error if the body could not be parsed.
    pub async fn read_for(&self, site: &Site, form: Result<&Form<'_>>) -> Result<Event> {
        let mut event = form.and_then(|form| self.read_event(site, form));
        if self.call.is_strict() {
            event = event.and_then(|event| refuse_two_ids(self.call, &event).map(|()| event));
        }
        if event.as_ref().is_err_and(|error| error.code.status() == StatusCode::BAD_REQUEST) {
            let _ = self.call.app.ledger.write(site.reference(), vec![self.rejected(site)?]).await;
        }
        event
    }

    pub async fn accept_one(&self, body: &[u8]) -> Result<EventAnswer> {
        let (site, event) = self.read_one(body).await?;
        let receipt = self.call.app.ledger.write(site.reference(), vec![event]).await?;
        Ok(EventAnswer { status: refuse_conflict(receipt.statuses[0])? })
    }

    pub(super) fn read_event(&self, site: &Site, form: &Form) -> Result<Event> {
        let event = (self.event)(site, form)?;
        refuse_rest(self.call, form, &[])?;
        Ok(event)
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
