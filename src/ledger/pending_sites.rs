//! A queue of sites that wait for some work. A site is in the queue at most once.

use std::collections::VecDeque;

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::SiteId;

#[derive(Default)]
pub struct PendingSites {
    sites: Mutex<VecDeque<SiteId>>,
    added: Notify,
}

impl PendingSites {
    pub fn add(&self, site: SiteId) {
        let mut sites = self.sites.lock();
        if !sites.contains(&site) {
            sites.push_back(site);
            self.added.notify_one();
        }
    }

    pub async fn next(&self) -> SiteId {
        loop {
            if let Some(site) = self.sites.lock().pop_front() {
                return site;
            }
            self.added.notified().await;
        }
    }
}
