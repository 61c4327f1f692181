//! Translates the payload of Plausible's clients to the fields of `/hit` and `/event`.

use std::borrow::Cow;

use axum::http::HeaderName;
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};
use utoipa::ToSchema;

use crate::channel;
use crate::error::{Error, Result};
use crate::http::{Call, Field, Form, Object, parse_address};
use crate::ledger::Channel;
use crate::record::Property;
use crate::traffic::{Fragment, MAX_PROPERTIES, PageUrl, amount, property, too_many_properties};

/// Each domain makes an event, but the rate limit counts the request only once.
const MAX_DOMAINS: usize = 10;
/// `x-plausible-ip` is tried first, because a reverse proxy may overwrite `x-forwarded-for`.
const ADDRESS_HEADERS: [&str; 2] = ["x-plausible-ip", "x-forwarded-for"];

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PlausibleEvent<'a> {
    /// `pageview` is a hit, `engagement` counts as nothing, and any other is an event.
    #[serde(alias = "n")]
    #[schema(value_type = String, example = "pageview", min_length = 1)]
    name: Option<&'a str>,
    #[serde(alias = "u")]
    #[schema(value_type = String, example = "https://example.com/hello", min_length = 1)]
    url: Option<&'a str>,
    /// Up to 10 names or hosts of sites, with or without `www.`, and with commas between. Defaults to the host of
    /// `url`.
    #[serde(alias = "d")]
    #[schema(example = "default")]
    domain: Option<&'a str>,
    #[serde(alias = "r", borrow)]
    #[schema(value_type = Option<String>)]
    referrer: Option<Fallible<&'a str>>,
    #[serde(alias = "p", borrow)]
    #[schema(value_type = Option<Object>)]
    props: Option<Object<'a>>,
    /// What older trackers send in place of `props`.
    #[serde(alias = "m", borrow)]
    #[schema(value_type = Option<Object>)]
    meta: Option<Object<'a>>,
    /// Its `amount` is the event's value, and its `currency` is the property `currency`. Nothing is converted, so group
    /// sums by `prop.currency`.
    #[serde(alias = "$", borrow)]
    #[schema(value_type = Option<Object>)]
    revenue: Option<Object<'a>>,
    /// Whether the URL's fragment is part of the page's name.
    #[serde(rename = "hashMode", alias = "h")]
    #[schema(value_type = Option<bool>)]
    hash_mode: Option<Fallible<bool>>,
    /// The tracker's version and the screen's width, which are in no figure.
    #[serde(rename = "v")]
    #[schema(value_type = Option<Value>)]
    _version: Option<IgnoredAny>,
    #[serde(rename = "screen_width", alias = "w")]
    #[schema(value_type = Option<Value>)]
    _screen_width: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Revenue<'a> {
    amount: &'a str,
    currency: Option<&'a str>,
}

/// A value or its parse error, so that one bad field need not fail the whole event.
struct Fallible<T>(Result<T, String>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Fallible<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(T::deserialize(deserializer).map_err(|cause| cause.to_string())))
    }
}

impl<'a> PlausibleEvent<'a> {
    /// `None` for the tracker's reports of scrolling and time on the page.
    pub fn channel(&self) -> Option<Channel> {
        match self.name.unwrap_or_default().trim() {
            "pageview" => Some(channel::HITS),
            "engagement" => None,
            _ => Some(channel::EVENTS),
        }
    }

    pub fn fragment(&self) -> Fragment {
        if matches!(self.hash_mode, Some(Fallible(Ok(true)))) { Fragment::Route } else { Fragment::BySetting }
    }

    pub fn domains(&self) -> Result<Vec<String>> {
        let given = self.domain.filter(|domain| !domain.trim().is_empty()).map(Cow::Borrowed);
        let list = given.or_else(|| PageUrl::parse(self.url?).host).unwrap_or_default();
        let domains = list.split(',').map(str::trim).filter(|domain| !domain.is_empty());
        let domains: Vec<String> = domains.take(MAX_DOMAINS + 1).map(str::to_owned).collect();
        match domains.len() {
            0 => Err(Error::field("domain", "is required")),
            1..=MAX_DOMAINS => Ok(domains),
            _ => Err(Error::field("domain", format!("lists more than {MAX_DOMAINS}"))),
        }
    }

    pub fn as_form(&self, call: &Call) -> Result<Form<'a>> {
        let mut fields: Vec<(Cow<str>, Cow<str>)> = Vec::new();
        // These fields are required only here, once the sites are known, so that the sites' intake figures show the
        // rejection.
        for (name, text) in [("name", self.name), ("url", self.url)] {
            let text = text.filter(|text| !text.trim().is_empty()).ok_or_else(|| Error::field(name, "is required"))?;
            // A page view has no name of its own.
            if name != "name" || self.channel() == Some(channel::EVENTS) {
                fields.push((name.into(), text.into()));
            }
        }
        if let Some(Fallible(referrer)) = &self.referrer {
            let referrer = drop_if_invalid(call, referrer.clone().map_err(|cause| Error::field("referrer", cause)))?;
            fields.extend(referrer.map(|referrer| ("referrer".into(), referrer.into())));
        }
        if let Some(Fallible(Err(cause))) = &self.hash_mode {
            drop_if_invalid::<()>(call, Err(Error::field("hashMode", cause)))?;
        }
        fields.extend(stated_address(call)?.map(|address| ("ip".into(), address.into())));

        // The currency is added first, so neither a property named `currency` nor the limit on properties can displace
        // it.
        let mut properties = Vec::new();
        if let Some((value, currency)) = drop_if_invalid(call, self.revenue(call))?.flatten() {
            fields.push(("value".into(), value.into()));
            properties.extend(currency);
        }
        self.add_properties(call, &mut properties)?;
        fields.extend(properties.into_iter().map(|Property { name, text }| (format!("props.{name}").into(), text)));
        Ok(fields.into_iter().collect())
    }

    /// The amount and the currency.
    fn revenue(&self, call: &Call) -> Result<Option<(String, Option<Property<'static>>)>> {
        let Some(revenue) = self.revenue else { return Ok(None) };
        if self.channel() != Some(channel::EVENTS) {
            return Err(Error::field("revenue", "is not counted for a page view"));
        }
        let members = revenue.members("revenue")?;
        let revenue_error = |error| Error::field("revenue", format!("is wrong: {error}"));
        let revenue: Revenue = members.read().map_err(revenue_error)?;
        drop_if_invalid(call, members.refuse_rest(&[]).map_err(revenue_error))?;
        amount(call, revenue.amount)?;
        let currency = property("currency", &Field::Text(revenue.currency.unwrap_or_default().into()));
        Ok(Some((revenue.amount.to_owned(), drop_if_invalid(call, currency)?.flatten())))
    }

    fn add_properties(&self, call: &Call, properties: &mut Vec<Property<'static>>) -> Result<()> {
        for object in [self.props, self.meta].into_iter().flatten() {
            for (name, field) in drop_if_invalid(call, object.members("props"))?.unwrap_or_default().take(|_| true) {
                let Some(property) = drop_if_invalid(call, property(name, field))?.flatten() else { continue };
                if properties.iter().any(|known| known.name == property.name) {
                    continue;
                }
                if properties.len() == MAX_PROPERTIES {
                    return drop_if_invalid::<()>(call, Err(too_many_properties())).map(drop);
                }
                properties.push(property);
            }
        }
        Ok(())
    }
}

/// As in Plausible, a keyless event counts without its invalid parts. A caller with a key gets the error.
fn drop_if_invalid<T>(call: &Call, part: Result<T>) -> Result<Option<T>> {
    if call.is_strict() { part.map(Some) } else { Ok(part.ok()) }
}

/// The visitor's address, as a server with a key states it in a header. For a keyless request only trusted proxies are
/// believed, and `call.client` already reflects them.
fn stated_address(call: &Call) -> Result<Option<String>> {
    if !call.is_trusted() {
        return Ok(None);
    }
    for name in ADDRESS_HEADERS {
        let Some(hops) = call.header(HeaderName::from_static(name)).filter(|hops| !hops.is_empty()) else { continue };
        let first = parse_address(hops.split(',').next().unwrap_or_default());
        let address = first.ok_or_else(|| Error::field(name, "does not start with an IP address"))?;
        return Ok(Some(address.to_string()));
    }
    Ok(None)
}
