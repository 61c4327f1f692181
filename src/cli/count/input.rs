//! Opens the file or pipe that `hitmeter count` reads.

use std::io;
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::ensure;
use indicatif::ProgressBar;
use uuid::Uuid;

use super::event::{EncodedRow, SITE};
use super::rows::Rows;
use super::schema::Schema;
use crate::cli::terminal::eprintln;
use crate::import::source;
use crate::progress;
use crate::spreadsheet::{DateOrder, DateOrderDetector};

/// A pipe that stays open this long may never end, so the user is told about `--stream`.
const OPEN_PIPE_HINT_AFTER: Duration = Duration::from_secs(10);

/// A source of rows that are ready to send.
pub struct Input {
    pub bar: ProgressBar,
    /// The first site that any row names.
    pub site: Option<String>,
    rows: Rows,
    /// A random prefix for the ids of rows that have none. Set only when streaming.
    id_prefix: Option<String>,
    date_order: Option<DateOrder>,
}

impl Input {
    /// Opens an input that will be counted as a whole. It is read once beforehand, to find errors that would stop the
    /// upload halfway, and to detect whether dates start with the day or the month.
    pub fn prescanned(path: &Path, schema: &Schema, date_order: Option<DateOrder>) -> anyhow::Result<Self> {
        let is_file = source::is_file(path);
        let file = if is_file { std::fs::File::open(path)? } else { copy_of_pipe(path)? };
        let from_start = |bar: &ProgressBar| Rows::open(source::from_start(&file, bar)?, schema);
        let mut rows = from_start(&ProgressBar::hidden())?;
        ensure!(!is_file || !rows.is_empty(), "the file is empty");
        let (mut dates, mut site) = (DateOrderDetector::default(), None);
        while let Some(row) = rows.next_row()? {
            site = site.or_else(|| row.field(SITE).map(str::to_owned));
            if let (None, Some(time)) = (date_order, row.field("at")) {
                dates.observe(row.line, time)?;
            }
        }
        let date_order = date_order.or(dates.finish()?);
        let bar = progress::bytes_bar(source::name(path), Some(file.metadata()?.len()));
        Ok(Self { rows: from_start(&bar)?, bar, site, id_prefix: None, date_order })
    }

    /// Opens a pipe for `--stream`. Every row gets an id, so that a batch can safely be sent again if its answer is
    /// lost.
    pub fn streaming(path: &Path, schema: &Schema, date_order: Option<DateOrder>) -> anyhow::Result<Self> {
        ensure!(!source::is_file(path), "--stream is for a pipe; without it, a file counts whole and only once");
        let (reader, bar) = source::open_with_bar(path)?;
        let id_prefix = Some(Uuid::new_v4().simple().to_string());
        Ok(Self { rows: Rows::open(reader, schema)?, bar, site: None, id_prefix, date_order })
    }

    pub fn next_row(&mut self) -> anyhow::Result<Option<EncodedRow>> {
        Ok(self.rows.next_row()?.map(|row| row.encode(self.id_prefix.as_deref(), self.date_order)))
    }

    /// Ends the progress bar, and prints warnings about what was left out or assumed.
    pub fn finish(self) {
        self.bar.finish_and_clear();
        for warning in self.rows.warnings() {
            eprintln!("{warning}");
        }
    }
}

fn copy_of_pipe(path: &Path) -> io::Result<std::fs::File> {
    // The sender is dropped when the copy ends, which wakes the thread before it prints its hint.
    let (_sender, ended) = mpsc::channel::<()>();
    std::thread::spawn(move || {
        if ended.recv_timeout(OPEN_PIPE_HINT_AFTER) == Err(RecvTimeoutError::Timeout) {
            eprintln!("nothing counts until the pipe ends; for one that stays open, give --stream");
        }
    });
    source::copy_to_temp_file(source::raw(path)?)
}
