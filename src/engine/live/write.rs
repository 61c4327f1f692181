//! A batch on its way to `write.lua`. It goes as one argument, as some hosts of Redis limit their number.

use std::io::Write as _;

use foldhash::HashMap;

use super::generation::parse_mark;
use super::pack::Pack;
use super::{Live, Totals, WRITE, series_name};
use crate::engine::sum::{Cells, Sum};
use crate::engine::{Cap, Mark, RetryId, Series};
use crate::error::Result;
use crate::time::Zone;

pub struct Write<'a> {
    pub purpose: Purpose,
    pub mark: Mark,
    pub now: i64,
    /// The zone in which the buckets are cut.
    pub zone: Zone,
    pub ids: &'a [RetryId],
    /// An id that Redis still has is a duplicate, unless it had expired by this time.
    pub ids_expired_by: i64,
    pub claims: &'a [Claim],
    /// Never empty.
    pub sum: &'a Sum<'a>,
}

#[derive(Clone, Copy)]
pub enum Purpose {
    /// Refused if the site's zone has changed since this replica last heard of it.
    Live,
    /// From the spool, in the zone that Postgres has.
    Replay,
    /// Counts nothing, but fails where a write would be refused.
    Probe,
}

/// A request for one of a day's limited keys.
#[derive(Clone, Copy)]
pub struct Claim {
    pub series: Series,
    pub cap: Cap,
    pub member: u64,
}

pub enum Written {
    /// Now or by an earlier call.
    Yes {
        /// The running totals that Redis had for the batch's articles.
        totals: HashMap<String, Option<Totals>>,
        /// The generation, if this batch opened it.
        opened: Option<Mark>,
    },
    /// Nothing was written, as the ids at these positions are known.
    KnownIds(Vec<usize>),
    /// Nothing was written, as the claims at these positions are over their cap.
    OverCap(Vec<usize>),
}

impl Live<'_> {
    /// Sends a batch once. After an error it may or may not count.
    pub async fn write(self, write: &Write<'_>) -> Result<Written> {
        let mut call = self.call(&WRITE);
        call.arg(write.packed().bytes());
        let (outcome, refused, totals, opened): (String, Vec<usize>, Vec<Option<Totals>>, Option<String>) =
            self.redis.run(&WRITE, &call).await?;
        Ok(match outcome.as_str() {
            "known_ids" => Written::KnownIds(refused),
            "over_cap" => Written::OverCap(refused),
            _ => Written::Yes {
                totals: write.articles().zip(totals).collect(),
                opened: opened.as_deref().and_then(parse_mark),
            },
        })
    }
}

impl Write<'_> {
    /// In the order in which they are packed.
    fn articles(&self) -> impl Iterator<Item = String> {
        let views = self.sum.series.iter().filter(|(series, _)| *series == Series::ARTICLES);
        views.flat_map(|(_, cells)| cells.keys()).map(|(_, article)| article.to_string())
    }

    fn packed(&self) -> Pack {
        let purpose = match self.purpose {
            Purpose::Live => "live",
            Purpose::Replay => "replay",
            Purpose::Probe => "probe",
        };
        let mut pack = Pack::default();
        pack.map(9);
        pack.field("purpose").string(purpose);
        pack.field("writer").string(self.mark.id.simple().to_string());
        pack.field("sequence").digits(self.mark.sequence);
        pack.field("now").number(self.now);
        pack.field("zone").string(self.zone.name());
        pack.field("ids_expired_by").number(self.ids_expired_by);
        pack.field("ids").array(self.ids.len());
        for id in self.ids {
            pack.map(2).field("hash").string(id.hash).field("expires").digits(id.expires);
        }
        pack.field("claims").array(self.claims.len());
        for claim in self.claims {
            pack.map(4).field("day").digits(claim.cap.day).field("series").digits(claim.series.id.into());
            pack.field("limit").number(claim.cap.keys.into()).field("member").string(claim.member.to_le_bytes());
        }
        pack.field("series").array(self.sum.series.len());
        for (series, cells) in &self.sum.series {
            pack.map(5).field("name").string(series_name(*series));
            pack.field("has_totals").boolean(*series == Series::ARTICLES);
            pack_columns(&mut pack, *series, cells);
        }
        pack
    }
}

/// Columns, because Lua is slow to make a table for each tally.
fn pack_columns(pack: &mut Pack, series: Series, cells: &Cells) {
    let mut field = Vec::new();
    pack.field("fields").array(cells.len());
    for (bucket, key) in cells.keys() {
        field.clear();
        let _ = write!(field, "{bucket}:{key}");
        pack.string(&field);
    }
    pack.field("counts").array(cells.len());
    for cell in cells.values() {
        pack.digits(cell.count);
    }
    pack.field("sketches").array(series.sketches());
    for sketch in 0..series.sketches() {
        pack.array(cells.len());
        for items in cells.values().map(|cell| &cell.items[sketch]) {
            pack.array(items.len());
            for item in items {
                pack.string(item.to_le_bytes());
            }
        }
    }
}
