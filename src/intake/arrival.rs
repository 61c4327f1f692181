//! The fields that all events share, and the screening for bots, foreign hosts and bad times.

use std::borrow::Cow;
use std::net::IpAddr;

use axum::http::header;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::placeholder::names_nobody;
use super::prefetch::is_prefetch;
use super::retry::{ID_BYTES, retry_id};
use crate::agent::{Agent, Kind, has_bot_brand};
use crate::catalog::sites::{Site, host_of};
use crate::country::Location;
use crate::error::{Code, Error, Result};
use crate::fair_semaphore::Caller;
use crate::http::{Call, Form, parse_address};
use crate::ledger::{Channel, Event, RetryId, Status};
use crate::text;
use crate::time::{Step, parse_milliseconds};

/// How far a sender's clock may be ahead of the server's.
pub const FUTURE_SECONDS: i64 = 300;
const BRANDS: header::HeaderName = header::HeaderName::from_static("sec-ch-ua");

#[derive(Deserialize, IntoParams, ToSchema)]
#[into_params(parameter_in = Query)]
pub struct ArrivalFields<'a> {
    /// Makes a repeat of the event a `duplicate`. It has up to 256 bytes, and no NUL.
    id: Option<&'a str>,
    /// When it happened, in RFC 3339 or as Unix seconds or milliseconds. Defaults to now. Without a key, giving it is
    /// 401.
    at: Option<&'a str>,
}

#[derive(Deserialize, IntoParams, ToSchema)]
#[into_params(parameter_in = Query)]
pub struct SenderFields<'a> {
    /// Your own name for the visitor, in place of address and user agent. It has up to 256 bytes, and no NUL. A view
    /// without a key ignores it. Names such as `null`, `undefined` or `0` name nobody.
    visitor: Option<&'a str>,
    /// The visitor's address, which defaults to the caller's own. Without a key, giving it is 401.
    ip: Option<&'a str>,
    /// The visitor's user agent, which defaults to the caller's own. Without a key, giving it is 401.
    user_agent: Option<&'a str>,
}

/// When an event happened, and the id by which its retries are recognised.
pub struct Arrival {
    pub at: i64,
    pub at_millis: i64,
    pub now: i64,
    states_time: bool,
    caller: Caller,
    retry_id: Option<RetryId>,
    channel: Channel,
}

impl Arrival {
    pub fn read(call: &Call, site: &Site, channel: Channel, form: &Form) -> Result<Self> {
        let ArrivalFields { id, at } = form.read()?;
        let at = require_trusted(call, "at", at)?.map(|at| parse_milliseconds(at, site.zone())).transpose();
        Self::new(call, channel, at.map_err(|cause| Error::field("at", cause))?, id)
    }

    /// An event that gives no time happened now.
    pub fn new(call: &Call, channel: Channel, at_millis: Option<i64>, id: Option<&str>) -> Result<Self> {
        let (arrived, states_time) = (call.app.clock.now(), at_millis.is_some());
        let at_millis = at_millis.unwrap_or(arrived.timestamp_millis());
        let (at, now) = (at_millis.div_euclid(1000), arrived.timestamp());
        let retry_id = retry_id(call, channel, id, now)?;
        Ok(Self { at, at_millis, now, states_time, caller: call.caller(), retry_id, channel })
    }

    /// Whether the event has a retry id, from its `id` or from the request's `Idempotency-Key`.
    pub fn has_id(&self) -> bool {
        self.retry_id.is_some()
    }

    /// With a key, attaches a hash of the event's content to its retry id. Reusing the id for other content is then a
    /// conflict.
    pub fn with_content<T: Serialize>(mut self, call: &Call, content: impl FnOnce() -> T) -> Self {
        if let Some(id) = self.retry_id.as_mut().filter(|_| call.is_strict()) {
            let content = (self.states_time.then_some(self.at_millis), content());
            let bytes = postcard::to_stdvec(&content).expect("plain values");
            id.content = Some(call.app.installation.secret.hash(&[b"content", &bytes]));
        }
        self
    }

    /// Returns the event that `count` builds, or an uncounted event if the time is out of range or there is a
    /// `refusal`.
    pub fn event(&self, site: &Site, earliest: i64, refusal: Option<Status>, count: impl FnOnce() -> Event) -> Event {
        let uncounted = |status, time| Event {
            at: Some(time),
            caller: self.caller,
            ..Event::uncounted(self.channel, Step::Day.floor(time, site.zone()), status)
        };
        match refusal {
            // Late and future events are filed under today, where an operator will look for them.
            _ if self.at > self.now + FUTURE_SECONDS => uncounted(Status::Future, self.now),
            _ if self.at < earliest => uncounted(Status::Late, self.now),
            Some(status) => uncounted(status, self.at),
            None => Event { at: Some(self.at), retry_id: self.retry_id, caller: self.caller, ..count() },
        }
    }
}

/// What is known of the machine that a hit came from.
#[derive(Clone, Copy, Debug)]
pub enum Client<'a> {
    Address(IpAddr),
    /// Access logs may name a client by its host name.
    Name(&'a str),
    /// The row was imported from a tool that kept only the place.
    Unknown(&'a Location),
}

/// Who a hit or a view is from.
pub struct Sender<'a> {
    pub address: IpAddr,
    pub user_agent: Cow<'a, str>,
    pub agent: Agent,
    pub visitor: Option<&'a str>,
    /// The host of the page that made the request.
    pub host: Option<Cow<'a, str>>,
    /// The reason not to count this sender, if there is any.
    pub refusal: Option<Status>,
    pub states_address: bool,
    pub states_user_agent: bool,
}

impl<'a> Sender<'a> {
    /// `url_host` is the host in the event's own URL, if it has one.
    pub fn read(call: &'a Call, site: &Site, form: &'a Form, url_host: Option<&str>) -> Result<Self> {
        let SenderFields { visitor, ip, user_agent } = form.read()?;
        let (states_address, states_user_agent) = (ip.is_some(), user_agent.is_some());
        let address = match require_trusted(call, "ip", ip)? {
            Some(ip) => parse_address(ip).ok_or_else(|| Error::field("ip", "is not an IP address"))?,
            None => call.client,
        };
        let user_agent = require_trusted(call, "user_agent", user_agent)?.map(Cow::Borrowed);
        let user_agent = user_agent.or_else(|| call.header(header::USER_AGENT)).unwrap_or_default();
        let agent = call.app.agents.classify(&user_agent);
        let origin = origin(call);
        let host = match &origin {
            Some(Cow::Borrowed(origin)) => host_of(origin),
            lossy => lossy.as_deref().and_then(host_of).map(|host| host.into_owned().into()),
        };

        let settings = &site.settings;
        let is_program = match agent.kind {
            Kind::Bot => true,
            // A tool such as curl that calls hitmeter directly means to be counted. A tool that a server reports as its
            // visitor does not.
            Kind::Tool => states_user_agent,
            Kind::Person => !states_user_agent && call.header(BRANDS).is_some_and(|brands| has_bot_brand(&brands)),
        };
        let is_own = |host: &str| settings.has_host(host);
        let is_from_own_page = || match origin {
            Some(_) => host.as_deref().is_some_and(is_own) && url_host.is_none_or(is_own),
            None => url_host.is_some_and(is_own),
        };
        let refusal = if is_program && !settings.is_app_agent(&user_agent) {
            Some(Status::Bot)
        } else if !call.is_trusted() && !settings.hosts.is_empty() && !is_from_own_page() {
            Some(Status::ForeignHost)
        } else if is_prefetch(call) {
            Some(Status::Prefetch)
        } else if settings.ignores_address(address) {
            Some(Status::Ignored)
        } else {
            None
        };
        let visitor = visitor.map(|visitor| text::validate("visitor", visitor, ID_BYTES)).transpose()?;
        let visitor = visitor.filter(|visitor| !names_nobody(visitor));
        Ok(Self { address, user_agent, agent, visitor, host, refusal, states_address, states_user_agent })
    }

    /// For a server event, whose headers describe the server's HTTP library and no visitor.
    pub fn disregard_headers(&mut self, site: &Site) {
        (self.agent, self.host) = (Agent::UNKNOWN, None);
        self.refusal = site.settings.ignores_address(self.address).then_some(Status::Ignored);
    }

    /// The sender's fields that the event states explicitly. Headers are left out, because a retry may come from
    /// another machine or program.
    pub fn as_given(&self) -> impl Serialize {
        (self.visitor, self.states_address.then_some(self.address), self.states_user_agent.then_some(&*self.user_agent))
    }
}

/// Where the browser says that the request comes from. A page with the policy `no-referrer` sends no
/// Referer, and either no Origin or `null`.
fn origin(call: &Call) -> Option<Cow<'_, str>> {
    let given = |name| call.header(name).filter(|value| !value.is_empty() && value != "null");
    given(header::ORIGIN).or_else(|| given(header::REFERER))
}

fn require_trusted<'a>(call: &Call, name: &str, value: Option<&'a str>) -> Result<Option<&'a str>> {
    if value.is_some() && !call.is_trusted() {
        return Err(Code::KeyRequired.because(format!("`{name}` needs a key with scope write")));
    }
    Ok(value)
}
