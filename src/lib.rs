//! hitmeter counts page views, visitors, article views and exact counters in Redis, and keeps
//! them in Postgres. Most people run the `hitmeter` command; [`Server`] embeds the same service.
//!
//! ```no_run
//! use clap::Parser;
//!
//! # async fn example() -> anyhow::Result<()> {
//! let config = hitmeter::Config::try_parse_from(["hitmeter", "--listen", "127.0.0.1:0"])?;
//! let server = hitmeter::Server::start(config, hitmeter::Clock::system()).await?;
//! println!("http://{}", server.address());
//! server.stop().await;
//! # Ok(())
//! # }
//! ```

// A map of the source, from the outside in:
//
//   cli, server, app          commands, the running service, and the state that they share
//   upkeep, last_known        a server's background tasks; what lets it start in an outage
//   http, web, jobs           the listener and router; tracker and dashboard; the scheduler
//   busuanzi, import          further ways in, built on the features
//   stored_names              moves what was stored under older spellings to today's names
//   traffic, articles,        the features: which tallies an event touches, and how they are read
//     counters
//   intake, agent             what events have in common on their way in; bots and browsers
//   spelling                  one name for all the spellings of a page, article, referrer or UTM value
//   sites, keys, catalog      who may count and read, and their copy in memory
//   tally                     the engine: writer, spool, Redis, Postgres, handover, sketches
//   stores, local             connections with deadlines; the private servers
//   table                     CSV files as people save them
//   time                      the clock, buckets and ranges

mod admin;
mod agent;
mod articles;
mod catalog;
mod cli;
mod compat;
mod counters;
mod country;
mod engine;
mod error;
mod http;
mod import;
mod intake;
mod jobs;
mod json;
mod metrics;
mod server;
mod spelling;
mod spreadsheet;
mod stores;
mod text;
mod time;
mod traffic;
mod web;

pub use cli::run;
pub use server::{Config, Server};
pub use time::Clock;
