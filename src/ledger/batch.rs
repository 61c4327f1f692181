//! A batch is the events that one Redis script writes. Its mark keeps it from being applied twice.

use uuid::Uuid;

use super::{Event, SiteId};

/// A high-water mark: a sequence number among one writer's batches, or among one lineage's generations. Both are
/// applied in order, so a recorded mark covers all earlier numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Mark {
    /// The id of the writer or of the lineage.
    pub id: Uuid,
    pub sequence: i64,
}

impl Mark {
    /// The start of a new sequence.
    pub fn first() -> Self {
        Self { id: Uuid::new_v4(), sequence: 1 }
    }

    pub fn previous(self) -> Option<Self> {
        (self.sequence > 1).then_some(Self { sequence: self.sequence - 1, ..self })
    }

    pub fn next(self) -> Self {
        Self { sequence: self.sequence + 1, ..self }
    }
}

/// Events that are written together.
#[derive(Clone, Debug, PartialEq)]
pub struct Batch {
    pub site: SiteId,
    pub mark: Mark,
    /// When the writer took the events, in Unix seconds.
    pub received: i64,
    pub events: Vec<Event>,
}

/// A batch takes no more events once it has this [weight](Event::weight), which keeps its script to a few milliseconds.
pub const BATCH_WEIGHT: usize = 2500;
