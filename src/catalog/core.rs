//! What every feature works with.

use std::sync::Arc;

use super::Catalog;
use super::installation::Installation;
use super::sites::Site;
use crate::agent::AgentClassifier;
use crate::country::Countries;
use crate::ledger::Ledger;
use crate::time::{Clock, Step, Zone};

pub struct Core {
    pub clock: Clock,
    /// The scheduler's time zone, and the first one of new sites.
    pub zone: Zone,
    pub installation: Installation,
    pub ledger: Arc<Ledger>,
    pub catalog: Catalog,
    pub agents: AgentClassifier,
    pub countries: Countries,
}

impl Core {
    /// The start of the oldest minute that the site's curves have.
    pub fn first_minute(&self, site: &Site) -> i64 {
        let horizon = self.installation.minute_retention.horizon(Step::Minute, site.zone(), self.clock.seconds());
        horizon.max(site.inheritance.minutes_from)
    }
}
