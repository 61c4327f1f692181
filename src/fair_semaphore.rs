//! Turns at something that callers share. A caller waits first behind itself, then behind its site,
//! then behind all callers without a key. So however much it asks, few of its requests stand before
//! anybody else's.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use crate::error::{Code, Error, Result};

/// A caller, as far as shares tell callers apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Caller {
    Keyed,
    Keyless(ClientTag),
}

/// A keyed hash of a client's network. It is too short to identify one, and may be stored.
pub type ClientTag = u16;

/// How many turns may be held at once, and how many requests may wait for one.
#[derive(Clone, Copy)]
pub struct Shares {
    pub all: usize,
    /// By the callers of one site who have a key.
    pub site_with_key: usize,
    pub all_without_key: usize,
    pub site_without_key: usize,
    pub client: usize,
    /// A request that waits holds a connection and its memory, so only this many of one client may.
    pub client_waiting: usize,
    /// The same for the callers of one site who have a key.
    pub site_waiting: usize,
}

pub struct FairSemaphore {
    /// Completes "too many", as in "reads are running".
    what: &'static str,
    shares: Shares,
    patience: Duration,
    lines: Arc<Lines>,
}

/// Lasts until it is dropped.
pub struct Permit {
    _places: Vec<Place>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Holder {
    Client(ClientTag),
    SiteWithoutKey(i32),
    SiteWithKey(i32),
    AllWithoutKey,
    All,
}

/// Only those in which somebody waits or holds a turn.
type Lines = Mutex<HashMap<Holder, Line>>;

struct Line {
    permits: Arc<Semaphore>,
    members: usize,
}

struct Place {
    lines: Arc<Lines>,
    holder: Holder,
    permit: Option<OwnedSemaphorePermit>,
}

impl Shares {
    /// For what needs a key anyway.
    pub const fn with_key_only(all: usize, site_with_key: usize, site_waiting: usize) -> Self {
        Self { all, site_with_key, site_waiting, client_waiting: 0, all_without_key: 0, site_without_key: 0, client: 0 }
    }

    fn of(&self, holder: Holder) -> usize {
        match holder {
            Holder::Client(_) => self.client,
            Holder::SiteWithoutKey(_) => self.site_without_key,
            Holder::SiteWithKey(_) => self.site_with_key,
            Holder::AllWithoutKey => self.all_without_key,
            Holder::All => self.all,
        }
    }
}

/// `what` completes "too many", as in `reads are running`.
pub fn overloaded(what: &str) -> Error {
    Code::Overloaded.because(format!("too many {what}; try again"))
}

impl FairSemaphore {
    pub fn new(what: &'static str, shares: Shares, patience: Duration) -> Self {
        Self { what, shares, patience, lines: Arc::default() }
    }

    /// Fails as overloaded if the wait is too long, and as rate limited if the client's own line is.
    pub async fn acquire(&self, site: i32, caller: Caller) -> Result<Permit> {
        let holders: &[Holder] = match caller {
            Caller::Keyed => &[Holder::SiteWithKey(site), Holder::All],
            Caller::Keyless(client) => {
                &[Holder::Client(client), Holder::SiteWithoutKey(site), Holder::AllWithoutKey, Holder::All]
            }
        };
        let through_each_line = async {
            let mut places = Vec::with_capacity(holders.len());
            for holder in holders {
                places.push(self.wait_in_line(*holder).await?);
            }
            Ok(Permit { _places: places })
        };
        timeout(self.patience, through_each_line).await.map_err(|_| overloaded(self.what))?
    }

    async fn wait_in_line(&self, holder: Holder) -> Result<Place> {
        let permits = {
            let mut lines = self.lines.lock();
            let empty_line = || Line { permits: Arc::new(Semaphore::new(self.shares.of(holder))), members: 0 };
            let line = lines.entry(holder).or_insert_with(empty_line);
            let waiting = line.members.checked_sub(self.shares.of(holder));
            match holder {
                Holder::Client(_) if waiting >= Some(self.shares.client_waiting) => {
                    return Err(
                        Code::RateLimited.because(format!("too many {} for this address; try again", self.what))
                    );
                }
                Holder::SiteWithKey(_) if waiting >= Some(self.shares.site_waiting) => {
                    return Err(overloaded(self.what));
                }
                _ => line.members += 1,
            }
            line.permits.clone()
        };
        // The place exists before the wait, so that one who gives up leaves the line too.
        let mut place = Place { lines: self.lines.clone(), holder, permit: None };
        place.permit = permits.acquire_owned().await.ok();
        Ok(place)
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut lines = self.lines.lock();
        if let Some(line) = lines.get_mut(&self.holder) {
            line.members -= 1;
            if line.members == 0 {
                lines.remove(&self.holder);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn each_share_binds_only_its_holder_and_leaves_nothing_behind() {
        let shares = Shares {
            all: 5,
            site_with_key: 1,
            all_without_key: 3,
            site_without_key: 2,
            client: 1,
            client_waiting: 1,
            site_waiting: 1,
        };
        let permits = FairSemaphore::new("tests", shares, Duration::from_secs(60));
        let mut held = Vec::new();
        for (site, caller, is_served) in [
            (1, Caller::Keyless(1), true),
            (2, Caller::Keyless(1), false),
            (1, Caller::Keyless(2), true),
            (1, Caller::Keyless(3), false),
            (2, Caller::Keyless(3), true),
            (3, Caller::Keyless(4), false),
            (1, Caller::Keyed, true),
            (1, Caller::Keyed, false),
            (2, Caller::Keyed, true),
            (3, Caller::Keyed, false),
        ] {
            let permit = permits.acquire(site, caller).now_or_never();
            assert_eq!(permit.is_some(), is_served, "site {site}, {caller:?}");
            held.extend(permit);
        }
        drop(held);
        assert!(permits.lines.lock().is_empty());
    }
}
