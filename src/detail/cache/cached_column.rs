//! One column of a table as the cache holds it: decoded, so that a query pays for no decompression.

use std::sync::Arc;

use bytemuck::Pod;

use super::DetailCache;
use super::lists::{ListReader, ListWriter, Lists};
use super::shared_dictionaries::SharedDictionary;
use crate::detail::columns::Column;
use crate::detail::dictionary::Dictionary;
use crate::detail::table::Table;
use crate::detail::text_column::TextColumn;
use crate::error::{Error, Result};
use crate::ledger::SiteId;
use crate::record::{Dimension, User};
use crate::simd::mapped;

pub struct CachedColumn {
    pub(super) lists: Lists,
    /// With the number of codes that it had when the column was cached.
    shared: Option<(Arc<SharedDictionary>, usize)>,
}

/// Copies lists into the cache or out of it. So [`transfer`] can say once what a column is made of.
trait Transfer {
    fn plain<T: Pod + Default>(&mut self, items: &mut Vec<T>) -> Result<()>;
    fn narrow(&mut self, numbers: &mut Vec<u32>) -> Result<()>;
    fn texts(&mut self, texts: &mut TextColumn) -> Result<()>;
}

struct Writing<F> {
    lists: ListWriter,
    shared: Option<Arc<SharedDictionary>>,
    find_shared: F,
}

struct Reading<'a> {
    lists: ListReader<'a>,
    shared: Option<&'a (Arc<SharedDictionary>, usize)>,
}

impl CachedColumn {
    /// The table stays as it is.
    pub fn of(cache: &DetailCache, site: SiteId, table: &mut Table, column: Column) -> Result<Self> {
        let find_shared = || cache.dictionaries.of(site, column);
        let mut writing = Writing { lists: ListWriter::default(), shared: None, find_shared };
        transfer(table, column, &mut writing)?;
        let shared = writing.shared.map(|shared| (shared.clone(), shared.code_count()));
        Ok(Self { lists: cache.store(writing.lists), shared })
    }

    pub fn bytes(&self) -> usize {
        self.lists.bytes()
    }

    pub fn read_into(&self, table: &mut Table, column: Column) -> Result<()> {
        transfer(table, column, &mut Reading { lists: self.lists.reader(), shared: self.shared.as_ref() })
    }
}

/// A field that is no plain list is converted to one and back, which is right in both directions.
fn transfer(table: &mut Table, column: Column, lists: &mut impl Transfer) -> Result<()> {
    let identities = [&mut table.identities, &mut table.reports.identities];
    match column {
        Column::Runs => lists.narrow(&mut table.first_rows)?,
        Column::Devices => lists.plain(&mut table.devices)?,
        Column::Times => {
            lists.plain(&mut table.starts)?;
            lists.plain(&mut table.elapsed)?;
        }
        Column::Lengthenings => lists.narrow(&mut table.lengthenings)?,
        Column::Passive => {
            let mut bytes = mapped(&table.passive, u8::from);
            lists.plain(&mut bytes)?;
            table.passive = mapped(&bytes, |byte| byte != 0);
        }
        Column::Amounts => {
            lists.narrow(&mut table.amounts.rows)?;
            lists.plain(&mut table.amounts.values)?;
        }
        Column::Properties => {
            lists.narrow(&mut table.properties.rows)?;
            lists.texts(&mut table.properties.names)?;
            lists.texts(&mut table.properties.values)?;
        }
        Column::Users => {
            for users in identities.map(|of| &mut of.users) {
                lists.narrow(&mut users.starts)?;
                let mut kinds = mapped(&users.values, |user| user.map_or(0, |user| 1 + u8::from(user.is_trusted)));
                let mut hashes = mapped(&users.values, |user| user.map_or(0, |user| user.hash));
                lists.plain(&mut kinds)?;
                lists.plain(&mut hashes)?;
                let user = |(kind, hash): (u8, u64)| (kind > 0).then_some(User { hash, is_trusted: kind == 2 });
                users.values = kinds.into_iter().zip(hashes).map(user).collect();
            }
        }
        Column::Senders => {
            for senders in identities.map(|of| &mut of.senders) {
                lists.narrow(&mut senders.starts)?;
                lists.plain(&mut senders.values)?;
            }
        }
        Column::Reports => {
            let reports = &mut table.reports;
            for numbers in [&mut reports.views, &mut reports.times].into_iter().chain(&mut reports.measures) {
                lists.narrow(numbers)?;
            }
            lists.plain(&mut reports.orphan_devices)?;
            lists.texts(&mut reports.orphan_pages)?;
        }
        Column::Overrides => {
            let overrides = &mut table.overrides;
            lists.narrow(&mut overrides.repeating_rows)?;
            lists.narrow(&mut overrides.rows)?;
            let mut codes: Vec<u8> = overrides.texts.iter().map(|(dimension, _)| *dimension as u8).collect();
            lists.plain(&mut codes)?;
            let dimensions = codes[overrides.texts.len()..].iter().filter_map(|code| Dimension::from_code(*code));
            overrides.texts.extend(dimensions.map(|dimension| (dimension, TextColumn::default())));
            overrides.texts.iter_mut().try_for_each(|(_, texts)| lists.texts(texts))?;
        }
        Column::Text(dimension) => lists.texts(&mut table.texts[dimension as usize])?,
    }
    Ok(())
}

impl<F: Fn() -> Arc<SharedDictionary>> Transfer for Writing<F> {
    fn plain<T: Pod + Default>(&mut self, items: &mut Vec<T>) -> Result<()> {
        self.lists.plain(items);
        Ok(())
    }

    fn narrow(&mut self, numbers: &mut Vec<u32>) -> Result<()> {
        self.lists.narrow(numbers);
        Ok(())
    }

    fn texts(&mut self, texts: &mut TextColumn) -> Result<()> {
        if texts.codes.is_empty() {
            return self.narrow(&mut texts.codes);
        }
        let (codes, own) = self.shared.get_or_insert_with(&self.find_shared).encode(texts);
        self.lists.narrow(&codes);
        self.lists.narrow(&own.ends);
        self.lists.plain(own.text.as_bytes());
        Ok(())
    }
}

impl Transfer for Reading<'_> {
    fn plain<T: Pod + Default>(&mut self, items: &mut Vec<T>) -> Result<()> {
        self.lists.plain().map(|read| *items = read)
    }

    fn narrow(&mut self, numbers: &mut Vec<u32>) -> Result<()> {
        self.lists.narrow().map(|read| *numbers = read)
    }

    fn texts(&mut self, texts: &mut TextColumn) -> Result<()> {
        let codes = self.lists.narrow()?;
        let Some((shared, code_count)) = self.shared.filter(|_| !codes.is_empty()) else { return Ok(()) };
        let (ends, text) = (self.lists.narrow()?, String::from_utf8(self.lists.plain()?).map_err(Error::internal)?);
        *texts = shared.decode(codes, Dictionary { shared: None, text, ends }, *code_count);
        Ok(())
    }
}
