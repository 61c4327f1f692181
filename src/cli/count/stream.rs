//! `hitmeter count --stream`: sends rows as they arrive. Each row is counted or refused by itself.

use std::collections::BTreeMap;

use anyhow::{Context, ensure};
use indicatif::ProgressBar;
use tokio::sync::mpsc;

use super::client::Client;
use super::event::EncodedRow;
use super::input::Input;
use super::summary;
use crate::cli::terminal::{eprintln, println};

/// Even if every row has the maximum size, this many stay under the server's size limit for a batch.
const BATCH_ROWS: usize = 1000;

#[derive(Default)]
struct Report {
    counted: u64,
    queued: u64,
    duplicate: u64,
    refused: u64,
}

pub async fn send(client: &Client, mut input: Input) -> anyhow::Result<()> {
    let (mut report, bar) = (Report::default(), input.bar.clone());
    // A batch is whatever has been read so far, so rows from a slow pipe go out as they come.
    let (sender, mut receiver) = mpsc::channel(BATCH_ROWS);
    let reader = std::thread::spawn(move || {
        while input.next_row()?.is_some_and(|row| sender.blocking_send(row).is_ok()) {}
        input.finish();
        anyhow::Ok(())
    });
    let mut rows = Vec::new();
    let mut sent = Ok(());
    while sent.is_ok() && receiver.recv_many(&mut rows, BATCH_ROWS).await > 0 {
        sent = send_batch(client, std::mem::take(&mut rows), &mut report, &bar).await;
    }
    bar.finish_and_clear();
    let Report { counted, queued, duplicate, refused } = report;
    println!(
        "{}",
        summary(&[(counted, "counted"), (queued, "queued"), (duplicate, "already counted"), (refused, "refused")])
    );
    sent?;
    reader.join().expect("reading does not panic")?;
    ensure!(refused == 0, "not every row was counted; correct those named above and send only them");
    Ok(())
}

async fn send_batch(
    client: &Client,
    rows: Vec<EncodedRow>,
    report: &mut Report,
    bar: &ProgressBar,
) -> anyhow::Result<()> {
    let (mut body, mut lines, mut refused) = (String::new(), Vec::new(), BTreeMap::new());
    for EncodedRow { line, event } in rows {
        match event {
            Ok(event) => {
                body.extend([&event, "\n"]);
                lines.push(line);
            }
            Err(reason) => _ = refused.insert(line, reason),
        }
    }
    if let Some(first) = lines.first() {
        let answer = client.send_batch(body).await.with_context(|| format!("stopped at line {first}"))?;
        report.counted += answer.counted;
        report.queued += answer.queued;
        report.duplicate += answer.duplicate;
        for (index, reason) in answer.refusals() {
            let line = lines.get(index).context("the server refused a row that was not sent")?;
            refused.insert(*line, reason);
        }
    }
    for (line, reason) in refused {
        report.refused += 1;
        bar.suspend(|| eprintln!("line {line}: {reason}"));
    }
    Ok(())
}
