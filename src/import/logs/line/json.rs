//! A line that is a flat JSON object, as nginx, Traefik and Cloudflare write.

use serde_json::{Map, Value};

use super::named::{Named, USUAL_NAMES, lacking};
use super::{Entry, Flaw};
use crate::time::Zone;

pub fn parse(line: &[u8], zone: Zone) -> Result<Entry<'_>, Flaw> {
    // nginx passes on whatever bytes a client sent.
    let object: Map<String, Value> = serde_json::from_str(&String::from_utf8_lossy(line))
        .map_err(|error| if error.is_eof() { Flaw::CutOff } else { Flaw::NotALogLine })?;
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
    Ok(entry)
}
