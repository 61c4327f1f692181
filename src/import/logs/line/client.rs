//! Finds the client's address in a log line.
//!
//! Formats put a virtual host, a proxy or `X-Forwarded-For` on either side of the client, and log collectors add a
//! prefix to the whole line. So words are identified by what they look like. Their positions decide only if no word is
//! an IP address.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

/// Ports that a server listens on, and that no client's connection comes from.
const SERVER_PORTS: [&str; 4] = [":80", ":443", ":8080", ":8443"];

/// What servers write for a client on their own machine, such as a proxy on a Unix socket.
const LOCAL_CLIENTS: [&str; 3] = ["unix", "localhost", "-"];

/// The characters that separate the fields after the user agent, and the addresses in a list.
const SEPARATORS: [char; 6] = [' ', '"', ',', '=', '(', ')'];

/// What a proxy writes in `X-Forwarded-For` for a hop that it will not name.
const UNKNOWN: &str = "unknown";

pub struct ClientAndHost<'a> {
    pub host: Option<&'a str>,
    pub client: &'a str,
    /// A second address, when either of the two could be the client.
    pub alternative: Option<&'a str>,
}

#[derive(Clone, Copy)]
struct Address<'a> {
    text: &'a str,
    ip: IpAddr,
    /// The whole word that holds the address, with any port.
    word: &'a str,
    /// The word's position in the line.
    index: usize,
}

/// Finds the client and the virtual host in the part of a line before the time. That part ends with the ident and user
/// fields.
pub fn client_and_host(fields: &[u8]) -> Option<ClientAndHost<'_>> {
    let fields = fields.utf8_chunks().next()?.valid();
    // Most logs have nothing else here, and the search below is a twentieth of their import.
    if let Some(client) = fields.strip_suffix(" - - ").filter(|client| client.parse::<Ipv4Addr>().is_ok()) {
        return Some(ClientAndHost { host: None, client, alternative: None });
    }
    // A line is a request only if it has a word before its ident.
    before_ident(fields)?.split(',').next()?.split_ascii_whitespace().next()?;

    let fields = without_prefix(fields);
    let mut addresses = words(fields).enumerate().filter_map(|(index, word)| address(word, index));
    let Some(first) = addresses.next() else {
        return Some(named_client_and_host(before_ident(fields).unwrap_or(fields)));
    };
    let Some(last) = addresses.filter(|other| other.ip != first.ip).last() else {
        return Some(ClientAndHost { host: host_beside(first, first, fields), client: first.text, alternative: None });
    };
    if SERVER_PORTS.iter().any(|port| first.word.strip_suffix(port).is_some_and(|rest| !rest.ends_with(':'))) {
        return Some(ClientAndHost { host: Some(first.text), client: last.text, alternative: None });
    }
    // A private address beside a public one is the site's own proxy.
    let (client, alternative) = match (is_private(first.ip), is_private(last.ip)) {
        (true, false) => (last, None),
        (false, true) => (first, None),
        _ => (first, Some(last.text)),
    };
    Some(ClientAndHost { host: host_beside(first, last, fields), client: client.text, alternative })
}

/// Finds an address after the user agent that could be the visitor, if `client` is a proxy. nginx's `main` format logs
/// `X-Forwarded-For` there.
pub fn forwarded<'a>(client: &str, after: &'a [u8]) -> Option<&'a str> {
    let mut follows_quote = false;
    let mut words = after.utf8_chunks().next()?.valid().split_inclusive(SEPARATORS);
    let (text, ip) = words.find_map(|word| {
        let is_quoted = std::mem::replace(&mut follows_quote, word.ends_with('"'));
        forwarded_address(word.trim_end_matches(SEPARATORS), is_quoted)
    })?;
    let could_be_visitor = match client.parse::<IpAddr>() {
        Ok(client) => ip != client && (is_private(client) || !is_private(ip)),
        Err(_) => LOCAL_CLIENTS.contains(&client) || !is_private(ip),
    };
    could_be_visitor.then_some(text)
}

/// Like [`forwarded`], for the value of a header such as `X-Forwarded-For` or `Forwarded`.
pub fn forwarded_in(client: &str, header: &str) -> Option<String> {
    let hops: Vec<&str> = header.split([',', ';', '=', '"', ' ']).map(without_port).collect();
    forwarded(client, hops.join(" ").as_bytes()).map(str::to_owned)
}

/// Parses a word that could be a visitor's address. An address with a port is usually the upstream server. It is
/// accepted only if it is public, is quoted like a header, and its port is not one of [`SERVER_PORTS`].
fn forwarded_address(word: &str, is_quoted: bool) -> Option<(&str, IpAddr)> {
    if let Ok(ip) = word.parse() {
        return Some((word, ip));
    }
    let ip = word.parse::<SocketAddr>().ok()?.ip();
    let is_server = is_private(ip) || SERVER_PORTS.iter().any(|port| word.ends_with(port));
    (!is_server && is_quoted).then(|| (without_port(word), ip))
}

/// The first IP address in the text, without its port.
pub fn first_address(fields: &[u8]) -> Option<&str> {
    let words =
        fields.utf8_chunks().next()?.valid().split(|letter| SEPARATORS.contains(&letter) || "\t|;".contains(letter));
    words.map(without_port).find(|word| word.parse::<IpAddr>().is_ok())
}

/// A host name or an address without its port, and without the brackets around an IPv6 address.
pub fn without_port(name: &str) -> &str {
    let Some((before, _)) = name.rsplit_once(':') else {
        return name;
    };
    // Some proxies write no brackets around an IPv6 address, even before a port.
    let follows_ipv6 = || name.parse::<IpAddr>().is_err() && before.parse::<IpAddr>().is_ok();
    let has_port = !before.contains(':') || before.ends_with(']') || follows_ipv6();
    let name = if has_port && !before.is_empty() { before } else { name };
    name.trim_start_matches('[').trim_end_matches(']')
}

/// The text before the ident field. A user name may contain spaces, so counting words from the end is only the
/// fallback. In practice the ident is `-`.
fn before_ident(fields: &str) -> Option<&str> {
    match fields.find(" - ") {
        Some(ident) if ident + 3 < fields.len() => Some(&fields[..ident]),
        _ => fields.trim_end().rsplitn(3, ' ').nth(2),
    }
}

/// Removes a log collector's prefix. The tags of syslog and journald end in `:`, and that of `docker compose logs` ends
/// in `|`.
fn without_prefix(fields: &str) -> &str {
    let mut rest = fields;
    let mut end = 0;
    // The search stops at the ident, because the visitor chooses the user name that follows, and could make it look
    // like a tag.
    for word in fields.split_inclusive(' ').take_while(|word| *word != "- ") {
        end += word.len();
        let is_tag = (word.ends_with(": ") && !word.ends_with(":: ")) || word.contains('|');
        if is_tag && fields[end..].split_ascii_whitespace().nth(2).is_some() {
            rest = &fields[end..];
        }
    }
    rest
}

/// Splits the text into words. Of a comma-separated list, as `X-Forwarded-For` is logged, only the first entry is kept,
/// because the others are proxies.
fn words(fields: &str) -> impl Iterator<Item = &str> {
    let mut is_in_list = false;
    fields.split_ascii_whitespace().filter_map(move |word| {
        let is_proxy = std::mem::replace(&mut is_in_list, word.strip_suffix(',').is_some_and(|hop| hop != UNKNOWN));
        word.split(',').next().filter(|_| !is_proxy)
    })
}

/// Parses a word as an IP address. `index` is the word's position in the line.
fn address(word: &str, index: usize) -> Option<Address<'_>> {
    let word = word.trim_matches(['(', ')', '"']);
    let mut rest = word;
    // `grep` puts a file's name, and maybe a line number, before the line.
    for _ in 0..3 {
        let text = without_port(rest).trim_matches(['[', ']']);
        let without_zone = text.split('%').next()?;
        if let Ok(ip) = without_zone.parse::<IpAddr>() {
            return Some(Address { text, ip: ip.to_canonical(), word, index });
        }
        rest = rest.split_once(':')?.1;
    }
    None
}

/// Finds the virtual host: the word before the first address, or else the word between the last address and the ident.
fn host_beside<'a>(first: Address, last: Address, fields: &'a str) -> Option<&'a str> {
    let word = |index: usize| words(fields).nth(index);
    let before = first.index.checked_sub(1).and_then(word).and_then(|word| host(word, first.index == 1));
    before.or_else(|| word(last.index + 3).and(word(last.index + 1)).and_then(|word| host(word, false)))
}

/// For a line with no IP address, whose client is a host name or a hash. The client is the last word that is not a
/// timestamp.
fn named_client_and_host(before_ident: &str) -> ClientAndHost<'_> {
    let is_timestamp =
        |word: &&str| word.bytes().all(|byte| b"0123456789-+:./TZ[]".contains(&byte)) && word.contains(':');
    let names = || words(before_ident).filter(|word| !is_timestamp(word));
    let count = names().count();
    let host = count.checked_sub(2).and_then(|index| host(names().nth(index)?, index == 0));
    ClientAndHost { host, client: without_port(names().last().unwrap_or("-")), alternative: None }
}

/// The word as a host name, if it is one. A name without a dot, such as `localhost`, is accepted only as the first word
/// of a line.
fn host(word: &str, starts_line: bool) -> Option<&str> {
    let name = without_port(word);
    let last_label = name.trim_end_matches('.').rsplit('.').next()?;
    let is_name = name.chars().all(|letter| letter.is_alphanumeric() || ".-_*".contains(letter))
        && last_label.starts_with(|letter: char| letter.is_alphabetic() || letter == '_');
    (is_name && name != UNKNOWN && (starts_line || name.contains('.'))).then_some(name)
}

/// Whether the address belongs to a local network, where a site's own proxy would be.
fn is_private(ip: IpAddr) -> bool {
    match ip.to_canonical() {
        IpAddr::V4(ip) => {
            let is_carrier_grade = matches!(ip.octets(), [100, 64..128, ..]);
            ip.is_private() || ip.is_loopback() || ip.is_link_local() || is_carrier_grade
        }
        IpAddr::V6(ip) => ip.is_loopback() || ip.is_unique_local() || ip.is_unicast_link_local(),
    }
}
