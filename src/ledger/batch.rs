//! Batches, and the marks by which none is applied twice.

use uuid::Uuid;

use super::{Event, SiteId};

/// A place in a sequence: of a writer's batches, or of a lineage's generations. Both are applied
/// in order, so one recorded mark stands for all the earlier ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Mark {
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
    /// When the writer took them, in Unix seconds.
    pub received: i64,
    pub events: Vec<Event>,
}

/// A batch closes at this weight, which keeps its script to a few milliseconds.
pub const BATCH_WEIGHT: usize = 2500;
