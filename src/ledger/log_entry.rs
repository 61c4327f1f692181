//! What a frame of the spool holds: one batch, and when and where it was sent.

use uuid::Uuid;

use crate::ledger::{Batch, Event};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct EntryHeader {
    /// Orders the batch against removals: a removal with this fence or a later one came after the batch.
    pub fence: i64,
    /// The lineage to which the batch was sent, or `None` if it was queued. If a sent batch was answered, its events
    /// have the statuses of that answer.
    pub sent_to: Option<Uuid>,
    /// When the frame was written, in Unix microseconds by the machine's clock.
    pub written_at: i64,
}

impl EntryHeader {
    pub fn now(fence: i64, sent_to: Option<Uuid>) -> Self {
        Self { fence, sent_to, written_at: chrono::Utc::now().timestamp_micros() }
    }

    pub fn is_queued(self) -> bool {
        self.sent_to.is_none()
    }
}

pub struct Entry {
    pub header: EntryHeader,
    pub batch: Batch,
}

impl Entry {
    /// The lowest fence among the entries. A removal with a lower fence affects none of them.
    pub fn earliest_fence(entries: &[Self]) -> Option<i64> {
        entries.iter().map(|entry| entry.header.fence).min()
    }

    /// Leaves out the events that a removal covers, if that removal came after the batch.
    pub fn apply_removal(&mut self, fence: i64, covers: impl Fn(&Event) -> bool) {
        if fence >= self.header.fence {
            self.batch.events.retain(|event| !covers(event));
        }
    }
}
