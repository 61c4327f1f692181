//! The promises, under faults.
