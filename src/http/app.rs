//! What a handler is given beside its request.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use super::{Definitions, Gate};
use crate::catalog::Core;
use crate::turns::{Shares, Turns};

/// Large bodies that are in memory, whole or still arriving.
const UPLOADS: Shares = Shares::with_key_only(8, 2);
/// Batch requests whose events are in memory.
const BATCHES: Shares = Shares::with_key_only(4, 2);

pub struct App {
    pub core: Arc<Core>,
    pub gate: Gate,
    pub definitions: Definitions,
    pub uploads: Turns,
    pub batches: Turns,
    pub read_timeout: Duration,
    pub retry_seconds: i64,
}

impl App {
    pub fn new(
        core: Arc<Core>,
        gate: Gate,
        definitions: Definitions,
        read_timeout: Duration,
        retry_seconds: i64,
    ) -> Self {
        let uploads = Turns::new("batches are being read", UPLOADS, read_timeout);
        let batches = Turns::new("batches are being written", BATCHES, read_timeout);
        Self { core, gate, definitions, uploads, batches, read_timeout, retry_seconds }
    }
}

impl Deref for App {
    type Target = Core;

    fn deref(&self) -> &Core {
        &self.core
    }
}
