//! The routes that other counters' clients call.

pub mod busuanzi;
