//! Checks Postgres: its clock, durability, grants and failed jobs.

use chrono::{DateTime, Utc};

use super::{Finding, Level, compare_clocks};
use crate::error::Result;
use crate::server::Backend;
use crate::stores::public_grants;

pub async fn examine(backend: &Backend) -> Result<Vec<Finding>> {
    let pool = &backend.postgres.pool;
    let (version, durable, now): (String, bool, DateTime<Utc>) = sqlx::query_as(
        "SELECT current_setting('server_version'),
                current_setting('fsync') = 'on', now()",
    )
    .fetch_one(pool)
    .await?;
    let mut findings = vec![
        Level::Fine.of(format!("Postgres {version} answers, and is migrated")),
        compare_clocks(backend, "Postgres", now.timestamp()),
    ];
    if !durable {
        findings.push(
            Level::Warning
                .of("Postgres does not sync its commits, so its crash can lose saved counts: set `fsync` to on"),
        );
    }
    findings.extend(grants(backend).await?);
    let failed: Vec<(String, String)> = sqlx::query_as(
        "SELECT job, remark FROM (SELECT DISTINCT ON (job) * FROM job_runs WHERE status <> 'running'
                                  ORDER BY job, id DESC) last WHERE status = 'failed'",
    )
    .fetch_all(pool)
    .await?;
    findings.extend(failed.into_iter().map(|(job, remark)| {
        Level::Warning.of(format!(
            "the last {job} failed ({remark}): a job that is due is tried every minute, and POST /admin/jobs/{job}/run runs it now"
        ))
    }));
    Ok(findings)
}

/// Opening the stores has revoked what hitmeter can revoke, so what is left needs an administrator.
async fn grants(backend: &Backend) -> Result<Vec<Finding>> {
    let grants = public_grants(&mut *backend.postgres.pool.acquire().await?).await?;
    let mut findings = Vec::new();
    for grant in grants {
        let (role, relations) = (grant.role, grant.relations);
        findings.push(Level::Problem.of(format!(
            "the role {role} can read or change hitmeter's data: as the tables' owner, run \
             `REVOKE ALL ON {relations} FROM {role}`, and revoke any role through which it has these rights"
        )));
    }
    if findings.is_empty() {
        findings.push(Level::Fine.of("hitmeter's tables are closed to the roles public, anon and authenticated"));
    }
    Ok(findings)
}
