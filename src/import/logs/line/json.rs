//! A line that is a flat JSON object, as nginx, Traefik, Cloudflare and CloudFront write.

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
            (Some(ranked), Value::String(text)) => fields.set(ranked, text.into()),
            (Some(ranked), Value::Number(number)) => fields.set(ranked, number.to_string().into()),
            _ => {}
        }
    }
    if !fields.is_complete() {
        return Err(ParseError::NotALogLine);
    }
    let mut entry = fields.into_entry(line, line, zone)?;
    // A key is left out where the client sent no such header, so this does not show that the log has none.
    entry.user_agent.get_or_insert_default();
    if is_cloudflare_internal {
        entry.fetch_kind = FetchKind::Resource;
    }
    Ok(entry)
}

/// Without `escape=json`, nginx writes `\xHH`. Other bytes than these two become `%HH`, as a browser sends them.
fn with_json_escapes(line: &str) -> String {
    line.replace(r"\x22", r"\u0022").replace(r"\x5C", r"\u005C").replace(r"\x", "%")
}
