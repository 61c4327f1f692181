//! How long events have waited to be saved. A generation records when it was opened, but clocks can jump. So that time
//! is used only when this process first sees the generation, and from then on its age goes by elapsed time.

use std::convert::Infallible;

use super::{Ledger, Mark, SiteId};
use crate::error::Result;

impl Ledger {
    /// Whether a save would find anything to do. Only Redis is asked.
    pub async fn has_unsaved(&self, site: SiteId) -> Result<bool> {
        Ok(!self.site_redis(site).generations().await?.is_empty())
    }

    /// The age in seconds of the site's oldest generation that has events, or 0.
    pub async fn unsaved_seconds(&self, site: SiteId) -> Result<i64> {
        let mut oldest = 0;
        for generation in self.site_redis(site).generations().await? {
            if generation.sizes.is_empty() {
                continue;
            }
            let first_sight = || Ok::<_, Infallible>(self.clock.stopwatch_since(generation.opened));
            let Ok(age) = self.generation_ages.get_or_insert_with(&(site, generation.mark), first_sight);
            oldest = oldest.max(age.seconds());
        }
        Ok(oldest)
    }

    /// Starts timing a generation that this process has just opened, if there is one.
    pub fn note_opened(&self, site: SiteId, generation: Option<Mark>) {
        if let Some(generation) = generation {
            self.generation_ages.insert((site, generation), self.clock.stopwatch());
        }
    }
}
