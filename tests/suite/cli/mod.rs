//! The `hitmeter` command, as a real process.
