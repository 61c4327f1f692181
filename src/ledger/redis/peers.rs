//! Messages between replicas. They go through Redis, since a replica may be cut off from Postgres.

use super::{PEERS, SiteRedis};
use crate::error::Result;

const NOTICES_AT_ONCE: usize = 500;

/// What has changed, such as a site or a key, and its new state.
pub type Notice = (String, String);

impl SiteRedis<'_> {
    /// `tick` is the catalog's version number. Of two notices about one subject, the one with the later tick stays.
    pub async fn announce(self, tick: i64, notices: &[Notice]) -> Result<()> {
        for notices in notices.chunks(NOTICES_AT_ONCE) {
            self.run::<()>(&PEERS, ("announce", tick, notices)).await?;
        }
        Ok(())
    }

    pub async fn notices_after(self, tick: i64) -> Result<Vec<Notice>> {
        self.run(&PEERS, ("notices", tick)).await
    }

    pub async fn request_registration(self, replica: &str, text: &str) -> Result<()> {
        self.run(&PEERS, ("request_registration", replica, text)).await
    }

    pub async fn take_registrations(self) -> Result<Vec<String>> {
        self.run(&PEERS, "take_registrations").await
    }
}
