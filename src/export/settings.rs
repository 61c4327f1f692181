//! Which of an export's settings a site takes. None may let anybody read or write who could not before.

use serde_json::{Map, Value, json};

use crate::catalog::sites::Settings;

#[derive(Clone, Copy)]
enum Rule {
    /// It gives nobody access, and the export's figures may depend on it.
    Copy,
    /// True gives access, so it holds only if both have it.
    GrantsAccess,
    /// True takes access away, so it holds if either has it.
    RestrictsAccess,
    /// A list of who may write, where an empty one means anybody.
    AllowList,
    /// A list of who may not write.
    DenyList,
    /// A limit on callers without a key. The lower one holds.
    Limit,
}

/// A setting that is not here is never taken, and fails a test.
const RULES: [(&str, Rule); 19] = [
    ("public", Rule::GrantsAccess),
    ("busuanzi", Rule::GrantsAccess),
    ("popular", Rule::GrantsAccess),
    ("open_totals", Rule::GrantsAccess),
    ("require_key", Rule::RestrictsAccess),
    ("forget_visitors_daily", Rule::RestrictsAccess),
    ("hosts", Rule::AllowList),
    ("ignore_ips", Rule::DenyList),
    ("ignore_pages", Rule::DenyList),
    ("max_new_articles_per_day", Rule::Limit),
    ("timezone", Rule::Copy),
    ("keep_params", Rule::Copy),
    ("hash_routes", Rule::Copy),
    ("base", Rule::Copy),
    ("max_values_per_day", Rule::Copy),
    // Anybody can send a browser's user agent, so this lets nobody in.
    ("app_agents", Rule::Copy),
    ("detail_days", Rule::Copy),
    ("goals", Rule::Copy),
    ("funnels", Rule::Copy),
];

/// The changes to make to the site's `current` settings, or to those of a new site. Each setting that does not become
/// the export's gets a notice.
pub fn changes(current: Option<&Settings>, exported: &Settings, notices: &mut Vec<String>) -> Map<String, Value> {
    let is_new = current.is_none();
    let (current, exported) = (json!(current.cloned().unwrap_or_default()), json!(exported));
    let mut changes = Map::new();
    for (name, rule) in RULES {
        let (current, exported) = (&current[name], &exported[name]);
        let entries = |list: &Value| list.as_array().cloned().unwrap_or_default();
        let value = match rule {
            Rule::GrantsAccess if *exported == true => current.clone(),
            Rule::RestrictsAccess if *exported == false => current.clone(),
            Rule::AllowList if !entries(current).is_empty() => current.clone(),
            Rule::Limit if !is_new && current.as_u64() < exported.as_u64() => current.clone(),
            Rule::DenyList => {
                let mut both = entries(exported);
                both.extend(entries(current).into_iter().filter(|entry| !entries(exported).contains(entry)));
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
        if value != *current || matches!(rule, Rule::Copy) {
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
            assert!(
                RULES.iter().any(|(current, _)| current == name),
                "say in RULES whether an import may take `{name}`"
            );
        }
    }
}
