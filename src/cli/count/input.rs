//! The file or pipe behind `hitmeter count`.
//!
//! A file is read twice. The first reading sends nothing: it finds what would stop the second
//! half-way, settles the order of its dates, and takes the digest that its rows' ids come from.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use anyhow::{anyhow, ensure};
use indicatif::ProgressBar;
use sha2::{Digest, Sha256};
use tokio::sync::mpsc::Sender;
use uuid::Uuid;

use super::draft::Row;
use super::rows::{Layout, Rows};
use crate::import::source;
use crate::spreadsheet::{DateOrder, DateSurvey};

pub struct Input {
    pub bar: ProgressBar,
    rows: Rows,
    /// With its line number, a row's id.
    id: String,
    date_order: Option<DateOrder>,
}

impl Input {
    pub fn open(
        path: &Path,
        labels: Vec<String>,
        ignored: Vec<String>,
        date_order: Option<DateOrder>,
    ) -> anyhow::Result<Self> {
        let is_json =
            path.extension().is_some_and(|extension| ["jsonl", "ndjson"].iter().any(|name| extension == *name));
        let layout = Layout { labels, ignored, is_json };
        let (id, date_order) = if source::is_file(path) {
            let rows = Rows::open(source::open(path)?, &layout)?;
            ensure!(!rows.is_empty(), "the file is empty");
            let shown = survey(rows, date_order).map_err(|error| anyhow!("{error:#}; nothing was sent"))?;
            (digest(path)?, shown)
        } else {
            (Uuid::new_v4().simple().to_string(), date_order)
        };
        let (reader, bar) = source::open_with_bar(path)?;
        let rows = Rows::open(reader, &layout)?;
        Ok(Self { bar, rows, id, date_order })
    }

    /// Blocks until the input ends or nobody listens.
    pub fn send_to(mut self, sender: &Sender<Row>) -> anyhow::Result<()> {
        while let Some(draft) = self.rows.next_draft()? {
            if sender.blocking_send(draft.finish(Some(&self.id), self.date_order)).is_err() {
                break;
            }
        }
        for notice in self.rows.notices() {
            self.bar.suspend(|| eprintln!("{notice}"));
        }
        Ok(())
    }
}

fn survey(mut rows: Rows, given: Option<DateOrder>) -> anyhow::Result<Option<DateOrder>> {
    let mut dates = DateSurvey::default();
    while let Some(draft) = rows.next_draft()? {
        if let (None, Some(time)) = (given, draft.field("at")) {
            dates.see(draft.line, time)?;
        }
    }
    Ok(given.or(dates.finish()?))
}

fn digest(path: &Path) -> std::io::Result<String> {
    let mut file = BufReader::new(File::open(path)?);
    let mut digest = Sha256::new();
    while let bytes @ [_, ..] = file.fill_buf()? {
        digest.update(bytes);
        let length = bytes.len();
        file.consume(length);
    }
    Ok(hex::encode(&digest.finalize()[..12]))
}
