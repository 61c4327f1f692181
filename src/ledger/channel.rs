//! A channel is a way by which events arrive. The [intake](super::Series::INTAKE) counts each channel's events by
//! status.

use std::hash::{Hash, Hasher};

use super::Status;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Channel {
    pub kind: &'static ChannelKind,
    /// Set where a site has several channels of one kind.
    pub number: Option<i16>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct ChannelKind {
    /// The number that the spool stores for this kind.
    pub code: u8,
    /// Its label in the metrics.
    pub name: &'static str,
    /// The start of its keys in the intake.
    pub intake_prefix: &'static str,
}

impl Channel {
    pub const fn new(kind: &'static ChannelKind) -> Self {
        Self { kind, number: None }
    }

    /// The key of a tally in [`Series::INTAKE`](super::Series::INTAKE).
    pub fn intake_key(self, status: Status) -> String {
        match self.number {
            Some(number) => format!("{}{number}:{}", self.kind.intake_prefix, status.name()),
            None => [self.kind.intake_prefix, ":", status.name()].concat(),
        }
    }
}

// Every event's channel is hashed, and the code is quicker than the names.
impl Hash for Channel {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (self.kind.code, self.number).hash(hasher);
    }
}
