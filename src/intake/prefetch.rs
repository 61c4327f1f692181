//! Requests that a browser makes ahead of time, for a page that nobody has seen yet.

use axum::http::HeaderName;

use crate::http::Call;

/// The standard's header, and those that Chrome, Safari and Firefox had before it.
static HEADERS: [HeaderName; 4] = [
    HeaderName::from_static("sec-purpose"),
    HeaderName::from_static("purpose"),
    HeaderName::from_static("x-purpose"),
    HeaderName::from_static("x-moz"),
];
const PURPOSES: [&str; 3] = ["prefetch", "prerender", "preview"];

pub fn is_prefetch(call: &Call) -> bool {
    let is_early = |purpose: &str| PURPOSES.iter().any(|early| purpose.trim().eq_ignore_ascii_case(early));
    let mut values = HEADERS.iter().filter_map(|name| call.header(name.clone()));
    values.any(|value| value.split([',', ';']).any(is_early))
}
