//! Finds people's rows in a site's chunks, and rewrites those chunks without them. One batch is in memory at a time.

use std::collections::BTreeMap;
use std::sync::Arc;

use chrono::NaiveDate;

use super::targets::{Link, Targets, thin};
use crate::cpu_pool::run_blocking;
use crate::detail::ALL_DATES;
use crate::detail::batch::Batch;
use crate::detail::builder::TableBuilder;
use crate::detail::chunks::{self, ChunkMeta, NewChunk};
use crate::detail::columns::{Column, Columns};
use crate::detail::records::StoredRecord;
use crate::detail::shard::Shard;
use crate::detail::table::Table;
use crate::error::Result;
use crate::ledger::{Series, SiteId, SiteRef, Tally, merge_all};
use crate::record::ERASED;
use crate::stores::Transaction;
use crate::time::start_of;

/// What a rewrite has removed.
#[derive(Default)]
pub struct Removed {
    /// Rows and reports.
    pub count: u64,
    pub latest_millis: i64,
}

/// Adds the links of all devices that the targets have used. `unsaved` are further links of any devices.
pub async fn find_links(
    transaction: &mut Transaction,
    site: SiteId,
    targets: &mut Targets,
    unsaved: &[Link],
) -> Result<()> {
    let mut chunks = chunks::list(transaction, site, &ALL_DATES).await?;
    chunks.retain(|chunk| chunk.has_users);
    let mut devices = targets.devices();
    devices.0.extend(unsaved.iter().filter(|link| targets.has(link.user)).map(|link| link.device));
    for batch in Batch::split(&chunks) {
        for (chunk, table) in read(transaction, batch, who_and_when()).await? {
            let links = links_in(&table, chunk.date);
            devices.0.extend(links.filter(|link| targets.has(link.user)).map(|link| link.device));
        }
    }

    chunks.retain(|chunk| devices.any_in(chunk.shard));
    let is_wanted = |link: &Link| devices.0.contains(&link.device);
    let mut links = std::mem::take(&mut targets.links);
    links.extend(unsaved.iter().copied().filter(is_wanted));
    // The chunks of a date overlap in time, so none can be thinned alone.
    let (mut date, mut of_date) = (None, Vec::new());
    for batch in Batch::split(&chunks) {
        for (chunk, table) in read(transaction, batch, who_and_when()).await? {
            if date.replace(chunk.date) != Some(chunk.date) && !of_date.is_empty() {
                let whole = std::mem::take(&mut of_date);
                links.extend(run_blocking(|| Ok(thin(whole))).await?);
            }
            of_date.extend(links_in(&table, chunk.date).filter(is_wanted));
        }
    }
    links.extend(of_date);
    targets.links = run_blocking(|| Ok(thin(links))).await?;
    Ok(())
}

/// Removes the targets' rows and reports. The intake counts the rows as erased, so that their days stay complete.
pub async fn remove_rows(transaction: &mut Transaction, site: SiteRef, targets: &Arc<Targets>) -> Result<Removed> {
    let (mut removed, mut rows_by_date) = (Removed::default(), BTreeMap::<NaiveDate, i64>::new());
    let (mut chunks, devices) = (chunks::list(transaction, site.id, &ALL_DATES).await?, targets.devices());
    chunks.retain(|chunk| devices.any_in(chunk.shard));
    let mut with_targets = Vec::new();
    for batch in Batch::split(&chunks) {
        for (chunk, table) in read(transaction, batch, who_and_when()).await? {
            let (count_before, mut is_target) = (removed.count, targets.matcher());
            for (_, millis, _) in
                moments(&table, chunk.date).filter(|&(device, millis, user)| is_target(device, millis, user))
            {
                removed = Removed { count: removed.count + 1, latest_millis: removed.latest_millis.max(millis) };
            }
            if removed.count > count_before {
                with_targets.push(chunk);
            }
        }
    }
    for batch in Batch::split(&with_targets) {
        for (chunk, table) in read(transaction, batch, Columns::all()).await? {
            let targets = targets.clone();
            let rewrite = move || {
                let rest = without(&table, chunk.date, &targets);
                let new = (!rest.is_empty()).then(|| NewChunk::of(chunk.date, chunk.shard, &rest)).transpose()?;
                Ok((new, rest.row_count() as i64))
            };
            let (new, rows_left) = run_blocking(rewrite).await?;
            if let Some(new) = new {
                chunks::insert_chunk(transaction, site.id, &new, Some(chunk.arrival)).await?;
            }
            chunks::remove(transaction, &[chunk.id]).await?;
            *rows_by_date.entry(chunk.date).or_default() += chunk.rows() - rows_left;
        }
    }
    let tally =
        |(date, count)| Tally { bucket: start_of(date, site.zone), key: ERASED.into(), count, sketches: [None, None] };
    let tallies = rows_by_date.into_iter().filter(|(_, rows)| *rows > 0).map(tally).collect();
    merge_all(transaction, site, &[(Series::INTAKE, tallies)]).await?;
    Ok(removed)
}

fn without(table: &Table, date: NaiveDate, targets: &Targets) -> Table {
    let (mut builder, mut is_target) = (TableBuilder::default(), targets.matcher());
    if table.has_unknown_senders {
        builder.mark_senders_unknown();
    }
    for StoredRecord { device, identity, record } in table.records(date) {
        if !is_target(device, record.at_millis, identity.user.map(|user| user.hash)) {
            builder.add_record(device, identity, (record.at_millis - Table::origin(date)) as u32, &record);
        }
    }
    builder.finish()
}

fn who_and_when() -> Columns {
    Columns::default().with([Column::Devices, Column::Times, Column::Users, Column::Reports])
}

async fn read(transaction: &mut Transaction, batch: &[ChunkMeta], columns: Columns) -> Result<Vec<(ChunkMeta, Table)>> {
    let fetched = Batch::fetch(transaction, batch, columns).await?;
    run_blocking(|| fetched.tables().collect()).await
}

/// The device, Unix milliseconds and user of each row and report.
fn moments(table: &Table, date: NaiveDate) -> impl Iterator<Item = (u64, i64, Option<u64>)> {
    let origin = Table::origin(date);
    table
        .moments(Shard::ALL)
        .map(move |(device, time, user)| (device, origin + i64::from(time), user.map(|user| user.hash)))
}

fn links_in(table: &Table, date: NaiveDate) -> impl Iterator<Item = Link> {
    moments(table, date).filter_map(|(device, millis, user)| Some(Link { device, millis, user: user? }))
}
