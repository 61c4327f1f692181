//! What Plausible's clients send, as the fields of `/hit` and `/event`.

use std::borrow::Cow;

use axum::http::HeaderName;
use utoipa::ToSchema;

use crate::engine::Channel;
use crate::error::{Error, Result};
use crate::http::{Call, Field, Fields, parse_address};
use crate::traffic::{Fragment, MOST_PROPERTIES, PageUrl};

/// Each domain makes an event, and the request is held to the rate of one.
const MOST_DOMAINS: usize = 10;
/// The first survives a reverse proxy that replaces the second.
const ADDRESS_HEADERS: [&str; 2] = ["x-plausible-ip", "x-forwarded-for"];

#[derive(ToSchema)]
#[expect(dead_code, reason = "describes what `Payload` reads")]
pub struct PlausibleEvent {
    /// `pageview` is a hit, `engagement` counts as nothing, and any other is an event.
    #[schema(example = "pageview", min_length = 1)]
    name: String,
    #[schema(example = "https://example.com/hello", min_length = 1)]
    url: String,
    /// Up to 10 names or hosts of sites, with commas between. Defaults to the host of `url`.
    #[schema(example = "default")]
    domain: Option<String>,
    referrer: Option<String>,
    #[schema(value_type = Option<Object>)]
    props: Option<String>,
    /// Its `amount` is the event's value, and its `currency` a property.
    #[schema(value_type = Option<Object>)]
    revenue: Option<String>,
    /// Whether the URL's fragment is part of the page's name.
    #[schema(rename = "hashMode")]
    hash_mode: Option<bool>,
}

pub struct Payload<'a> {
    given: &'a Fields<'a>,
    name: Cow<'a, str>,
    url: Cow<'a, str>,
}

impl<'a> Payload<'a> {
    pub fn read(given: &'a Fields<'a>) -> Result<Self> {
        let name = text(given, &["name", "n"])?.unwrap_or_default();
        let url = text(given, &["url", "u"])?.unwrap_or_default();
        Ok(Self { given, name, url })
    }

    /// `None` for the tracker's reports of scrolling and time on the page.
    pub fn channel(&self) -> Option<Channel> {
        match self.name.trim() {
            "pageview" => Some(Channel::Hits),
            "engagement" => None,
            _ => Some(Channel::Events),
        }
    }

    pub fn fragment(&self) -> Fragment {
        match find(self.given, &["hashMode", "h"]) {
            Some(Field::Json("1" | "true" | "\"1\"" | "\"true\"")) => Fragment::Route,
            _ => Fragment::BySetting,
        }
    }

    pub fn domains(&self) -> Result<Vec<String>> {
        let list = text(self.given, &["domain", "d"])?.or_else(|| PageUrl::parse(&self.url).host).unwrap_or_default();
        let domains = list.split(',').map(str::trim).filter(|domain| !domain.is_empty());
        let domains: Vec<String> = domains.take(MOST_DOMAINS + 1).map(str::to_owned).collect();
        match domains.len() {
            0 => Err(Error::field("domain", "is required")),
            1..=MOST_DOMAINS => Ok(domains),
            _ => Err(Error::field("domain", format!("lists more than {MOST_DOMAINS}"))),
        }
    }

    pub fn as_fields(&self, call: &Call) -> Result<Fields<'a>> {
        let mut fields = Fields::default();
        // These are demanded only now that the sites are known, so that their intake shows the refusal.
        for (field, text) in [("name", &self.name), ("url", &self.url)] {
            if text.is_empty() {
                return Err(Error::field(field, "is required"));
            }
            fields.add(field, text.clone());
        }
        fields.add("referrer", text(self.given, &["referrer", "r"])?.unwrap_or_default());
        if let Some(address) = vouched_address(call)? {
            fields.add("ip", address);
        }
        let mut properties = members(self.given, &["props", "p", "meta", "m"])?;
        if self.channel() == Some(Channel::Events) {
            let revenue = members(self.given, &["revenue", "$"])?;
            let member = |name: &str| revenue.iter().find(|member| member.name == name);
            if let Some(amount) = member("amount") {
                fields.add("value", amount.text.clone());
                // It goes first, where neither a property of that name nor the limit can displace it.
                properties.splice(..0, member("currency").cloned());
            }
        }
        // Plausible keeps the first ones, so a page that sends more has never been told.
        for Member { name, text } in properties.into_iter().take(MOST_PROPERTIES) {
            fields.add(format!("props.{name}"), text);
        }
        Ok(fields)
    }
}

#[derive(Clone)]
struct Member {
    name: String,
    text: String,
}

/// The first of a field's names that is given.
fn find<'a>(given: &'a Fields<'a>, names: &[&str]) -> Option<&'a Field<'a>> {
    let is_given = |field: &Field| !matches!(field, Field::Json("null"));
    let named = |wanted: &&str| given.each().find(|(name, field)| name == wanted && is_given(field));
    names.iter().find_map(named).map(|(_, field)| field)
}

fn text<'a>(given: &'a Fields<'a>, names: &[&str]) -> Result<Option<Cow<'a, str>>> {
    let Some(field) = find(given, names) else { return Ok(None) };
    Ok(field.text(names[0])?.filter(|text| !text.trim().is_empty()))
}

/// Of an object, which older trackers send as a string of JSON. Like Plausible, this leaves out what is
/// blank or nested, and counts the event.
fn members(given: &Fields, names: &[&str]) -> Result<Vec<Member>> {
    let json = match find(given, names) {
        // PHP writes an empty object as an empty array.
        None | Some(Field::Json("[]" | "\"[]\"" | "\"\"" | "\"null\"")) => return Ok(Vec::new()),
        Some(Field::Json(json)) if !json.starts_with('"') => Cow::Borrowed(*json),
        Some(field) => field.text(names[0])?.unwrap_or_default(),
    };
    let object = Fields::from_json(json.as_bytes()).map_err(|_| Error::field(names[0], "must be a JSON object"))?;
    let mut members = Vec::new();
    for (name, field) in object.each() {
        let text = match field {
            Field::Json(json) if json.starts_with(['{', '[']) => continue,
            Field::Json(truth @ ("true" | "false")) => Cow::Borrowed(*truth),
            _ => field.text(names[0])?.unwrap_or_default(),
        };
        if !name.trim().is_empty() && !text.trim().is_empty() {
            members.push(Member { name: name.to_owned(), text: text.into_owned() });
        }
    }
    Ok(members)
}

/// The visitor's address, as a server with a key gives it. Without a key only trusted proxies are believed,
/// and the call knows what they said.
fn vouched_address(call: &Call) -> Result<Option<String>> {
    if call.key.is_none() {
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
