//! Routes for load balancers and monitors.

use std::sync::Arc;

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use futures_util::{StreamExt, stream};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::Backend;
use crate::access::Action;
use crate::error::{Error, Result};
use crate::http::{Call, Routes};
use crate::jobs;
use crate::jobs::Job;
use crate::ledger::{SITES_ASKED_AT_ONCE, SiteId};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(healthz)).routes(routes!(readyz)).routes(routes!(metrics))
}

#[derive(Serialize, ToSchema)]
struct Health {
    status: &'static str,
}

#[derive(Serialize, ToSchema)]
struct Readiness {
    /// Whether events can be taken: by the spool, or else by both stores.
    ready: bool,
    /// `up` or `down`.
    redis: &'static str,
    /// `up` or `down`.
    postgres: &'static str,
    /// `empty`, `waiting` or `full`.
    spool: &'static str,
    /// Of the events that wait for Redis.
    spool_bytes: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Error>,
}

/// Whether the process lives
#[utoipa::path(get, path = "/healthz", tag = "Operations", responses((status = 200, description = "It does", body = Health)))]
async fn healthz() -> Json<Health> {
    Json(Health { status: "ok" })
}

/// Whether events can be taken, and the state of each store
#[utoipa::path(get, path = "/readyz", tag = "Operations", responses(
    (status = 200, description = "They can", body = Readiness),
    (status = 503, description = "The spool is full, and a store is away", body = Readiness),
))]
async fn readyz(Extension(backend): Extension<Arc<Backend>>) -> Response {
    let ledger = &backend.ledger;
    let (redis, postgres) = tokio::join!(ledger.check_redis(), backend.postgres.while_up(async { Ok(()) }));
    let redis_is_up = redis.is_ok() && !ledger.is_any_site_spooling();
    let (lack_of_room, spool_bytes) = (ledger.spool.lack_of_room(), ledger.spool.waiting_bytes());
    let has_room = lack_of_room.is_none();
    let state = |up| if up { "up" } else { "down" };
    let ready = has_room || (redis_is_up && postgres.is_ok());
    let readiness = Json(Readiness {
        ready,
        redis: state(redis_is_up),
        postgres: state(postgres.is_ok()),
        spool: match spool_bytes {
            _ if !has_room => "full",
            0 => "empty",
            _ => "waiting",
        },
        spool_bytes,
        error: lack_of_room.filter(|_| !ready),
    });
    if ready {
        readiness.into_response()
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, [(header::RETRY_AFTER, "1")], readiness).into_response()
    }
}

/// Metrics for Prometheus
#[utoipa::path(get, path = "/metrics", tag = "Operations", security(("key" = ["metrics"])),
    responses((status = 200, description = "OpenMetrics text", body = String, content_type = "application/openmetrics-text")))]
async fn metrics(Extension(backend): Extension<Arc<Backend>>, call: Call) -> Result<Response> {
    call.require(Action::ReadMetrics)?;
    let (metrics, ledger) = (&backend.metrics, &backend.ledger);
    let sites: Vec<SiteId> = backend.catalog.sites().iter().map(|site| site.id).collect();
    let ages = sites.into_iter().map(|site| ledger.unsaved_seconds(site));
    let (unsaved, successes) = tokio::join!(
        stream::iter(ages).buffer_unordered(SITES_ASKED_AT_ONCE).collect::<Vec<_>>(),
        backend.postgres.while_up(jobs::last_successes(&backend.postgres)),
    );
    metrics.store_up.get_or_create(&[("store", "redis")]).set(unsaved.iter().all(Result::is_ok).into());
    metrics.store_up.get_or_create(&[("store", "postgres")]).set(successes.is_ok().into());
    metrics.oldest_unsaved_seconds.set(unsaved.into_iter().flatten().max().unwrap_or(0));
    if let Ok(successes) = successes {
        for job in Job::all() {
            let success = successes.iter().find(|(succeeded, _)| *succeeded == job);
            // A job that never succeeds must still have a series to alert on.
            let started_at = success.map_or(backend.installation.created_at, |(_, at)| *at);
            // Prometheus has its own label `job` and renames ours, so `task` repeats the name.
            let labels = [("job", job.name()), ("task", job.name())];
            metrics.job_last_success.get_or_create(&labels).set(started_at.timestamp());
        }
    }
    metrics.spool_bytes.set(ledger.spool.waiting_bytes() as i64);
    metrics.spool_used_bytes.set(ledger.spool.used_bytes() as i64);
    metrics.spool_limit_bytes.set(ledger.spool.limit as i64);
    let text = metrics.encode().map_err(Error::internal)?;
    Ok(([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text).into_response())
}
