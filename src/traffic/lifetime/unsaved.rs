//! All of a site's unsaved traffic, in one call.

use uuid::Uuid;

use super::generation::parse_mark;
use super::{FORGET, SiteRedis, TRAFFIC, Unsaved, series_name, unreadable};
use crate::ledger::{Series, Sketch, Tally};
use crate::error::Result;

const MOST_HOURS: usize = 48;

#[derive(Default)]
pub struct UnsavedTraffic {
    /// `None` while the site is closed.
    pub lineage: Option<Uuid>,
    /// While it is the same, what was read of the saved traffic still holds.
    pub epoch: Option<String>,
    /// Only their counts and visitors are filled in.
    pub hours: Vec<Unsaved>,
}

/// An hour as `traffic.lua` gives it.
type Hour = (String, i64, Option<Vec<u8>>);

impl SiteRedis<'_> {
    /// Gives `None` if there is too much.
    pub async fn unsaved_traffic(self) -> Result<Option<UnsavedTraffic>> {
        let arguments = (series_name(Series::TRAFFIC), Uuid::new_v4().simple().to_string(), MOST_HOURS);
        let reply: Option<(Option<String>, Option<String>, Vec<Hour>)> = self.run(&TRAFFIC, arguments).await?;
        let Some((lineage, epoch, listed)) = reply else { return Ok(None) };
        let mut hours = Vec::new();
        for (generation, count, visitors) in listed {
            let visitors = visitors.as_deref().map(Sketch::from_hyll).transpose()?;
            hours.push(Unsaved {
                generation: parse_mark(&generation).ok_or_else(|| unreadable("generation"))?,
                tally: Tally { bucket: 0, key: String::new(), count, sketches: [visitors, None] },
            });
        }
        let lineage = lineage.and_then(|lineage| Uuid::try_parse(&lineage).ok());
        Ok(Some(UnsavedTraffic { lineage, epoch, hours }))
    }

    pub async fn end_epoch(self) -> Result<()> {
        self.run(&FORGET, "epoch").await
    }
}
