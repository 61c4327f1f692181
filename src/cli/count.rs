//! `hitmeter count`: sends a file of counts to a running server.

mod client;
mod csv;
mod draft;
mod input;
mod json;
mod rows;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use anstream::println;
use anyhow::{Context, ensure};
use indicatif::{HumanCount, ProgressBar};
use tokio::sync::mpsc;

use crate::import::source;
use crate::spreadsheet::DateOrder;
use client::Client;
use draft::Row;
use input::Input;

/// Times the longest event, this stays under the server's limit for a batch.
const BATCH_ROWS: usize = 1000;

/// Send a CSV or JSON Lines file to a counter of a running server
///
/// A CSV file has a column for each of the counter's labels, and may have n, at and id. A JSON
/// Lines file has one object a line, as for POST /count/{counter}.
///
/// A row without an id gets one, so a lost reply never counts it twice. Running the command again
/// on an unchanged file counts only what is missing, for as long as the server remembers ids (24
/// hours by default). After that, or from a changed file or standard input, rows without an id of
/// their own count again.
#[derive(clap::Args)]
pub struct Args {
    /// The counter, such as usage or sources
    counter: String,
    /// The file, or - for standard input
    file: PathBuf,
    /// The server's address
    #[arg(long, env = "HITMETER_URL", default_value = "http://127.0.0.1:8080")]
    url: String,
    /// A write key for the site, or the admin key
    #[arg(long, env = "HITMETER_KEY", hide_env_values = true)]
    key: String,
    /// The site [default: the key's site]
    #[arg(long)]
    site: Option<String>,
    /// How to read a date such as 01/02/2026, where the file does not show it
    #[arg(long)]
    date_order: Option<DateOrder>,
    /// A column, or a field of JSON Lines, to leave out; may be repeated
    #[arg(long, value_name = "COLUMN")]
    ignore: Vec<String>,
    /// How long to go on trying a batch while the server is away or busy
    #[arg(long, default_value_t = 60)]
    retry_seconds: u32,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let patience = Duration::from_secs(args.retry_seconds.into());
    let client = Client::new(&args.url, &args.counter, args.site.as_deref(), &args.key, patience)?;
    let labels = client.labels().await?;
    let name = source::name(&args.file);
    let input = Input::open(&args.file, labels, args.ignore, args.date_order).context(name.clone())?;
    let mut report = Report::new(input.bar.clone());

    // A batch is whatever has been read so far, so rows from a slow pipe go out as they come.
    let (sender, mut receiver) = mpsc::channel(BATCH_ROWS);
    let reader = std::thread::spawn(move || input.send_to(&sender));
    let mut rows = Vec::new();
    let mut sent = Ok(());
    while sent.is_ok() && receiver.recv_many(&mut rows, BATCH_ROWS).await > 0 {
        sent = send(&client, std::mem::take(&mut rows), &mut report).await;
    }
    report.print();
    sent?;
    reader.join().expect("reading does not panic").context(name)?;
    ensure!(report.refused == 0, "not every row was counted; correct those named above and send only them");
    Ok(())
}

async fn send(client: &Client, rows: Vec<Row>, report: &mut Report) -> anyhow::Result<()> {
    let (mut body, mut lines, mut refused) = (String::new(), Vec::new(), BTreeMap::new());
    for Row { line, event } in rows {
        match event {
            Ok(event) => {
                body.extend([&event, "\n"]);
                lines.push(line);
            }
            Err(reason) => _ = refused.insert(line, reason),
        }
    }
    if let Some(first) = lines.first() {
        let answer = client.send(body).await.with_context(|| format!("stopped at line {first}"))?;
        report.counted += answer.counted;
        report.queued += answer.queued;
        report.duplicate += answer.duplicate;
        for (index, reason) in answer.refusals() {
            let line = lines.get(index).context("the server refused a row that was not sent")?;
            refused.insert(*line, reason);
        }
    }
    report.refuse(refused);
    Ok(())
}

struct Report {
    bar: ProgressBar,
    counted: u64,
    queued: u64,
    duplicate: u64,
    refused: u64,
}

impl Report {
    fn new(bar: ProgressBar) -> Self {
        Self { bar, counted: 0, queued: 0, duplicate: 0, refused: 0 }
    }

    fn refuse(&mut self, reasons: BTreeMap<u64, String>) {
        for (line, reason) in reasons {
            self.refused += 1;
            self.bar.suspend(|| eprintln!("line {line}: {reason}"));
        }
    }

    fn print(&self) {
        self.bar.finish_and_clear();
        let others = [(self.queued, "queued"), (self.duplicate, "already counted"), (self.refused, "refused")];
        let others: String = others
            .iter()
            .filter(|(rows, _)| *rows > 0)
            .map(|(rows, outcome)| format!(", {} {outcome}", HumanCount(*rows)))
            .collect();
        println!("{} counted{others}", HumanCount(self.counted));
    }
}
