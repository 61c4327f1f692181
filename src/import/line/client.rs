//! Finds the client among the words that start a line.

/// Reads what comes before the time. A user's name may hold spaces, so the fields are found from
/// the ident, which in practice is `-`.
pub fn host_and_client(fields: &[u8]) -> Option<(Option<&str>, &str)> {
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

pub fn without_port(name: &str) -> &str {
    let Some((before, _)) = name.rsplit_once(':') else {
        return name;
    };
    let has_port = !before.contains(':') || before.ends_with(']');
    let name = if has_port && !before.is_empty() { before } else { name };
    name.trim_start_matches('[').trim_end_matches(']')
}
