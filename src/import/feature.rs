//! Deletes the record of imported rows when their days or their site are purged, so that they can be imported again.

use async_trait::async_trait;

use crate::error::Result;
use crate::ledger::{Feature, Ledger, Series, SiteRef};
use crate::stores::Transaction;
use crate::time::Range;

pub struct ImportFeature;

#[async_trait]
impl Feature for ImportFeature {
    fn tables(&self) -> &'static [&'static str] {
        &["imports", "imported_rows"]
    }

    async fn purge_days(
        &self,
        _: &Ledger,
        transaction: &mut Transaction,
        site: SiteRef,
        days: Range,
        _: &[Series],
    ) -> Result<()> {
        // Only hours that lie wholly inside the purged days are deleted. An hour that was aligned to UTC can reach into
        // a day that is kept, and that day's rows must not count again.
        let query = sqlx::query("DELETE FROM imported_rows WHERE site = $1 AND hour >= $2 AND hour + 3600 <= $3");
        query.bind(site.id).bind(days.from).bind(days.to).execute(&mut **transaction).await?;
        Ok(())
    }
}
