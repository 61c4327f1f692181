//! Anybody can send a row under anybody's name. Whatever joins it to that person's own rows tells
//! about them, so for readers without a key it stays apart: its visitor is the name at one address.

/// How far a record's visitor can be believed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum VisitorOrigin {
    /// By the sender's own address and user agent, by a caller with a key, or by an import.
    #[default]
    Trusted,
    /// By a caller without a key. These are hashes of the name, and of the name with the caller's address.
    Keyless { name: u64, sender: u64 },
    /// Release 0.2.0 did not note it, and an export does not tell.
    Unknown,
}
