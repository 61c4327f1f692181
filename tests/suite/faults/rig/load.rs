//! Clients that write and read while faults strike.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use chrono::TimeDelta;
use fastrand::Rng;
use parking_lot::Mutex;
use tokio::sync::{RwLock, RwLockWriteGuard};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::oracle::{Account, Kind, Ledger, SITES};
use super::payload::Parcel;
use super::{Api, reading};
use crate::harness::{PATIENCE, eventually};

/// Events are at least this old, so a replica whose clock is behind by less does not take them for `future`.
pub const YOUNGEST: TimeDelta = TimeDelta::hours(3);

const WRITERS: usize = 3;
const LONGEST_BATCH: u64 = 20;
const LONGEST_WRITE_PAUSE_MS: u64 = 80;
const LONGEST_READ_PAUSE_MS: u64 = 120;
const RETRY_PAUSE: Duration = Duration::from_millis(10);
/// Half of the resends are of this many latest parcels, whose ids have not reached Postgres.
const RECENT_PARCELS: usize = 20;

/// Either way half of the events have no id, since an id would hide a batch that hitmeter itself applied twice.
#[derive(Clone, Copy, PartialEq)]
pub enum Clients {
    /// Events are sent once, and must be acknowledged.
    Beacons,
    /// Events with an id are sent until they are acknowledged, and some again long after.
    Retrying,
}

/// What a replica is sent.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Share {
    Nothing,
    /// For one that is about to die: nobody could tell whether an unanswered event without an id was counted.
    EventsWithIds,
    Everything,
}

/// A writer holds these from making a parcel until it is acknowledged.
pub struct Orders {
    pub cohort: u32,
    pub shares: Vec<Share>,
}

pub struct Load {
    crowd: Arc<Crowd>,
    tasks: Mutex<JoinSet<()>>,
}

struct Crowd {
    apis: Vec<Api>,
    ledger: Arc<Ledger>,
    clients: Clients,
    orders: RwLock<Orders>,
    /// Parcels with ids that were answered `counted`, oldest first.
    counted: Mutex<Vec<Counted>>,
}

#[derive(Clone)]
struct Counted {
    parcel: Arc<Parcel>,
    /// Until Postgres has its ids, a repeat that comes between a loss and the replay is answered `counted`, and
    /// the replay leaves out the first.
    is_saved: bool,
}

impl Load {
    pub(super) fn start(apis: Vec<Api>, ledger: Arc<Ledger>, clients: Clients) -> Self {
        let orders = Orders { cohort: ledger.open_cohort(false), shares: vec![Share::Everything; apis.len()] };
        let crowd = Arc::new(Crowd { apis, ledger, clients, orders: orders.into(), counted: Mutex::default() });
        let mut tasks = JoinSet::new();
        for _ in 0..WRITERS {
            tasks.spawn(crowd.clone().write(Rng::with_seed(fastrand::u64(..))));
        }
        for replica in 0..crowd.apis.len() {
            tasks.spawn(crowd.clone().read(replica, Rng::with_seed(fastrand::u64(..))));
        }
        Self { crowd, tasks: tasks.into() }
    }

    /// Waits until `events` more are acknowledged.
    pub async fn advance(&self, events: u64) {
        self.await_more("acknowledged", events, |ledger| ledger.acknowledged.load(SeqCst)).await;
    }

    pub async fn await_counted(&self, events: u64) {
        let counted = |ledger: &Ledger| ledger.acknowledged.load(SeqCst).saturating_sub(ledger.queued.load(SeqCst));
        self.await_more("counted", events, counted).await;
    }

    pub async fn await_queued(&self, events: u64) {
        self.await_more("queued", events, |ledger| ledger.queued.load(SeqCst)).await;
    }

    async fn await_more(&self, status: &str, events: u64, total: impl Fn(&Ledger) -> u64) {
        let goal = total(&self.crowd.ledger) + events;
        eventually(&format!("more events are {status}"), async || {
            self.check_clients();
            total(&self.crowd.ledger) >= goal
        })
        .await;
    }

    /// Waits until everything that was sent is acknowledged. Nothing more is sent while the orders are held.
    pub async fn pause(&self) -> RwLockWriteGuard<'_, Orders> {
        let orders = timeout(PATIENCE, self.crowd.orders.write()).await.expect("an event was never acknowledged");
        self.check_clients();
        orders
    }

    pub async fn finish(self) {
        drop(self.pause().await);
    }

    /// Stops resending the parcels of accounts whose ids hitmeter is about to forget, and gives them.
    pub fn withdraw(&self, accounts: impl Fn(Account) -> bool) -> Vec<Arc<Parcel>> {
        self.crowd.counted.lock().extract_if(.., |old| accounts(old.parcel.account)).map(|old| old.parcel).collect()
    }

    /// A checkpoint has saved all that was answered.
    pub fn note_saved(&self) {
        self.crowd.counted.lock().iter_mut().for_each(|old| old.is_saved = true);
    }

    /// Sends a parcel that was removed together with its ids, so that it must count again.
    pub async fn send_anew(&self, parcel: Arc<Parcel>) {
        let orders = self.crowd.orders.read().await;
        self.crowd.ledger.note_sent(parcel.account, parcel.events);
        self.crowd.deliver(parcel, &orders, &mut Rng::new()).await;
    }

    fn check_clients(&self) {
        if let Some(client) = self.tasks.lock().try_join_next() {
            client.expect("a client saw a promise broken");
        }
    }
}

impl Crowd {
    fn any_api(&self, orders: &Orders, least: Share, rng: &mut Rng) -> Option<&Api> {
        let open = self.apis.iter().zip(&orders.shares).filter(|(_, share)| **share >= least);
        rng.choice(open.map(|(api, _)| api).collect::<Vec<_>>())
    }

    async fn write(self: Arc<Self>, mut rng: Rng) {
        loop {
            let orders = self.orders.read().await;
            if self.clients == Clients::Retrying && rng.u8(..6) == 0 {
                self.resend(&orders, &mut rng).await;
            } else {
                self.send_new(&orders, &mut rng).await;
            }
            drop(orders);
            sleep(Duration::from_millis(rng.u64(..LONGEST_WRITE_PAUSE_MS))).await;
        }
    }

    async fn send_new(&self, orders: &Orders, rng: &mut Rng) {
        let (site, kind) = (rng.choice(SITES).unwrap(), rng.choice(Kind::ALL).unwrap());
        let events = if rng.u8(..4) == 0 { 1 } else { rng.u64(2..=LONGEST_BATCH) };
        let age = if rng.u8(..4) == 0 { kind.old_age() } else { YOUNGEST };
        let (steady, with_ids) = (self.any_api(orders, Share::Everything, rng), rng.bool());
        let parcel =
            |with_ids| Parcel::new(&self.ledger, Account { site, kind, cohort: orders.cohort }, events, age, with_ids);
        match steady.filter(|_| !with_ids || self.clients == Clients::Beacons) {
            Some(api) => _ = parcel(with_ids).send_once(api, &self.ledger).await,
            None => self.deliver(Arc::new(parcel(true)), orders, rng).await,
        }
    }

    /// Sends a parcel with ids until it is acknowledged.
    async fn deliver(&self, parcel: Arc<Parcel>, orders: &Orders, rng: &mut Rng) {
        let mut is_repeat = false;
        let receipt = loop {
            match parcel.try_send(self.any_api(orders, Share::EventsWithIds, rng).unwrap()).await {
                Ok(receipt) => break receipt,
                Err(_) => is_repeat = true,
            }
            sleep(RETRY_PAUSE).await;
        };
        assert!(is_repeat || receipt.duplicate == 0, "taken for a repeat: {:?}", parcel.account);
        self.ledger.note_acknowledged(parcel.account, parcel.events, receipt.queued);
        if receipt.queued == 0 && !self.ledger.is_in_doubt(parcel.account) {
            self.counted.lock().push(Counted { parcel, is_saved: false });
        } else if rng.u8(..4) == 0 {
            // Any answer is right, as long as it counts no more than once.
            _ = parcel.try_send(self.any_api(orders, Share::EventsWithIds, rng).unwrap()).await;
        }
    }

    async fn resend(&self, orders: &Orders, rng: &mut Rng) {
        let old = {
            let counted = self.counted.lock();
            let first = if rng.bool() { counted.len().saturating_sub(RECENT_PARCELS) } else { 0 };
            rng.choice(&counted[first..]).cloned()
        };
        let api = self.any_api(orders, Share::EventsWithIds, rng).unwrap();
        if let Some(Counted { parcel, is_saved }) = old
            && let Ok(receipt) = parcel.try_send(api).await
        {
            assert!(receipt.counted == 0 || !is_saved, "counted again: {:?} at {}", parcel.account, api.url);
            self.ledger.resent.fetch_add(parcel.events, SeqCst);
        }
    }

    async fn read(self: Arc<Self>, replica: usize, mut rng: Rng) {
        loop {
            let (site, kind) = (rng.choice(SITES).unwrap(), rng.choice(Kind::ALL).unwrap());
            reading::spot_check(&self.apis[replica], &self.ledger, site, kind).await;
            sleep(Duration::from_millis(rng.u64(..LONGEST_READ_PAUSE_MS))).await;
        }
    }
}
