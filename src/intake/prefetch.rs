//! Requests that a browser makes ahead of time, for a page that nobody has seen yet.

use crate::http::Call;

/// The standard's header, and those that Chrome, Safari and Firefox had before it.
const HEADERS: [&str; 4] = ["sec-purpose", "purpose", "x-purpose", "x-moz"];
const PURPOSES: [&str; 3] = ["prefetch", "prerender", "preview"];

pub fn is_prefetch(call: &Call) -> bool {
    let is_speculative = |purpose: &str| PURPOSES.iter().any(|early| purpose.trim().eq_ignore_ascii_case(early));
    // One pass over the few names that a request has costs less than to look up each of these.
    let names = call.header_names().filter(|name| HEADERS.contains(&name.as_str()));
    names.filter_map(|name| call.header(name.clone())).any(|value| value.split([',', ';']).any(is_speculative))
}
