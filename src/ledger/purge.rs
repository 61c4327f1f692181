//! Removing tallies and detail: some days of a site, or all of a retired one.

use super::lineages::Recorded;
use super::merge::Merge;
use super::revision::Stale;
use super::{Ledger, Series, SiteId, SiteRef, Tally, detail, imported, points, stored};
use crate::error::{Code, Result};
use crate::stores::{Lock, Transaction};
use crate::time::{Range, Step, date_of};

impl Ledger {
    /// Removes whole days of all that the site has counted.
    pub async fn purge_days(&self, site: SiteRef, days: Range) -> Result<()> {
        let mut revision = self.revise(site.id).await?;
        revision.record_purge(days, None).await?;
        Self::delete_days(&mut revision.transaction, site, days).await?;
        self.fold_afresh(&mut revision.transaction, site).await?;
        let today = Step::Day.floor(self.clock.seconds(), site.zone);
        if days.contains(today) {
            self.site_redis(site.id).forget_caps(today).await?;
        }
        revision.commit(Stale::All).await
    }

    async fn delete_days(transaction: &mut Transaction, site: SiteRef, days: Range) -> Result<()> {
        let held: Vec<(i16, i16)> = sqlx::query_as("SELECT DISTINCT series, step FROM tallies WHERE site = $1")
            .bind(site.id)
            .fetch_all(&mut **transaction)
            .await?;
        let held = held.into_iter().filter_map(|(id, step)| Some(Series { id, step: Step::from_code(step)? }));
        let (rollups, others): (Vec<_>, Vec<_>) =
            held.partition(|series| series.step > Step::Day && !series.is_counter());
        let counted = Range {
            from: counted_midnight(transaction, site, days.from).await?,
            to: counted_midnight(transaction, site, days.to).await?,
        };
        for series in others {
            refuse_to_split(transaction, site, series, days).await?;
            let is_part_of_traffics_day = series.step < Step::Day && !series.is_counter();
            let starts = if is_part_of_traffics_day { counted } else { days.stored(series.step, site.zone) };
            stored::delete(transaction, site.id, series, starts).await?;
        }
        for rollup in rollups {
            rebuild(transaction, site, rollup, days).await?;
        }
        let [from, to] = [days.from, days.to].map(|midnight| Some(date_of(midnight, site.zone)));
        detail::delete(transaction, site.id, from, to).await?;
        imported::forget_days(transaction, site.id, days).await?;
        points::delete(transaction, site.id, Step::Hour, counted).await?;
        points::delete(transaction, site.id, Step::Day, days.stored(Step::Day, site.zone)).await
    }

    /// Drops the windows of a series whose stored starts are before `horizon`.
    pub async fn drop_before(&self, site: SiteId, series: Series, horizon: i64) -> Result<u64> {
        let mut transaction = self.postgres.locked(Lock::Site(site)).await?;
        let dropped = stored::delete(&mut transaction, site, series, Range { from: 0, to: horizon }).await?;
        transaction.commit().await?;
        Ok(dropped)
    }

    /// Removes a retired site from both stores. Retry ids and marks in Redis expire by themselves.
    pub async fn erase(&self, site: SiteId) -> Result<()> {
        let successor = Recorded::read(&mut *self.postgres.pool.acquire().await?, site).await?.successor;
        self.site_redis(site).retire(successor).await?;
        self.site_redis(site).erase().await?;
        let mut transaction = self.postgres.locked(Lock::Site(site)).await?;
        sqlx::query(
            "WITH t AS (DELETE FROM tallies WHERE site = $1), a AS (DELETE FROM articles WHERE site = $1),
                  i AS (DELETE FROM imports WHERE site = $1), p AS (DELETE FROM points WHERE site = $1),
                  r AS (DELETE FROM purges WHERE site = $1), d AS (DELETE FROM detail WHERE site = $1),
                  e AS (DELETE FROM erasures WHERE site = $1), n AS (DELETE FROM aliases WHERE site = $1),
                  u AS (DELETE FROM imported_rows WHERE site = $1), k AS (DELETE FROM retry_ids WHERE site = $1)
             DELETE FROM marks WHERE site = $1",
        )
        .bind(site)
        .execute(&mut *transaction)
        .await?;
        Ok(transaction.commit().await?)
    }

    /// Whether Postgres has tallies of the series, at any step. It asks through the caller's own transaction.
    pub async fn has_saved(&self, transaction: &mut Transaction, site: SiteId, series: Series) -> Result<bool> {
        let query = sqlx::query_scalar("SELECT EXISTS (SELECT FROM tallies WHERE site = $1 AND series = $2)");
        Ok(query.bind(site).bind(series.id).fetch_one(&mut **transaction).await?)
    }

    /// Whether the site has counted anything.
    pub async fn has_data(&self, site: SiteRef) -> Result<bool> {
        self.wait_for_replays(site.id).await?;
        self.save(site.id).await?;
        let query = sqlx::query_scalar("SELECT EXISTS (SELECT FROM tallies WHERE site = $1 AND series <> $2)");
        Ok(query.bind(site.id).bind(Series::INTAKE.id).fetch_one(&self.postgres.pool).await?)
    }
}

/// Where traffic was cut at this midnight when it was counted. A purge cuts hours and minutes there
/// too, so that it takes the hits that it takes from their days, and none of a neighbour's.
async fn counted_midnight(transaction: &mut Transaction, site: SiteRef, midnight: i64) -> Result<i64> {
    let near = Range::same_day(midnight);
    let starts = stored::buckets(transaction, site.id, Series::TRAFFIC.at(Step::Day), near).await?;
    if starts.is_empty() {
        // Nothing was counted for the day that starts here, so any early hour is the day before's.
        return Ok(near.to);
    }
    Ok(starts.into_iter().find(|start| *start != midnight).unwrap_or(midnight))
}

/// An archived window no longer knows its days.
async fn refuse_to_split(transaction: &mut Transaction, site: SiteRef, series: Series, days: Range) -> Result<()> {
    for edge in [days.from, days.to] {
        let window = Range::around(edge, series.step, site.zone);
        let starts = window.stored(series.step, site.zone);
        if window.from != edge && stored::first_bucket(transaction, site.id, series, starts).await?.is_some() {
            return Err(Code::ResolutionUnavailable.because(format!(
                "a counter holds the {0} that starts on {1} as one figure: purge that whole {0}, or none of it",
                series.step.name(),
                date_of(window.from, site.zone)
            )));
        }
    }
    Ok(())
}

/// A sketch cannot forget, so the buckets that held the purged days are made again from the rest.
async fn rebuild(transaction: &mut Transaction, site: SiteRef, rollup: Series, purged: Range) -> Result<()> {
    let bucket = |time| Range::around(time, rollup.step, site.zone);
    let whole = Range { from: bucket(purged.from).from, to: bucket(purged.to - 1).to };
    stored::delete(transaction, site.id, rollup, whole.stored(rollup.step, site.zone)).await?;
    let days = rollup.at(Step::Day);
    for day in stored::buckets(transaction, site.id, days, whole.stored(Step::Day, site.zone)).await? {
        let mut tallies = stored::select(transaction, site.id, days, Range { from: day, to: day + 1 }).await?;
        Tally::move_to_owners(&mut tallies, Step::Day, site.zone);
        let mut merge = Merge::default();
        merge.add(rollup, &tallies, |day| rollup.step.floor(day, site.zone));
        merge.write(transaction, site.id).await?;
    }
    Ok(())
}
