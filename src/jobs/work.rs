//! What each job does.

use super::{Job, log};
use crate::app::Core;
use crate::error::{Error, Result};
use crate::sites::{self, Site};
use crate::tally::Series;
use crate::time::Step;
use crate::{articles, counters};

/// Detail is given up this long after reads stop asking for it, in case replicas' clocks differ.
const ARCHIVE_LAG_SECONDS: i64 = 600;

#[derive(Default)]
struct Done {
    saved: usize,
    folded: usize,
    archived: u64,
}

/// Gives the run's remark. One site's failure does not keep the others from their turn.
pub async fn work(core: &Core, job: Job) -> Result<String> {
    core.catalog.refresh().await?;
    let (mut done, mut failures) = (Done::default(), Vec::new());
    for site in core.catalog.sites() {
        failures.extend(work_on(core, job, &site, &mut done).await.err().map(|error| (site.name.clone(), error)));
    }
    if let Some((site, error)) = failures.first() {
        let others = if failures.len() > 1 { format!(" and {} more", failures.len() - 1) } else { String::new() };
        return Err(Error { message: format!("site {site}{others}: {error}"), ..error.clone() });
    }
    sites::sweep_retired(core).await?;
    let saved = format!("saved {} tallies", done.saved);
    Ok(match job {
        Job::Checkpoint | Job::Persist => saved,
        Job::Reconcile => format!("{saved}; folded {} articles", done.folded),
        Job::Archive => {
            let runs = log::drop_old(&core.engine.postgres, core.clock.now()).await?;
            format!("{saved}; rolled up or dropped {} tallies; dropped {runs} job runs", done.archived)
        }
    })
}

async fn work_on(core: &Core, job: Job, site: &Site, done: &mut Done) -> Result<()> {
    done.saved += core.engine.save(site.reference()).await?;
    match job {
        Job::Checkpoint | Job::Persist => {}
        Job::Reconcile => done.folded += articles::reconcile(core, site).await?,
        Job::Archive => {
            let now = core.clock.seconds() - ARCHIVE_LAG_SECONDS;
            for counter in &site.counters {
                done.archived += counters::archive(core, site, counter, now).await?;
            }
            let horizon = core.installation.minute_retention.horizon(Step::Minute, site.zone(), now);
            done.archived += core.engine.drop_before(site.id, Series::MINUTES, horizon).await?;
        }
    }
    Ok(())
}
