//! The uploaded parts of a file of counts. They wait in Postgres, so that any replica can receive any part.

use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::types::Json;
use uuid::Uuid;

use super::file_transaction::FileTransaction;
use crate::error::{Code, Result};
use crate::ledger::{Ledger, SiteId};

/// A part that is sent again replaces the earlier copy.
pub async fn store_part(ledger: &Ledger, site: SiteId, upload: Uuid, part: u16, content: &[u8]) -> Result<()> {
    let query = sqlx::query(
        "INSERT INTO upload_parts (site, upload, part, content) VALUES ($1, $2, $3, $4)
         ON CONFLICT (site, upload, part) DO UPDATE SET content = excluded.content",
    );
    query.bind(site).bind(upload).bind(i32::from(part)).bind(content).execute(&ledger.postgres.pool).await?;
    Ok(())
}

/// Deletes the unfinished uploads and the stored answers that are over a day old.
pub async fn drop_old_uploads(ledger: &Ledger) -> Result<()> {
    let query = sqlx::query(
        "WITH parts AS (DELETE FROM upload_parts WHERE stored_at < now() - interval '1 day')
         DELETE FROM upload_answers WHERE stored_at < now() - interval '1 day'",
    );
    query.execute(&ledger.postgres.pool).await?;
    Ok(())
}

impl FileTransaction<'_> {
    /// The stored answer, if this upload has been finished before.
    pub async fn earlier_answer<A: DeserializeOwned + Send + Unpin + 'static>(&mut self) -> Result<Option<A>> {
        let query = sqlx::query_scalar("SELECT answer FROM upload_answers WHERE site = $1 AND upload = $2");
        let answer = query.bind(self.site.id).bind(self.upload).fetch_optional(&mut *self.revision.transaction).await?;
        Ok(answer.map(|Json(answer)| answer))
    }

    pub async fn part(&mut self, part: u16) -> Result<Vec<u8>> {
        let query =
            sqlx::query_scalar("SELECT content FROM upload_parts WHERE site = $1 AND upload = $2 AND part = $3");
        let query = query.bind(self.site.id).bind(self.upload).bind(i32::from(part));
        query.fetch_optional(&mut *self.revision.transaction).await?.ok_or_else(|| {
            Code::Conflict
                .because(format!("part {part} of the upload is missing, so nothing was counted: send it again"))
        })
    }

    /// Deletes the parts, and stores the answer.
    pub(super) async fn close_upload(&mut self, answer: &(impl Serialize + Sync)) -> Result<()> {
        let query = sqlx::query(
            "WITH parts AS (DELETE FROM upload_parts WHERE site = $1 AND upload = $2)
             INSERT INTO upload_answers (site, upload, answer) VALUES ($1, $2, $3)",
        );
        query.bind(self.site.id).bind(self.upload).bind(Json(answer)).execute(&mut *self.revision.transaction).await?;
        Ok(())
    }
}
