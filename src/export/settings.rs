//! Which of an export's settings a site takes. None may let anybody read or write who could not before.

use serde_json::{Map, Value, json};

use crate::catalog::sites::Settings;

#[derive(Clone, Copy)]
enum Rule {
    /// It gives nobody access, and the export's figures may depend on it.
    Taken,
    /// True gives access, so it holds only if both have it.
    Opens,
    /// True takes access away, so it holds if either has it.
    Closes,
    /// A list of who may write, where an empty one means anybody.
    Allows,
    /// A list of who may not write.
    Denies,
    /// A limit on callers without a key. The lower one holds.
    Limits,
}

/// A setting that is not here is never taken, and fails a test.
const RULES: [(&str, Rule); 19] = [
    ("public", Rule::Opens),
    ("busuanzi", Rule::Opens),
    ("popular", Rule::Opens),
    ("open_totals", Rule::Opens),
    ("require_key", Rule::Closes),
    ("forget_visitors_daily", Rule::Closes),
    ("hosts", Rule::Allows),
    ("ignore_ips", Rule::Denies),
    ("ignore_pages", Rule::Denies),
    ("max_new_articles_per_day", Rule::Limits),
    ("timezone", Rule::Taken),
    ("keep_params", Rule::Taken),
    ("hash_routes", Rule::Taken),
    ("base", Rule::Taken),
    ("max_values_per_day", Rule::Taken),
    // Anybody can send a browser's user agent, so this lets nobody in.
    ("app_agents", Rule::Taken),
    ("detail_days", Rule::Taken),
    ("goals", Rule::Taken),
    ("funnels", Rule::Taken),
];

/// The changes to make to the site's `own` settings, or to those of a new site. Each setting that does not become
/// the export's gets a notice.
pub fn changes(own: Option<&Settings>, exported: &Settings, notices: &mut Vec<String>) -> Map<String, Value> {
    let is_new = own.is_none();
    let (own, exported) = (json!(own.cloned().unwrap_or_default()), json!(exported));
    let mut changes = Map::new();
    for (name, rule) in RULES {
        let (own, exported) = (&own[name], &exported[name]);
        let entries = |list: &Value| list.as_array().cloned().unwrap_or_default();
        let value = match rule {
            Rule::Opens if *exported == true => own.clone(),
            Rule::Closes if *exported == false => own.clone(),
            Rule::Allows if !entries(own).is_empty() => own.clone(),
            Rule::Limits if !is_new && own.as_u64() < exported.as_u64() => own.clone(),
            Rule::Denies => {
                let mut both = entries(exported);
                both.extend(entries(own).into_iter().filter(|entry| !entries(exported).contains(entry)));
                both.into()
            }
            _ => exported.clone(),
        };
        if value != *exported {
            notices.push(format!(
                "`{name}` is {value} here, where the export has {exported}; `hitmeter site set` changes it"
            ));
        }
        // What stays is not written, so that it cannot undo a change that is made meanwhile.
        if value != *own || matches!(rule, Rule::Taken) {
            changes.insert(name.to_owned(), value);
        }
    }
    changes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_setting_has_a_rule() {
        for name in json!(Settings::default()).as_object().unwrap().keys() {
            assert!(RULES.iter().any(|(own, _)| own == name), "say in RULES whether an import may take `{name}`");
        }
    }
}
