//! Counts the beacons that the rate limit refused. They are summed in memory, because a write for each beacon would
//! defeat the limit.

use foldhash::HashMap;
use futures_util::future::join_all;
use parking_lot::Mutex;

use crate::catalog::Core;
use crate::ledger::{Channel, Event, SiteId, Status};
use crate::time::Step;

#[derive(Default)]
pub struct RateLimitedBeacons(Mutex<HashMap<(SiteId, Channel), i64>>);

impl RateLimitedBeacons {
    pub fn add(&self, site: SiteId, channel: Channel) {
        let mut sums = self.0.lock();
        let sum = sums.entry((site, channel)).or_default();
        *sum = sum.saturating_add(1);
    }

    /// Adds the sums to each site's intake figures.
    pub async fn save(&self, core: &Core) {
        let sums = std::mem::take(&mut *self.0.lock());
        if sums.is_empty() {
            return;
        }
        let sites: HashMap<SiteId, _> = core.catalog.sites().into_iter().map(|site| (site.id, site)).collect();
        let saves = sums.into_iter().filter_map(|((id, channel), beacons)| {
            let (site, now) = (sites.get(&id)?, core.clock.seconds());
            let refused =
                Event::many_uncounted(channel, Step::Day.floor(now, site.zone()), Status::RateLimited, beacons);
            Some(core.ledger.write(site.reference(), vec![Event { at: Some(now), ..refused }]))
        });
        // A failed write may still have counted, so it is not retried.
        join_all(saves).await;
    }
}
