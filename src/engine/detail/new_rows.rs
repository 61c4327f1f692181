//! From records to rows of detail. Reads, saves and imports all go through here.

use std::collections::BTreeMap;
use std::hash::Hasher;

use chrono::NaiveDate;
use siphasher::sip::SipHasher13;

use super::builder::Builder;
use super::{Cell, NewChunk, Table};
use crate::engine::{Engine, Record, SiteRef};
use crate::error::Result;
use crate::time::{Step, date_of};

/// Keys the hash by which one visitor has another pseudonym on each site.
pub type PseudonymKey = [u8; 16];

pub struct NewRows {
    site: SiteRef,
    pseudonyms: SipHasher13,
    /// Days that were cut under other rules of the zone have other starts, and the same date.
    dates_by_start: BTreeMap<i64, NaiveDate>,
    builders: BTreeMap<NaiveDate, Builder>,
}

impl Engine {
    pub(in crate::engine) fn new_rows(&self, site: SiteRef) -> NewRows {
        let mut pseudonyms = SipHasher13::new_with_key(&self.pseudonym_key);
        pseudonyms.write(&site.salt.to_le_bytes());
        NewRows { site, pseudonyms, dates_by_start: BTreeMap::new(), builders: BTreeMap::new() }
    }
}

impl NewRows {
    pub fn add(&mut self, record: &Record) {
        if !record.has_detail {
            return;
        }
        let zone = self.site.zone;
        let owner = || date_of(Step::Day.owner(record.day, zone), zone);
        let date = *self.dates_by_start.entry(record.day).or_insert_with(owner);
        let mut pseudonym = self.pseudonyms;
        pseudonym.write(&record.visitor.to_le_bytes());
        self.add_as(date, pseudonym.finish(), record);
    }

    /// For a row that has been one before.
    pub fn add_as(&mut self, date: NaiveDate, pseudonym: u64, record: &Record) {
        let time = (record.at_millis - Table::origin(date)) as u32;
        self.builders.entry(date).or_default().add_record(pseudonym, time, record);
    }

    pub fn has_other_date_than(&self, date: NaiveDate) -> bool {
        self.builders.keys().any(|own| *own != date)
    }

    pub fn weight(&self) -> i64 {
        self.builders.values().map(Builder::weight).sum()
    }

    pub(super) fn into_tables(self) -> impl Iterator<Item = (NaiveDate, Table)> {
        self.builders.into_iter().map(|(date, builder)| (date, builder.finish()))
    }

    pub fn into_chunks(self) -> Result<Vec<NewChunk>> {
        self.into_tables().map(|(date, table)| NewChunk::of(date, Cell::ALL, &table)).collect()
    }
}
