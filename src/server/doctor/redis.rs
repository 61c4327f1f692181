use std::collections::BTreeSet;

use redis::Value;

use super::{Finding, Level, compare_clocks};
use crate::catalog::sites::{Settings, Site};
use crate::engine::FullCap;
use crate::server::Backend;
use crate::stores::redis_cure;

pub async fn examine(backend: &Backend) -> Vec<Finding> {
    if let Err(error) = backend.engine.rehearse().await {
        return vec![Level::Problem.of(format!("{error}: {}", redis_cure(&error)))];
    }
    let mut findings = vec![Level::Fine.of("Redis answers as a master, and takes a write")];
    findings.extend(settings(backend).await);
    findings.extend(clock(backend).await);
    for site in backend.catalog.sites() {
        if let Err(error) = backend.engine.check_site(site.id).await {
            findings.push(Level::Problem.of(format!(
                "site {} is held up ({error}): mend or delete that key, and its reads and saves go on",
                site.name
            )));
        }
        findings.extend(full_caps(backend, &site).await);
    }
    findings
}

async fn full_caps(backend: &Backend, site: &Site) -> Vec<Finding> {
    let Settings { max_values_per_day, max_new_articles_per_day, .. } = site.settings;
    let caps = backend.engine.full_caps(site.reference(), max_values_per_day, max_new_articles_per_day).await;
    let finding = |FullCap { list, setting, is_for_keys }| {
        let callers = if is_for_keys { "with" } else { "without" };
        Level::Warning.of(format!(
            "site {} has no room today for a new {list} from callers {callers} a key: if they are real, raise `{setting}`",
            site.name
        ))
    };
    // A site that Redis cannot serve has a finding of its own.
    caps.unwrap_or_default().into_iter().map(finding).collect()
}

pub async fn settings(backend: &Backend) -> Vec<Finding> {
    let setting = async |name: &str| {
        let reply = backend.redis.send_to_masters(redis::cmd("CONFIG").arg("GET").arg(name)).await.ok()?;
        let values = reply.into_iter().filter_map(|reply| redis::from_redis_value::<(String, String)>(reply).ok());
        Some(values.map(|(_, value)| value).collect::<BTreeSet<_>>()).filter(|values| !values.is_empty())
    };
    let (Some(log), Some(sync), Some(policy)) =
        (setting("appendonly").await, setting("appendfsync").await, setting("maxmemory-policy").await)
    else {
        return vec![Level::Warning.of(
            "Redis does not show its settings: make sure of `appendonly yes`, `appendfsync always` and `maxmemory-policy noeviction`",
        )];
    };
    let other_than = |values: &BTreeSet<String>, wanted: &str| values.iter().find(|value| *value != wanted).cloned();
    let persistence = match (other_than(&log, "yes"), other_than(&sync, "always")) {
        (Some(_), _) => Level::Problem.of("Redis keeps no log, so its crash loses all since the last checkpoint: set `appendonly yes` and `appendfsync always`"),
        (None, Some(sync)) => Level::Warning.of(format!("Redis has `appendfsync {sync}`, so its crash can lose the last seconds: set `appendfsync always`")),
        (None, None) => Level::Fine.of("Redis syncs every write (`appendonly yes`, `appendfsync always`)"),
    };
    let eviction = match other_than(&policy, "noeviction") {
        Some(policy) => Level::Problem.of(format!("Redis has `maxmemory-policy {policy}`, which drops counts when it is full: set `maxmemory-policy noeviction`")),
        None => Level::Fine.of("Redis evicts nothing (`maxmemory-policy noeviction`)"),
    };
    vec![persistence, eviction]
}

async fn clock(backend: &Backend) -> Option<Finding> {
    let reply: Value = backend.redis.send_to_masters(&redis::cmd("TIME")).await.ok()?.into_iter().next()?;
    let (seconds, _): (i64, i64) = redis::from_redis_value(reply).ok()?;
    Some(compare_clocks(backend, "Redis", seconds))
}
