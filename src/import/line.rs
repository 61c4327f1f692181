//! One line of an access log: Apache's and nginx's formats, or Caddy's JSON.
//!
//! This file uses nothing else in the crate, so that a fuzz target can include it.

use std::borrow::Cow;
use std::fmt::Write;

use chrono::{DateTime, NaiveDate, TimeDelta, Utc};
use memchr::{memchr, memchr2, memmem, memrchr};
use serde::Deserialize;

/// A request, as a log tells it.
#[derive(Debug, PartialEq)]
pub struct Entry<'a> {
    /// The virtual host, where the format has one.
    pub host: Option<Cow<'a, str>>,
    /// An address or a host name, without a port.
    pub client: Cow<'a, str>,
    pub at: DateTime<Utc>,
    pub method: Cow<'a, str>,
    /// A path with its query, or a full URL.
    pub target: Cow<'a, str>,
    pub status: u16,
    pub referrer: Option<Cow<'a, str>>,
    /// `None` where the format has no such field, and empty where the client sent none.
    pub user_agent: Option<Cow<'a, str>>,
    /// The line up to the end of the last field above.
    pub text: &'a [u8],
}

/// Why a line is not an [`Entry`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    NotALogLine,
    CutOff,
    BadTime,
    NoRequest,
}

pub fn parse(line: &[u8]) -> Result<Entry<'_>, Flaw> {
    if line.starts_with(b"{") { caddy(line) } else { common(line) }
}

/// `[host] client ident user [time] "request" status size ["referrer" "user agent" ...]`
fn common(line: &[u8]) -> Result<Entry<'_>, Flaw> {
    let time_end = memmem::find(line, b"] \"").ok_or(Flaw::NotALogLine)?;
    let time_start = memrchr(b'[', &line[..time_end]).ok_or(Flaw::NotALogLine)?;
    let (host, client) = host_and_client(&line[..time_start]).ok_or(Flaw::NotALogLine)?;
    let at = time(&line[time_start + 1..time_end]).ok_or(Flaw::BadTime)?;
    let (request, rest) = quoted(&line[time_end + 3..])?;
    let (status, mut rest) = rest.trim_ascii_start().split_at_checked(3).ok_or(Flaw::CutOff)?;
    let status = number(status).ok_or(Flaw::NotALogLine)? as u16;
    if rest.trim_ascii().is_empty() {
        return Err(Flaw::CutOff);
    }

    let (mut referrer, mut user_agent) = (None, None);
    if let Some(open) = memchr(b'"', rest) {
        let (first, after) = quoted(&rest[open + 1..])?;
        let open = memchr(b'"', after).ok_or(Flaw::CutOff)?;
        let (second, after) = quoted(&after[open + 1..])?;
        referrer = (first != b"-" && !first.is_empty()).then(|| unescape(first));
        user_agent = Some(unescape(if second == b"-" { b"" } else { second }));
        rest = after;
    }

    let (method, target) = method_and_target(request).ok_or(Flaw::NoRequest)?;
    Ok(Entry {
        host: host.map(|host| without_port(host).into()),
        client: without_port(client).into(),
        at,
        method: unescape(method),
        target: unescape(target),
        status,
        referrer,
        user_agent,
        text: &line[..line.len() - rest.len()],
    })
}

/// Reads what comes before the time. A user's name may hold spaces, so the fields are found from
/// the ident, which in practice is `-`.
fn host_and_client(fields: &[u8]) -> Option<(Option<&str>, &str)> {
    let fields = fields.utf8_chunks().next()?.valid();
    let before_ident = match fields.find(" - ") {
        Some(ident) if ident + 3 < fields.len() => &fields[..ident],
        _ => fields.trim_end().rsplitn(3, ' ').nth(2)?,
    };
    // Where X-Forwarded-For is logged as the client, the proxies follow it.
    let mut words = before_ident.split(',').next()?.split_ascii_whitespace();
    let client = words.next_back()?;
    // More than one word before the client is a prefix, such as syslog's.
    Some((words.next_back().filter(|_| words.next().is_none()), client))
}

fn without_port(name: &str) -> &str {
    let Some((before, _)) = name.rsplit_once(':') else {
        return name;
    };
    let has_port = !before.contains(':') || before.ends_with(']');
    let name = if has_port && !before.is_empty() { before } else { name };
    name.trim_start_matches('[').trim_end_matches(']')
}

fn time(text: &[u8]) -> Option<DateTime<Utc>> {
    usual_time(text).or_else(|| {
        let text = str::from_utf8(text).ok()?;
        DateTime::parse_from_str(text, "%d/%b/%Y:%H:%M:%S%.f %z")
            .or_else(|_| text.parse())
            .ok()
            .map(|time| time.to_utc())
    })
}

/// `17/May/2015:10:05:03 +0200`, by position: chrono's parser would cost more than the rest of
/// the line.
fn usual_time(text: &[u8]) -> Option<DateTime<Utc>> {
    let text: &[u8; 26] = text.try_into().ok()?;
    let field = |start: usize, length: usize| number(&text[start..start + length]);
    let month = b"JanFebMarAprMayJunJulAugSepOctNovDec".chunks(3).position(|name| name == &text[3..6])?;
    let local = NaiveDate::from_ymd_opt(field(7, 4)? as i32, month as u32 + 1, field(0, 2)?)?
        .and_hms_opt(field(12, 2)?, field(15, 2)?, field(18, 2)?)?
        .and_utc();
    let offset = TimeDelta::minutes((field(22, 2)? * 60 + field(24, 2)?).into());
    match text[21] {
        b'+' => Some(local - offset),
        b'-' => Some(local + offset),
        _ => None,
    }
}

fn number(digits: &[u8]) -> Option<u32> {
    digits.iter().try_fold(0, |sum, &digit| Some(sum * 10 + char::from(digit).to_digit(10)?))
}

/// Splits what follows an opening quote into the field, and what follows its closing quote.
fn quoted(text: &[u8]) -> Result<(&[u8], &[u8]), Flaw> {
    let mut next = 0;
    loop {
        let unread = text.get(next..).ok_or(Flaw::CutOff)?;
        next += memchr2(b'"', b'\\', unread).ok_or(Flaw::CutOff)?;
        if text[next] == b'"' {
            return Ok((&text[..next], &text[next + 1..]));
        }
        next += 2;
    }
}

fn method_and_target(request: &[u8]) -> Option<(&[u8], &[u8])> {
    let (method, rest) = request.split_at(memchr(b' ', request)?);
    let target = match memrchr(b' ', rest) {
        Some(space) if rest[space..].starts_with(b" HTTP/") => &rest[..space],
        _ => rest,
    };
    let target = target.trim_ascii();
    is_request(method, target).then_some((method, target))
}

fn is_request(method: &[u8], target: &[u8]) -> bool {
    let starts: [&[u8]; 3] = [b"/", b"http://", b"https://"];
    method.first().is_some_and(u8::is_ascii_alphabetic)
        && method.iter().all(|byte| byte.is_ascii_alphabetic() || b"-_".contains(byte))
        && starts.iter().any(|start| target.starts_with(start))
}

/// Undoes `\"`, `\\` and `\xHH`. Bytes that are not UTF-8 become `%HH`, as a browser sends them.
fn unescape(field: &[u8]) -> Cow<'_, str> {
    if let (None, Ok(text)) = (memchr(b'\\', field), str::from_utf8(field)) {
        return text.into();
    }
    let mut bytes = Vec::with_capacity(field.len());
    let mut rest = field;
    while let Some(&first) = rest.first() {
        let mut escaped = [0];
        let (byte, length) = match *rest {
            [b'\\', b'x', high, low, ..] if hex::decode_to_slice([high, low], &mut escaped).is_ok() => (escaped[0], 4),
            [b'\\', byte @ (b'"' | b'\\'), ..] => (byte, 2),
            _ => (first, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        for byte in chunk.invalid() {
            let _ = write!(text, "%{byte:02X}");
        }
    }
    text.into()
}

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

fn caddy(line: &[u8]) -> Result<Entry<'_>, Flaw> {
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
