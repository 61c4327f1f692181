//! What replicas tell each other through Redis, since any of them may be cut off from Postgres.

use super::{PEERS, SiteRedis};
use crate::error::Result;

const NOTICES_AT_ONCE: usize = 500;

/// A subject, and the newest that is known of it.
pub type Notice = (String, String);

impl SiteRedis<'_> {
    /// Of two notices about one subject, the one with the later tick stays.
    pub async fn announce(self, tick: i64, notices: &[Notice]) -> Result<()> {
        for notices in notices.chunks(NOTICES_AT_ONCE) {
            self.run::<()>(&PEERS, ("announce", tick, notices)).await?;
        }
        Ok(())
    }

    pub async fn notices_after(self, tick: i64) -> Result<Vec<Notice>> {
        self.run(&PEERS, ("notices", tick)).await
    }

    pub async fn introduce(self, replica: &str, text: &str) -> Result<()> {
        self.run(&PEERS, ("introduce", replica, text)).await
    }

    pub async fn take_introductions(self) -> Result<Vec<String>> {
        self.run(&PEERS, "take_introductions").await
    }
}
