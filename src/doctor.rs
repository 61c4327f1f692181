//! Checks of what the promises rest on. Each finding says what to change.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use redis::Value;

use crate::app::Core;
use crate::error::Result;

const CLOCK_TOLERANCE_SECONDS: i64 = 5;
const LOW_DISK_BYTES: u64 = 1 << 30;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Level {
    Fine,
    Warning,
    Problem,
}

pub struct Finding {
    pub level: Level,
    pub message: String,
}

impl Finding {
    pub fn is_fine(&self) -> bool {
        self.level == Level::Fine
    }
}

impl Level {
    fn of(self, message: impl Into<String>) -> Finding {
        Finding { level: self, message: message.into() }
    }
}

pub async fn examine(core: &Core) -> Vec<Finding> {
    let mut findings =
        postgres(core).await.unwrap_or_else(|error| vec![Level::Problem.of(format!("{error}: check DATABASE_URL"))]);
    match core.check_redis().await {
        Ok(()) => {
            findings.push(Level::Fine.of("Redis answers, as a master"));
            findings.extend(redis_settings(core).await);
            findings.extend(redis_clock(core).await);
        }
        Err(error) => findings.push(Level::Problem.of(format!("{error}: start it, or correct REDIS_URL"))),
    }
    findings.extend(spool(core).unwrap_or_else(|error| {
        let folder = core.engine.spool.folder.display();
        vec![Level::Problem.of(format!(
            "the spool folder {folder} cannot be used ({error}): set HITMETER_DATA_DIR to a writable folder"
        ))]
    }));
    findings
}

pub async fn redis_settings(core: &Core) -> Vec<Finding> {
    let setting = async |name: &str| {
        let reply = core.engine.redis.send_to_masters(redis::cmd("CONFIG").arg("GET").arg(name)).await.ok()?;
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

async fn redis_clock(core: &Core) -> Option<Finding> {
    let reply: Value = core.engine.redis.send_to_masters(&redis::cmd("TIME")).await.ok()?.into_iter().next()?;
    let (seconds, _): (i64, i64) = redis::from_redis_value(reply).ok()?;
    Some(compare_clocks(core, "Redis", seconds))
}

async fn postgres(core: &Core) -> Result<Vec<Finding>> {
    let pool = &core.engine.postgres.pool;
    let (version, durable, now): (String, bool, DateTime<Utc>) = sqlx::query_as(
        "SELECT current_setting('server_version'),
                current_setting('fsync') = 'on' AND current_setting('synchronous_commit') <> 'off', now()",
    )
    .fetch_one(pool)
    .await?;
    let mut findings = vec![
        Level::Fine.of(format!("Postgres {version} answers, and is migrated")),
        compare_clocks(core, "Postgres", now.timestamp()),
    ];
    if !durable {
        findings.push(Level::Warning.of("Postgres does not sync its commits, so its crash can lose saved counts: set `fsync` and `synchronous_commit` to on"));
    }
    let failed: Vec<(String, String)> = sqlx::query_as(
        "SELECT job, remark FROM (SELECT DISTINCT ON (job) * FROM job_runs WHERE status <> 'running'
                                  ORDER BY job, started_at DESC, id DESC) last WHERE status = 'failed'",
    )
    .fetch_all(pool)
    .await?;
    findings.extend(failed.into_iter().map(|(job, remark)| {
        Level::Warning.of(format!("the last {job} failed ({remark}): it is tried again within a minute"))
    }));
    Ok(findings)
}

fn compare_clocks(core: &Core, store: &str, theirs: i64) -> Finding {
    match (core.clock.seconds() - theirs).abs() {
        ..=CLOCK_TOLERANCE_SECONDS => Level::Fine.of(format!("the clock agrees with that of {store}")),
        apart => Level::Problem.of(format!("the clock is {apart} s from that of {store}: run NTP on both machines")),
    }
}

fn spool(core: &Core) -> std::io::Result<Vec<Finding>> {
    let spool = &core.engine.spool;
    spool.prepare()?;
    let folder = spool.folder.display();
    let mut findings = vec![match spool.bytes() {
        0 => Level::Fine.of(format!("the spool {folder} is writable and empty")),
        bytes => Level::Warning.of(format!(
            "the spool {folder} holds {bytes} bytes: a server on this data folder replays them once both stores answer"
        )),
    }];
    if let free @ ..LOW_DISK_BYTES = spool.free_disk()? {
        findings.push(
            Level::Warning
                .of(format!("the spool's disk has only {} MiB free: make room, or move HITMETER_DATA_DIR", free >> 20)),
        );
    }
    findings.extend(spool.strays()?.iter().map(|path| {
        Level::Warning
            .of(format!("{} is damaged or from another database, and will not be replayed: remove it", path.display()))
    }));
    Ok(findings)
}
