//! What a handler is given beside its request.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;

use super::{Definitions, Gate};
use crate::catalog::Core;

pub struct App {
    pub core: Arc<Core>,
    pub gate: Gate,
    pub definitions: Definitions,
    pub batches: Semaphore,
    pub read_timeout: Duration,
    pub retry_seconds: i64,
}

impl Deref for App {
    type Target = Core;

    fn deref(&self) -> &Core {
        &self.core
    }
}
