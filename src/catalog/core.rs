//! What every feature works with.

use std::sync::Arc;

use super::Catalog;
use super::installation::Installation;
use crate::agent::Agents;
use crate::country::Countries;
use crate::engine::Engine;
use crate::time::{Clock, Zone};

/// It holds no connection that a feature could use: the engine and the catalog keep theirs to themselves.
pub struct Core {
    pub clock: Clock,
    /// The scheduler's time zone, and the first one of new sites.
    pub zone: Zone,
    pub installation: Installation,
    pub engine: Arc<Engine>,
    pub catalog: Catalog,
    pub agents: Agents,
    pub countries: Countries,
}
