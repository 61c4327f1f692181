//! The unsaved tallies in Redis. Every access is a script, and safe to repeat; `prelude.lua` lists
//! the keys, and `atomic.lua` says how a script that fails halfway is finished.

mod generation;
mod ids;
mod lineage;
mod pack;
mod peers;
mod rehearsal;
#[path = "../../articles/cache/mod.rs"]
mod totals;
#[path = "../../traffic/lifetime/unsaved.rs"]
mod traffic;
mod write;

use std::sync::LazyLock;

use redis::{Cmd, FromRedisValue, ToRedisArgs, Value};

pub use self::generation::{Generation, Listing};
pub use self::ids::{IDS_AT_ONCE, KeptId};
pub use self::lineage::{LineageState, Opening};
pub use self::peers::Notice;
pub use self::totals::{Loaded, Totals, Unsaved};
pub use self::traffic::UnsavedTraffic;
pub use self::write::{Purpose, Retirement, Write, Written};
use super::{Series, SiteId};
use crate::error::{Error, Result};
use crate::stores::{Redis, Script};
use crate::time::{Step, Zone};

/// No site has this id, so its keys can be the installation's own.
pub const NO_SITE: SiteId = 0;

const SHARED: &str = concat!(include_str!("prelude.lua"), include_str!("atomic.lua"), include_str!("state.lua"));

macro_rules! script {
    ($name:ident, $file:literal) => {
        static $name: LazyLock<Script> = LazyLock::new(|| Script::new([SHARED, include_str!($file)].concat()));
    };
}
script!(WRITE, "write.lua");
script!(GENERATIONS, "generations.lua");
script!(LINEAGE, "lineage.lua");
script!(IDS, "ids.lua");
script!(CHUNKS, "chunks.lua");
script!(CAPS, "caps.lua");
script!(SCAN, "scan.lua");
script!(UNLINK, "unlink.lua");
script!(TOTALS, "../../articles/cache/totals.lua");
script!(TRAFFIC, "../../traffic/lifetime/unsaved.lua");
script!(VIEWED, "../../articles/cache/viewed.lua");
script!(BEGIN_LOAD, "../../articles/cache/begin_load.lua");
script!(FINISH_LOAD, "../../articles/cache/finish_load.lua");
script!(FORGET, "forget.lua");
script!(PEERS, "peers.lua");
script!(SET_ZONE, "set_zone.lua");
script!(SITES, "sites.lua");

/// One site's part of Redis.
#[derive(Clone, Copy)]
pub struct SiteRedis<'a> {
    pub redis: &'a Redis,
    pub installation: &'a str,
    pub site: SiteId,
}

impl SiteRedis<'_> {
    /// For each of these rooms of a day's caps, how much of it is taken.
    pub async fn places_used(self, day: i64, rooms: &[&str]) -> Result<Vec<Option<u64>>> {
        self.run(&CAPS, (day, rooms)).await
    }

    pub async fn forget_caps(self, day: i64) -> Result<()> {
        self.run(&FORGET, ("caps", day)).await
    }

    /// Removes all but the retry ids, marks and caps, which expire by themselves.
    pub async fn erase(self) -> Result<()> {
        for generation in self.seal().await?.generations {
            self.unlink(&generation).await?;
        }
        self.forget_all_totals().await?;
        self.run::<()>(&FORGET, "state").await?;
        self.installation_wide().run(&SITES, ("remove", self.site)).await
    }

    /// Sends the live batches of any other zone to the spool, whose replay asks Postgres for the zone.
    pub async fn set_zone(self, zone: Zone) -> Result<()> {
        self.run(&SET_ZONE, zone.name()).await
    }

    /// Notes that a site has been given this id.
    pub async fn enrol(self) -> Result<()> {
        self.installation_wide().run(&SITES, ("add", self.site)).await
    }

    /// The ids that have been enrolled and not erased, of all sites.
    pub async fn enrolled(self) -> Result<Vec<SiteId>> {
        self.installation_wide().run(&SITES, "list").await
    }

    fn installation_wide(self) -> Self {
        Self { site: NO_SITE, ..self }
    }

    fn call(self, script: &Script) -> Cmd {
        let prefix = format!("hm:{{{}.{}}}:", self.installation, self.site);
        let mut call = script.call();
        call.arg(2).arg([&prefix, "state"].concat()).arg(prefix + "absent");
        call
    }

    async fn run<T: FromRedisValue>(self, script: &Script, arguments: impl ToRedisArgs) -> Result<T> {
        let mut call = self.call(script);
        call.arg(arguments);
        self.redis.run_repeatable(script, &call).await
    }

    /// Runs a script whose last argument and reply are a cursor, until that comes back as 0.
    async fn run_to_end(self, script: &Script, arguments: impl ToRedisArgs + Copy) -> Result<()> {
        let mut cursor = 0u64;
        loop {
            cursor = self.run(script, (arguments, cursor)).await?;
            if cursor == 0 {
                return Ok(());
            }
        }
    }
}

fn series_name(series: Series) -> String {
    format!("{}.{}", series.id, series.step.code())
}

fn parse_series(name: &str) -> Option<Series> {
    let (id, step) = name.split_once('.')?;
    Some(Series { id: id.parse().ok()?, step: Step::from_code(step.parse().ok()?)? })
}

fn parse<T: FromRedisValue>(reply: Value) -> Result<T> {
    T::from_redis_value(reply).map_err(|_| unreadable("reply"))
}

fn unreadable(what: &str) -> Error {
    Error::internal(format!("Redis holds an unreadable {what}"))
}
