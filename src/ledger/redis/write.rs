//! A batch on its way to `write.lua`. It goes as one argument, as some hosts of Redis limit their number.

use std::io::Write as _;

use foldhash::{HashMap, HashMapExt};
use redis::Value;
use uuid::Uuid;

use super::generation::parse_mark;
use super::pack::Pack;
use super::{SiteRedis, NO_SITE, Totals, WRITE, ids, lineage, parse, series_name, unreadable};
use crate::ledger::caps::{Claim, Refusal, Room};
use crate::ledger::sum::{Cells, Sum};
use crate::ledger::{BATCH_WEIGHT, MAX_COUNT, Mark, RetryId, Series, SiteId};
use crate::error::Result;
use crate::time::Zone;

/// A generation is sealed once its counts reach this [magnitude](Sum::magnitude), so none of its tallies overflows.
const MAGNITUDE_LIMIT: i64 = 1 << 60;
// A batch has beacons of up to its weight, and runs of up to twice that.
const _: () = assert!(3 * BATCH_WEIGHT as i64 * MAX_COUNT < i64::MAX - MAGNITUDE_LIMIT);

pub struct Write<'a> {
    pub purpose: Purpose,
    pub mark: Mark,
    /// The only lineage that may take it.
    pub lineage: Uuid,
    /// The last [fence](SiteRedis::raise_fence) that the writer has heard of.
    pub fence: i64,
    pub now: i64,
    /// The zone in which the buckets are cut.
    pub zone: Zone,
    pub ids: &'a [RetryId],
    /// An id that Redis still has is known, unless it had expired by this time.
    pub ids_expired_by: &'a (dyn Fn(&RetryId) -> i64 + Sync),
    pub claims: &'a [Claim],
    pub sum: &'a Sum<'a>,
    /// The batch's part of the journal, if it has hits.
    pub chunk: Option<&'a [u8]>,
    /// The bytes of journal at which the generation is sealed.
    pub journal_limit: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// Refused if the site's zone has changed since this replica last heard of it.
    Live,
    /// From the spool, in the zone that Postgres has.
    Replay,
    /// Counts nothing, but fails where a write would be refused.
    Probe,
}

pub enum Written {
    /// Now or by an earlier call.
    Yes {
        /// The running totals that Redis had for the batch's articles.
        totals: HashMap<String, Totals>,
        /// The generation, if this batch opened it.
        opened: Option<Mark>,
        /// Whether this batch filled the generation, and so sealed it.
        is_full: bool,
    },
    /// Nothing was written, as the site must first be recovered, or is retired.
    Closed { fence: i64, retirement: Option<Retirement> },
    /// Nothing was written, as the site has another lineage or a later fence.
    Fenced { lineage: Uuid, fence: i64 },
    /// Nothing was written, as Redis has these ids.
    KnownIds(Vec<RetryId>),
    /// Nothing was written, as these claims found no room.
    OverCap(Vec<Refusal>),
}

/// What became of a site whose id is no longer in use.
#[derive(Clone, Copy)]
pub enum Retirement {
    Deleted,
    /// All of its data was purged, and it goes on under this id.
    Renewed(SiteId),
}

impl Retirement {
    pub fn with_successor(successor: Option<SiteId>) -> Self {
        successor.filter(|id| *id != NO_SITE).map_or(Self::Deleted, Self::Renewed)
    }
}

impl SiteRedis<'_> {
    /// Sends a batch once. After an error it may or may not count.
    pub async fn write(self, write: &Write<'_>) -> Result<Written> {
        let mut call = self.call(&WRITE);
        call.arg(write.packed().bytes());
        let (outcome, details): (String, Value) = self.redis.run(&WRITE, &call).await?;
        Ok(match outcome.as_str() {
            "closed" => {
                let (fence, successor): (i64, Option<SiteId>) = parse(details)?;
                Written::Closed { fence, retirement: successor.map(|id| Retirement::with_successor(Some(id))) }
            }
            "fenced" => {
                let (lineage, fence): (String, i64) = parse(details)?;
                Written::Fenced { lineage: Uuid::try_parse(&lineage).map_err(|_| unreadable("lineage"))?, fence }
            }
            "known_ids" => {
                let known: Vec<(usize, String)> = parse(details)?;
                let id = |(position, value): (usize, String)| ids::parse_value(write.ids[position].hash, &value);
                Written::KnownIds(known.into_iter().map(id).collect::<Result<_>>()?)
            }
            "over_cap" => {
                let refused: Vec<(usize, bool)> = parse(details)?;
                let refusal =
                    |(position, room_is_full): (usize, bool)| Refusal { claim: write.claims[position], room_is_full };
                Written::OverCap(refused.into_iter().map(refusal).collect())
            }
            _ => {
                let (figures, opened, is_full): (Vec<Option<i64>>, Option<String>, bool) = parse(details)?;
                Written::Yes {
                    totals: write.totals_from(&figures),
                    opened: opened.as_deref().and_then(parse_mark),
                    is_full,
                }
            }
        })
    }
}

impl Write<'_> {
    fn views(&self) -> Option<&Cells<'_>> {
        self.sum.series.iter().find(|(series, _)| *series == Series::ARTICLES).map(|(_, cells)| cells)
    }

    /// `figures` has two for each tally of views, in the order in which those were packed.
    fn totals_from(&self, figures: &[Option<i64>]) -> HashMap<String, Totals> {
        let mut totals = HashMap::with_capacity(figures.len() / 2);
        for ((_, article), pair) in self.views().into_iter().flat_map(Cells::keys).zip(figures.chunks_exact(2)) {
            if let &[Some(views), Some(pv)] = pair {
                totals.insert(article.to_string(), Totals { views, pv });
            } else {
                totals.remove(&**article);
            }
        }
        totals
    }

    fn packed(&self) -> Pack {
        let purpose = match self.purpose {
            Purpose::Live => "live",
            Purpose::Replay => "replay",
            Purpose::Probe => "probe",
        };
        let mut pack = Pack::default();
        pack.map(15);
        pack.field("purpose").string(purpose);
        pack.field("writer").string(lineage::name(self.mark.id));
        pack.field("lineage").string(lineage::name(self.lineage));
        pack.field("sequence").digits(self.mark.sequence);
        pack.field("fence").digits(self.fence);
        pack.field("now").number(self.now);
        pack.field("zone").string(self.zone.name());
        pack.field("kept_ids").string(ids::list(self.ids, self.now));
        pack.field("chunk").string(self.chunk.unwrap_or_default());
        pack.field("journal_limit").number(self.journal_limit as i64);
        pack.field("magnitude").number(self.sum.magnitude());
        pack.field("magnitude_limit").number(MAGNITUDE_LIMIT);
        pack.field("ids").array(self.ids.len());
        for id in self.ids {
            pack.map(4).field("hash").string(id.hash).field("value").string(ids::value(id.expires, id.content));
            pack.field("seconds").digits((id.expires - self.now).max(1));
            pack.field("expired_by").number((self.ids_expired_by)(id));
        }
        pack.field("claims").array(self.claims.len());
        for claim in self.claims {
            pack.map(6).field("day").digits(claim.day).field("member").string(claim.member.to_le_bytes());
            pack.field("places").number(claim.places.into());
            pack_room(pack.field("room"), Some(claim.room()));
            pack_room(pack.field("share"), claim.share());
            pack_room(pack.field("reserve"), claim.reserve());
        }
        pack.field("series").array(self.sum.series.len());
        for (series, cells) in &self.sum.series {
            pack.map(5).field("name").string(series_name(*series));
            pack_views(pack.field("views"), (*series == Series::ARTICLES).then_some(cells));
            pack_columns(&mut pack, *series, cells);
        }
        pack
    }
}

fn pack_room(pack: &mut Pack, room: Option<Room>) {
    match room {
        Some(room) => pack.map(2).field("field").string(room.field).field("limit").number(room.limit.into()),
        None => pack.boolean(false),
    };
}

/// What the running totals need of each tally: its article, its day, and the position of that article's first.
fn pack_views(pack: &mut Pack, views: Option<&Cells>) {
    let Some(views) = views else {
        pack.boolean(false);
        return;
    };
    pack.map(3).field("articles").array(views.len());
    for (_, article) in views.keys() {
        pack.string(article.as_bytes());
    }
    pack.field("days").array(views.len());
    for (day, _) in views.keys() {
        pack.number(*day);
    }
    let mut first_positions = HashMap::with_capacity(views.len());
    pack.field("firsts").array(views.len());
    for (position, (_, article)) in (1..).zip(views.keys()) {
        pack.number(*first_positions.entry(article).or_insert(position));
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
        let items = || cells.values().map(|cell| &cell.items[sketch]);
        pack.map(2).field("items").array(items().map(Vec::len).sum());
        for item in items().flatten() {
            pack.string(item.to_le_bytes());
        }
        pack.field("ends").array(cells.len());
        let mut end = 0;
        for items in items() {
            end += items.len();
            pack.number(end as i64);
        }
    }
}
