//! Parses the addresses in `Forwarded`, `X-Forwarded-For` and similar headers.

use std::net::{IpAddr, SocketAddr};

/// An address in canonical form, from any of `a.b.c.d`, `a.b.c.d:port`, `v6`, `v6%zone` and
/// `[v6]:port`.
pub fn parse_address(text: &str) -> Option<IpAddr> {
    let text = text.trim().trim_matches('"');
    let bare = match text.strip_prefix('[') {
        Some(bracketed) => bracketed.split_once(']')?.0,
        None => text,
    };
    let bare = bare.split_once('%').map_or(bare, |(address, _zone)| address);
    let address = bare.parse().or_else(|_| text.parse().map(|socket: SocketAddr| socket.ip()));
    address.ok().map(|address: IpAddr| address.to_canonical())
}

/// The hops in one line of a forwarding header, nearest first. A hop that is not an address is `None`.
/// Each element is a plain address, or an RFC 7239 element with a `for` parameter.
pub fn hops(line: &[u8]) -> impl Iterator<Item = Option<IpAddr>> {
    // Split from the right and ignore quotes, so that a client's unclosed quote cannot hide a proxy's entry.
    let elements = line.rsplit(|byte| *byte == b',').filter(|element| !element.trim_ascii().is_empty());
    elements.map(|element| {
        let element = str::from_utf8(element.trim_ascii()).ok()?;
        // Most are plain, and every beacon behind a proxy has one.
        if let Ok(address) = element.parse::<IpAddr>() {
            return Some(address.to_canonical());
        }
        if !element.contains('=') {
            return parse_address(element);
        }
        let mut parameters = element.split(';').filter_map(|parameter| parameter.split_once('='));
        parse_address(parameters.find(|(name, _)| name.trim().eq_ignore_ascii_case("for"))?.1)
    })
}
