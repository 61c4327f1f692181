//! Articles' running totals: a cache in each replica's memory, which a change log in Redis keeps exact.
//!
//! Every batch appends its views to its site's log, and gets back what the replica has not read yet. A read asks for
//! that too. So an answer includes all that any replica has counted, and Redis does no work for each article.

mod change;
mod memory;
mod total;

use std::sync::LazyLock;

use redis::{FromRedisValue, Value};
use uuid::Uuid;

use self::change::{Change, Cursor, Tail};
use self::memory::LoadGuard;
pub use self::memory::RunningTotals;
pub use self::total::{RunningTotal, Totals};
use super::aliases::ArticleNames;
use crate::error::Result;
use crate::ledger::{
    HookArguments, Mark, SELF_TEST_KEY, ScriptPart, SiteId, SiteRedis, Sketch, Subtotals, Tally, UnsavedTally,
    parse_mark, script, series_name, unreadable,
};
use crate::series;
use crate::stores::Script;

const PRELUDE: &str = include_str!("prelude.lua");

static TAIL: LazyLock<Script> = LazyLock::new(|| script(&[PRELUDE, include_str!("tail.lua")]));
static VIEWED: LazyLock<Script> = LazyLock::new(|| script(&[PRELUDE, include_str!("viewed.lua")]));
static BEGIN_LOAD: LazyLock<Script> = LazyLock::new(|| script(&[PRELUDE, include_str!("begin_load.lua")]));
static FORGET: LazyLock<Script> = LazyLock::new(|| script(&[PRELUDE, include_str!("forget.lua")]));

/// A load of running totals that has read Redis, and has yet to read Postgres.
pub struct Load<'a> {
    /// Each article's daily tallies that are still in Redis.
    pub unsaved: Vec<Vec<UnsavedTally>>,
    /// The first generation that can have later views. Totals from a Postgres that has it must not be cached, since the
    /// log would add those views again. `None` if the site is closed.
    pub unsealed: Option<Mark>,
    /// The log's end when Redis was read.
    at: Cursor,
    guard: LoadGuard<'a>,
}

/// The reply of `begin_load.lua`.
type BeginLoadReply = (Tail, Option<String>, Vec<Vec<(String, i64, i64, Vec<u8>)>>);

impl RunningTotals {
    /// Gives `None` for an article whose total is not cached.
    pub async fn current(&self, redis: SiteRedis<'_>, articles: &[&str]) -> Result<Vec<Option<Totals>>> {
        let tail = redis.run(&TAIL, &self.cursor(redis.site).into_arguments()).await?;
        let is_current = self.follow(redis.site, &tail);
        Ok(articles.iter().map(|article| self.get(redis.site, article).filter(|_| is_current)).collect())
    }

    pub async fn load(&self, redis: SiteRedis<'_>, articles: &[&ArticleNames]) -> Result<Load<'_>> {
        let guard = self.begin_load(redis.site);
        let names: Vec<&String> =
            articles.iter().flat_map(|named| [&named.article].into_iter().chain(&named.aliases)).collect();
        let (new_log, cursor) = (Uuid::new_v4().simple().to_string(), self.cursor(redis.site).into_arguments());
        let (tail, unsealed, by_name): BeginLoadReply =
            redis.run(&BEGIN_LOAD, (series_name(series::ARTICLES), new_log, &cursor, names)).await?;
        self.follow(redis.site, &tail);
        let mut by_name = by_name.into_iter();
        let unsaved_of = |named: &&ArticleNames| {
            let tally = |(generation, bucket, count, sketch): (String, i64, i64, Vec<u8>)| {
                let sketches = [Some(Sketch::from_hyll(&sketch).ok()?), None];
                let tally = Tally { bucket, key: named.article.clone(), count, sketches };
                Some(UnsavedTally { generation: parse_mark(&generation)?, tally })
            };
            by_name.by_ref().take(1 + named.aliases.len()).flatten().map(tally).collect()
        };
        let unsaved = articles.iter().map(unsaved_of).collect::<Option<_>>().ok_or_else(|| unreadable("article"))?;
        let unsealed = unsealed.as_deref().filter(|_| !tail.end.log.is_empty()).and_then(parse_mark);
        Ok(Load { unsaved, unsealed, at: tail.end, guard })
    }

    /// The arguments of the write hook in `hooks.lua`.
    pub fn hook_arguments(&self, site: SiteId, views: &Subtotals) -> HookArguments {
        let mut days: Vec<i64> = views.keys().map(|(day, _)| *day).collect();
        days.sort_unstable();
        days.dedup();
        let days = days.into_iter().map(|day| day.to_string().into_bytes());
        self.cursor(site).into_arguments().into_iter().chain([Change::encode_views(views)]).chain(days).collect()
    }

    pub fn follow_hook_reply(&self, site: SiteId, reply: Value) -> bool {
        Tail::from_redis_value(reply).is_ok_and(|tail| self.follow(site, &tail))
    }
}

impl Load<'_> {
    pub fn cache(self, loaded: Vec<(&ArticleNames, RunningTotal)>) {
        self.guard.finish(&self.at, loaded);
    }
}

pub async fn have_unsaved_views(redis: SiteRedis<'_>, articles: &[&str]) -> Result<Vec<bool>> {
    redis.run(&VIEWED, (series_name(series::ARTICLES), articles)).await
}

/// Drops these totals from the cache of every replica.
pub async fn forget_totals(redis: SiteRedis<'_>, articles: &[&str]) -> Result<()> {
    redis.run(&FORGET, Change::encode_forget(articles)).await
}

pub fn script_part() -> ScriptPart {
    ScriptPart { series: series::ARTICLES, lua: [PRELUDE, include_str!("hooks.lua")].concat() }
}

/// Reads the view that the ledger's self-test has written, and takes a log through each of its commands.
pub async fn self_test(redis: SiteRedis<'_>) -> Result<()> {
    let totals = RunningTotals::new(0);
    totals.load(redis, &[&ArticleNames { article: SELF_TEST_KEY.to_owned(), aliases: Vec::new() }]).await?;
    // The first change begins a segment, and the second is appended to it.
    for _ in 0..2 {
        forget_totals(redis, &[SELF_TEST_KEY]).await?;
    }
    totals.current(redis, &[]).await.map(drop)
}
