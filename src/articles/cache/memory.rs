//! The running totals that this replica holds, each as of its site's cursor in the change log.

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use quick_cache::unsync::Cache;
use quick_cache::{Equivalent, Weighter};

use super::change::{Change, Cursor, Tail};
use super::total::{RunningTotal, Totals};
use crate::articles::aliases::ArticleNames;
use crate::ledger::{Register, SiteId};

/// What a total takes beside its name and its sketch.
const BYTES_PER_TOTAL: usize = 160;

pub struct RunningTotals(Mutex<State>);

struct State {
    sites: HashMap<SiteId, Site>,
    totals: Cached,
    last_version: u64,
}

/// By the version of the site's cursor and the article. So a new version drops all of a site's totals at once.
type Cached = Cache<(u64, Box<str>), RunningTotal, BySize>;

#[derive(Hash)]
struct Key<'a>(u64, &'a str);

#[derive(Clone)]
struct BySize;

#[derive(Default)]
struct Site {
    cursor: Cursor,
    /// Maps the aliases of loaded articles to them. None is evicted, or a total would miss its alias's views.
    aliases: HashMap<String, String>,
    /// The same aliases, by article.
    alias_lists: HashMap<String, Vec<String>>,
    /// The number of loads that are running.
    loads: usize,
    /// While any load runs, the latest changes up to the cursor.
    recent: Vec<u8>,
}

/// Keeps the changes that arrive while totals are read from the stores, so that they can be added to those totals.
pub struct LoadGuard<'a> {
    all: &'a RunningTotals,
    site: SiteId,
}

impl RunningTotals {
    pub fn new(bytes: u64) -> Self {
        let totals = Cache::with_weighter(bytes, BySize);
        Self(Mutex::new(State { sites: HashMap::default(), totals, last_version: 0 }))
    }

    pub fn cursor(&self, site: SiteId) -> Cursor {
        self.0.lock().sites.get(&site).map(|site| site.cursor.clone()).unwrap_or_default()
    }

    /// Brings the site's totals up to the tail's end at least, or drops them. Replies can come in any order, so this
    /// gives `false` and does nothing if the totals were dropped after the tail was asked for, and it does not fit on.
    pub fn follow(&self, site: SiteId, Tail { end, changes }: &Tail) -> bool {
        let State { sites, totals, last_version } = &mut *self.0.lock();
        let site = sites.entry(site).or_default();
        if end.log.is_empty() && site.cursor.log.is_empty() {
            return true;
        }
        let unread_bytes = end.position.saturating_sub(site.cursor.position) as usize;
        let changes = changes.as_deref().filter(|_| end.log == site.cursor.log);
        match changes.and_then(|changes| changes.get(changes.len().checked_sub(unread_bytes)?..)) {
            Some(unread) if site.advance(totals, unread) => return true,
            None if end.version != site.cursor.version => return false,
            _ => {}
        }
        *last_version += 1;
        *site = Site { cursor: Cursor { version: *last_version, ..end.clone() }, loads: site.loads, ..Site::default() };
        true
    }

    /// The total as of the site's cursor, if it is cached.
    pub fn get(&self, site: SiteId, name: &str) -> Option<Totals> {
        let state = self.0.lock();
        state.totals.get(&state.sites.get(&site)?.key_of(name)).map(RunningTotal::totals)
    }

    /// To be called before a load asks Redis.
    pub fn begin_load(&self, site: SiteId) -> LoadGuard<'_> {
        self.0.lock().sites.entry(site).or_default().loads += 1;
        LoadGuard { all: self, site }
    }
}

impl LoadGuard<'_> {
    /// Caches totals that are as of the cursor `at`, after adding the views since then.
    pub fn finish(self, at: &Cursor, loaded: Vec<(&ArticleNames, RunningTotal)>) {
        let State { sites, totals, .. } = &mut *self.all.0.lock();
        let site = sites.entry(self.site).or_default();
        let Some(since) = site.recent_since(at).map(<[u8]>::to_vec) else { return };
        if !Change::decode(&since).all(|change| matches!(change, Some(Change::Views { .. }))) {
            return;
        }
        let mut articles = HashSet::default();
        for (ArticleNames { article, aliases }, total) in loaded {
            if !aliases.is_empty() {
                site.aliases.extend(aliases.iter().map(|alias| (alias.clone(), article.clone())));
                site.alias_lists.insert(article.clone(), aliases.clone());
            }
            totals.insert((site.cursor.version, article.as_str().into()), total);
            articles.insert(article.as_str());
        }
        for change in Change::decode(&since).flatten() {
            if matches!(change, Change::Views { name, .. } if articles.contains(site.key_of(name).1)) {
                site.apply(totals, change);
            }
        }
    }
}

impl Drop for LoadGuard<'_> {
    fn drop(&mut self) {
        if let Some(site) = self.all.0.lock().sites.get_mut(&self.site) {
            site.loads -= 1;
            if site.loads == 0 {
                site.recent = Vec::new();
            }
        }
    }
}

impl Site {
    fn key_of<'a>(&'a self, name: &'a str) -> Key<'a> {
        Key(self.cursor.version, self.aliases.get(name).map_or(name, String::as_str))
    }

    fn recent_since(&self, at: &Cursor) -> Option<&[u8]> {
        let bytes = self.cursor.position.checked_sub(at.position).filter(|_| at.log == self.cursor.log)?;
        self.recent.get(self.recent.len().checked_sub(bytes as usize)?..)
    }

    /// Gives `false` if the changes are damaged.
    fn advance(&mut self, totals: &mut Cached, changes: &[u8]) -> bool {
        self.cursor.position += changes.len() as u64;
        if self.loads > 0 {
            self.recent.extend_from_slice(changes);
        }
        let is_whole = Change::decode(changes).all(|change| change.map(|change| self.apply(totals, change)).is_some());
        // The cache evicts by itself only when it gets a new entry, not when one grows.
        if totals.weight() > totals.capacity() {
            totals.set_capacity(totals.capacity());
        }
        is_whole
    }

    fn apply(&mut self, totals: &mut Cached, change: Change) {
        match change {
            Change::Views { name, day, count, readers } => {
                let readers = readers.as_chunks().0.iter().copied().filter_map(Register::from_bytes);
                let key = self.key_of(name);
                if totals.get_mut(&key).is_some_and(|mut total| !total.add(day, count, readers)) {
                    totals.remove(&key);
                }
            }
            Change::Forget { name } => {
                let article = self.key_of(name).1.to_owned();
                totals.remove(&Key(self.cursor.version, &article));
                for alias in self.alias_lists.remove(&article).unwrap_or_default() {
                    self.aliases.remove(&alias);
                }
            }
        }
    }
}

impl Equivalent<(u64, Box<str>)> for Key<'_> {
    fn equivalent(&self, (version, article): &(u64, Box<str>)) -> bool {
        self.0 == *version && self.1 == &**article
    }
}

impl Weighter<(u64, Box<str>), RunningTotal> for BySize {
    fn weight(&self, (_, article): &(u64, Box<str>), total: &RunningTotal) -> u64 {
        (BYTES_PER_TOTAL + article.len() + total.heap_bytes()) as u64
    }
}
