//! What each job does.

use std::sync::Arc;

use futures_util::FutureExt;

use crate::catalog::sites::{self, Site};
use crate::engine::Series;
use crate::error::{Code, Error, Result};
use crate::jobs::{Job, Runner, log};
use crate::server::Backend;
use crate::stores::confirmed_time;
use crate::time::Step;

/// Detail is given up this long after reads stop asking for it, in case replicas' clocks differ.
const ARCHIVE_LAG_SECONDS: i64 = 600;

#[derive(Default)]
struct Done {
    saved: usize,
    folded: usize,
    archived: u64,
    dropped_runs: u64,
}

pub fn runner(backend: &Arc<Backend>, checkpoint_seconds: u32) -> Runner {
    let own_backend = backend.clone();
    let work = move |job| {
        let backend = own_backend.clone();
        async move { work(&backend, job).await }.boxed()
    };
    Runner::new(backend.core.clone(), backend.postgres.clone(), checkpoint_seconds, Box::new(work))
}

/// Gives the run's remark. No failure keeps another site or step from its turn.
async fn work(backend: &Backend, job: Job) -> Result<String> {
    backend.catalog.refresh().await?;
    let (mut done, mut failures) = (Done::default(), Vec::new());
    for site in backend.catalog.sites() {
        if let Err(error) = work_on_or_mend(backend, job, &site, &mut done).await {
            failures.push(Error { message: format!("site {}: {error}", site.name), ..error });
        }
    }
    failures.extend(sites::sweep_retired(backend).await.err());
    if job == Job::Archive {
        failures.extend(drop_old_runs(backend, &mut done).await.err());
    }
    if let Some(first) = failures.first() {
        let others = if failures.len() > 1 { format!(" (and {} more)", failures.len() - 1) } else { String::new() };
        return Err(Error { message: format!("{first}{others}"), ..first.clone() });
    }
    let Done { saved, folded, archived, dropped_runs } = done;
    Ok(match job {
        Job::Checkpoint | Job::Persist => format!("saved {saved} tallies"),
        Job::Reconcile => format!("saved {saved} tallies; folded {folded} articles"),
        Job::Archive => {
            format!("saved {saved} tallies; rolled up or dropped {archived} tallies; dropped {dropped_runs} job runs")
        }
    })
}

/// A run that had to mend sketches does its work and fails all the same, so that somebody hears of it.
async fn work_on_or_mend(backend: &Backend, job: Job, site: &Site, done: &mut Done) -> Result<()> {
    let error = match work_on(backend, job, site, done).await {
        Err(error) if error.code == Code::Internal => error,
        outcome => return outcome,
    };
    let mended = backend.engine.mend_sketches(site.reference()).await?;
    if mended == 0 {
        return Err(error);
    }
    tracing::error!(site = site.name, mended, "replaced corrupt sketches");
    work_on(backend, job, site, done).await?;
    Err(Code::Internal.because(format!(
        "{mended} corrupt sketches were made again from finer ones, or else emptied: counts are whole, but uniques may be too low"
    )))
}

async fn work_on(backend: &Backend, job: Job, site: &Site, done: &mut Done) -> Result<()> {
    done.saved += backend.engine.save(site.id).await?;
    match job {
        Job::Checkpoint | Job::Persist => {}
        Job::Reconcile => {
            // A replica of release 0.1.0 may have stored more since this one started.
            backend.engine.update_stored_names(site.id).await?;
            done.folded += backend.engine.reconcile(site.reference()).await?;
        }
        Job::Archive => {
            let now = confirmed_time(&mut *backend.postgres.pool.acquire().await?, &backend.clock).await?;
            let now = now.timestamp() - ARCHIVE_LAG_SECONDS;
            for counter in &site.counters {
                done.archived +=
                    backend.engine.archive(site.reference(), counter.series(), &counter.ladder, now).await?;
            }
            let horizon = backend.installation.minute_retention.horizon(Step::Minute, site.zone(), now);
            done.archived += backend.engine.drop_before(site.id, Series::MINUTES, horizon).await?;
        }
    }
    Ok(())
}

async fn drop_old_runs(backend: &Backend, done: &mut Done) -> Result<()> {
    let postgres = &backend.postgres;
    let now = confirmed_time(&mut *postgres.pool.acquire().await?, &backend.clock).await?;
    done.dropped_runs = log::drop_old(postgres, now).await?;
    Ok(())
}
