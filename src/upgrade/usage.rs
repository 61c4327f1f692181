//! Up to release 0.2.0, `usage` kept its days for 7 days unless its owner changed that. Now it keeps them for
//! longer, but the days that have been rolled up are gone, and must not read as zero.

use foldhash::HashMap;

use super::{Counter, USAGE_DAYS};
use crate::catalog::entries::Entries;
use crate::catalog::sites::store_counter;
use crate::counters::last_rolled_up;
use crate::error::Result;
use crate::ledger::SiteId;
use crate::series;
use crate::stores::Postgres;
use crate::time::{Retention, Step};

const USAGE: i16 = 0;
/// No change of the days leads to this, since each notes what has expired.
const EARLIER_DEFAULT: Retention = Retention::new(Some(7));

impl Counter {
    /// Upgrades the sites of a database, unless that has been done.
    pub async fn upgrade_stored(postgres: &Postgres, now: i64) -> Result<()> {
        let mut transaction = postgres.leased().await?;
        let begin = sqlx::query("UPDATE installation SET usage_upgraded = true WHERE NOT usage_upgraded");
        if begin.execute(&mut *transaction).await?.rows_affected() == 0 {
            return Ok(transaction.commit().await?);
        }
        let mut last_windows: HashMap<SiteId, Vec<(Step, i64)>> = HashMap::default();
        for step in [Step::Month, Step::Year] {
            for (site, start) in last_rolled_up(&mut transaction, series::counter(USAGE, step)).await? {
                last_windows.entry(site).or_default().push((step, start));
            }
        }
        for site in Entries::read(&mut transaction).await?.sites.values() {
            let Some(mut usage) = site.counters.iter().find(|counter| counter.number == USAGE).cloned() else {
                continue;
            };
            let end = |&(step, start): &(Step, i64)| step.next(step.current_start(start, site.zone()), site.zone());
            let rolled_up_through = last_windows.get(&site.id).into_iter().flatten().map(end).max();
            // A site that never defined `usage` has the present default already.
            if usage.ladder[0].1 == Retention::new(Some(USAGE_DAYS)) && rolled_up_through.is_some() {
                usage.ladder[0].1 = EARLIER_DEFAULT;
            }
            if usage.upgrade(now) {
                let expired_through = &mut usage.ladder[0].1.expired_through;
                *expired_through = rolled_up_through.unwrap_or(0).min(*expired_through);
                store_counter(&mut transaction, &site.name, &usage).await?;
            }
        }
        Ok(transaction.commit().await?)
    }

    /// Upgrades a definition that was last in force at `until`, and says whether it needed that.
    pub fn upgrade(&mut self, until: i64) -> bool {
        let [(_, days), (_, months), ..] = &mut self.ladder[..] else { return false };
        if self.number != USAGE || *days != EARLIER_DEFAULT || months.days == days.days {
            return false;
        }
        *days = days.changed_to(Some(months.days.map_or(USAGE_DAYS, |most| most.min(USAGE_DAYS))), until);
        true
    }
}
