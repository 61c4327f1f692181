//! A line of Caddy's JSON log.

use std::borrow::Cow;

use chrono::{DateTime, Utc};
use serde::Deserialize;

use super::client::without_port;
use super::time::time;
use super::{Entry, Flaw, is_request};

#[derive(Deserialize)]
struct CaddyLine<'a> {
    ts: serde_json::Value,
    #[serde(borrow, default)]
    logger: Cow<'a, str>,
    request: CaddyRequest<'a>,
    status: u16,
}

#[derive(Deserialize)]
struct CaddyRequest<'a> {
    /// Since Caddy 2.7: the client behind any trusted proxy.
    #[serde(borrow, default)]
    client_ip: Cow<'a, str>,
    #[serde(borrow, default, alias = "remote_addr")]
    remote_ip: Cow<'a, str>,
    method: Cow<'a, str>,
    #[serde(borrow, default)]
    host: Cow<'a, str>,
    #[serde(borrow)]
    uri: Cow<'a, str>,
    headers: Option<CaddyHeaders>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CaddyHeaders {
    #[serde(rename = "User-Agent")]
    user_agent: Vec<String>,
    #[serde(rename = "Referer")]
    referrer: Vec<String>,
}

pub fn parse(line: &[u8]) -> Result<Entry<'_>, Flaw> {
    let CaddyLine { ts, logger, request, status } =
        serde_json::from_slice(line).map_err(|error| if error.is_eof() { Flaw::CutOff } else { Flaw::NotALogLine })?;
    // The error log repeats requests that the access log also has.
    let is_access = logger.is_empty() || logger.starts_with("http.log.access");
    if !is_access || !is_request(request.method.as_bytes(), request.uri.as_bytes()) {
        return Err(Flaw::NoRequest);
    }
    let client = [&request.client_ip, &request.remote_ip].into_iter().find(|client| !client.is_empty());
    let first = |values: Vec<String>| values.into_iter().next().map(Cow::Owned);
    let (referrer, user_agent) = request
        .headers
        .map_or((None, None), |headers| (first(headers.referrer), Some(first(headers.user_agent).unwrap_or_default())));
    Ok(Entry {
        host: (!request.host.is_empty()).then(|| without_port(&request.host).to_owned().into()),
        client: without_port(client.ok_or(Flaw::NotALogLine)?).to_owned().into(),
        at: caddy_time(&ts).ok_or(Flaw::BadTime)?,
        method: request.method,
        target: request.uri,
        status,
        referrer,
        user_agent,
        text: line.trim_ascii_end(),
    })
}

/// Caddy's `time_format` gives text, or Unix seconds, milliseconds or nanoseconds.
fn caddy_time(ts: &serde_json::Value) -> Option<DateTime<Utc>> {
    if let Some(text) = ts.as_str() {
        return time(text.as_bytes());
    }
    let seconds = match ts.as_f64()? {
        nanoseconds @ 1e17.. => nanoseconds / 1e9,
        milliseconds @ 1e11.. => milliseconds / 1e3,
        seconds => seconds,
    };
    DateTime::from_timestamp(seconds as i64, 0)
}
