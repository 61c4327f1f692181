//! Anybody can send a row under anybody's name. Whatever joins it to that person's own rows tells
//! about them, so for readers without a key it stays apart: its visitor is the name at one address.

use std::hash::Hasher;

use siphasher::sip::SipHasher13;

use crate::ledger::Event;

/// How far a record's visitor can be believed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Naming {
    /// By the sender's own address and user agent, by a caller with a key, or by an import.
    #[default]
    Trusted,
    /// By a caller without a key. These are hashes of the name, and of the name with the caller's address.
    Keyless { name: u64, sender: u64 },
    /// Release 0.2.0 did not note it, and an export does not tell.
    Unknown,
}

impl Event {
    /// Notes that a caller without a key named its visitor. A sketch has one answer for all of its
    /// readers, so one that is public takes the sender in place of the name.
    pub fn named_without_key(mut self, has_public_sketches: bool) -> Self {
        let mut hasher = SipHasher13::new_with_keys(self.visitor, 0);
        hasher.write(&self.address.to_le_bytes());
        let (name, sender) = (self.visitor, hasher.finish());
        if has_public_sketches {
            self.visitor = sender;
        }
        if let Some(record) = &mut self.record {
            record.visitor = self.visitor;
            if record.has_detail {
                record.naming = Naming::Keyless { name, sender };
            }
        }
        self
    }
}
