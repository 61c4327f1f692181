//! What each job does.

use crate::catalog::sites::{self, Site};
use crate::engine::Series;
use crate::error::{Code, Error, Result};
use crate::jobs::{Job, log};
use crate::server::Core;
use crate::server::stored_names::update_stored_names;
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

/// Gives the run's remark. No failure keeps another site or step from its turn.
pub async fn work(core: &Core, job: Job) -> Result<String> {
    core.catalog.refresh().await?;
    let (mut done, mut failures) = (Done::default(), Vec::new());
    for site in core.catalog.sites() {
        if let Err(error) = work_on_or_mend(core, job, &site, &mut done).await {
            failures.push(Error { message: format!("site {}: {error}", site.name), ..error });
        }
    }
    failures.extend(sites::sweep_retired(core).await.err());
    if job == Job::Archive {
        failures.extend(drop_old_runs(core, &mut done).await.err());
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
async fn work_on_or_mend(core: &Core, job: Job, site: &Site, done: &mut Done) -> Result<()> {
    let error = match work_on(core, job, site, done).await {
        Err(error) if error.code == Code::Internal => error,
        outcome => return outcome,
    };
    let mended = core.engine.mend_sketches(site.reference()).await?;
    if mended == 0 {
        return Err(error);
    }
    tracing::error!(site = site.name, mended, "replaced corrupt sketches");
    work_on(core, job, site, done).await?;
    Err(Code::Internal.because(format!(
        "{mended} corrupt sketches were made again from finer ones, or else emptied: counts are whole, but uniques may be too low"
    )))
}

async fn work_on(core: &Core, job: Job, site: &Site, done: &mut Done) -> Result<()> {
    done.saved += core.engine.save(site.id).await?;
    match job {
        Job::Checkpoint | Job::Persist => {}
        Job::Reconcile => {
            // A replica of release 0.1.0 may have stored more since this one started.
            update_stored_names(core, site).await?;
            done.folded += crate::engine::reconcile(core, site).await?;
        }
        Job::Archive => {
            let now = confirmed_time(&mut *core.engine.postgres.pool.acquire().await?, &core.clock).await?;
            let now = now.timestamp() - ARCHIVE_LAG_SECONDS;
            for counter in &site.counters {
                done.archived += crate::engine::archive(core, site, counter, now).await?;
            }
            let horizon = core.installation.minute_retention.horizon(Step::Minute, site.zone(), now);
            done.archived += core.engine.drop_before(site.id, Series::MINUTES, horizon).await?;
        }
    }
    Ok(())
}

async fn drop_old_runs(core: &Core, done: &mut Done) -> Result<()> {
    let postgres = &core.engine.postgres;
    let now = confirmed_time(&mut *postgres.pool.acquire().await?, &core.clock).await?;
    done.dropped_runs = log::drop_old(postgres, now).await?;
    Ok(())
}
