//! Checks Redis: its rights, settings and clock, and each site's keys and caps.

use anyhow::bail;
use redis::{InfoDict, Value};

use super::{Finding, Level, compare_clocks};
use crate::articles::NEW_ARTICLES;
use crate::catalog::sites::{Settings, Site};
use crate::ledger::Series;
use crate::record::Dimension;
use crate::server::Backend;
use crate::stores::{Redis, redis_advice};
use crate::traffic::capped_list;

pub async fn examine(backend: &Backend) -> Vec<Finding> {
    if let Err(error) = backend.ledger.self_test().await {
        return vec![Level::Problem.of(format!("{error}: {}", redis_advice(&error)))];
    }
    let mut findings = vec![Level::Fine.of("Redis answers as a master, and takes a write")];
    findings.extend(settings(&backend.redis).await);
    findings.extend(clock(backend).await);
    for site in backend.catalog.sites() {
        if let Err(error) = backend.ledger.site_redis(site.id).generations().await {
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
    let capped = Dimension::ranked().filter(|dimension| dimension.is_capped());
    let mut caps = vec![(NEW_ARTICLES, max_new_articles_per_day)];
    caps.extend(capped.map(|dimension| (capped_list(dimension), max_values_per_day)));
    let series: Vec<Series> = caps.iter().map(|(list, _)| list.series).collect();
    // A site that Redis cannot serve has a finding of its own.
    let used = backend.ledger.caps_used(site.reference(), &series).await.unwrap_or_default();
    let mut findings = Vec::new();
    for ((list, cap), used) in caps.into_iter().zip(used) {
        let is_full = |(_, used): &(&str, u64)| *used >= cap.max(1).into();
        for (callers, _) in ["without", "with"].into_iter().zip(used).filter(is_full) {
            findings.push(Level::Warning.of(format!(
                "site {} has no room today for a new {} from callers {callers} a key: if they are real, raise `{}`",
                site.name, list.name, list.rule.setting
            )));
        }
    }
    findings
}

/// Checks the eviction policy. Spools bring events back after a restart or a flush, but not after Redis has evicted
/// some of its keys. The policy is read from `INFO`, since many hosts hide `CONFIG`.
pub async fn settings(store: &Redis) -> Vec<Finding> {
    let replies = store.send_to_masters(redis::cmd("INFO").arg("memory")).await.unwrap_or_default();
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
pub async fn refuse_eviction(store: &Redis) -> anyhow::Result<()> {
    match settings(store).await.into_iter().find(|finding| finding.level == Level::Problem) {
        Some(finding) => bail!(finding.message),
        None => Ok(()),
    }
}

async fn clock(backend: &Backend) -> Option<Finding> {
    let reply: Value = backend.redis.send_to_masters(&redis::cmd("TIME")).await.ok()?.into_iter().next()?;
    let (seconds, _): (i64, i64) = redis::from_redis_value(reply).ok()?;
    Some(compare_clocks(backend, "Redis", seconds))
}
