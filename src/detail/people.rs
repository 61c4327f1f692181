//! Gives each partition its people, and caches them, since following links costs more than all the rest of a scan.

use std::sync::Arc;

use chrono::NaiveDate;
use foldhash::HashMap;

use super::block::Block;
use super::cache::{DerivedKey, DetailCache, ListWriter, Lists};
use super::job::DayPart;
use super::links::Links;
use super::segments::RunPeople;
use super::snapshot::DetailSnapshot;
use crate::error::Result;

/// The people of a batch of days.
pub struct BatchPeople {
    known: HashMap<TableId, Arc<Vec<Lists>>>,
    /// `None` if the people of all tables are known.
    pub links: Option<Links>,
    /// Has the fingerprint of all rows that can link to the batch's.
    key: DerivedKey,
    /// Where to keep the people that are found. `None` if unsaved rows would outdate them at once.
    cache: Option<Arc<DetailCache>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum TableId {
    Stored(DerivedKey),
    Overnight(NaiveDate),
}

impl DetailSnapshot {
    /// For the stored tables of `days` and the overnight tables of `nights`, all in `block`. `None` if no user is near
    /// enough in time to matter. If the caller `needs_links`, they are loaded even if the people are known.
    pub(super) async fn people_of(
        &mut self,
        block: Block,
        days: &[NaiveDate],
        nights: impl Iterator<Item = NaiveDate>,
        held: &mut Links,
        needs_links: bool,
    ) -> Result<Option<BatchPeople>> {
        let around = Block::surroundings(&block.dates());
        if !self.has_users(around.clone()) {
            return Ok(None);
        }
        let key = self.derived_key("people of runs", around.clone());
        let chunks = days.iter().flat_map(|date| &self.days[date].chunks);
        let stored = chunks.map(|chunk| TableId::Stored(self.key_of(chunk)));
        let tables: Vec<TableId> = stored.chain(nights.map(TableId::Overnight)).collect();
        let known: HashMap<_, _> =
            tables.iter().filter_map(|id| Some((*id, self.cache.get(key.of_part(id))?))).collect();
        // A chunk that overlaps others is never scanned alone, so its people are never known.
        let is_all_known = known.len() == tables.len() && days.iter().all(|date| self.days[date].unsaved.is_empty());
        let mut links = None;
        if needs_links || !is_all_known {
            *held = self.links_of(block, held).await?;
            links = Some(held.clone());
        }
        let cache = self.days_of(around).all(|(_, day)| day.unsaved.is_empty()).then(|| self.cache.clone());
        Ok(Some(BatchPeople { known, links, key, cache }))
    }
}

impl BatchPeople {
    /// With `only_runs`, the people of the other runs may be wrong.
    pub fn of(&self, part: &DayPart, only_runs: Option<&[bool]>) -> Result<RunPeople> {
        let id = if part.is_extra { Some(TableId::Overnight(part.date)) } else { part.key.map(TableId::Stored) };
        if let Some(known) = id.and_then(|id| self.known.get(&id)) {
            let mut lists = known[0].reader();
            return Ok(RunPeople { people: lists.plain()?, cuts: lists.narrow()? });
        }
        let links = self.links.as_ref().expect("links are loaded unless all people are known");
        let people = links.people(part.table, part.date, only_runs);
        if let (Some(id), None, Some(cache)) = (id, only_runs, &self.cache) {
            let mut lists = ListWriter::default();
            lists.plain(&people.people);
            lists.narrow(&people.cuts);
            cache.keep_lists(self.key.of_part(id), vec![cache.store(lists)]);
        }
        Ok(people)
    }
}
