use anyhow::bail;
use redis::{InfoDict, Value};

use super::{Finding, Level, compare_clocks};
use crate::catalog::sites::{Settings, Site};
use crate::ledger::FullCap;
use crate::server::Backend;
use crate::stores::redis_cure;

pub async fn examine(backend: &Backend) -> Vec<Finding> {
    if let Err(error) = backend.ledger.rehearse().await {
        return vec![Level::Problem.of(format!("{error}: {}", redis_cure(&error)))];
    }
    let mut findings = vec![Level::Fine.of("Redis answers as a master, and takes a write")];
    findings.extend(settings(backend).await);
    findings.extend(clock(backend).await);
    for site in backend.catalog.sites() {
        if let Err(error) = backend.ledger.check_site(site.id).await {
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
    let caps = backend.ledger.full_caps(site.reference(), max_values_per_day, max_new_articles_per_day).await;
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

/// Spools bring back all that Redis loses at once, but not a key that goes by itself. `INFO` is asked, since many
/// hosts hide `CONFIG`.
pub async fn settings(backend: &Backend) -> Vec<Finding> {
    let replies = backend.redis.send_to_masters(redis::cmd("INFO").arg("memory")).await.unwrap_or_default();
    let masters = replies.into_iter().filter_map(|reply| redis::from_redis_value::<InfoDict>(reply).ok());
    let finding = |master: InfoDict| {
        let policy: String = master.get("maxmemory_policy")?;
        Some(match policy.as_str() {
            "noeviction" => Level::Fine.of("Redis evicts nothing (`maxmemory-policy noeviction`)"),
            _ => {
                let level = if master.get("maxmemory") == Some(0_u64) { Level::Warning } else { Level::Problem };
                level.of(format!(
                    "Redis has `maxmemory-policy {policy}`, which drops counts when it is full: set `maxmemory-policy noeviction`"
                ))
            }
        })
    };
    let worst = masters.filter_map(finding).reduce(|a, b| if b.level > a.level { b } else { a });
    let unknown = || Level::Warning.of("Redis does not show its settings: make sure of `maxmemory-policy noeviction`");
    vec![worst.unwrap_or_else(unknown)]
}

/// Fails on a Redis that is set up to drop keys.
pub async fn refuse_eviction(backend: &Backend) -> anyhow::Result<()> {
    match settings(backend).await.into_iter().find(|finding| finding.level == Level::Problem) {
        Some(finding) => bail!(finding.message),
        None => Ok(()),
    }
}

async fn clock(backend: &Backend) -> Option<Finding> {
    let reply: Value = backend.redis.send_to_masters(&redis::cmd("TIME")).await.ok()?.into_iter().next()?;
    let (seconds, _): (i64, i64) = redis::from_redis_value(reply).ok()?;
    Some(compare_clocks(backend, "Redis", seconds))
}
