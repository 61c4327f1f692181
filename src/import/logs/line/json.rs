//! Parses a line that is a flat JSON object, as nginx, Traefik, Cloudflare and CloudFront write.

use serde_json::{Map, Value};

use super::fields::{COMMON_NAMES, FieldValues};
use super::{Entry, FetchKind, ParseError, w3c};
use crate::time::Zone;

pub fn parse(line: &[u8], zone: Zone) -> Result<Entry<'_>, ParseError> {
    // nginx passes on whatever bytes a client sent.
    let text = String::from_utf8_lossy(line);
    let object: Map<String, Value> =
        serde_json::from_str(&text).or_else(|_| serde_json::from_str(&with_json_escapes(&text)))?;
    if object.contains_key("c-ip") {
        return w3c::parse_cloudfront_json(&object, line);
    }
    let is_cloudflare_internal = object.get("WorkerSubrequest") == Some(&Value::Bool(true))
        || object.get("ClientRequestSource").is_some_and(|source| source != "eyeball");
    let mut fields = FieldValues::default();
    for (key, value) in object {
        match (COMMON_NAMES.look_up(&key), value) {
            (Some(mapping), Value::String(text)) => fields.set(mapping, text.into()),
            (Some(mapping), Value::Number(number)) => fields.set(mapping, number.to_string().into()),
            _ => {}
        }
    }
    if !fields.is_complete() {
        return Err(ParseError::NotALogLine);
    }
    let mut entry = fields.into_entry(line, line, zone)?;
    // JSON logs omit the key when the client sent no user agent. So a missing key means an empty user agent, not a
    // format without the field.
    entry.user_agent.get_or_insert_default();
    if is_cloudflare_internal {
        entry.fetch_kind = FetchKind::Resource;
    }
    Ok(entry)
}

/// Repairs the `\xHH` escapes that nginx writes without `escape=json`. A quote or a backslash becomes a JSON escape.
/// Any other byte becomes `%HH`, as a browser would send it.
fn with_json_escapes(line: &str) -> String {
    line.replace(r"\x22", r"\u0022").replace(r"\x5C", r"\u005C").replace(r"\x", "%")
}
