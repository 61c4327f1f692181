//! How counters join the ledger.

use async_trait::async_trait;

use super::CountersFeature;
use super::windows::{is_deleted, leave_out_erased};
use crate::error::{Code, Result};
use crate::ledger::{Entry, Feature, Ledger, Series, SiteId, SiteRef, Tally, purge_tallies, tallies};
use crate::series;
use crate::stores::Transaction;
use crate::time::{Range, date_of};

#[async_trait]
impl Feature for CountersFeature {
    fn owns(&self, series: Series) -> bool {
        series::is_counter(series)
    }

    fn tables(&self) -> &'static [&'static str] {
        &["erasures", "upload_parts", "upload_answers"]
    }

    async fn before_replay(&self, transaction: &mut Transaction, site: SiteId, entries: &mut [Entry]) -> Result<()> {
        leave_out_erased(transaction, site, &self.label_key, entries).await
    }

    async fn before_merge(
        &self,
        _: &Ledger,
        transaction: &mut Transaction,
        site: SiteRef,
        series: Series,
        tallies: &mut Vec<Tally>,
    ) -> Result<()> {
        if is_deleted(transaction, site.id, series).await? {
            tallies.clear();
        }
        Ok(())
    }

    async fn purge_days(
        &self,
        _: &Ledger,
        transaction: &mut Transaction,
        site: SiteRef,
        days: Range,
        saved: &[Series],
    ) -> Result<()> {
        for series in saved {
            refuse_to_split(transaction, site, *series, days).await?;
        }
        purge_tallies(transaction, site, days, saved).await
    }

    /// A backup may still bring the site back, and its erasures must then hold.
    async fn before_retirement(&self, transaction: &mut Transaction, site: SiteId) -> Result<()> {
        let keep = sqlx::query(
            "INSERT INTO past_erasures SELECT name, series, erased_at, labels FROM erasures JOIN sites ON sites.id = site
             WHERE site = $1",
        );
        keep.bind(site).execute(&mut **transaction).await?;
        Ok(())
    }
}

/// Refuses a purge that would split a rolled-up window, whose days can no longer be told apart.
async fn refuse_to_split(transaction: &mut Transaction, site: SiteRef, series: Series, days: Range) -> Result<()> {
    for edge in [days.from, days.to] {
        let window = Range::around(edge, series.step, site.zone);
        let starts = window.stored_starts(series.step, site.zone);
        if window.from != edge && tallies::first_bucket(transaction, site.id, series, starts).await?.is_some() {
            return Err(Code::ResolutionUnavailable.because(format!(
                "a counter holds the {0} that starts on {1} as one figure: purge that whole {0}, or none of it",
                series.step.name(),
                date_of(window.from, site.zone)
            )));
        }
    }
    Ok(())
}
