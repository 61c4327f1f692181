//! Up to release 0.2.0, `usage` kept its days for 7 days unless its owner changed that. Now it keeps them for
//! longer, but the days that have been rolled up are gone, and must not read as zero.

use foldhash::HashMap;

use crate::catalog::Entries;
use crate::catalog::sites::{Counter, store_counter};
use crate::counters::last_rolled_up;
use crate::error::Result;
use crate::ledger::SiteId;
use crate::series;
use crate::stores::Transaction;
use crate::time::{Retention, Step};

const USAGE: i16 = 0;
const USAGE_DAYS: u32 = 100;
/// An owner's change of the days never leads to this value, since each change notes what has expired.
const EARLIER_DEFAULT: Retention = Retention::new(Some(7));

/// Converts `usage` on all sites.
pub async fn convert_stored(transaction: &mut Transaction, now: i64) -> Result<()> {
    let mut last_windows: HashMap<SiteId, Vec<(Step, i64)>> = HashMap::default();
    for step in [Step::Month, Step::Year] {
        for (site, start) in last_rolled_up(transaction, series::counter(USAGE, step)).await? {
            last_windows.entry(site).or_default().push((step, start));
        }
    }
    for site in Entries::read(transaction).await?.sites() {
        let Some(mut usage) = site.counters.iter().find(|counter| counter.number == USAGE).cloned() else {
            continue;
        };
        let end = |&(step, start): &(Step, i64)| step.next(step.current_start(start, site.zone()), site.zone());
        let rolled_up_through = last_windows.get(&site.id).into_iter().flatten().map(end).max();
        // A site that never defined `usage` has the present default already.
        if usage.ladder[0].1 == Retention::new(Some(USAGE_DAYS)) && rolled_up_through.is_some() {
            usage.ladder[0].1 = EARLIER_DEFAULT;
        }
        if convert(&mut usage, now) {
            let expired_through = &mut usage.ladder[0].1.expired_through;
            *expired_through = rolled_up_through.unwrap_or(0).min(*expired_through);
            store_counter(transaction, &site.name, &usage).await?;
        }
    }
    Ok(())
}

/// Converts a definition that was last in force at `until`, and says whether it needed that.
pub fn convert(counter: &mut Counter, until: i64) -> bool {
    let [(_, days), (_, months), ..] = &mut counter.ladder[..] else { return false };
    if counter.number != USAGE || *days != EARLIER_DEFAULT || months.days == days.days {
        return false;
    }
    *days = days.changed_to(Some(months.days.map_or(USAGE_DAYS, |most| most.min(USAGE_DAYS))), until);
    true
}
