use chrono::{DateTime, Utc};

use super::{Finding, Level, compare_clocks};
use crate::app::Core;
use crate::error::Result;

pub async fn examine(core: &Core) -> Result<Vec<Finding>> {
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
