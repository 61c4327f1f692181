use std::io::Write;

use foldhash::HashMap;

use super::{Live, Totals, WRITE, series_name};
use crate::error::Result;
use crate::tally::sum::Sum;
use crate::tally::{Cap, Mark, RetryId, Series};

/// A request for one of a day's limited keys.
#[derive(Clone, Copy)]
pub struct Claim {
    pub series: Series,
    pub cap: Cap,
    pub member: u64,
}

pub enum Written {
    /// Now or by an earlier call, with the running totals that Redis had for the batch's articles.
    Yes(HashMap<String, Option<Totals>>),
    /// Nothing was written, as the ids at these positions are known.
    KnownIds(Vec<usize>),
    /// Nothing was written, as the claims at these positions are over their cap.
    OverCap(Vec<usize>),
}

impl Live<'_> {
    /// Sends a batch once. After an error it may or may not have been written.
    pub async fn write(
        self,
        mark: Mark,
        now: i64,
        ids: &[RetryId],
        claims: &[Claim],
        sum: &Sum<'_>,
    ) -> Result<Written> {
        let mut call = self.call(&WRITE);
        call.arg(mark.id.simple().to_string()).arg(mark.sequence).arg(now).arg(ids.len());
        for id in ids {
            call.arg(&id.hash[..]).arg(id.expires);
        }
        call.arg(claims.len());
        for claim in claims {
            call.arg(claim.cap.day).arg(claim.series.id).arg(claim.cap.keys).arg(&claim.member.to_le_bytes()[..]);
        }
        let mut articles = Vec::new();
        let (mut field, mut field_bucket, mut key_at) = (Vec::new(), None, 0);
        for (series, cells) in &sum.series {
            let running = *series == Series::ARTICLES;
            call.arg(series_name(*series)).arg(series.sketches()).arg(running).arg(cells.len());
            for ((bucket, key), cell) in cells {
                if field_bucket.replace(bucket) != Some(bucket) {
                    field.clear();
                    let _ = write!(field, "{bucket}:");
                    key_at = field.len();
                }
                field.truncate(key_at);
                field.extend(key.as_bytes());
                call.arg(&field).arg(cell.count);
                for items in &cell.items[..series.sketches()] {
                    call.arg(items.len());
                    for item in items {
                        call.arg(&item.to_le_bytes()[..]);
                    }
                }
                articles.extend(running.then(|| key.to_string()));
            }
        }
        let (outcome, refused, totals): (String, Vec<usize>, Vec<Option<Totals>>) =
            self.redis.run(&WRITE, &call).await?;
        Ok(match outcome.as_str() {
            "known_ids" => Written::KnownIds(refused),
            "over_cap" => Written::OverCap(refused),
            _ => Written::Yes(articles.into_iter().zip(totals).collect()),
        })
    }
}
