//! Requests that a browser makes ahead of time, for a page that nobody has seen yet.

use crate::http::Call;

/// The standard header, and the headers that Chrome, Safari and Firefox used before it.
const HEADERS: [&str; 4] = ["sec-purpose", "purpose", "x-purpose", "x-moz"];
const PURPOSES: [&str; 3] = ["prefetch", "prerender", "preview"];

pub fn is_prefetch(call: &Call) -> bool {
    let is_speculative = |purpose: &str| PURPOSES.iter().any(|known| purpose.trim().eq_ignore_ascii_case(known));
    // One pass over a request's few header names is cheaper than four lookups.
    let names = call.header_names().filter(|name| HEADERS.contains(&name.as_str()));
    names.filter_map(|name| call.header(name.clone())).any(|value| value.split([',', ';']).any(is_speculative))
}
