//! Purges, erasures and restores among the faults.
//!
//! A removal takes the events that were answered before it began, and keeps those sent after it ended. Events in
//! between get a cohort of their own, so that all other cohorts can be checked exactly.

use reqwest::Method;

use super::{Injection, SOME_EVENTS};
use crate::faults::rig::{ACTION, Kind, Replica, SITES, Series};
use crate::harness::retrying;

/// How many payloads are sent again after a removal has deleted their ids.
const SENT_ANEW: usize = 3;

#[derive(PartialEq)]
enum Ids {
    Kept,
    Forgotten,
}

impl Injection<'_> {
    pub async fn purge_days(&self) {
        let site = fastrand::choice(SITES).unwrap();
        let path = format!("/admin/sites/{site}/data?{}", self.rig.oracle.years());
        self.remove(|series| series.site == site, Ids::Kept, self.delete(&path)).await;
    }

    pub async fn purge_site(&self) {
        let site = fastrand::choice(SITES).unwrap();
        let path = format!("/admin/sites/{site}/data");
        self.remove(|series| series.site == site, Ids::Forgotten, self.delete(&path)).await;
    }

    pub async fn erase_counts(&self) {
        let site = fastrand::choice(SITES).unwrap();
        let path = format!("/admin/counters/usage/data?site={site}&label.action={ACTION}");
        self.remove(|series| series.site == site && series.kind == Kind::Count, Ids::Kept, self.delete(&path)).await;
    }

    pub async fn restore(&self) {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("backup").display().to_string();
        self.next_cohort(true).await;
        // A backup cannot know of what a replica queued while it could reach neither store.
        self.rig.replayed().await;
        retrying(async || self.any_replica().try_command(&["backup", &file]).await).await;
        let after_backup = self.next_cohort(false).await;
        self.testbed.load.advance(2 * SOME_EVENTS).await;

        let restore = async {
            let run = retrying(async || self.any_replica().try_command(&["restore", &file, "--replace"]).await);
            tokio::join!(run, self.overlap());
        };
        self.remove(|series| series.cohort >= after_backup, Ids::Forgotten, restore).await;
    }

    async fn remove(&self, is_removed: impl Fn(Series) -> bool, ids: Ids, removal: impl Future<Output = ()>) {
        let (oracle, load) = (&self.rig.oracle, &self.testbed.load);
        let mut routing = load.pause().await;
        let during = oracle.open_cohort(false);
        routing.cohort = during;
        oracle.note_removal_begins(&is_removed);
        let forgotten = load.withdraw(|series| ids == Ids::Forgotten && is_removed(series));
        drop(routing);

        removal.await;

        oracle.note_removed(|series| series.cohort < during && is_removed(series));
        self.next_cohort(false).await;
        for payload in forgotten.into_iter().rev().take(SENT_ANEW) {
            load.send_anew(payload).await;
        }
    }

    /// Begins a cohort once all of the earlier ones are acknowledged.
    async fn next_cohort(&self, in_doubt: bool) -> u32 {
        let mut routing = self.testbed.load.pause().await;
        routing.cohort = self.rig.oracle.open_cohort(in_doubt);
        routing.cohort
    }

    /// Retries until the deletion succeeds. A replica with a wrong clock may answer 409, and an erasure that
    /// finds nothing left answers 404.
    async fn delete(&self, path: &str) {
        retrying(async || {
            let answer = self.any_replica().api.request(Method::DELETE, path, String::new()).await;
            match answer.status {
                Some(200..300) => Ok(()),
                Some(404) if path.contains("label.") => Ok(()),
                None | Some(409 | 503) => Err(format!("{path}: {answer:?}")),
                _ => panic!("{path}: {answer:?}"),
            }
        })
        .await;
    }

    fn any_replica(&self) -> &Replica {
        fastrand::choice(&self.rig.replicas).unwrap()
    }
}
