//! Connects traffic to the ledger: the caps of top lists, saves and purges.

use async_trait::async_trait;

use super::top_lists::TopListSink;
use super::{TrafficFeature, points};
use crate::error::{Code, Result};
use crate::ledger::{
    CapRule, CappedList, Event, Feature, Generation, JournalSink, Ledger, Series, SiteId, SiteRedis, SiteRef, Tally,
    purge_tallies, tallies,
};
use crate::record::{Dimension, Record};
use crate::series;
use crate::stores::{Transaction, confirmed_time};
use crate::time::{Range, Step};

/// How long a minute's sketch of visitors is kept.
const RECENT_RETENTION_SECONDS: i64 = 900;
const OWN_SERIES: [Series; 5] = [series::TRAFFIC, series::MINUTES, series::RECENT, series::IMPORTED, series::LOGGED];

/// The daily cap of a top list whose values callers choose.
pub fn capped_list(dimension: Dimension) -> CappedList {
    let rule = &CapRule { setting: "max_values_per_day", shares: 50, least_share: 20, bytes_per_slot: Some(128) };
    CappedList { series: series::top_list(dimension), name: dimension.name(), rule }
}

#[async_trait]
impl Feature for TrafficFeature {
    fn owns(&self, series: Series) -> bool {
        OWN_SERIES.iter().any(|own| own.id == series.id) || series::dimension_of(series).is_some()
    }

    fn tables(&self) -> &'static [&'static str] {
        &["points"]
    }

    fn for_each_capped_key(&self, event: &Event, visit: &mut dyn FnMut(CappedList, &str)) {
        for value in event.record.iter().flat_map(Record::capped_values) {
            visit(capped_list(value.dimension), &value.text);
        }
    }

    /// A refused value counts as `(other)`.
    fn refuse_keys(&self, event: &mut Event, is_refused: &dyn Fn(Series, &str) -> bool) {
        let Some(record) = &mut event.record else { return };
        let is_page_view = record.is_page_view();
        for value in &mut record.values {
            value.is_other |=
                value.counts_toward_cap(is_page_view) && is_refused(series::top_list(value.dimension), &value.text);
        }
    }

    fn journal_sink(&self, site: SiteRef) -> Option<Box<dyn JournalSink>> {
        Some(Box::new(TopListSink::new(site)))
    }

    async fn finish_save(&self, ledger: &Ledger, transaction: &mut Transaction, site: SiteRef) -> Result<()> {
        points::refresh(transaction, site).await?;
        let now = match confirmed_time(transaction, &ledger.clock).await {
            // A wrong clock must not stop a save. A later save will delete the old visitors.
            Err(error) if error.code == Code::Conflict => return Ok(()),
            now => now?.timestamp(),
        };
        tallies::delete(transaction, site.id, series::RECENT, Range { from: 0, to: now - RECENT_RETENTION_SECONDS })
            .await
            .map(drop)
    }

    fn after_save(&self, site: SiteId) {
        self.aggregates.forget(site);
    }

    async fn read_journals(
        &self,
        redis: SiteRedis<'_>,
        generations: &[Generation],
        series: Series,
        starts: Range,
    ) -> Result<Option<Vec<Vec<Tally>>>> {
        match series::dimension_of(series) {
            Some(dimension) => self.aggregates.read_journals(redis, generations, dimension, starts).await,
            None => Ok(Some(Vec::new())),
        }
    }

    async fn purge_days(
        &self,
        _: &Ledger,
        transaction: &mut Transaction,
        site: SiteRef,
        days: Range,
        saved: &[Series],
    ) -> Result<()> {
        let counted = Range {
            from: stored_midnight(transaction, site, days.from).await?,
            to: stored_midnight(transaction, site, days.to).await?,
        };
        let (within_days, others): (Vec<Series>, Vec<Series>) =
            saved.iter().partition(|series| series.step < Step::Day);
        for series in within_days {
            tallies::delete(transaction, site.id, series, counted).await?;
        }
        purge_tallies(transaction, site, days, &others).await?;
        points::delete(transaction, site.id, Step::Hour, counted).await?;
        points::delete(transaction, site.id, Step::Day, days.stored_starts(Step::Day, site.zone)).await
    }
}

/// Where this midnight was when its traffic was counted, which differs if the time zone rules have changed since. A
/// purge deletes hours and minutes from there, so that it removes the same hits from them as from the days.
async fn stored_midnight(transaction: &mut Transaction, site: SiteRef, midnight: i64) -> Result<i64> {
    let near = Range::same_day(midnight);
    let starts = tallies::buckets(transaction, site.id, series::TRAFFIC.at(Step::Day), near).await?;
    if starts.is_empty() {
        // The day that starts here has no hits, so any hour near midnight belongs to the day before.
        return Ok(near.to);
    }
    Ok(starts.into_iter().find(|start| *start != midnight).unwrap_or(midnight))
}
