//! Packs a batch for `write.lua`, and reads the reply. The batch is one argument, since some hosted Redis servers limit
//! the number of arguments.

use std::io::Write as _;

use foldhash::{HashMap, HashMapExt};
use redis::Value;
use uuid::Uuid;

use super::generation::parse_mark;
use super::pack::Pack;
use super::{SiteRedis, ids, lineage, parse, series_name, unreadable};
use crate::error::Result;
use crate::ledger::caps::{Claim, Pool, Refusal};
use crate::ledger::sum::Subtotals;
use crate::ledger::{BATCH_WEIGHT, Event, MAX_COUNT, Mark, NO_SITE, RetryId, Series, SiteId, Sum};
use crate::time::Zone;

/// A generation is sealed once its counts reach this [magnitude](Sum::magnitude), so none of its tallies overflows.
const MAGNITUDE_LIMIT: i64 = 1 << 60;
// A batch's beacons weigh up to `BATCH_WEIGHT`, and its bulk events up to twice that.
const _: () = assert!(3 * BATCH_WEIGHT as i64 * MAX_COUNT < i64::MAX - MAGNITUDE_LIMIT);

/// The arguments of `write.lua` for one batch.
pub struct Write<'a> {
    pub purpose: Purpose,
    pub mark: Mark,
    /// The only lineage that may take the batch.
    pub lineage: Uuid,
    /// The last [fence](SiteRedis::raise_fence) that the writer has heard of.
    pub fence: i64,
    pub now: i64,
    /// The time zone that the buckets follow.
    pub zone: Zone,
    pub ids: &'a [RetryId],
    /// Gives a time for each id. An id that Redis still has is a duplicate, unless it had expired by that time.
    pub ids_expired_by: &'a (dyn Fn(&RetryId) -> i64 + Sync),
    pub claims: &'a [Claim],
    pub sum: &'a Sum<'a>,
    /// The batch's part of the journal, if it has records.
    pub chunk: Option<&'a [u8]>,
    /// The bytes of journal at which the generation is sealed.
    pub journal_limit: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// From a writer. Refused if the site's zone has changed since this replica last heard of it.
    Live,
    /// From the spool, in the zone that Postgres has.
    Replay,
    /// Counts nothing, but fails where a write would be refused.
    Probe,
}

/// The reply of `write.lua`.
pub enum Written {
    /// The batch is in Redis, by this call or by an earlier one.
    Done {
        replies: HookReplies,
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
    /// Nothing was written, as these claims were refused.
    OverCap(Vec<Refusal>),
}

/// The two numbers that a feature's write hook answers for one key.
pub type HookReply = [i64; 2];

/// The write hooks' answers for a batch, by series and key.
#[derive(Default)]
pub struct HookReplies(Vec<(Series, HashMap<String, HookReply>)>);

impl HookReplies {
    pub fn for_any_of(&self, events: &[Event]) -> Option<HookReply> {
        let reply = |(series, by_key): &(Series, HashMap<String, HookReply>)| {
            by_key.get(events.iter().find_map(|event| event.key_in(*series))?).copied()
        };
        self.0.iter().find_map(reply)
    }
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
    /// Sends a batch once. After an error, Redis may or may not have applied the batch.
    pub async fn write(self, write: &Write<'_>) -> Result<Written> {
        let mut call = self.call(&self.shared.write);
        call.arg(write.packed(&self.shared.hooked).bytes());
        let (outcome, details): (String, Value) = self.shared.connection.run(&self.shared.write, &call).await?;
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
                    |(position, pool_is_full): (usize, bool)| Refusal { claim: write.claims[position], pool_is_full };
                Written::OverCap(refused.into_iter().map(refusal).collect())
            }
            _ => {
                let (numbers, opened, is_full): (Vec<Vec<Option<i64>>>, Option<String>, bool) = parse(details)?;
                Written::Done {
                    replies: write.hook_replies(&self.shared.hooked, &numbers),
                    opened: opened.as_deref().and_then(parse_mark),
                    is_full,
                }
            }
        })
    }
}

impl Write<'_> {
    /// `numbers` has a list for each hooked series of the batch, with two numbers for each tally as it was packed.
    fn hook_replies(&self, hooked: &[Series], numbers: &[Vec<Option<i64>>]) -> HookReplies {
        let mut replies = HookReplies::default();
        let with_hooks = self.sum.series.iter().filter(|(series, _)| hooked.contains(series));
        for ((series, subtotals), numbers) in with_hooks.zip(numbers) {
            let mut by_key = HashMap::with_capacity(subtotals.len());
            // A key may have tallies in several buckets. The answer for the last of them is used.
            for ((_, key), pair) in subtotals.keys().zip(numbers.chunks_exact(2)) {
                match *pair {
                    [Some(first), Some(second)] => by_key.insert(key.to_string(), [first, second]),
                    _ => by_key.remove(&**key),
                };
            }
            replies.0.push((*series, by_key));
        }
        replies
    }

    fn packed(&self, hooked: &[Series]) -> Pack {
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
        pack.field("durable_ids").string(ids::list(self.ids, self.now));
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
            pack.map(6).field("day").digits(claim.day).field("key_hash").string(claim.key_hash.to_le_bytes());
            pack.field("slots").number(claim.slots.into());
            pack_pool(pack.field("pool"), Some(claim.pool()));
            pack_pool(pack.field("share"), claim.share());
            pack_pool(pack.field("reserve"), claim.reserve());
        }
        pack.field("series").array(self.sum.series.len());
        for (series, subtotals) in &self.sum.series {
            pack.map(5).field("name").string(series_name(*series));
            pack_hook_input(pack.field("hook_input"), hooked.contains(series).then_some(subtotals));
            pack_columns(&mut pack, *series, subtotals);
        }
        pack
    }
}

fn pack_pool(pack: &mut Pack, pool: Option<Pool>) {
    match pool {
        Some(pool) => pack.map(2).field("field").string(pool.field).field("limit").number(pool.limit.into()),
        None => pack.boolean(false),
    };
}

/// What a write hook needs of each tally: its key, its bucket, and the position of that key's first tally.
fn pack_hook_input(pack: &mut Pack, subtotals: Option<&Subtotals>) {
    let Some(subtotals) = subtotals else {
        pack.boolean(false);
        return;
    };
    pack.map(3).field("keys").array(subtotals.len());
    for (_, key) in subtotals.keys() {
        pack.string(key.as_bytes());
    }
    pack.field("buckets").array(subtotals.len());
    for (bucket, _) in subtotals.keys() {
        pack.number(*bucket);
    }
    let mut first_positions = HashMap::with_capacity(subtotals.len());
    pack.field("firsts").array(subtotals.len());
    for (position, (_, key)) in (1..).zip(subtotals.keys()) {
        pack.number(*first_positions.entry(key).or_insert(position));
    }
}

/// Columns, because Lua is slow to make a table for each tally.
fn pack_columns(pack: &mut Pack, series: Series, subtotals: &Subtotals) {
    let mut field = Vec::new();
    pack.field("fields").array(subtotals.len());
    for (bucket, key) in subtotals.keys() {
        field.clear();
        let _ = write!(field, "{bucket}:{key}");
        pack.string(&field);
    }
    pack.field("counts").array(subtotals.len());
    for subtotal in subtotals.values() {
        pack.digits(subtotal.count);
    }
    pack.field("sketches").array(series.sketches());
    for sketch in 0..series.sketches() {
        let items = || subtotals.values().map(|subtotal| &subtotal.hashes[sketch]);
        pack.map(2).field("items").array(items().map(Vec::len).sum());
        for item in items().flatten() {
            pack.string(item.to_le_bytes());
        }
        pack.field("ends").array(subtotals.len());
        let mut end = 0;
        for items in items() {
            end += items.len();
            pack.number(end as i64);
        }
    }
}
