//! The retry ids of callers with a key. They go to Postgres with their generation, and so outlive Redis.

use foldhash::HashMap;

use super::redis::{DurableId, IDS_AT_ONCE};
use super::{Generation, Ledger, RetryId, Revision, SiteId, SiteRef, Status};
use crate::error::{Code, Result};
use crate::stores::{Transaction, confirmed_time};

const ID_COLUMNS: &str = "hash, content, expires, ceil(extract(epoch FROM kept_until - now()))::bigint AS seconds";

impl Ledger {
    pub(super) async fn save_retry_ids(
        &self,
        transaction: &mut Transaction,
        site: SiteId,
        generation: &Generation,
    ) -> Result<()> {
        let mut position = 0;
        while position < generation.id_lists {
            let (ids, next) = self.site_redis(site).durable_ids(generation, position).await?;
            if next == position {
                return Err(Code::RedisUnavailable.because("Redis changed during a save: a list of ids ends early"));
            }
            insert(transaction, site, &ids).await?;
            position = next;
        }
        Ok(())
    }

    /// Copies the site's unexpired ids from Postgres into a set in Redis.
    pub(super) async fn load_retry_ids(&self, site: SiteId, set: &str) -> Result<()> {
        let page = format!(
            "SELECT {ID_COLUMNS} FROM retry_ids WHERE site = $1 AND hash > $2 AND kept_until > now()
             ORDER BY hash LIMIT {IDS_AT_ONCE}"
        );
        let mut after = Vec::new();
        loop {
            let query = sqlx::query_as(sqlx::AssertSqlSafe(page.clone())).bind(site).bind(&after);
            let ids: Vec<DurableId> = query.fetch_all(&self.postgres.pool).await?;
            let Some(last) = ids.last() else { return Ok(()) };
            self.site_redis(site).put_ids(set, &ids).await?;
            after = last.hash.to_vec();
        }
    }

    pub async fn drop_expired_retry_ids(&self) -> Result<()> {
        let mut connection = self.postgres.pool.acquire().await?;
        let now = confirmed_time(&mut connection, &self.clock).await?;
        let query = sqlx::query("DELETE FROM retry_ids WHERE expires < $1");
        query.bind(now.timestamp()).execute(&mut *connection).await?;
        Ok(())
    }
}

/// For events that a revision counts straight into Postgres.
impl Revision<'_> {
    /// Closes the site, so that no id can count elsewhere meanwhile. Its next recovery loads the ids that are added.
    pub async fn close_site(&mut self) -> Result<()> {
        let redis = self.ledger.site_redis(self.site);
        redis.close(uuid::Uuid::new_v4()).await?;
        if let Some(site) = SiteRef::current(&mut self.transaction, self.site).await? {
            self.ledger.end_lineage(&mut self.transaction, site).await?;
        }
        Ok(())
    }

    /// The status that an event with each id would get: `Counted` if the id is new. Repeats within `ids` are not
    /// noticed.
    pub async fn known_ids(&mut self, ids: &[RetryId]) -> Result<Vec<Status>> {
        let redis = self.ledger.site_redis(self.site);
        // Postgres lacks the ids that have no hash of their content.
        let mut known = match redis.lineage().await?.id_set {
            Some(set) => redis.known_ids(&set, ids).await?,
            None => Vec::new(),
        };
        let hashes: Vec<&[u8]> = ids.iter().map(|id| &id.hash[..]).collect();
        let select = format!("SELECT {ID_COLUMNS} FROM retry_ids WHERE site = $1 AND hash = ANY($2)");
        let query = sqlx::query_as::<_, DurableId>(sqlx::AssertSqlSafe(select)).bind(self.site).bind(hashes);
        for DurableId { hash, content, expires, .. } in query.fetch_all(&mut *self.transaction).await? {
            known.push(RetryId { hash, expires, content: Some(content as u64) });
        }
        let now = self.ledger.clock.seconds();
        let known: HashMap<_, _> = known.iter().filter(|id| id.expires > now).map(|id| (id.hash, id)).collect();
        Ok(ids.iter().map(|id| known.get(&id.hash).map_or(Status::Counted, |first| id.after(first))).collect())
    }

    pub async fn add_ids(&mut self, ids: &[RetryId]) -> Result<()> {
        let now = self.ledger.clock.seconds();
        let kept: Vec<DurableId> = ids.iter().filter_map(|id| DurableId::of(id, now)).collect();
        insert(&mut self.transaction, self.site, &kept).await
    }
}

/// An expired id may be used again, and the later use replaces the earlier.
async fn insert(transaction: &mut Transaction, site: SiteId, ids: &[DurableId]) -> Result<()> {
    let column = |value: fn(&DurableId) -> i64| ids.iter().map(value).collect::<Vec<_>>();
    sqlx::query(
        "INSERT INTO retry_ids
         SELECT DISTINCT ON (hash) content, expires, now() + seconds * interval '1 second', $1, hash
         FROM unnest($2::bytea[], $3::bigint[], $4::bigint[], $5::bigint[]) ids (hash, content, expires, seconds)
         ORDER BY hash, expires DESC
         ON CONFLICT (site, hash)
         DO UPDATE SET content = excluded.content, expires = excluded.expires, kept_until = excluded.kept_until",
    )
    .bind(site)
    .bind(ids.iter().map(|id| &id.hash[..]).collect::<Vec<_>>())
    .bind(column(|id| id.content))
    .bind(column(|id| id.expires))
    .bind(column(|id| id.seconds))
    .execute(&mut **transaction)
    .await?;
    Ok(())
}
