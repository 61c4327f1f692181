//! Indexes a block's visits by person, so that a question need not scan all of the days before its own.
//!
//! To a later row, only three of a person's visits in a block can matter: the first, the last that was not `Direct`,
//! and the last. The index is cached under the ids of the chunks that it comes from.

use std::ops::{ControlFlow, RangeInclusive};
use std::sync::Arc;

use chrono::{Days, NaiveDate};

use super::history::PastVisit;
use super::visit_scan::VisitScan;
use crate::detail::{Block, DetailSnapshot, ListWriter, Lists, Shard};
use crate::error::{Error, Result};
use crate::explore::dimension::QueryDimension;
use crate::explore::pass::Pass;
use crate::explore::person_log::{LogEntry, PersonLog, by_bucket, by_person};
use crate::simd::{picked, positions};

/// An index is written and read in pieces of about this many visits.
const VISITS_PER_PIECE: usize = 1 << 14;

/// The index of one block, for some dimensions: its pieces, and then the names behind each id of their values.
#[derive(Clone)]
pub struct BlockIndex(Arc<Vec<Lists>>);

#[derive(Default)]
struct Pieces {
    stored: Vec<Lists>,
    visits: Vec<LogEntry<PastVisit>>,
}

/// The dates whose rows decide a block's visits and whose they are.
pub fn deciding_dates(detail: &DetailSnapshot, block: Block) -> RangeInclusive<NaiveDate> {
    let around = Block::surroundings(&block.dates());
    if detail.has_users(around.clone()) { around } else { *around.start()..=*block.dates().end() + Days::new(1) }
}

impl BlockIndex {
    /// Has the dimensions of `like`. Without `credits`, only first visits are kept. `None` if the block is too large.
    pub async fn of(
        detail: &mut DetailSnapshot,
        block: Block,
        like: &VisitScan,
        credits: bool,
    ) -> Result<Option<Self>> {
        let (settings, cache) = (&like.criteria.site.settings, detail.cache.clone());
        let names: Vec<String> = like.dimensions.iter().map(QueryDimension::name).collect();
        let name = ("visits", block, names, credits, &settings.hosts, &settings.ignore_referrers);
        let key = detail.derived_key(name, deciding_dates(detail, block));
        if let Some(lists) = cache.get(key) {
            return Ok(Some(Self(lists)));
        }
        let (criteria, dimensions) = (like.criteria.clone(), like.dimensions.clone());
        let scan =
            VisitScan { criteria, dimensions, credits, people: None, before: i64::MAX, values: Default::default() };
        let (scan, pass) = (Arc::new(scan), Pass::new(Shard::ALL, detail));
        let Ok(logs) = scan.run(detail, block.dates(), &pass).await? else { return Ok(None) };
        let write = move || {
            let store = |visits: &mut Vec<LogEntry<PastVisit>>| {
                let mut lists = ListWriter::default();
                lists.plain(&std::mem::take(visits));
                cache.store(lists)
            };
            let add = |pieces: &mut Pieces, entries: &[LogEntry<PastVisit>]| {
                by_person(entries, |visit| visit.order, |_, own| pieces.visits.extend(that_matter(own, credits)));
                if pieces.visits.len() >= VISITS_PER_PIECE {
                    pieces.stored.push(store(&mut pieces.visits));
                }
            };
            let mut all = Vec::new();
            for Pieces { stored, mut visits } in by_bucket(logs, pass.threads, add)? {
                all.extend(stored.into_iter().chain([store(&mut visits)]));
            }
            let mut names = ListWriter::default();
            names.plain(&postcard::to_stdvec(&scan.values.lock().all_names()).map_err(Error::internal)?);
            all.push(cache.store(names));
            Ok(Some(Self(cache.keep_lists(key, all))))
        };
        detail.run_blocking(write).await
    }

    /// Logs the visits of the scan's people who are in this shard, with their ids in the scan's values.
    pub fn log_visits(
        &self,
        scan: &VisitScan,
        shard: Shard,
        log: &mut PersonLog<PastVisit>,
    ) -> Result<ControlFlow<()>> {
        let (names, pieces) = self.0.split_last().expect("an index has its names");
        let names: Vec<u8> = names.reader().plain()?;
        let names: Vec<Vec<&str>> = postcard::from_bytes(&names).map_err(Error::internal)?;
        let mut ids = vec![None; names.len()];
        let is_wanted =
            |person: u64| scan.people.as_ref().map_or_else(|| shard.has(person), |people| people.has(person));
        for piece in pieces {
            let mut entries: Vec<LogEntry<PastVisit>> = piece.reader().plain()?;
            if let Some(people) = &scan.people {
                entries = picked(&entries, &positions(&people.may_have(&entries, |entry| entry.person)));
            }
            for LogEntry { person, value: visit } in entries {
                if is_wanted(person) {
                    let new = || scan.values.lock().id_of(names[visit.values as usize].iter().copied());
                    log.push(
                        person,
                        PastVisit { values: *ids[visit.values as usize].get_or_insert_with(new), ..visit },
                    );
                }
            }
            if log.check_budget().is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}

/// Of one person's visits, which are in order.
fn that_matter(visits: &[LogEntry<PastVisit>], credits: bool) -> impl Iterator<Item = LogEntry<PastVisit>> {
    let later = &visits[1..if credits { visits.len() } else { 1 }];
    let is_direct = |visit: &&LogEntry<PastVisit>| visit.value.direct_streak > 0;
    let not_direct = later.iter().rfind(|visit| !is_direct(visit));
    visits[..1].iter().chain(not_direct).chain(later.last().filter(is_direct)).copied()
}
