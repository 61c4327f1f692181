//! Purges, erasures and restores among the faults.
//!
//! Each takes what was answered before it began and keeps what is sent after it ends. The events in between
//! get a cohort of their own, so that the others are judged exactly.

use reqwest::Method;

use super::{SOME_EVENTS, Strike};
use crate::faults::rig::{ACTION, Account, Kind, Replica, SITES};
use crate::harness::retrying;

/// Parcels that are sent again after they were removed with their ids.
const SENT_ANEW: usize = 3;

#[derive(PartialEq)]
enum Ids {
    Kept,
    Forgotten,
}

impl Strike<'_> {
    pub async fn purge_days(&self) {
        let site = fastrand::choice(SITES).unwrap();
        let path = format!("/admin/sites/{site}/data?{}", self.rig.ledger.years());
        self.remove(|account| account.site == site, Ids::Kept, self.delete(&path)).await;
    }

    pub async fn purge_site(&self) {
        let site = fastrand::choice(SITES).unwrap();
        let path = format!("/admin/sites/{site}/data");
        self.remove(|account| account.site == site, Ids::Forgotten, self.delete(&path)).await;
    }

    pub async fn erase_counts(&self) {
        let site = fastrand::choice(SITES).unwrap();
        let path = format!("/admin/counters/usage/data?site={site}&label.action={ACTION}");
        self.remove(|account| account.site == site && account.kind == Kind::Count, Ids::Kept, self.delete(&path)).await;
    }

    pub async fn restore(&self) {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("backup").display().to_string();
        self.next_cohort(true).await;
        // A backup cannot know of what a replica queued while it could reach neither store.
        self.rig.replayed().await;
        retrying(async || self.any_replica().try_command(&["backup", &file]).await).await;
        let after_backup = self.next_cohort(false).await;
        self.stage.load.advance(2 * SOME_EVENTS).await;

        let restore = async {
            let run = retrying(async || self.any_replica().try_command(&["restore", &file, "--replace"]).await);
            tokio::join!(run, self.overlap());
        };
        self.remove(|account| account.cohort >= after_backup, Ids::Forgotten, restore).await;
    }

    async fn remove(&self, accounts: impl Fn(Account) -> bool, ids: Ids, removal: impl Future<Output = ()>) {
        let (ledger, load) = (&self.rig.ledger, &self.stage.load);
        let mut orders = load.pause().await;
        let during = ledger.open_cohort(false);
        orders.cohort = during;
        ledger.note_doubt(&accounts);
        let forgotten = load.withdraw(|account| ids == Ids::Forgotten && accounts(account));
        drop(orders);

        removal.await;

        ledger.note_removed(|account| account.cohort < during && accounts(account));
        self.next_cohort(false).await;
        for parcel in forgotten.into_iter().rev().take(SENT_ANEW) {
            load.send_anew(parcel).await;
        }
    }

    /// Begins a cohort once all of the earlier ones are acknowledged.
    async fn next_cohort(&self, in_doubt: bool) -> u32 {
        let mut orders = self.stage.load.pause().await;
        orders.cohort = self.rig.ledger.open_cohort(in_doubt);
        orders.cohort
    }

    /// Repeats it until one replica has done it. One whose clock is wrong may answer 409, and an erasure that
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
