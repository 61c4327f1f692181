//! Streams all that a site has saved, from one state of Postgres.

use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use sqlx::postgres::PgRow;
use sqlx::{AssertSqlSafe, Row};

use super::{Datum, DatumKind, StoredTable};
use crate::ledger::{Ledger, Series, SiteRef, Snapshot, Tally, TallyRow, revision};
use crate::error::{Code, Error, Result};
use crate::stores::WITHOUT_TIME_LIMITS;
use crate::fair_semaphore::Caller;

#[derive(sqlx::FromRow)]
pub struct SavedArticle {
    pub article: String,
    pub views: i64,
    pub pv: i64,
}

impl Ledger {
    /// It has all that was counted before the call.
    pub async fn snapshot_of_all(&self, site: SiteRef) -> Result<Snapshot> {
        self.save_all_answered(site.id).await?;
        let mut snapshot = self.snapshot(site, Caller::Keyed, &[]).await?;
        sqlx::raw_sql(WITHOUT_TIME_LIMITS).execute(&mut **snapshot.transaction).await?;
        if revision::current(&mut snapshot.transaction, site.id).await?.is_none() {
            return Err(Code::Conflict.because("the site has just been deleted or purged"));
        }
        Ok(snapshot)
    }
}

impl Snapshot {
    pub fn stored_rows(&mut self, table: &'static StoredTable) -> BoxStream<'_, Result<Vec<Datum>>> {
        let columns: Vec<String> =
            table.columns.iter().map(|(name, kind)| format!("{name}::{}", kind.in_sql())).collect();
        // The outer query casts, so that the inner one can follow the index.
        let rows = format!("SELECT * FROM {} WHERE site = $1 {}", table.name, table.selection);
        let query = sqlx::query(AssertSqlSafe(format!("SELECT {} FROM ({rows}) own", columns.join(", "))));
        let data_of =
            |row: PgRow| table.columns.iter().enumerate().map(|(place, (_, kind))| datum(&row, place, *kind)).collect();
        query.bind(self.site.id).try_map(data_of).fetch(&mut **self.transaction).map_err(Error::from).boxed()
    }

    /// In order of bucket and key, with buckets as today's rules cut them.
    pub fn saved_tallies(&mut self, series: Series) -> BoxStream<'_, Result<Tally>> {
        let query = sqlx::query_as::<_, TallyRow>(
            "SELECT bucket, key, count, visitors, addresses FROM tallies
             WHERE site = $1 AND series = $2 AND step = $3 ORDER BY bucket, key",
        );
        let zone = self.site.zone;
        let owned = move |row: TallyRow| {
            let tally = Tally::from(row);
            Tally { bucket: series.step.owner(tally.bucket, zone), ..tally }
        };
        let rows = query.bind(self.site.id).bind(series.id).bind(series.step.code()).fetch(&mut **self.transaction);
        rows.map_ok(owned).map_err(Error::from).boxed()
    }

    /// With their bases, in order of id.
    pub fn saved_article_totals(&mut self) -> BoxStream<'_, Result<SavedArticle>> {
        let query = sqlx::query_as(
            "SELECT article, base_views + saved_views AS views, base_pv + saved_pv AS pv FROM articles
             WHERE site = $1 AND (base_views > 0 OR base_pv > 0 OR saved_pv > 0) ORDER BY article",
        );
        query.bind(self.site.id).fetch(&mut **self.transaction).map_err(Error::from).boxed()
    }
}

fn datum(row: &PgRow, place: usize, kind: DatumKind) -> sqlx::Result<Datum> {
    let datum = match kind {
        DatumKind::Integer => row.try_get::<Option<i64>, _>(place)?.map(Datum::Integer),
        DatumKind::Text => row.try_get::<Option<String>, _>(place)?.map(Datum::Text),
        DatumKind::Bytes => row.try_get::<Option<Vec<u8>>, _>(place)?.map(Datum::Bytes),
    };
    Ok(datum.unwrap_or(Datum::Null))
}
