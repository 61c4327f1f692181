//! One line of an access log, in any layout.
//!
//! Of the rest of the crate this module uses only `time`, so that a fuzz target can include it.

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

/// A request, as a log tells it.
#[derive(Debug, PartialEq)]
pub struct Entry<'a> {
    /// The virtual host, where the format has one.
    pub host: Option<Cow<'a, str>>,
    /// An address or a host name, without a port.
    pub client: Cow<'a, str>,
    /// A later address that is as likely to be the client.
    pub alternative_client: Option<&'a str>,
    /// Another address, after the user agent. In a few lines it is a visitor's own proxy or claim.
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
    /// The start of the line. It stops where a half-written line could still
    /// pass for a request: in the usual formats, after the user agent or else the status.
    pub text: &'a [u8],
    /// What a longer format adds to that.
    pub rest: &'a [u8],
    /// The server's own part of the line, without what syslog or `grep` put before it. It mostly ends with `text`.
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

    /// What tells it from other lines, in any file and under any format.
    pub fn identity(&self) -> [&[u8]; 2] {
        [self.server_text.trim_ascii_end(), self.trailing_address().unwrap_or_default().as_bytes()]
    }

    /// The first address in `rest`. Behind a proxy, it may be all that tells two visitors apart.
    pub fn trailing_address(&self) -> Option<&str> {
        // Otherwise it is another log's first line, joined on to a line with no end.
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
    /// A line about the log or the server.
    Directive,
}

impl From<serde_json::Error> for ParseError {
    fn from(error: serde_json::Error) -> Self {
        if error.is_eof() { Self::CutOff } else { Self::NotALogLine }
    }
}

/// The common and combined formats, and Caddy's JSON.
fn parse(line: &[u8]) -> Result<Entry<'_>, ParseError> {
    if line.starts_with(b"{") { caddy::parse(line) } else { common::parse(line) }
}

fn is_request(method: &[u8], target: &[u8]) -> bool {
    let starts: [&[u8]; 3] = [b"/", b"http://", b"https://"];
    method.first().is_some_and(u8::is_ascii_alphabetic)
        && method.iter().all(|byte| byte.is_ascii_alphabetic() || b"-_".contains(byte))
        && starts.iter().any(|start| target.starts_with(start))
}
