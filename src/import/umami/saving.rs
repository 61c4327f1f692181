//! Gathers the next part of a file while Postgres takes the last. A part commits with its rows' ids,
//! in the table `imported_rows`.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashSet;
use futures_util::TryStreamExt;
use sqlx::{PgConnection, Row};
use tokio::task::JoinHandle;

use super::row::{NewRow, RowId};
use crate::catalog::Core;
use crate::catalog::sites::Site;
use crate::engine::{Engine, Event, SiteId, SiteRef};
use crate::import::Report;
use crate::import::report::Skip;

pub struct Parts {
    engine: Arc<Engine>,
    site: SiteRef,
    part: Part,
    saving: Option<JoinHandle<anyhow::Result<Saved>>>,
}

/// Each row has an entry in all three.
#[derive(Default)]
struct Part {
    lines: Vec<u64>,
    ids: Vec<RowId>,
    events: Vec<Event>,
}

#[derive(Default)]
struct Saved {
    counted: u64,
    without_detail: u64,
    repeated_lines: Vec<u64>,
    ignored_lines: Vec<u64>,
}

impl Parts {
    pub fn new(core: &Core, site: &Site) -> Self {
        Self { engine: core.engine.clone(), site: site.reference(), part: Part::default(), saving: None }
    }

    pub fn add(&mut self, line: u64, row: NewRow) {
        self.part.lines.push(line);
        self.part.ids.push(row.id);
        self.part.events.push(row.event);
    }

    /// Starts to save what has been added, once the part before it is saved.
    pub async fn save(&mut self, report: &mut Report) -> anyhow::Result<()> {
        self.wait(report).await?;
        let (engine, site, part) = (self.engine.clone(), self.site, std::mem::take(&mut self.part));
        self.saving = Some(tokio::spawn(async move { part.save(&engine, site).await }));
        Ok(())
    }

    pub async fn wait(&mut self, report: &mut Report) -> anyhow::Result<()> {
        let Some(saving) = self.saving.take() else { return Ok(()) };
        let saved = saving.await??;
        report.counted += saved.counted;
        report.without_detail += saved.without_detail;
        saved.repeated_lines.into_iter().for_each(|line| report.skip(Skip::AlreadyImported, line));
        saved.ignored_lines.into_iter().for_each(|line| report.skip(Skip::Ignored, line));
        Ok(())
    }
}

impl Part {
    async fn save(mut self, engine: &Engine, site: SiteRef) -> anyhow::Result<Saved> {
        // It holds the site's lock, so no other import takes the same rows meanwhile.
        let mut direct = engine.direct(site).await?;
        let mut new = unknown(&mut direct.transaction, site.id, &self.ids).await?;
        record(&mut direct.transaction, site.id, &new).await?;

        let mut saved = Saved::default();
        let mut rows = self.lines.into_iter().zip(self.ids);
        self.events.retain(|event| {
            let (line, id) = rows.next().expect("each event has a line and an id");
            let is_new = new.remove(&id);
            match (is_new, event.is_counted()) {
                (false, _) => saved.repeated_lines.push(line),
                (true, false) => saved.ignored_lines.push(line),
                (true, true) => saved.counted += 1,
            }
            saved.without_detail += u64::from(is_new && event.lacks_detail());
            is_new
        });
        let tallied = engine.tally(site, &self.events)?;
        drop(self.events);
        direct.merge(tallied).await?;
        direct.commit().await?;
        Ok(saved)
    }
}

/// Those of the ids that the site has not had.
async fn unknown(connection: &mut PgConnection, site: SiteId, ids: &[RowId]) -> sqlx::Result<HashSet<RowId>> {
    let hours: HashSet<i64> = ids.iter().map(|id| id.hour).collect();
    let mut unknown: HashSet<RowId> = ids.iter().copied().collect();
    let query = sqlx::query("SELECT hour, ids FROM imported_rows WHERE site = $1 AND hour = ANY($2)");
    let mut chunks = query.bind(site).bind(Vec::from_iter(hours)).fetch(connection);
    while let Some(chunk) = chunks.try_next().await? {
        let hour: i64 = chunk.try_get("hour")?;
        for hash in chunk.try_get::<&[u8], _>("ids")?.as_chunks().0 {
            unknown.remove(&RowId { hour, hash: u64::from_le_bytes(*hash) });
        }
    }
    Ok(unknown)
}

async fn record(connection: &mut PgConnection, site: SiteId, ids: &HashSet<RowId>) -> sqlx::Result<()> {
    let mut chunks: BTreeMap<i64, Vec<u8>> = BTreeMap::new();
    for id in ids {
        chunks.entry(id.hour).or_default().extend(id.hash.to_le_bytes());
    }
    let (hours, hashes): (Vec<i64>, Vec<Vec<u8>>) = chunks.into_iter().unzip();
    let query =
        sqlx::query("INSERT INTO imported_rows (site, hour, ids) SELECT $1, * FROM unnest($2::bigint[], $3::bytea[])");
    query.bind(site).bind(hours).bind(hashes).execute(connection).await?;
    Ok(())
}
