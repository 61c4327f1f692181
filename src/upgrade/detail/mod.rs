//! Converts the chunks of detail that release 0.2.0 stored, in format 1.
//!
//! Each step replaces a few chunks in one small transaction, under the site's lock. So a conversion is safe to stop at
//! any point and to run twice at once, and saves go on meanwhile.

mod lists;
mod rows;
mod stored;

use std::io;
use std::ops::RangeInclusive;

use chrono::NaiveDate;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use self::rows::Rows;
use self::stored::OldChunk;
use crate::cpu_pool::run_blocking;
use crate::detail::{ALL_DATES, MAX_SHARD_SIZE, NewRows, Vacuum, insert_chunk};
use crate::error::{Code, Result};
use crate::ledger::{Ledger, SiteId, SiteRef};
use crate::stores::{Lock, Transaction};

/// A small site has a small chunk for each day, and a commit for each would take longer than the conversion.
const CHUNKS_IN_A_STEP: i64 = 64;

/// Converts every site's detail. If none is left, it takes one query. Damage is logged, and keeps nothing else from
/// being converted.
pub async fn convert_all_detail(ledger: &Ledger) -> Result<()> {
    let sites = stored::sites(&mut *ledger.postgres.pool.acquire().await?).await?;
    if sites.is_empty() {
        return Ok(());
    }
    tracing::info!(sites = sites.len(), "converting the detail of an earlier release");
    for site in sites {
        match convert_detail(ledger, site, ALL_DATES).await {
            Err(error) if error.code == Code::Internal => {
                tracing::error!(site = ledger.names.of(site), %error, "some detail is left for the next start");
            }
            outcome => outcome?,
        }
    }
    tracing::info!("the conversion of detail has ended");
    Ok(())
}

/// Converts these dates of a site. The caller must not hold the site's lock. A chunk that cannot be converted stays as
/// it is, and is an error once the others are done.
pub fn convert_detail(ledger: &Ledger, site: SiteId, dates: RangeInclusive<NaiveDate>) -> BoxFuture<'_, Result<()>> {
    let convert = async move {
        let (mut left_out, mut outcome, mut vacuum) = (Vec::new(), Ok(()), Vacuum::default());
        'steps: loop {
            let mut transaction = ledger.postgres.locked(Lock::Site(site)).await?;
            let chunks = stored::list(&mut transaction, site, &dates, &left_out, CHUNKS_IN_A_STEP).await?;
            // The rows of a deleted site are about to be swept.
            let site = SiteRef::current(&mut transaction, site).await?;
            let Some(site) = site.filter(|_| !chunks.is_empty()) else { return outcome };
            let mut size = 0;
            for chunk in chunks {
                match replace(ledger, &mut transaction, site, chunk).await {
                    Err(error) if error.code == Code::Internal => {
                        left_out.push(chunk.id);
                        outcome = Err(error);
                        continue 'steps;
                    }
                    replaced => replaced?,
                }
                size += chunk.size_in_rows;
                if size >= MAX_SHARD_SIZE {
                    break;
                }
            }
            transaction.commit().await?;
            vacuum.after(ledger, size).await?;
        }
    };
    convert.boxed()
}

/// Converts all of a site's detail in a transaction that has the table to itself, as that of a restore has.
pub async fn convert_detail_within(ledger: &Ledger, transaction: &mut Transaction, site: SiteRef) -> Result<()> {
    for chunk in stored::list(transaction, site.id, &ALL_DATES, &[], i64::MAX).await? {
        replace(ledger, transaction, site, chunk).await?;
    }
    Ok(())
}

/// Rows of equal times are ordered by the arrival of their chunks, so the new chunk takes the old one's. If it takes
/// several chunks, the others are the newest, and the chunks that came after the old one are made newer still.
async fn replace(ledger: &Ledger, transaction: &mut Transaction, site: SiteRef, old: OldChunk) -> Result<()> {
    let mut rows = stored::open(ledger, transaction, old).await?;
    let (mut arrival, mut later, mut converted) = (Some(old.arrival), None, 0);
    loop {
        let mut new_rows = NewRows::new(ledger, site);
        let cut = move || {
            let count = fill(&mut new_rows, &mut rows, old.date).map_err(|cause| old.error(cause))?;
            Ok((count, new_rows.into_chunks_of(old.shard)?, rows))
        };
        let (count, chunks);
        (count, chunks, rows) = run_blocking(cut).await?;
        if count == 0 {
            break;
        }
        converted += count;
        for chunk in chunks {
            if arrival.is_none() && later.is_none() {
                later = Some(stored::later_chunks(transaction, site.id, old).await?);
            }
            insert_chunk(transaction, site.id, &chunk, arrival.take()).await?;
        }
    }
    if converted != old.rows {
        return Err(old.error(lists::damaged()));
    }
    for id in later.into_iter().flatten() {
        stored::make_newest(transaction, id).await?;
    }
    stored::remove(transaction, old).await
}

/// Adds rows until there are enough for a chunk, and returns their number. A chunk that was merged fits whole.
fn fill(new_rows: &mut NewRows, rows: &mut Rows, date: NaiveDate) -> io::Result<i64> {
    let mut count = 0;
    while new_rows.size_in_rows() < 2 * MAX_SHARD_SIZE
        && let Some((pseudonym, record)) = rows.next()?
    {
        new_rows.add_exported(date, pseudonym, &record);
        count += 1;
    }
    Ok(count)
}
