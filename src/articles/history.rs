//! What Postgres holds of an article: its base, its folded total, and the days since.

use std::collections::BTreeMap;

use crate::error::Result;
use crate::stores::Transaction;
use crate::tally::{Figures, SiteId, Tally, TallyRow, Totals};
use crate::time::Range;

pub struct History {
    pub base: Totals,
    folded: Totals,
    days: BTreeMap<i64, Vec<Tally>>,
}

impl History {
    /// Has every day from `needed_from` on by itself, so that unsaved views can be added to it.
    pub async fn read(transaction: &mut Transaction, site: SiteId, article: &str, needed_from: i64) -> Result<Self> {
        // The series and steps are literals so that the index of article days applies.
        let (base_views, base_pv, folded_before, folded_views, folded_pv, pv, pv_since): (
            i64,
            i64,
            i64,
            i64,
            i64,
            i64,
            i64,
        ) = sqlx::query_as(
            "SELECT coalesce(base_views, 0), coalesce(base_pv, 0),
                        coalesce(folded_before, 0), coalesce(folded_views, 0), coalesce(folded_pv, 0),
                        coalesce((SELECT count FROM tallies
                                  WHERE site = $1 AND series = 5 AND step = 8 AND bucket = 0 AND key = $2), 0),
                        (SELECT coalesce(sum(count), 0)::bigint FROM tallies WHERE site = $1 AND series = 5
                         AND step = 5 AND key = $2 AND bucket >= coalesce(folded_before, 0))
                 FROM (SELECT) one LEFT JOIN articles ON site = $1 AND article = $2",
        )
        .bind(site)
        .bind(article)
        .fetch_one(&mut **transaction)
        .await?;
        // A late view of a folded day shows as page views that the fold lacks. The days are then
        // added up afresh, so that it adds only the difference it makes.
        let fold_holds = folded_pv + pv_since == pv && folded_before <= needed_from;
        let (from, folded) = if fold_holds {
            (folded_before, Totals { views: folded_views, pv: folded_pv })
        } else {
            (0, Totals::default())
        };
        let mut history = Self { base: Totals { views: base_views, pv: base_pv }, folded, days: BTreeMap::new() };
        if pv > folded.pv {
            let rows: Vec<TallyRow> = sqlx::query_as(
                "SELECT bucket, key, count, visitors, addresses FROM tallies
                 WHERE site = $1 AND series = 5 AND step = 5 AND key = $2 AND bucket >= $3",
            )
            .bind(site)
            .bind(article)
            .bind(from)
            .fetch_all(&mut **transaction)
            .await?;
            rows.into_iter().for_each(|row| history.add(row.into()));
        }
        Ok(history)
    }

    pub fn add(&mut self, tally: Tally) {
        self.days.entry(tally.bucket).or_default().push(tally);
    }

    /// Without the base.
    pub fn total_before(&self, day: i64) -> Result<Totals> {
        let mut total = self.folded;
        for (_, tallies) in self.days.range(..day) {
            total += Totals::from(&Figures::of(tallies)?);
        }
        Ok(total)
    }

    pub fn total(&self) -> Result<Totals> {
        let mut total = self.total_before(Range::ALL.to)?;
        total += self.base;
        Ok(total)
    }

    /// The figures of `day`, unless there are views of a later one.
    pub fn newest_day(&self, day: i64) -> Result<Option<Figures>> {
        let is_newest = self.days.range(day + 1..).next().is_none();
        is_newest.then(|| Figures::of(self.days.get(&day).into_iter().flatten())).transpose()
    }
}
