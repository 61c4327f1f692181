//! What the manual says to paste or to install, tried with the real programs.

mod blocks;
mod compose;
mod examples;
mod front;
mod links;
mod pgbouncer;
mod proxies;
pub mod recipes;
mod requirements;
mod script;
mod variables;

pub use blocks::{Block, all_blocks, block};
pub use script::run_script;
