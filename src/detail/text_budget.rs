//! Limits the new text that callers without a key can add to a day's detail.
//!
//! A row keeps its true values, whatever the caps of the top lists say. A repeated value costs only a dictionary code,
//! so only new text needs a limit. Each replica counts for itself.

use std::borrow::Cow;
use std::hash::BuildHasher;

use quick_cache::sync::Cache;

use crate::fair_semaphore::{Caller, ClientTag};
use crate::ledger::{Event, SiteId, SiteNames};
use crate::record::{OTHER, Record};

/// A client's daily budget. It applies only after half of the site's budget is spent.
const BYTES_PER_CLIENT: usize = 256 << 10;
/// The daily budget of all of a site's callers without a key.
const BYTES_PER_SITE: usize = 64 << 20;
/// What a value costs beside its own bytes.
const OVERHEAD_BYTES: usize = 16;
const MAX_CHARGED_TEXTS: usize = 100_000;
const MAX_ACCOUNTS: usize = 50_000;

pub struct TextBudgets {
    /// Hashes of the texts that have been charged, each with its site and day.
    charged: Cache<u64, ()>,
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

impl TextBudgets {
    pub fn new(names: SiteNames) -> Self {
        Self {
            charged: Cache::new(MAX_CHARGED_TEXTS),
            hasher: Default::default(),
            spent: Cache::new(MAX_ACCOUNTS),
            names,
        }
    }

    /// Charges each new text to its caller, and replaces text that is over the budget with `(other)`.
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
            if !self.try_charge(account, text) {
                *text = OTHER.into();
            }
        };
        let is_page_view = record.is_page_view();
        for value in &mut record.values {
            // The top list's cap already limits a value that counts toward it.
            if !value.dimension.has_fixed_values() && !value.counts_toward_cap(is_page_view) {
                charge(&mut value.text);
            }
        }
        record.properties.retain(|property| self.try_charge(account, &property.name));
        for property in &mut record.properties {
            charge(&mut property.text);
        }
    }

    /// Returns false if the text is new and the budget is spent.
    fn try_charge(&self, client_account: Account, text: &str) -> bool {
        let hash = self.hasher.hash_one((client_account.site, client_account.day, text));
        if self.charged.get(&hash).is_some() {
            return true;
        }
        let site_account = Account { client: None, ..client_account };
        let [client_spent, site_spent] =
            [client_account, site_account].map(|account| self.spent.get(&account).unwrap_or(0));
        let share_is_spent = client_spent >= BYTES_PER_CLIENT && site_spent >= BYTES_PER_SITE / 2;
        if share_is_spent || site_spent >= BYTES_PER_SITE {
            return false;
        }
        let price = text.len() + OVERHEAD_BYTES;
        self.spent.insert(client_account, client_spent + price);
        self.spent.insert(site_account, site_spent + price);
        self.charged.insert(hash, ());
        if site_spent + price >= BYTES_PER_SITE {
            tracing::warn!(
                site = self.names.of(client_account.site),
                "callers without a key have spent today's room for new text in detail"
            );
        }
        true
    }
}
