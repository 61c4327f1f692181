//! Parses one line of an access log, in any supported format, into an [`Entry`]. Start at [`Parser`].
//!
//! A fuzz target includes this module by its path, so it may use nothing from the rest of the crate except `time` and
//! `text::escape_invalid_utf8`.

mod bunny;
mod caddy;
mod client;
mod common;
mod fetch_kind;
mod fields;
mod json;
mod parser;
mod template;
#[cfg(test)]
mod tests;
mod time;
mod w3c;

use std::borrow::Cow;

use chrono::{DateTime, Utc};

pub use self::fetch_kind::FetchKind;
pub use self::parser::Parser;
pub use self::template::Template;

/// One request in a log.
#[derive(Debug, PartialEq)]
pub struct Entry<'a> {
    /// The virtual host, where the format has one.
    pub host: Option<Cow<'a, str>>,
    /// An address or a host name, without a port.
    pub client: Cow<'a, str>,
    /// A second address before the time, when either of the two could be the client.
    pub alternative_client: Option<&'a str>,
    /// An address from a header such as `X-Forwarded-For`, or from after the user agent. It is the visitor if `client`
    /// is a proxy. But a few visitors send such a header themselves, or through a proxy of their own.
    pub forwarded_client: Option<Cow<'a, str>>,
    pub at: DateTime<Utc>,
    pub method: Cow<'a, str>,
    /// A path with its query, or a full URL.
    pub target: Cow<'a, str>,
    pub status: u16,
    pub referrer: Option<Cow<'a, str>>,
    /// `None` where the format has no such field, and empty where the client sent none.
    pub user_agent: Option<Cow<'a, str>>,
    pub fetch_kind: FetchKind,
    /// The start of the line, up to the first point at which a half-written line would still parse. In the common
    /// formats, that is after the user agent, or after the status if there is no user agent.
    pub text: &'a [u8],
    /// The rest of the line, after `text`.
    pub rest: &'a [u8],
    /// The part of the line that the web server wrote, without any prefix from syslog or `grep`. It usually ends where
    /// `text` ends.
    pub server_text: &'a [u8],
}

impl Entry<'_> {
    /// A 304 is a page shown from the browser's cache.
    pub fn is_successful(&self) -> bool {
        matches!(self.status, 200..300 | 304)
    }

    /// The target without its query.
    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap_or_default()
    }

    /// The bytes that identify the line, whichever file it is in and whichever format it is read with.
    pub fn identity(&self) -> [&[u8]; 2] {
        [self.server_text.trim_ascii_end(), self.trailing_address().unwrap_or_default().as_bytes()]
    }

    /// The first address in `rest`. Behind a proxy, it may be all that tells two visitors apart.
    pub fn trailing_address(&self) -> Option<&str> {
        // A letter or digit here is the start of another log, which was appended to a last line that had no newline.
        self.rest.first().filter(|first| !first.is_ascii_alphanumeric())?;
        client::first_address(self.rest)
    }
}

/// Why a line is not an [`Entry`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParseError {
    NotALogLine,
    CutOff,
    BadTime,
    NoRequest,
    /// A comment, a header, or a message of the web server's own.
    Directive,
}

impl From<serde_json::Error> for ParseError {
    fn from(error: serde_json::Error) -> Self {
        if error.is_eof() { Self::CutOff } else { Self::NotALogLine }
    }
}

/// Parses the common and combined formats, and Caddy's JSON.
fn parse(line: &[u8]) -> Result<Entry<'_>, ParseError> {
    if line.starts_with(b"{") { caddy::parse(line) } else { common::parse(line) }
}

/// Whether the two look like an HTTP method and a path or URL, and not like a scanner's garbage.
fn is_request(method: &[u8], target: &[u8]) -> bool {
    let starts: [&[u8]; 3] = [b"/", b"http://", b"https://"];
    method.first().is_some_and(u8::is_ascii_alphabetic)
        && method.iter().all(|byte| byte.is_ascii_alphabetic() || b"-_".contains(byte))
        && starts.iter().any(|start| target.starts_with(start))
}
