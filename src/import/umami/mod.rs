//! Imports Umami's table `website_event`, which has a row for each page view and event, from CSV or a Postgres dump.
//!
//! Its properties and revenue come from the table `event_data`. A row is identified by its `event_id`, so it counts once even if files overlap or have been sorted differently.

mod cells;
mod copy_block;
mod dump;
mod event_data;
mod properties;
mod row;
mod saving;
mod sessions;
mod visitor;

use std::path::Path;

use anyhow::{Context, bail, ensure};
use indicatif::ProgressBar;

use self::cells::NULLS;
use self::dump::Dump;
use self::event_data::EventData;
use self::row::{REQUIRED_COLUMNS, RowError, RowReader, TIME};
use self::saving::Saver;
use self::sessions::Sessions;
use super::context::ImportContext;
use super::export_files::{ExportFiles, InputFile, describe_contents};
use super::overlap::Overlap;
use super::report::Skip;
use super::{BATCH_BYTES, BATCH_ROWS, Report, allow_interrupt, lock_imports};
use crate::catalog::Core;
use crate::catalog::sites::Site;
use crate::detail::{Merging, merge_detail};
use crate::series;
use crate::spreadsheet::{DateOrder, Header, Row, Table};
use crate::stores::Postgres;
use crate::text::pluralize;
use crate::time::Range;

const PROBLEMS_SHOWN: usize = 20;

/// The rows of `website_event`, from either kind of file.
enum Rows<'a> {
    Csv(Box<Table>),
    Dump(Box<Dump<'a>>),
}

/// Counts the rows that `site` has not imported yet. `report` holds what was done, even after an error.
pub async fn import(
    core: &Core,
    postgres: &Postgres,
    site: &Site,
    path: &Path,
    date_order: Option<DateOrder>,
    report: &mut Report,
) -> anyhow::Result<()> {
    let (input, data_file) = table_files(path)?;
    let sessions = if copy_block::is_dump(&input)? { Some(Sessions::read(&input)?) } else { None };
    if sessions.as_ref().is_some_and(Sessions::is_empty) {
        report.warnings.push("it has no table session, so its rows have no user, browser, system or place".into());
    }
    check_one_website(Rows::open(&input, sessions.as_ref())?, site).await?;
    let event_data = match data_file {
        Some(file) => {
            Some(EventData::of_csv(&file).await.with_context(|| format!("nothing was saved: {}", file.name))?)
        }
        None if sessions.is_some() => EventData::of_dump(&input).await.context("nothing was saved: event_data")?,
        None => None,
    };
    let has_event_data = event_data.is_some();
    let date_order = match date_order {
        None if sessions.is_none() => input.date_order(TIME)?,
        given => given,
    };
    let (mut table, _bar) = Rows::open(&input, sessions.as_ref())?;
    let lock = lock_imports(postgres, site).await?;
    let context = ImportContext::new(core, site);
    let overlap = Overlap::read(core, site, series::IMPORTED, Range::ALL).await?;
    let event_data = event_data.unwrap_or_default();
    let mut reader = RowReader::new(table.header(), table.thousands(), &context, overlap, event_data, date_order)?;
    let mut saver = Saver::new(core, site);
    let mut problems: Vec<String> = Vec::new();
    let (mut rows, mut bytes): (u64, usize) = (0, 0);

    let read_all = async {
        while let Some(row) = table.next_row()? {
            bytes += row.cells.iter().flatten().map(String::len).sum::<usize>();
            match row.cells.map_err(RowError::Unreadable).and_then(|cells| reader.read(row.line, &cells)) {
                Ok(new) => {
                    bytes += new.data_bytes;
                    saver.add(row.line, new);
                }
                Err(RowError::Skipped(skip)) => report.skip(skip, row.line),
                Err(RowError::Failed(cause)) => return Err(cause.into()),
                Err(RowError::Unreadable(problem)) => {
                    report.skip(Skip::Unreadable, row.line);
                    if problems.len() < PROBLEMS_SHOWN {
                        problems.push(format!("line {}: {problem}", row.line));
                    }
                }
            }
            rows += 1;
            if rows.is_multiple_of(BATCH_ROWS) || bytes >= BATCH_BYTES {
                bytes = 0;
                saver.save(report).await?;
            }
        }
        saver.save(report).await
    };
    let read_result = read_all.await;
    saver.wait(report).await?;
    read_result?;
    lock.commit().await?;
    merge_detail(&core.ledger, site.id, Merging::All).await?;
    if let Rows::Csv(table) = &table {
        report.warnings.extend(table.warnings.lines());
    }
    report.warnings.extend(reader.warnings.lines());
    if !has_event_data {
        report.warnings.push("it has no table event_data, so its rows have no properties or revenue".into());
    }
    let foreign = report.skipped_count(Skip::ForeignHost);
    let unreadable = report.skipped_count(Skip::Unreadable);
    ensure!(foreign == 0 || foreign < rows, "no row is of the site's `hosts`, which are {:?}", site.settings.hosts);
    ensure!(
        unreadable == 0,
        "{} could not be read; correct the file and import it again, which adds only what is new\n{}",
        pluralize(unreadable, "row"),
        problems.join("\n")
    );
    Ok(())
}

/// Fails if the file has rows of several websites, unless the site's `hosts` setting can pick out the right rows.
async fn check_one_website((mut rows, _bar): (Rows<'_>, ProgressBar), site: &Site) -> anyhow::Result<()> {
    let hosts_can_choose = rows.header().find(&["hostname"]).is_some() && !site.settings.hosts.is_empty();
    let Some(column) = rows.header().find(&["website_id"]).filter(|_| !hosts_can_choose) else { return Ok(()) };
    let mut first: Option<String> = None;
    while let Some(Row { line, cells }) = rows.next_row()? {
        allow_interrupt(line).await;
        let Ok(cells) = cells else { continue };
        let website = cells[column].as_str();
        if !website.is_empty() && !NULLS.contains(&website) {
            let first = first.get_or_insert_with(|| website.to_owned());
            ensure!(
                first.eq_ignore_ascii_case(website),
                "nothing was saved: it has rows of the websites {first} and {website}; export one, or choose with \
                 `hitmeter site set {} --hosts HOST,HOST`",
                site.name
            );
        }
    }
    Ok(())
}

impl<'a> Rows<'a> {
    /// `sessions` is given for a dump, and is `None` for CSV.
    fn open(input: &InputFile, sessions: Option<&'a Sessions>) -> anyhow::Result<(Self, ProgressBar)> {
        if let Some(sessions) = sessions {
            return Dump::open(input, sessions).map(|(dump, bar)| (Self::Dump(dump.into()), bar));
        }
        input.table(&REQUIRED_COLUMNS).map(|(table, bar)| (Self::Csv(table.into()), bar))
    }

    fn header(&self) -> &Header {
        match self {
            Self::Csv(table) => table.header(),
            Self::Dump(dump) => &dump.header,
        }
    }

    fn thousands(&self) -> char {
        match self {
            Self::Csv(table) => table.thousands(),
            Self::Dump(_) => ',',
        }
    }

    fn next_row(&mut self) -> anyhow::Result<Option<Row>> {
        match self {
            Self::Csv(table) => table.next_row(),
            Self::Dump(dump) => dump.next_row(),
        }
    }
}

/// The file with `website_event`, and the CSV file with `event_data` if there is one beside it.
fn table_files(path: &Path) -> anyhow::Result<(InputFile, Option<InputFile>)> {
    const TABLES: [&str; 2] = ["website_event", "event_data"];
    let is_of = |table: &str, name: &str| name.starts_with(table) && name.trim_end_matches(".gz").ends_with(".csv");
    let (mut wanted, others) = match ExportFiles::open(path, |name| TABLES.iter().any(|table| is_of(table, name)))? {
        ExportFiles::Single(input) => return Ok((input, None)),
        ExportFiles::Multiple { wanted, others } => (wanted, others),
    };
    let [events, data] = TABLES.map(|table| {
        let mut files: Vec<_> = wanted.extract_if(.., |file| is_of(table, &file.name.to_lowercase())).collect();
        ensure!(files.len() <= 1, "it has several files named {table}; give each export by itself");
        Ok(files.pop())
    });
    let Some(events) = events? else { bail!("it has no website_event.csv: {}", describe_contents(&others)) };
    Ok((events, data?))
}
