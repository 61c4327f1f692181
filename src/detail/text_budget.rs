//! A bound on the text that callers without a key can add to a day's detail.
//!
//! A row keeps its true values whatever the top lists' caps say, and a value that a day already has
//! costs a row only a code. So what needs a bound is new text. Each replica keeps its own accounts.

use std::borrow::Cow;
use std::hash::BuildHasher;

use quick_cache::sync::Cache;

use crate::fair_semaphore::{Caller, ClientTag};
use crate::ledger::{Event, SiteId, SiteNames};
use crate::record::{OTHER, Record};

/// It binds only once half of the room of all is spent.
const BYTES_OF_A_CLIENT: usize = 256 << 10;
const BYTES_OF_ALL_CLIENTS: usize = 64 << 20;
/// What a value costs beside its own bytes.
const BYTES_OF_AN_ENTRY: usize = 16;
const KNOWN_TEXTS: usize = 100_000;
const ACCOUNTS: usize = 50_000;

pub struct Allowances {
    /// Hashes of the texts that have been paid for, each with its site and day.
    known: Cache<u64, ()>,
    hasher: foldhash::quality::RandomState,
    spent: Cache<Account, usize>,
    names: SiteNames,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Account {
    site: SiteId,
    day: i64,
    /// `None` for all of the site's clients together.
    client: Option<ClientTag>,
}

impl Allowances {
    pub fn new(names: SiteNames) -> Self {
        Self { known: Cache::new(KNOWN_TEXTS), hasher: Default::default(), spent: Cache::new(ACCOUNTS), names }
    }

    /// Puts `(other)` in the place of each text that its sender cannot pay for. A repeat costs nothing more.
    pub fn charge(&self, site: SiteId, events: &mut [Event]) {
        for event in events.iter_mut().filter(|event| event.is_counted()) {
            if let (Caller::Keyless(client), Some(record)) = (event.caller, &mut event.record)
                && record.has_detail
            {
                self.charge_record(Account { site, day: record.day, client: Some(client) }, record);
            }
        }
    }

    fn charge_record(&self, account: Account, record: &mut Record) {
        let charge = |text: &mut Cow<str>| {
            if !self.pay_for(account, text) {
                *text = OTHER.into();
            }
        };
        let is_page_view = record.is_page_view();
        for value in &mut record.values {
            // What takes room in a top list is bounded by that list's cap.
            if !value.dimension.is_closed() && !value.needs_room(is_page_view) {
                charge(&mut value.text);
            }
        }
        record.properties.retain(|property| self.pay_for(account, &property.name));
        for property in &mut record.properties {
            charge(&mut property.text);
        }
    }

    fn pay_for(&self, own: Account, text: &str) -> bool {
        let hash = self.hasher.hash_one((own.site, own.day, text));
        if self.known.get(&hash).is_some() {
            return true;
        }
        let shared = Account { client: None, ..own };
        let [own_spent, all_spent] = [own, shared].map(|account| self.spent.get(&account).unwrap_or(0));
        let share_is_spent = own_spent >= BYTES_OF_A_CLIENT && all_spent >= BYTES_OF_ALL_CLIENTS / 2;
        if share_is_spent || all_spent >= BYTES_OF_ALL_CLIENTS {
            return false;
        }
        let price = text.len() + BYTES_OF_AN_ENTRY;
        self.spent.insert(own, own_spent + price);
        self.spent.insert(shared, all_spent + price);
        self.known.insert(hash, ());
        if all_spent + price >= BYTES_OF_ALL_CLIENTS {
            tracing::warn!(
                site = self.names.of(own.site),
                "callers without a key have spent today's room for new text in detail"
            );
        }
        true
    }
}
