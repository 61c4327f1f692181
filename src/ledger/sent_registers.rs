//! Remembers what this replica has added to a busy site's sketches in the open generation. Once a sketch has some
//! thousands of items, few others change it, and a batch leaves out those that would not.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use quick_cache::sync::Cache;

use super::sum::{Hashes, Sum};
use super::{Mark, Register, RunningSketch, Series, SiteId};

const BUSY_SITES: usize = 32;
const SKETCHES_PER_SITE: usize = 16;
/// A site is remembered once a batch adds this many items to one sketch.
const BUSY_ITEMS: usize = 8;

pub struct SentRegisters(Cache<SiteId, Arc<Mutex<Sent>>>);

struct Sent {
    generation: Mark,
    sketches: HashMap<SketchId, RunningSketch>,
}

/// One of the sketches of a tally without a key. Only those are few enough to remember.
#[derive(PartialEq, Eq, Hash)]
struct SketchId {
    series: Series,
    bucket: i64,
    number: usize,
}

impl Default for SentRegisters {
    fn default() -> Self {
        Self(Cache::new(BUSY_SITES))
    }
}

impl SentRegisters {
    /// If this leaves out any item, it gives the generation that has them. The sum must go into no other.
    pub fn leave_out(&self, site: SiteId, sum: &mut Sum) -> Option<Mark> {
        let sent = self.0.get(&site)?;
        let (sent, mut has_left_out) = (sent.lock(), false);
        for (id, hashes) in sketches_of(sum) {
            let (Some(sketch), items) = (sent.sketches.get(&id), hashes.len()) else { continue };
            hashes.retain(|hash| !sketch.covers(Register::of(*hash)));
            has_left_out |= hashes.len() < items;
        }
        has_left_out.then_some(sent.generation)
    }

    /// To be called once Redis has added the sum to this generation.
    pub fn add(&self, site: SiteId, generation: Mark, sum: &mut Sum) {
        let sent = match self.0.get(&site).filter(|sent| sent.lock().generation == generation) {
            Some(sent) => sent,
            None if sketches_of(sum).any(|(_, hashes)| hashes.len() >= BUSY_ITEMS) => {
                let sent = Arc::new(Mutex::new(Sent { generation, sketches: HashMap::default() }));
                self.0.insert(site, sent.clone());
                sent
            }
            None => return self.forget(site),
        };
        let sketches = &mut sent.lock().sketches;
        for (id, hashes) in sketches_of(sum) {
            if sketches.len() >= SKETCHES_PER_SITE && !sketches.contains_key(&id) {
                sketches.clear();
            }
            let sketch = sketches.entry(id).or_default();
            hashes.iter().for_each(|hash| sketch.add(Register::of(*hash)));
        }
    }

    pub fn forget(&self, site: SiteId) {
        self.0.remove(&site);
    }
}

fn sketches_of<'a>(sum: &'a mut Sum) -> impl Iterator<Item = (SketchId, &'a mut Hashes)> {
    sum.series.iter_mut().flat_map(|(series, subtotals)| {
        let (series, without_key) = (*series, subtotals.iter_mut().filter(|((_, key), _)| key.is_empty()));
        without_key.flat_map(move |(&(bucket, _), subtotal)| {
            let sketches = subtotal.hashes[..series.sketches()].iter_mut().enumerate();
            sketches.map(move |(number, hashes)| (SketchId { series, bucket, number }, hashes))
        })
    })
}
