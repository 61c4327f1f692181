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

// The layers of the source. Each line uses only the lines under it, and a test holds it to that.
//
//   cli                                 commands, and the files that they read
//   server                              start, listener, router, the work of jobs, health, doctor
//   import export compat admin web      further ways in and out
//   traffic articles counters explore   the features, each with its routes
//   intake                              what events have in common on their way in
//   http jobs                           toolkits that know no feature
//   catalog                             installation, sites, keys, definitions of counters
//   ledger                              writer, spool, journal, Redis, Postgres, handover, sketches, detail
//   stores                              connections with deadlines, and the private servers
//   agent bar country metrics turns     plain tools
//   spelling spreadsheet json           readers of users' text
//   time text ip_range                  the clock, buckets and ranges; the bounds of text
//   error                               the one error

mod admin;
mod agent;
mod articles;
mod bar;
mod catalog;
mod cli;
mod compat;
mod counters;
mod country;
mod ledger;
mod error;
mod explore;
mod export;
mod http;
mod import;
mod intake;
mod ip_range;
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
mod fair_semaphore;
mod web;

pub use cli::run;
pub use server::{Config, Server};
pub use time::Clock;
