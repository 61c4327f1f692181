//! Articles' running totals: a cache in Redis that every write keeps exact.

use std::sync::LazyLock;

use redis::{FromRedisValue, ParsingError, Value};
use uuid::Uuid;

use super::aliases::ArticleNames;
use crate::error::Result;
use crate::ledger::{
    Figures, Mark, SELF_TEST_DAY, SELF_TEST_KEY, ScriptPart, SiteRedis, Sketch, Tally, UnsavedTally, parse_mark,
    script, series_name, unreadable,
};
use crate::series;
use crate::stores::Script;

const PRELUDE: &str = include_str!("prelude.lua");

static TOTALS: LazyLock<Script> = LazyLock::new(|| script(&[PRELUDE, include_str!("totals.lua")]));
static VIEWED: LazyLock<Script> = LazyLock::new(|| script(&[PRELUDE, include_str!("viewed.lua")]));
static BEGIN_LOAD: LazyLock<Script> = LazyLock::new(|| script(&[PRELUDE, include_str!("begin_load.lua")]));
static FINISH_LOAD: LazyLock<Script> = LazyLock::new(|| script(&[PRELUDE, include_str!("finish_load.lua")]));
static FORGET: LazyLock<Script> = LazyLock::new(|| script(&[PRELUDE, include_str!("forget.lua")]));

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

/// An article whose running total is being loaded.
pub struct Loading {
    /// The day whose readers the running total will hold.
    pub day: i64,
    /// The article's daily tallies that are still in Redis.
    pub unsaved: Vec<UnsavedTally>,
    article: String,
    open_generation: String,
    /// Identifies the placeholder in Redis. Empty if there is no placeholder to complete.
    token: String,
    /// The page views that the placeholder had already collected when the load began.
    collected: i64,
}

/// What Redis and Postgres held of an article when its load began.
pub struct Loaded {
    pub loading: Loading,
    /// The base and the days before `loading.day`.
    pub past: Totals,
    pub day: Figures,
}

/// The loads that one call of [`begin_load`] has started.
pub struct Load {
    pub articles: Vec<Loading>,
    /// The generation, if this load opened it.
    pub opened: Option<Mark>,
}

/// One article in the reply of `begin_load.lua`.
type BeginLoadReply = (String, i64, i64, Vec<(String, i64, i64, Vec<u8>)>);

/// Gives `None` for an article whose total is not cached, or is still being loaded.
pub async fn cached_totals(redis: SiteRedis<'_>, articles: &[&str]) -> Result<Vec<Option<Totals>>> {
    redis.run(&TOTALS, articles).await
}

pub async fn have_unsaved_views(redis: SiteRedis<'_>, articles: &[&str]) -> Result<Vec<bool>> {
    redis.run(&VIEWED, (series_name(series::ARTICLES), articles)).await
}

/// Reads the articles' unsaved tallies, and leaves placeholders that collect new views until [`finish_load`].
pub async fn begin_load(redis: SiteRedis<'_>, articles: &[&ArticleNames], today: i64, now: i64) -> Result<Load> {
    // NUL can separate the aliases, because no id contains it.
    let names: Vec<_> = articles.iter().map(|named| (&named.article, named.aliases.join("\0"))).collect();
    let arguments = (series_name(series::ARTICLES), today, Uuid::new_v4().simple().to_string(), now, names);
    let (open, is_new, begun): (String, bool, Vec<BeginLoadReply>) = redis.run(&BEGIN_LOAD, arguments).await?;
    let loading = |(ArticleNames { article, .. }, (token, day, collected, days)): (&ArticleNames, BeginLoadReply)| {
        let tally = |(generation, bucket, count, sketch): (String, i64, i64, Vec<u8>)| {
            let sketches = [Some(Sketch::from_hyll(&sketch).ok()?), None];
            let tally = Tally { bucket, key: article.to_string(), count, sketches };
            Some(UnsavedTally { generation: parse_mark(&generation)?, tally })
        };
        let unsaved = days.into_iter().map(tally).collect::<Option<_>>()?;
        Some(Loading { day, unsaved, article: article.to_string(), open_generation: open.clone(), token, collected })
    };
    let articles = articles.iter().copied().zip(begun).map(loading).collect::<Option<_>>();
    Ok(Load { articles: articles.ok_or_else(|| unreadable("article"))?, opened: parse_mark(&open).filter(|_| is_new) })
}

/// All `articles` must come from the same call of [`begin_load`].
pub async fn finish_load(redis: SiteRedis<'_>, articles: &[Loaded]) -> Result<()> {
    let Some(first) = articles.first() else { return Ok(()) };
    let mut arguments = Vec::with_capacity(articles.len());
    for Loaded { loading, past, day } in articles {
        let readers = day.unions[0].clone().unwrap_or_default().to_hyll();
        arguments.push((&loading.article, &loading.token, loading.collected, day.count, past.pv, past.views, readers));
    }
    redis.run(&FINISH_LOAD, (&first.loading.open_generation, arguments)).await
}

pub async fn forget_totals(redis: SiteRedis<'_>, articles: &[&str]) -> Result<()> {
    redis.run(&FORGET, articles).await
}

pub fn script_part() -> ScriptPart {
    ScriptPart { series: series::ARTICLES, lua: [PRELUDE, include_str!("hooks.lua")].concat() }
}

/// Loads and reads the total of the view that the ledger's self-test has written.
pub async fn self_test(redis: SiteRedis<'_>, now: i64) -> Result<()> {
    const ALIAS: &str = "trial";
    let named = ArticleNames { article: SELF_TEST_KEY.to_owned(), aliases: vec![ALIAS.to_owned()] };
    for loading in begin_load(redis, &[&named], SELF_TEST_DAY, now).await?.articles {
        let day = Figures::of(loading.unsaved.iter().map(|unsaved| &unsaved.tally))?;
        finish_load(redis, &[Loaded { loading, past: Totals::default(), day }]).await?;
    }
    cached_totals(redis, &[SELF_TEST_KEY, ALIAS]).await.map(drop)
}
