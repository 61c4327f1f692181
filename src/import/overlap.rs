//! The times that a site has counted another way than by the kind of file that is being imported.

use foldhash::{HashMap, HashSet};

use super::report::Skip;
use crate::catalog::Core;
use crate::catalog::sites::Site;
use crate::error::Result;
use crate::imported::Imported;
use crate::ledger::{Series, Snapshot};
use crate::series;
use crate::time::{Range, Step, Zone};

/// The key, in the series of a kind of file, of the page views that its rows have claimed.
pub const REATTRIBUTED: &str = "claimed";

pub struct Overlap {
    zone: Zone,
    imported: Imported,
    /// The page views of each hour that came another way.
    page_views: HashMap<i64, i64>,
    /// The hours in which any were claimed before.
    reattributed: HashSet<i64>,
}

impl Overlap {
    /// `own` is the series that has the hours' page views from this kind of file.
    pub async fn read(core: &Core, site: &Site, own: Series, range: Range) -> Result<Self> {
        let mut snapshot = core.ledger.snapshot_after_save(site.reference()).await?;
        let imported = Imported::of(&mut snapshot, range).await?;
        let tallies = snapshot.tallies(own, range).await?;
        let reattributed = tallies.iter().filter(|tally| tally.key == REATTRIBUTED).map(|tally| tally.bucket).collect();
        Ok(Self {
            zone: site.zone(),
            imported,
            reattributed,
            page_views: other_page_views(&mut snapshot, own, range).await?,
        })
    }

    /// Why the hour that starts here takes no rows.
    pub fn skip_reason(&self, hour: i64) -> Option<Skip> {
        if !self.imported.series_on(Step::Day.floor(hour, self.zone)).is_empty() {
            return Some(Skip::DayOfTotals);
        }
        self.page_views.contains_key(&hour).then_some(Skip::CountedAnotherWay)
    }

    /// Whether the hour has page views that may be those of an earlier release's import.
    pub fn can_reattribute(&self, hour: i64) -> bool {
        self.page_views.contains_key(&hour) || self.reattributed.contains(&hour)
    }

    /// Takes one of the hour's page views from the other ways. False if they have none left.
    pub fn reattribute(&mut self, hour: i64) -> bool {
        self.page_views.get_mut(&hour).filter(|left| **left > 0).map(|left| *left -= 1).is_some()
    }
}

/// For each hour that has any, its saved page views beyond those that the hours of `part` count.
async fn other_page_views(snapshot: &mut Snapshot, own: Series, range: Range) -> Result<HashMap<i64, i64>> {
    let (zone, starts) = (snapshot.site.zone, range.stored_starts(Step::Hour, snapshot.site.zone));
    let query = sqlx::query_as(
        "SELECT bucket, sum(CASE WHEN series = $2 THEN count ELSE -count END)::bigint FROM tallies
         WHERE site = $1 AND series IN ($2, $3) AND step = $4 AND bucket >= $5 AND bucket < $6 GROUP BY bucket",
    );
    let query = query.bind(snapshot.site.id).bind(series::TRAFFIC.id).bind(own.id).bind(Step::Hour.code());
    let rows: Vec<(i64, i64)> = query.bind(starts.from).bind(starts.to).fetch_all(&mut **snapshot.transaction).await?;
    let mut hours = HashMap::default();
    for (start, page_views) in rows.into_iter().filter(|(_, page_views)| *page_views > 0) {
        *hours.entry(Step::Hour.current_start(start, zone)).or_default() += page_views;
    }
    Ok(hours)
}
