//! Packs a batch for `write.lua`, and reads the reply. The batch is packed, since some hosted Redis servers limit the
//! number of arguments.

use redis::Value;
use uuid::Uuid;

use super::generation::parse_mark;
use super::pack::Pack;
use super::{SiteRedis, ids, lineage, parse, series_name, unreadable};
use crate::error::Result;
use crate::ledger::caps::{Claim, Pool, Refusal};
use crate::ledger::sum::Subtotals;
use crate::ledger::{BATCH_WEIGHT, MAX_COUNT, Mark, NO_SITE, RetryId, Series, SiteId, Sum};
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
    /// The only generation that may take the batch, if the sum leaves out items that this generation has.
    pub generation: Option<Mark>,
    pub hooks: &'a [(Series, HookArguments)],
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
        /// One for each of the batch's hooks, or none if this call wrote nothing.
        hook_replies: Vec<Value>,
        /// The generation that this call wrote to.
        generation: Option<Mark>,
        /// Whether this batch opened the generation.
        is_new: bool,
        /// Whether this batch filled the generation, and so sealed it.
        is_full: bool,
    },
    /// Nothing was written, as the site must first be recovered, or is retired.
    Closed { fence: i64, retirement: Option<Retirement> },
    /// Nothing was written, as the site has another lineage or a later fence.
    Fenced { lineage: Uuid, fence: i64 },
    /// Nothing was written, as the generation that the batch names is not open.
    Sealed,
    /// Nothing was written, as Redis has these ids.
    KnownIds(Vec<RetryId>),
    /// Nothing was written, as these claims were refused.
    OverCap(Vec<Refusal>),
}

/// What a feature passes to its write hook.
pub type HookArguments = Vec<Vec<u8>>;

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
        call.arg(write.packed().bytes()).arg(write.chunk.unwrap_or_default());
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
            "sealed" => Written::Sealed,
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
                let (hook_replies, generation, is_new, is_full): (_, Option<String>, _, _) = parse(details)?;
                Written::Done { hook_replies, generation: generation.as_deref().and_then(parse_mark), is_new, is_full }
            }
        })
    }
}

impl Write<'_> {
    fn packed(&self) -> Pack {
        let purpose = match self.purpose {
            Purpose::Live => "live",
            Purpose::Replay => "replay",
            Purpose::Probe => "probe",
        };
        let mut pack = Pack::default();
        // A list, since Lua takes several times as long to unpack a map.
        pack.array(16);
        pack.string(purpose).string(lineage::name(self.mark.id)).string(lineage::name(self.lineage));
        pack.digits(self.mark.sequence).number(self.fence).number(self.now).string(self.zone.name());
        match self.generation {
            Some(Mark { id, sequence }) => pack.string(format!("{}:{sequence}", lineage::name(id))),
            None => pack.boolean(false),
        };
        pack.string(ids::list(self.ids, self.now));
        pack.number(self.journal_limit as i64);
        pack.number(self.sum.magnitude()).number(MAGNITUDE_LIMIT);
        pack.array(self.ids.len());
        for id in self.ids {
            pack.map(4).field("hash").string(id.hash).field("value").string(ids::value(id.expires, id.content));
            pack.field("seconds").digits((id.expires - self.now).max(1));
            pack.field("expired_by").number((self.ids_expired_by)(id));
        }
        pack.array(self.claims.len());
        for claim in self.claims {
            pack.map(6).field("day").digits(claim.day).field("key_hash").string(claim.key_hash.to_le_bytes());
            pack.field("slots").number(claim.slots.into());
            pack_pool(pack.field("pool"), Some(claim.pool()));
            pack_pool(pack.field("share"), claim.share());
            pack_pool(pack.field("reserve"), claim.reserve());
        }
        pack.array(self.sum.series.len());
        for (series, subtotals) in &self.sum.series {
            pack_series(&mut pack, *series, subtotals);
        }
        pack.array(self.hooks.len());
        for (series, arguments) in self.hooks {
            pack.array(1 + arguments.len()).string(series_name(*series));
            arguments.iter().for_each(|argument| _ = pack.string(argument));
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

/// The name, the fields, the counts, and each sketch's items and ends. These are columns, because Lua is slow to make a
/// table for each tally.
fn pack_series(pack: &mut Pack, series: Series, subtotals: &Subtotals) {
    pack.array(3 + 2 * series.sketches()).string(series_name(series));
    pack.array(subtotals.len());
    for (bucket, key) in subtotals.keys() {
        pack.joined(&[itoa::Buffer::new().format(*bucket).as_bytes(), b":", key.as_bytes()]);
    }
    pack.array(subtotals.len());
    for subtotal in subtotals.values() {
        pack.digits(subtotal.count);
    }
    for sketch in 0..series.sketches() {
        let items = || subtotals.values().map(|subtotal| &subtotal.hashes[sketch]);
        pack.array(items().map(|items| items.len()).sum());
        for item in items().flatten() {
            pack.string(item.to_le_bytes());
        }
        pack.array(subtotals.len());
        let mut end = 0;
        for items in items() {
            end += items.len();
            pack.number(end as i64);
        }
    }
}
