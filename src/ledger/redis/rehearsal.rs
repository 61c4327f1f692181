//! A real write, under an id that no site has, which finds whatever Redis would deny.

use uuid::Uuid;

use super::{FORGET, SiteRedis, Loaded, Opening, Purpose, Write, lineage};
use crate::ledger::caps::Claim;
use crate::ledger::journal::{Record, chunk};
use crate::ledger::sum::Sum;
use crate::ledger::totals::Named;
use crate::ledger::{Cap, Channel, Event, Figures, Mark, Overflow, RetryId, Series, Totals, Increment};
use crate::error::Result;
use crate::time::{Range, Zone};
use crate::fair_semaphore::Caller;

const ARTICLE: &str = "rehearsal";
const ALIAS: &str = "trial";
const DAY: i64 = 0;

impl SiteRedis<'_> {
    /// Takes one view through every command of every script, and leaves nothing behind.
    pub async fn rehearse(self, now: i64) -> Result<()> {
        let live = self.installation_wide();
        let (mark, lineage) = (Mark::first(), Uuid::nil());
        live.close(mark.id).await?;
        live.open(mark.id, Opening { lineage, id_set: "", fence: 0, zone: Zone::UTC }).await?;
        let id = RetryId { hash: mark.id.into_bytes(), expires: now + 60, content: Some(0) };
        let cap = Cap { day: DAY, keys: u32::MAX, overflow: Overflow::RefuseEvent };
        let claim = Claim::new(Series::ARTICLES, &mark.id.to_string(), cap, Caller::Keyed);
        let view = Event::counted(Channel::Views, DAY, vec![Increment::new(Series::ARTICLES, DAY, ARTICLE)]);
        live.write(&Write {
            purpose: Purpose::Live,
            mark,
            lineage,
            fence: 0,
            now,
            zone: Zone::UTC,
            ids: &[id],
            ids_expired_by: &|_| now,
            claims: &[claim],
            sum: &Sum::of(&[view]),
            chunk: chunk::encode([&Record::default()]).as_deref(),
            journal_limit: u32::MAX.into(),
        })
        .await?;

        let named = Named { article: ARTICLE.to_owned(), aliases: vec![ALIAS.to_owned()] };
        for loading in live.begin_load(&[&named], DAY, now).await?.articles {
            let day = Figures::of(loading.unsaved.iter().map(|unsaved| &unsaved.tally))?;
            live.finish_load(&[Loaded { loading, past: Totals::default(), day }]).await?;
        }
        live.totals(&[ARTICLE, ALIAS]).await?;
        for generation in live.generations().await? {
            live.scan(&generation, Series::ARTICLES, Range::ALL, 0).await?;
            live.chunks(&generation, 0).await?;
        }

        live.run::<()>(&FORGET, ("batch", lineage::name(lineage), lineage::name(mark.id), &id.hash[..])).await?;
        live.forget_caps(DAY).await?;
        live.erase().await
    }
}
