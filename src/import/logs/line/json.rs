//! A line that is a flat JSON object, as nginx, Traefik, Cloudflare and CloudFront write.

use serde_json::{Map, Value};

use super::fields::{Named, USUAL_NAMES, lacking};
use super::{Entry, Flaw, Purpose, w3c};
use crate::time::Zone;

pub fn parse(line: &[u8], zone: Zone) -> Result<Entry<'_>, Flaw> {
    // nginx passes on whatever bytes a client sent.
    let text = String::from_utf8_lossy(line);
    let object: Map<String, Value> = serde_json::from_str(&text)
        .or_else(|_| serde_json::from_str(&with_escapes_of_json(&text)))
        .map_err(|error| if error.is_eof() { Flaw::CutOff } else { Flaw::NotALogLine })?;
    if object.contains_key("c-ip") {
        return w3c::of_cloudfronts_json(&object, line);
    }
    let is_cloudflares_own = object.get("WorkerSubrequest") == Some(&Value::Bool(true))
        || object.get("ClientRequestSource").is_some_and(|source| source != "eyeball");
    let mut fields = Named::default();
    for (key, value) in object {
        match (USUAL_NAMES.meaning(&key), value) {
            (Some(meaning), Value::String(text)) => fields.set(meaning, text.into()),
            (Some(meaning), Value::Number(number)) => fields.set(meaning, number.to_string().into()),
            _ => {}
        }
    }
    if lacking(|role| fields.has(role)).is_some() {
        return Err(Flaw::NotALogLine);
    }
    let mut entry = fields.into_entry(line, line, zone)?;
    // A key is left out where the client sent no such header, so this does not show that the log has none.
    entry.user_agent.get_or_insert_default();
    if is_cloudflares_own {
        entry.purpose = Purpose::Resource;
    }
    Ok(entry)
}

/// Without `escape=json`, nginx writes `\xHH`. Other bytes than these two become `%HH`, as a browser sends them.
fn with_escapes_of_json(line: &str) -> String {
    line.replace(r"\x22", r"\u0022").replace(r"\x5C", r"\u005C").replace(r"\x", "%")
}
