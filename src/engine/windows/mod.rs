//! Answers a [`Query`] in SQL, over the stored windows and the unsaved ones passed in beside them.

mod archive;

use serde::{Deserialize, Serialize};
use sqlx::{Postgres, QueryBuilder};

pub use self::archive::archive;
use crate::counters::labels::{END, ESCAPE};
use crate::counters::query::Query;
use crate::engine::Snapshot;
use crate::error::{Error, Result};
use crate::time::Step;

/// A row of the answer, and as a cursor the place after it.
#[derive(Serialize, Deserialize, sqlx::FromRow)]
pub struct Row {
    /// 0 where rows are not split by time.
    pub start: i64,
    /// The grouped labels, as a key.
    pub labels: String,
    pub count: i64,
}

impl Row {
    pub fn to_cursor(&self) -> Result<String> {
        Ok(hex::encode(postcard::to_stdvec(self).map_err(Error::internal)?))
    }

    pub fn from_cursor(cursor: &str) -> Result<Self> {
        let row = hex::decode(cursor).ok().and_then(|bytes| postcard::from_bytes::<Self>(&bytes).ok());
        row.filter(|row| !row.labels.contains('\0') && row.count >= 0)
            .ok_or_else(|| Error::field("cursor", "is not the `next` of an earlier answer"))
    }
}

impl Query {
    pub async fn total(&self, snapshot: &mut Snapshot) -> Result<i64> {
        let mut sql = self.matching(snapshot);
        sql.push("SELECT coalesce(sum(count), 0)::bigint FROM matching");
        Ok(sql.build_query_scalar().fetch_one(&mut *snapshot.transaction).await?)
    }

    /// SQL for the rows in order, from the start or after a cursor.
    pub fn rows(&self, snapshot: &Snapshot, after: Option<Row>) -> QueryBuilder<Postgres> {
        let mut sql = self.matching(snapshot);
        sql.push("SELECT * FROM (SELECT ");
        match &self.starts {
            Some(starts) => {
                sql.push("(").push_bind(starts).push(")[width_bucket(bucket, ").push_bind(starts).push(")]")
            }
            None => sql.push("0::bigint"),
        };
        let labels = match self.by.as_slice() {
            [] => "''::text".to_owned(),
            by if by.iter().copied().eq(0..self.counter.labels.len()) => "key".to_owned(),
            by => {
                by.iter().map(|position| format!("{} || chr(1)", label_at(*position))).collect::<Vec<_>>().join(" || ")
            }
        };
        sql.push(format!(r#" AS start, ({labels}) COLLATE "C" AS labels, sum(count)::bigint AS count FROM matching GROUP BY 1, 2) groups"#));
        let order = if self.largest_first { "-count, start, labels" } else { "start, labels" };
        if let Some(after) = after {
            sql.push(format!(" WHERE ({order}) > ("));
            if self.largest_first {
                sql.push_bind(-after.count).push(", ");
            }
            sql.push_bind(after.start).push(", ").push_bind(after.labels).push(")");
        }
        sql.push(format!(" ORDER BY {order}"));
        sql
    }

    /// Defines `matching (bucket, key, count)`. It hops through the index from window to window,
    /// so that a filter on the first labels reads only its own rows of each. With its step's
    /// leeway added, `bucket` lies in the window that [owns](Step::owner) it.
    fn matching(&self, snapshot: &Snapshot) -> QueryBuilder<Postgres> {
        let (series, range) = (self.counter.series(), self.range);
        let own = format!("site = {} AND series = {}", snapshot.site.id, series.id);
        let steps: Vec<Step> = self.counter.steps().collect();
        let column = |pick: &dyn Fn(Step) -> i64| steps.iter().map(|step| pick(*step)).collect::<Vec<_>>();
        let zone = snapshot.site.zone;
        let mut sql = QueryBuilder::new(format!(
            "WITH RECURSIVE windows (step, leeway, stop, bucket) AS (
                 SELECT s.step, s.leeway, s.stop,
                        (SELECT min(bucket) FROM tallies WHERE {own} AND step = s.step AND bucket >= s.start)
                 FROM unnest("
        ));
        sql.push_bind(steps.iter().map(|step| step.code()).collect::<Vec<_>>()).push(", ");
        sql.push_bind(column(&Step::leeway)).push(", ");
        sql.push_bind(column(&|step| range.stored(step, zone).from)).push(", ");
        sql.push_bind(column(&|step| range.stored(step, zone).to));
        sql.push(format!(
            ") s (step, leeway, start, stop)
             UNION ALL
             SELECT step, leeway, stop,
                    (SELECT min(bucket) FROM tallies WHERE {own} AND step = w.step AND bucket > w.bucket)
             FROM windows w WHERE bucket < stop
             ), parts AS (
             SELECT w.bucket + w.leeway AS bucket, t.* FROM windows w,
             LATERAL (SELECT key, count FROM tallies WHERE {own} AND step = w.step AND bucket = w.bucket"
        ));
        let leading = self.filters.iter().take_while(|values| values.len() == 1);
        let prefix: String = leading.map(|values| format!("{}{END}", values[0])).collect();
        if let Some(stem) = prefix.strip_suffix(END) {
            sql.push(" AND key >= ").push_bind(&prefix).push(" AND key < ").push_bind(format!("{stem}{ESCAPE}"));
        }
        sql.push(" OFFSET 0) t WHERE w.bucket < w.stop");

        let live: Vec<_> = snapshot.live(series).filter(|tally| tally.key.starts_with(&prefix)).collect();
        sql.push(" UNION ALL SELECT * FROM unnest(");
        sql.push_bind(live.iter().map(|tally| tally.bucket).collect::<Vec<_>>()).push(", ");
        sql.push_bind(live.iter().map(|tally| tally.key.as_str()).collect::<Vec<_>>()).push(", ");
        sql.push_bind(live.iter().map(|tally| tally.count).collect::<Vec<_>>());
        sql.push(")), matching AS (SELECT * FROM parts WHERE true");
        for (position, values) in self.filters.iter().enumerate().filter(|(_, values)| !values.is_empty()) {
            sql.push(format!(" AND {} = ANY(", label_at(position))).push_bind(values).push(")");
        }
        sql.push(") ");
        sql
    }
}

fn label_at(position: usize) -> String {
    format!("split_part(key, chr(1), {})", position + 1)
}
