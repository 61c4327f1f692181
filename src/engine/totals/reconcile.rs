//! The nightly job's work on articles.

use super::history::{History, Summary};
use crate::engine::{Engine, Series, SiteRef};
use crate::error::Result;
use crate::stores::Lock;
use crate::time::Step;

/// Articles folded under one hold of the site's lock.
const CHUNK: i64 = 200;

impl Engine {
    /// Folds finished days into each article's stored total, so that loading it reads few rows, and
    /// frees the running totals. Gives the number of articles folded.
    pub async fn reconcile(&self, site: SiteRef) -> Result<usize> {
        let today = Step::Day.floor(self.clock.seconds(), site.zone);
        let (mut after, mut folded) = (String::new(), 0);
        loop {
            let mut transaction = self.postgres.locked(Lock::Site(site.id)).await?;
            let articles: Vec<String> = sqlx::query_scalar(
                "SELECT key FROM tallies t WHERE site = $1 AND series = $4 AND step = $5 AND bucket = 0 AND key > $2
                 AND count <> coalesce((SELECT folded_pv FROM articles WHERE site = $1 AND article = t.key), 0)
                 ORDER BY key LIMIT $3",
            )
            .bind(site.id)
            .bind(&after)
            .bind(CHUNK)
            .bind(Series::ARTICLES.id)
            .bind(Step::Lifetime.code())
            .fetch_all(&mut *transaction)
            .await?;
            let Some(last) = articles.last() else { break };
            let names: Vec<&str> = articles.iter().map(String::as_str).collect();
            let (mut views, mut pvs) = (Vec::new(), Vec::new());
            for summary in Summary::read_all(&mut transaction, site.id, &names).await? {
                let total = History::read(&mut transaction, site.id, summary, today).await?.total_before(today)?;
                views.push(total.views);
                pvs.push(total.pv);
            }
            sqlx::query(
                "INSERT INTO articles (site, folded_before, article, folded_views, folded_pv)
                 SELECT $1, $2, * FROM unnest($3::text[], $4::bigint[], $5::bigint[])
                 ON CONFLICT (site, article) DO UPDATE
                 SET folded_before = $2, folded_views = excluded.folded_views, folded_pv = excluded.folded_pv",
            )
            .bind(site.id)
            .bind(today)
            .bind(names)
            .bind(views)
            .bind(pvs)
            .execute(&mut *transaction)
            .await?;
            transaction.commit().await?;
            after = last.clone();
            folded += articles.len();
        }
        self.live(site.id).forget_all_totals().await?;
        Ok(folded)
    }
}
