//! Umami's `website_event.csv`: a row for each page view and event.
//!
//! A row is known by its `event_id` and its hour, so files that overlap or are sorted anew count each row once.

mod row;
mod saving;

use std::path::Path;

use anyhow::{bail, ensure};

use self::row::{Columns, NEEDED, TIME, Unused};
use self::saving::Parts;
use super::bundle::{Bundle, Sheet, describe};
use super::report::Skip;
use super::screen::Screen;
use super::{PART, Report};
use crate::catalog::Core;
use crate::catalog::sites::Site;
use crate::engine::detail::Merging;
use crate::spreadsheet::DateOrder;
use crate::text::number_of;

const PROBLEMS_SHOWN: usize = 20;

/// Counts the rows that `site` has not had yet. `report` holds what was done even after an error.
pub async fn import(
    core: &Core,
    site: &Site,
    path: &Path,
    date_order: Option<DateOrder>,
    report: &mut Report,
) -> anyhow::Result<()> {
    let sheet = sheet_of(path)?;
    // A wrong kind of file is named by all the columns that it lacks.
    sheet.table(&NEEDED)?;
    let date_order = match date_order {
        Some(order) => Some(order),
        None => sheet.date_order(TIME)?,
    };
    let (mut table, _bar) = sheet.table(&NEEDED)?;
    let screen = Screen::new(core, site).await?;
    let mut columns = Columns::new(table.header(), &screen, date_order)?;
    let mut parts = Parts::new(core, site);
    let mut problems: Vec<String> = Vec::new();
    let mut rows: u64 = 0;

    let read = async {
        while let Some(row) = table.next_row()? {
            if let Ok(cells) = &row.cells {
                columns.check_website(cells)?;
            }
            match row.cells.map_err(Unused::Unreadable).and_then(|cells| columns.read(&cells)) {
                Ok(new) => parts.add(row.line, new),
                Err(Unused::Skipped(skip)) => report.skip(skip, row.line),
                Err(Unused::Unreadable(problem)) => {
                    report.skip(Skip::Unreadable, row.line);
                    if problems.len() < PROBLEMS_SHOWN {
                        problems.push(format!("line {}: {problem}", row.line));
                    }
                }
            }
            rows += 1;
            if rows.is_multiple_of(PART) {
                parts.save(report).await?;
            }
        }
        parts.save(report).await
    };
    let read = read.await;
    parts.wait(report).await?;
    read?;
    core.engine.merge_detail(site.id, Merging::All).await?;
    report.notices.extend(table.notices.lines());
    let foreign = report.lines_skipped_as(Skip::ForeignHost);
    let unreadable = report.lines_skipped_as(Skip::Unreadable);
    ensure!(foreign == 0 || foreign < rows, "no row is of the site's `hosts`, which are {:?}", site.settings.hosts);
    ensure!(
        unreadable == 0,
        "{} could not be read; correct the file and import it again, which adds only what is new\n{}",
        number_of(unreadable, "row"),
        problems.join("\n")
    );
    Ok(())
}

fn sheet_of(path: &Path) -> anyhow::Result<Sheet> {
    let is_events = |name: &str| name.starts_with("website_event") && name.trim_end_matches(".gz").ends_with(".csv");
    match Bundle::open(path, is_events)? {
        Bundle::One(sheet) => Ok(sheet),
        Bundle::Several { mut wanted, others } => match wanted.len() {
            0 => bail!("it has no website_event.csv: {}", describe(&others)),
            1 => Ok(wanted.remove(0)),
            _ => bail!("it has several files named website_event; give each by itself"),
        },
    }
}
