//! Records who identified a visitor.
//!
//! Anybody can send a row under anybody's name. Joining that row with the real person's rows would reveal what that
//! person did. So readers without a key see each pair of name and address as a separate visitor.

/// Who identified a record's visitor.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum VisitorOrigin {
    /// hitmeter identified the visitor by address and user agent, or a caller with a key or an import named the
    /// visitor.
    #[default]
    Trusted,
    /// A caller without a key gave a name. `name` is its hash, and `sender` is a hash of the name and the caller's
    /// address.
    Keyless { name: u64, sender: u64 },
    /// Nothing tells who named the visitor.
    Unknown,
}
