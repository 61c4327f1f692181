//! Uploads a file of counts in parts. The server then counts all of the file or none of it.

use anyhow::{Context, bail, ensure};
use uuid::Uuid;

use super::client::Client;
use super::event::EncodedRow;
use super::input::Input;
use super::{Args, summary};
use crate::cli::terminal::{eprintln, println};
use crate::counters::MAX_PARTS;
use crate::text::pluralize;

const PART_ROWS: usize = 5000;
/// A part can exceed this by one row, and still stays under nginx's default body limit of 1 MiB.
const PART_BYTES: usize = 1000 << 10;
const REFUSALS_SHOWN: usize = 50;

struct Upload<'a> {
    client: &'a Client,
    id: Uuid,
    parts: u16,
    /// The line number of each row that was sent. The server names rows by their index.
    lines: Vec<u64>,
    /// How many rows could not be read.
    unreadable: u64,
    /// The line numbers and reasons of the first refused rows.
    refusals: Vec<(u64, String)>,
}

pub async fn send(client: &Client, mut input: Input, args: &Args) -> anyhow::Result<()> {
    let mut upload =
        Upload { client, id: Uuid::new_v4(), parts: 0, lines: Vec::new(), unreadable: 0, refusals: Vec::new() };
    while upload.send_part(&mut input).await.context("nothing was counted")? {}
    input.finish();

    let mut query = vec![("upload", upload.id.to_string()), ("parts", upload.parts.to_string())];
    // If any row was unreadable, nothing may count. A dry run still checks the other rows, so that all errors are
    // reported together.
    query.push(("dry_run", (args.dry_run || upload.unreadable > 0).to_string()));
    let rules = [(args.again, "count"), (args.only_new, "skip")];
    query.extend(rules.iter().filter(|(is_given, _)| *is_given).map(|(_, rule)| ("repeats", rule.to_string())));
    let answer =
        client.count_file(&query).await.context("run the command again, which counts the file only if this has not")?;

    for rejection in answer.rejections {
        let line = upload.lines.get(rejection.index).context("the server refused a row that was not sent")?;
        upload.refusals.push((*line, rejection.message));
    }
    upload.refusals.sort();
    for (line, reason) in upload.refusals.iter().take(REFUSALS_SHOWN) {
        eprintln!("line {line}: {reason}");
    }
    let refused = upload.unreadable + answer.rejected;
    ensure!(
        refused == 0,
        "{} refused, so nothing was counted: mend the file and send all of it again",
        pluralize(refused, "row")
    );
    if let Some(line) = answer.overlap.and_then(|index| upload.lines.get(index)) {
        bail!(
            "nothing was counted: line {line} has been counted before, from a file with other rows around it. Send only \
             what is new, and mend a counted row with a negative n. If all rows are new, give --again"
        );
    }
    ensure!(
        answer.in_doubt == 0,
        "nothing was counted, as it repeats {} of a file that has been counted. If they are new all the same, \
         give --again; to leave them out, give --only-new",
        pluralize(answer.in_doubt, "row")
    );
    let counted = if args.dry_run { "would be counted" } else { "counted" };
    println!("{}", summary(&[(answer.counted, counted), (answer.duplicate, "already counted")]));
    Ok(())
}

impl Upload<'_> {
    /// Returns false if there was nothing left to send.
    async fn send_part(&mut self, input: &mut Input) -> anyhow::Result<bool> {
        let (mut body, first_row) = (String::new(), self.lines.len());
        while self.lines.len() < first_row + PART_ROWS
            && body.len() < PART_BYTES
            && let Some(EncodedRow { line, event }) = input.next_row()?
        {
            match event {
                Ok(event) => {
                    body.extend([&event, "\n"]);
                    self.lines.push(line);
                }
                Err(reason) => {
                    self.unreadable += 1;
                    self.refusals.extend((self.refusals.len() < REFUSALS_SHOWN).then_some((line, reason)));
                }
            }
        }
        if body.is_empty() {
            return Ok(false);
        }
        ensure!(self.parts < MAX_PARTS, "the file is too large: split it before line {}", self.lines[first_row]);
        self.client.put_part(&[("upload", self.id.to_string()), ("part", self.parts.to_string())], body).await?;
        self.parts += 1;
        Ok(true)
    }
}
