//! Whose share of something a request uses up.

/// A caller, as far as shares tell callers apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Caller {
    Keyed,
    Keyless(ClientTag),
}

/// A keyed hash of a client's network. It is too short to identify one, and may be stored.
pub type ClientTag = u16;
