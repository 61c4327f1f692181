//! Parses a line in the common or the combined log format of Apache and nginx.

use std::borrow::Cow;
use std::sync::LazyLock;

use memchr::{memchr, memchr2, memmem, memrchr};

use super::client::{client_and_host, forwarded};
use super::time::{parse_digits, parse_log_time};
use super::{Entry, FetchKind, ParseError, is_request};
use crate::text::escape_invalid_utf8;

static TIME_END: LazyLock<memmem::Finder> = LazyLock::new(|| memmem::Finder::new(b"] \""));

/// `[host] client ident user [time] "request" status size ["referrer" "user agent" ...]`
pub fn parse(line: &[u8]) -> Result<Entry<'_>, ParseError> {
    let time_end = TIME_END.find(line).ok_or(ParseError::NotALogLine)?;
    let time_start = memrchr(b'[', &line[..time_end]).ok_or(ParseError::NotALogLine)?;
    let client_and_host = client_and_host(&line[..time_start]).ok_or(ParseError::NotALogLine)?;
    let at = parse_log_time(&line[time_start + 1..time_end]).ok_or(ParseError::BadTime)?;
    let (request, rest) = quoted(&line[time_end + 3..])?;
    let (status, mut rest) = rest.trim_ascii_start().split_at_checked(3).ok_or(ParseError::CutOff)?;
    let status = parse_digits(status).ok_or(ParseError::NotALogLine)? as u16;
    if rest.trim_ascii().is_empty() {
        return Err(ParseError::CutOff);
    }

    let (mut referrer, mut user_agent) = (None, None);
    if let Some(open) = memchr(b'"', rest) {
        let (first, after) = quoted(&rest[open + 1..])?;
        let open = memchr(b'"', after).ok_or(ParseError::CutOff)?;
        let (second, after) = quoted(&after[open + 1..])?;
        referrer = (first != b"-" && !first.is_empty()).then(|| unescape(first));
        user_agent = Some(unescape(if second == b"-" { b"" } else { second }));
        rest = after;
    }

    let (method, target) = method_and_target(request).ok_or(ParseError::NoRequest)?;
    // Whatever comes before the host and the client is a log collector's prefix.
    let names = client_and_host.host.into_iter().chain([client_and_host.client]);
    let start = names.filter_map(|name| memmem::rfind(&line[..time_start], name.as_bytes())).min().unwrap_or(0);
    let text = &line[..line.len() - rest.len()];
    Ok(Entry {
        host: client_and_host.host.map(Cow::from),
        client: client_and_host.client.into(),
        alternative_client: client_and_host.alternative,
        forwarded_client: forwarded(client_and_host.client, rest).map(Cow::from),
        at,
        method: unescape(method),
        target: unescape(target),
        status,
        referrer,
        user_agent,
        fetch_kind: FetchKind::Unknown,
        text,
        rest,
        server_text: &text[start..],
    })
}

/// Given the text after an opening quote, returns the quoted field and the text after its closing quote.
fn quoted(text: &[u8]) -> Result<(&[u8], &[u8]), ParseError> {
    let mut next = 0;
    loop {
        let unread = text.get(next..).ok_or(ParseError::CutOff)?;
        next += memchr2(b'"', b'\\', unread).ok_or(ParseError::CutOff)?;
        if text[next] == b'"' {
            return Ok((&text[..next], &text[next + 1..]));
        }
        next += 2;
    }
}

/// Splits a request line such as `GET /a HTTP/1.1`.
pub fn method_and_target(request: &[u8]) -> Option<(&[u8], &[u8])> {
    let (method, rest) = request.split_at(memchr(b' ', request)?);
    let target = match memrchr(b' ', rest) {
        Some(space) if rest[space..].starts_with(b" HTTP/") => &rest[..space],
        _ => rest,
    };
    let target = target.trim_ascii();
    is_request(method, target).then_some((method, target))
}

/// Undoes `\"`, `\\` and `\xHH`. Bytes that are not UTF-8 become `%HH`, as a browser sends them.
pub fn unescape(field: &[u8]) -> Cow<'_, str> {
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
    escape_invalid_utf8(&bytes).into()
}
