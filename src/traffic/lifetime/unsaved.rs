//! Reads all of a site's unsaved traffic in one call of Redis.

use std::sync::LazyLock;

use uuid::Uuid;

use crate::error::Result;
use crate::ledger::{SiteRedis, Sketch, Tally, UnsavedTally, parse_mark, script, series_name, unreadable};
use crate::series;
use crate::stores::Script;

const MAX_HOURS: usize = 48;

static SCRIPT: LazyLock<Script> = LazyLock::new(|| script(&[include_str!("unsaved.lua")]));

#[derive(Default)]
pub struct UnsavedTraffic {
    /// `None` while the site is closed.
    pub lineage: Option<Uuid>,
    /// Cached saved traffic is valid while the epoch stays the same.
    pub epoch: Option<String>,
    /// The tallies have only their counts and visitors.
    pub hours: Vec<UnsavedTally>,
}

/// An hour as `unsaved.lua` gives it.
type Hour = (String, i64, Option<Vec<u8>>);

impl UnsavedTraffic {
    /// Returns `None` if there are more than [`MAX_HOURS`] unsaved hours.
    pub async fn read(redis: SiteRedis<'_>) -> Result<Option<Self>> {
        let arguments = (series_name(series::TRAFFIC), Uuid::new_v4().simple().to_string(), MAX_HOURS);
        let reply: Option<(Option<String>, Option<String>, Vec<Hour>)> = redis.run(&SCRIPT, arguments).await?;
        let Some((lineage, epoch, listed)) = reply else { return Ok(None) };
        let mut hours = Vec::new();
        for (generation, count, visitors) in listed {
            let visitors = visitors.as_deref().map(Sketch::from_hyll).transpose()?;
            hours.push(UnsavedTally {
                generation: parse_mark(&generation).ok_or_else(|| unreadable("generation"))?,
                tally: Tally { bucket: 0, key: String::new(), count, sketches: [visitors, None] },
            });
        }
        let lineage = lineage.and_then(|lineage| Uuid::try_parse(&lineage).ok());
        Ok(Some(Self { lineage, epoch, hours }))
    }
}
