//! When keys were last used. A use is noted in memory, so that no request waits for Postgres.

use foldhash::HashMap;
use parking_lot::Mutex;

use super::Key;
use crate::catalog::Core;
use crate::error::Result;

/// A busy key is written to Postgres this often.
const SAVE_EVERY_SECONDS: u64 = 60;

/// The last use of each key on this replica, by the key's id.
#[derive(Default)]
pub struct Uses(Mutex<HashMap<String, Use>>);

/// Times in Unix seconds.
struct Use {
    last: i64,
    /// The last use that this replica has saved to Postgres, or 0.
    saved: i64,
}

impl Core {
    pub fn note_use(&self, key: &Key) {
        let (now, mut uses) = (self.clock.seconds(), self.catalog.uses.0.lock());
        match uses.get_mut(&key.id) {
            Some(known) => known.last = now,
            None => _ = uses.insert(key.id.clone(), Use { last: now, saved: 0 }),
        }
    }

    /// Saves a key's first use at once, and later uses once a minute.
    pub async fn save_due_key_uses(&self) -> Result<()> {
        self.save_key_uses_if(|known| self.clock.seconds().abs_diff(known.saved) >= SAVE_EVERY_SECONDS).await
    }

    pub async fn save_key_uses(&self) -> Result<()> {
        self.save_key_uses_if(|_| true).await
    }

    async fn save_key_uses_if(&self, is_due: impl Fn(&Use) -> bool) -> Result<()> {
        let (mut ids, mut times) = (Vec::new(), Vec::new());
        for (id, known) in self.catalog.uses.0.lock().iter() {
            if known.last != known.saved && is_due(known) {
                ids.push(id.clone());
                times.push(known.last);
            }
        }
        if ids.is_empty() {
            return Ok(());
        }
        // The order keeps replicas from a deadlock, and the lock keeps a key from being revoked meanwhile.
        let query = sqlx::query(
            "INSERT INTO key_details AS d (key, last_used_at)
             SELECT id, to_timestamp(time) FROM unnest($1::text[], $2::bigint[]) uses (id, time) JOIN keys USING (id)
             ORDER BY id FOR KEY SHARE OF keys
             ON CONFLICT (key) DO UPDATE SET last_used_at = greatest(d.last_used_at, excluded.last_used_at)",
        );
        let postgres = &self.catalog.postgres;
        postgres.check()?;
        postgres.while_up(async { Ok(query.bind(&ids).bind(&times).execute(&postgres.pool).await?) }).await?;
        let mut uses = self.catalog.uses.0.lock();
        for (id, time) in ids.into_iter().zip(times) {
            uses.entry(id).and_modify(|known| known.saved = time);
        }
        Ok(())
    }
}
