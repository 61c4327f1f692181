//! The routes that other counters' clients call.

pub mod busuanzi;
pub mod plausible;
