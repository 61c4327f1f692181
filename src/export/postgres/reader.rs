//! Streams a site's saved rows from one snapshot of Postgres.

use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use sqlx::postgres::PgRow;
use sqlx::{AssertSqlSafe, Row};

use super::CopiedTable;
use crate::error::{Error, Result};
use crate::export::scalar::{Scalar, ScalarType};
use crate::ledger::{Series, Snapshot, Tally, TallyRow};

#[derive(sqlx::FromRow)]
pub struct SavedArticle {
    pub article: String,
    pub views: i64,
    pub pv: i64,
}

pub fn table_rows<'a>(
    snapshot: &'a mut Snapshot,
    table: &'static CopiedTable,
) -> BoxStream<'a, Result<Vec<Scalar<'static>>>> {
    let columns: Vec<String> = table.columns.iter().map(|(name, kind)| format!("{name}::{}", kind.in_sql())).collect();
    // The casts are in the outer query, so that the inner query can use the index for its order.
    let rows = format!("SELECT * FROM {} WHERE site = $1 {}", table.name, table.selection);
    let query = sqlx::query(AssertSqlSafe(format!("SELECT {} FROM ({rows}) of_site", columns.join(", "))));
    let scalars_of = |row: PgRow| {
        table.columns.iter().enumerate().map(|(position, (_, kind))| scalar(&row, position, *kind)).collect()
    };
    query.bind(snapshot.site.id).try_map(scalars_of).fetch(&mut **snapshot.transaction).map_err(Error::from).boxed()
}

/// A series' tallies in order of bucket and key. Each bucket's start is adjusted to the zone's current rules.
pub fn saved_tallies(snapshot: &mut Snapshot, series: Series) -> BoxStream<'_, Result<Tally>> {
    let query = sqlx::query_as::<_, TallyRow>(
        "SELECT bucket, key, count, visitors, addresses FROM tallies
         WHERE site = $1 AND series = $2 AND step = $3 ORDER BY bucket, key",
    );
    let zone = snapshot.site.zone;
    let owned = move |row: TallyRow| {
        let tally = Tally::from(row);
        Tally { bucket: series.step.current_start(tally.bucket, zone), ..tally }
    };
    let rows = query.bind(snapshot.site.id).bind(series.id).bind(series.step.code()).fetch(&mut **snapshot.transaction);
    rows.map_ok(owned).map_err(Error::from).boxed()
}

/// Each article's totals, including its base, in order of id.
pub fn saved_article_totals(snapshot: &mut Snapshot) -> BoxStream<'_, Result<SavedArticle>> {
    let query = sqlx::query_as(
        "SELECT article, base_views + saved_views AS views, base_pv + saved_pv AS pv FROM articles
         WHERE site = $1 AND (base_views > 0 OR base_pv > 0 OR saved_pv > 0) ORDER BY article",
    );
    query.bind(snapshot.site.id).fetch(&mut **snapshot.transaction).map_err(Error::from).boxed()
}

fn scalar(row: &PgRow, position: usize, kind: ScalarType) -> sqlx::Result<Scalar<'static>> {
    let scalar = match kind {
        ScalarType::Integer => row.try_get::<Option<i64>, _>(position)?.map(Scalar::Integer),
        ScalarType::Text => row.try_get::<Option<String>, _>(position)?.map(|text| Scalar::Text(text.into())),
        ScalarType::Bytes => row.try_get::<Option<Vec<u8>>, _>(position)?.map(Scalar::Bytes),
    };
    Ok(scalar.unwrap_or(Scalar::Null))
}
