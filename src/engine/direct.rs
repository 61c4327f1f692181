//! Events straight into Postgres, for callers whose own progress commits along with them.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};

use super::merge::merge_all;
use super::sum::Sum;
use super::{Engine, Event, OTHER, Series, SiteRef, Tally, points};
use crate::error::{Code, Result};
use crate::stores::Transaction;

/// Events tallied and sketched, which takes no store and can be done on any thread. Retry ids are
/// not looked at, and views do not belong here, as running totals would miss them.
pub struct Tallied(Vec<(Series, Option<u32>, Vec<Tally>)>);

impl Tallied {
    pub fn of(events: &[Event]) -> Self {
        let cap = |series| events.iter().flat_map(|event| &event.touches).find(|touch| touch.series == series)?.cap;
        let capped = |(series, tallies)| (series, cap(series).map(|cap| cap.keys), tallies);
        Self(Sum::of(events).into_tallies().map(capped).collect())
    }
}

/// A transaction that holds the site's lock. Nothing counts until it is committed.
pub struct Direct {
    pub transaction: Transaction,
    site: SiteRef,
}

impl Engine {
    /// Refuses a site that is no longer as the caller knew it when it cut its events into buckets.
    pub async fn direct(&self, site: SiteRef) -> Result<Direct> {
        let (transaction, current) = self.hold_still(site.id).await?;
        let change = match current {
            Some(current) if current.zone == site.zone => return Ok(Direct { transaction, site }),
            Some(current) => format!("its time zone has become {}", current.zone),
            None => "it has been deleted or purged".to_owned(),
        };
        Err(Code::Conflict.because(format!("the site changed during the import ({change}): run the import again")))
    }
}

impl Direct {
    pub async fn merge(&mut self, tallied: Tallied) -> Result<()> {
        let mut all = Vec::new();
        for (series, cap, mut tallies) in tallied.0 {
            if let Some(cap) = cap {
                self.enforce_cap(series, cap as usize, &mut tallies).await?;
            }
            all.push((series, tallies));
        }
        merge_all(&mut self.transaction, self.site, &all).await?;
        points::refresh(&mut self.transaction, self.site).await
    }

    /// Renames the keys for which their day has no room, the rarest first.
    async fn enforce_cap(&mut self, series: Series, cap: usize, tallies: &mut [Tally]) -> Result<()> {
        let mut days: HashMap<i64, Vec<&mut Tally>> = HashMap::default();
        tallies.iter_mut().for_each(|tally| days.entry(tally.bucket).or_default().push(tally));
        let (buckets, rooms): (Vec<i64>, Vec<i64>) =
            days.iter().map(|(day, new)| (*day, cap as i64 - new.len() as i64)).unzip();
        let crowded: Vec<(i64, Vec<String>)> = sqlx::query_as(
            "SELECT d.bucket, t.keys FROM unnest($4::bigint[], $5::bigint[]) d (bucket, room),
             LATERAL (SELECT ARRAY(SELECT key FROM tallies WHERE site = $1 AND series = $2 AND step = $3
                                   AND bucket = d.bucket AND key <> $6) AS keys OFFSET 0) t
             WHERE cardinality(t.keys) > d.room",
        )
        .bind(self.site.id)
        .bind(series.id)
        .bind(series.step.code())
        .bind(buckets)
        .bind(rooms)
        .bind(OTHER)
        .fetch_all(&mut *self.transaction)
        .await?;
        for (day, known) in crowded {
            let known: HashSet<String> = known.into_iter().collect();
            let mut new = days.remove(&day).unwrap_or_default();
            new.retain(|tally| !known.contains(&tally.key));
            new.sort_by_key(|tally| (Reverse(tally.count), tally.key.clone()));
            new.into_iter().skip(cap.saturating_sub(known.len())).for_each(|tally| tally.key = OTHER.to_owned());
        }
        Ok(())
    }
}
