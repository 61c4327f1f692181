//! The fields that events have in common, and the screening that they get.

use std::borrow::Cow;
use std::net::IpAddr;

use axum::http::header;

use super::prefetch::is_prefetch;
use crate::agent::{Agent, Kind};
use crate::catalog::sites::{Site, host_of};
use crate::engine::{Channel, Event, RetryId, Status};
use crate::error::{Code, Error, Result};
use crate::http::{Call, Fields, network_of, parse_address};
use crate::text;
use crate::time::{Step, parse_milliseconds};
use crate::turns::Caller;

/// How far ahead of ours a sender's clock may be.
pub const FUTURE_SECONDS: i64 = 300;
const KEYLESS_RETRY_SECONDS: i64 = 600;
const ID_BYTES: usize = 256;

/// When an event happened, and how its repeats are known.
pub struct Arrival {
    pub at: i64,
    pub at_millis: i64,
    pub now: i64,
    caller: Caller,
    retry_id: Option<RetryId>,
    channel: Channel,
}

impl Arrival {
    pub fn read(call: &Call, site: &Site, channel: Channel, fields: &Fields) -> Result<Self> {
        let at = keyed_field(call, fields, "at")?.map(|at| parse_milliseconds(&at, site.zone())).transpose();
        let at_millis = at.map_err(|cause| Error::field("at", cause))?;
        Self::new(call, channel, at_millis, fields.text("id")?.as_deref())
    }

    /// An event that gives no time happened now.
    pub fn new(call: &Call, channel: Channel, at_millis: Option<i64>, id: Option<&str>) -> Result<Self> {
        let arrived = call.app.clock.now();
        let at_millis = at_millis.unwrap_or(arrived.timestamp_millis());
        let (at, now) = (at_millis.div_euclid(1000), arrived.timestamp());
        let retry_id = id.map(|id| text::exact("id", id, ID_BYTES)).transpose()?.map(|id| {
            // A keyless caller must not be able to use up the ids of others.
            let client = call.key.is_none().then(|| network_of(call.client).octets());
            let scope = channel.intake_key(Status::Counted);
            let parts = [scope.as_bytes(), client.as_slice().as_flattened(), id.as_bytes()];
            let seconds = if call.key.is_some() { call.app.retry_seconds } else { KEYLESS_RETRY_SECONDS };
            RetryId { hash: call.app.installation.secret.wide_hash(&parts), expires: now + seconds, content: None }
        });
        Ok(Self { at, at_millis, now, caller: call.caller(), retry_id, channel })
    }

    /// The event that `count` makes, unless it is refused for its time or as `refusal` says.
    pub fn event(&self, site: &Site, earliest: i64, refusal: Option<Status>, count: impl FnOnce() -> Event) -> Event {
        let uncounted = |status, time| Event {
            at: Some(time),
            caller: self.caller,
            ..Event::uncounted(self.channel, Step::Day.floor(time, site.zone()), status)
        };
        match refusal {
            // These are filed under today, where somebody will look for them.
            _ if self.at > self.now + FUTURE_SECONDS => uncounted(Status::Future, self.now),
            _ if self.at < earliest => uncounted(Status::Late, self.now),
            Some(status) => uncounted(status, self.at),
            None => Event { at: Some(self.at), retry_id: self.retry_id, caller: self.caller, ..count() },
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Client<'a> {
    Address(IpAddr),
    /// Access logs may name a client by its host name.
    Name(&'a str),
    /// Another tool has kept only the country, if that.
    Unknown {
        country: &'a str,
    },
}

/// Who a hit or a view is from.
pub struct Sender<'a> {
    pub address: IpAddr,
    pub user_agent: Cow<'a, str>,
    pub agent: Agent,
    pub visitor: Option<Cow<'a, str>>,
    /// Of the page that made the request.
    pub host: Option<String>,
    pub refusal: Option<Status>,
}

impl<'a> Sender<'a> {
    /// `url_host` is that of the page which the event claims to be about, if it says.
    pub fn read(call: &'a Call, site: &Site, fields: &Fields<'a>, url_host: Option<&str>) -> Result<Self> {
        let address = match keyed_field(call, fields, "ip")? {
            Some(ip) => parse_address(&ip).ok_or_else(|| Error::field("ip", "is not an IP address"))?,
            None => call.client,
        };
        let named_agent = keyed_field(call, fields, "user_agent")?;
        let is_named = named_agent.is_some();
        let user_agent = named_agent.or_else(|| call.header(header::USER_AGENT)).unwrap_or_default();
        let agent = call.app.agents.classify(&user_agent);
        let origin = origin(call);
        let host = origin.as_deref().and_then(host_of).map(Cow::into_owned);

        let settings = &site.settings;
        let is_program = match agent.kind {
            Kind::Bot => true,
            // A tool that calls by itself was meant to count; one that fetched a page was not.
            Kind::Tool => is_named,
            Kind::Person => false,
        };
        let is_own = |host: &str| settings.has_host(host);
        let is_from_own_page = || match origin {
            Some(_) => host.as_deref().is_some_and(is_own) && url_host.is_none_or(is_own),
            None => url_host.is_some_and(is_own),
        };
        let refusal = if is_program && !settings.is_app_agent(&user_agent) {
            Some(Status::Bot)
        } else if call.key.is_none() && !settings.hosts.is_empty() && !is_from_own_page() {
            Some(Status::ForeignHost)
        } else if is_prefetch(call) {
            Some(Status::Prefetch)
        } else if settings.ignores_address(address) {
            Some(Status::Ignored)
        } else {
            None
        };
        Ok(Self { address, user_agent, agent, visitor: identifier(fields, "visitor")?, host, refusal })
    }
}

/// Where the browser says that the request comes from. A page with the policy `no-referrer` sends no
/// Referer, and either no Origin or `null`.
fn origin(call: &Call) -> Option<Cow<'_, str>> {
    let given = |name| call.header(name).filter(|value| !value.is_empty() && value != "null");
    given(header::ORIGIN).or_else(|| given(header::REFERER))
}

fn keyed_field<'a>(call: &Call, fields: &Fields<'a>, name: &str) -> Result<Option<Cow<'a, str>>> {
    match fields.text(name)? {
        Some(_) if call.key.is_none() => {
            Err(Code::KeyRequired.because(format!("`{name}` needs a key with scope write")))
        }
        value => Ok(value),
    }
}

fn identifier<'a>(fields: &Fields<'a>, name: &str) -> Result<Option<Cow<'a, str>>> {
    let value = fields.text(name)?;
    value.as_deref().map(|value| text::exact(name, value, ID_BYTES)).transpose()?;
    Ok(value)
}
