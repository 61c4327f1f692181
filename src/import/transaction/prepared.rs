//! Turns a batch of events into the tallies and detail that an import writes.

use std::collections::BTreeMap;

use crate::detail::{NewChunk, NewRows};
use crate::error::Result;
use crate::ledger::{Event, Ledger, Series, SiteRef, Sum, Tally};
use crate::series;
use crate::traffic::Aggregate;

/// What one batch adds to a site. Preparing it uses no store, so it can be done while another batch is being saved.
pub struct PreparedBatch {
    pub(super) series: Vec<(Series, Vec<Tally>)>,
    pub(super) chunks: Vec<NewChunk>,
    /// The site's `max_values_per_day`, if the batch has values that the cap applies to.
    pub(super) values_per_day: Option<u32>,
}

impl PreparedBatch {
    /// The events' retry ids are ignored. Article views must not be passed, because running totals would miss them.
    ///
    /// The events come in parts, so that they need not all be in memory at once.
    pub fn of_events(ledger: &Ledger, site: SiteRef, parts: impl IntoIterator<Item = Vec<Event>>) -> Result<Self> {
        let (mut aggregate, mut rows) = (Aggregate::default(), NewRows::new(ledger, site));
        let (mut sums, mut values_per_day) = (BTreeMap::<Series, Vec<Tally>>::new(), None);
        for events in parts {
            for record in events.iter().filter(|event| event.is_counted()).flat_map(|event| &event.record) {
                aggregate.add(record);
                rows.add(record);
            }
            Sum::of(&events)
                .into_tallies()
                .for_each(|(series, tallies)| sums.entry(series).or_default().extend(tallies));
            values_per_day = values_per_day.or_else(|| events.iter().find_map(|event| event.cap).map(|cap| cap.keys));
        }
        let series = sums.into_iter().chain(aggregate.all_tallies()).collect();
        Ok(Self { series, chunks: rows.into_chunks()?, values_per_day })
    }

    pub(super) fn of_tallies(series: Vec<(Series, Vec<Tally>)>, values_per_day: Option<u32>) -> Self {
        Self { series, chunks: Vec::new(), values_per_day }
    }

    /// Adds the tallies of [`series::LOGGED`]: how many page views came from a log, by the hour's start and the key.
    pub fn with_logged(mut self, hours: impl Iterator<Item = (i64, &'static str, i64)>) -> Self {
        let tally = |(bucket, key, count)| Tally { bucket, key: String::from(key), count, sketches: [None, None] };
        self.series.push((series::LOGGED, hours.map(tally).collect()));
        self
    }
}
