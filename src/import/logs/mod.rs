//! Access logs.
//!
//! ```text
//! source -> log -> line -> page_view -> events -> parts -> Postgres, with `progress`
//! ```

mod doubts;
mod first_line;
mod line;
mod log;
mod misfits;
mod page_view;
mod parts;
mod progress;
mod target;

pub(super) use self::line::Flaw;
use self::line::Parser;
use self::log::Log;
use self::page_view::Judge;
pub use self::page_view::Options;
use self::parts::Parts;
use self::progress::Trail;
use super::screen::Screen;
use super::source::Source;
use super::{PART, Report};
use crate::catalog::Core;
use crate::catalog::sites::Site;
use crate::engine::detail::Merging;
use crate::stores::Postgres;

/// One that is read before the log's progress is known.
struct EarlyRequest {
    trail: Trail,
    parser: Parser,
    line: u64,
    text: Vec<u8>,
}

/// Counts the lines that `site` has not had yet. `report` holds what was done even after an error.
pub async fn import(
    core: &Core,
    postgres: &Postgres,
    site: &Site,
    options: &Options,
    source: Source,
    report: &mut Report,
) -> anyhow::Result<()> {
    let mut log = Log::new(source, Parser::new(options.format.clone(), site.zone()));
    let mut trail = Trail::new(core.installation.secret.hasher(&[b"log"]));

    // Its first two requests say which log this is.
    let mut head = Vec::new();
    while head.len() < 2
        && let Some((line, text)) = log.next(report, |entry, line, _| {
            trail.push(entry.text);
            (line, [entry.text, entry.rest].concat())
        })?
    {
        head.push(EarlyRequest { trail: trail.clone(), parser: log.parser.clone(), line, text });
    }
    if head.is_empty() {
        return Ok(());
    }
    // It idles for as long as the log is read, which a server's own limit must not cut short.
    let patient = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = 0";
    let mut turn = postgres.pool.begin_with(patient).await?;
    let saved = trail.progress().take_turn(&mut turn, site.id).await?;
    let mut parts = Parts::new(Judge { screen: Screen::new(core, site).await?, options }, saved);
    for EarlyRequest { trail, parser, line, text } in head {
        let entry = parser.parse(&text).expect("the same text was a request a moment ago");
        parts.add(&trail, &entry, line, report)?;
    }

    let read = loop {
        let added = log.next(report, |entry, line, report| {
            trail.push(entry.text);
            parts.add(&trail, entry, line, report)
        });
        match added {
            Ok(Some(added)) => added?,
            end => break end.map(drop),
        }
        if trail.lines().is_multiple_of(PART) {
            log.misfits.check()?;
            parts.end_part(&trail, report).await?;
        }
    };
    log.misfits.check()?;
    // A file that cannot be read to its end keeps what it gave.
    parts.finish(&trail, report).await?;
    turn.commit().await?;
    core.engine.merge_detail(site.id, Merging::All).await?;
    read
}
