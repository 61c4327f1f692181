//! A semaphore that is fair between callers. A request queues first with its own client's requests, then with its
//! site's, then with all that have no API key. So however much one caller asks, few of its requests wait ahead of
//! anybody else's.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use crate::error::{Code, Error, Result};

/// Who is asking: somebody with an API key, or one client without. A key that is bound to labels counts as one client
/// without a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Caller {
    Keyed,
    Keyless(ClientTag),
}

/// A keyed hash of a client's network. It is too short to identify one, and may be stored.
pub type ClientTag = u16;

/// How many permits each group of callers may hold at once, and how many requests may wait for one.
#[derive(Clone, Copy)]
pub struct Shares {
    pub all: usize,
    /// The permits of all callers of one site who have a key.
    pub site_with_key: usize,
    pub all_without_key: usize,
    pub site_without_key: usize,
    /// The permits of one client without a key.
    pub client: usize,
    /// How many requests of one client may wait. Each holds a connection and its memory.
    pub client_waiting: usize,
    /// How many requests may wait among one site's callers with a key.
    pub site_waiting: usize,
}

pub struct FairSemaphore {
    /// Completes "too many", as in "reads are running".
    what: &'static str,
    shares: Shares,
    max_wait: Duration,
    queues: Arc<Queues>,
}

/// A permit is given back when it is dropped.
pub struct Permit {
    _tickets: Vec<Ticket>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Group {
    Client(ClientTag),
    SiteWithoutKey(i32),
    SiteWithKey(i32),
    AllWithoutKey,
    All,
}

/// A queue exists only while somebody waits in it or holds one of its permits.
type Queues = Mutex<HashMap<Group, Queue>>;

struct Queue {
    permits: Arc<Semaphore>,
    /// The requests that wait in the queue or hold one of its permits.
    members: usize,
}

/// A request's place in one queue, and its permit once it has one.
struct Ticket {
    queues: Arc<Queues>,
    group: Group,
    permit: Option<OwnedSemaphorePermit>,
}

impl Shares {
    /// The shares of work that only callers with a key can ask for.
    pub const fn with_key_only(all: usize, site_with_key: usize, site_waiting: usize) -> Self {
        Self { all, site_with_key, site_waiting, client_waiting: 0, all_without_key: 0, site_without_key: 0, client: 0 }
    }

    fn of(&self, group: Group) -> usize {
        match group {
            Group::Client(_) => self.client,
            Group::SiteWithoutKey(_) => self.site_without_key,
            Group::SiteWithKey(_) => self.site_with_key,
            Group::AllWithoutKey => self.all_without_key,
            Group::All => self.all,
        }
    }
}

/// `what` completes "too many", as in `reads are running`.
pub fn overloaded(what: &str) -> Error {
    Code::Overloaded.because(format!("too many {what}; try again"))
}

impl FairSemaphore {
    pub fn new(what: &'static str, shares: Shares, max_wait: Duration) -> Self {
        Self { what, shares, max_wait, queues: Arc::default() }
    }

    /// Fails as overloaded after a long wait, and as rate limited if too many of the client's own requests are waiting.
    pub async fn acquire(&self, site: i32, caller: Caller) -> Result<Permit> {
        let groups: &[Group] = match caller {
            Caller::Keyed => &[Group::SiteWithKey(site), Group::All],
            Caller::Keyless(client) => {
                &[Group::Client(client), Group::SiteWithoutKey(site), Group::AllWithoutKey, Group::All]
            }
        };
        let through_each_queue = async {
            let mut tickets = Vec::with_capacity(groups.len());
            for group in groups {
                tickets.push(self.wait_in_queue(*group).await?);
            }
            Ok(Permit { _tickets: tickets })
        };
        timeout(self.max_wait, through_each_queue).await.map_err(|_| overloaded(self.what))?
    }

    async fn wait_in_queue(&self, group: Group) -> Result<Ticket> {
        let permits = {
            let mut queues = self.queues.lock();
            let empty_queue = || Queue { permits: Arc::new(Semaphore::new(self.shares.of(group))), members: 0 };
            let queue = queues.entry(group).or_insert_with(empty_queue);
            let waiting = queue.members.checked_sub(self.shares.of(group));
            match group {
                Group::Client(_) if waiting >= Some(self.shares.client_waiting) => {
                    return Err(
                        Code::RateLimited.because(format!("too many {} for this address; try again", self.what))
                    );
                }
                Group::SiteWithKey(_) if waiting >= Some(self.shares.site_waiting) => {
                    return Err(overloaded(self.what));
                }
                _ => queue.members += 1,
            }
            queue.permits.clone()
        };
        // The ticket is made before the wait, so that a caller who gives up also leaves the queue.
        let mut ticket = Ticket { queues: self.queues.clone(), group, permit: None };
        ticket.permit = permits.acquire_owned().await.ok();
        Ok(ticket)
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let mut queues = self.queues.lock();
        if let Some(queue) = queues.get_mut(&self.group) {
            queue.members -= 1;
            if queue.members == 0 {
                queues.remove(&self.group);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn each_share_binds_only_its_group_and_leaves_nothing_behind() {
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
        assert!(permits.queues.lock().is_empty());
    }
}
