//! Articles' running totals: a cache in Redis that every write keeps exact.

use redis::{FromRedisValue, ParsingError, Value};
use uuid::Uuid;

use super::generation::parse_mark;
use super::{BEGIN_LOAD, FINISH_LOAD, FORGET, SiteRedis, TOTALS, VIEWED, series_name, unreadable};
use crate::ledger::totals::Named;
use crate::ledger::{Figures, Mark, Series, Sketch, Tally};
use crate::error::Result;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    pub views: i64,
    pub pv: i64,
}

impl std::ops::Add for Totals {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { views: self.views + other.views, pv: self.pv + other.pv }
    }
}

impl From<&Figures> for Totals {
    fn from(day: &Figures) -> Self {
        Self { views: day.visitors(), pv: day.count }
    }
}

impl FromRedisValue for Totals {
    fn from_redis_value(value: Value) -> Result<Self, ParsingError> {
        let (views, pv) = FromRedisValue::from_redis_value(value)?;
        Ok(Self { views, pv })
    }
}

/// A tally in Redis, which counts unless Postgres has recorded its generation.
pub struct Unsaved {
    pub generation: Mark,
    pub tally: Tally,
}

/// An article whose running total is being loaded.
pub struct Loading {
    /// The day whose readers the running total will hold.
    pub day: i64,
    /// Its days in Redis.
    pub unsaved: Vec<Unsaved>,
    article: String,
    open_generation: String,
    token: String,
    collected: i64,
}

/// What both stores held of it when the loading began.
pub struct Loaded {
    pub loading: Loading,
    /// The base and the days before `loading.day`.
    pub past: Totals,
    pub day: Figures,
}

pub struct Load {
    pub articles: Vec<Loading>,
    /// The generation, if this load opened it.
    pub opened: Option<Mark>,
}

/// An article as `begin_load.lua` gives it.
type Begun = (String, i64, i64, Vec<(String, i64, i64, Vec<u8>)>);

impl SiteRedis<'_> {
    pub async fn totals(self, articles: &[&str]) -> Result<Vec<Option<Totals>>> {
        self.run(&TOTALS, articles).await
    }

    pub async fn have_unsaved_views(self, articles: &[&str]) -> Result<Vec<bool>> {
        self.run(&VIEWED, (series_name(Series::ARTICLES), articles)).await
    }

    pub async fn begin_load(self, articles: &[&Named], today: i64, now: i64) -> Result<Load> {
        // No id has a NUL.
        let names: Vec<_> = articles.iter().map(|named| (&named.article, named.aliases.join("\0"))).collect();
        let arguments = (series_name(Series::ARTICLES), today, Uuid::new_v4().simple().to_string(), now, names);
        let (open, is_new, begun): (String, bool, Vec<Begun>) = self.run(&BEGIN_LOAD, arguments).await?;
        let loading = |(Named { article, .. }, (token, day, collected, live)): (&Named, Begun)| {
            let tally = |(generation, bucket, count, sketch): (String, i64, i64, Vec<u8>)| {
                let sketches = [Some(Sketch::from_hyll(&sketch).ok()?), None];
                let tally = Tally { bucket, key: article.to_string(), count, sketches };
                Some(Unsaved { generation: parse_mark(&generation)?, tally })
            };
            let unsaved = live.into_iter().map(tally).collect::<Option<_>>()?;
            Some(Loading {
                day,
                unsaved,
                article: article.to_string(),
                open_generation: open.clone(),
                token,
                collected,
            })
        };
        let articles = articles.iter().copied().zip(begun).map(loading).collect::<Option<_>>();
        Ok(Load {
            articles: articles.ok_or_else(|| unreadable("article"))?,
            opened: parse_mark(&open).filter(|_| is_new),
        })
    }

    /// Takes articles from one call of [`begin_load`](Self::begin_load).
    pub async fn finish_load(self, articles: &[Loaded]) -> Result<()> {
        let Some(first) = articles.first() else { return Ok(()) };
        let mut call = self.call(&FINISH_LOAD);
        call.arg(&first.loading.open_generation);
        for Loaded { loading, past, day } in articles {
            let readers = day.unions[0].clone().unwrap_or_default().to_hyll();
            call.arg((&loading.article, &loading.token, loading.collected, day.count, past.pv, past.views))
                .arg(readers);
        }
        self.redis.run_repeatable(&FINISH_LOAD, &call).await
    }

    pub async fn forget_totals(self, articles: &[&str]) -> Result<()> {
        self.run(&FORGET, ("totals", articles)).await
    }

    pub async fn forget_all_totals(self) -> Result<()> {
        self.run_to_end(&FORGET, "all_totals").await
    }
}
