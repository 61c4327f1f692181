//! `hitmeter count`: sends a file of counts to a running server.
//!
//! `input` opens the file, `rows` reads it as `csv` or `json`, and `event` converts each row. Then `upload` sends the
//! file to be counted as a whole, or `stream` sends each row as it arrives.

mod client;
mod csv;
mod event;
mod input;
mod json;
mod rows;
mod schema;
mod stream;
mod upload;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use indicatif::HumanCount;

use crate::import::source;
use crate::spreadsheet::DateOrder;
use client::Client;
use input::Input;
use schema::Schema;

/// Send a CSV or JSON Lines file to a counter of a running server
///
/// A CSV file has a column for each of the counter's labels, and may have n, at and id. Only the cell of an id may be
/// empty. A first column of row numbers is left out, and so is a row whose n is 0. A JSON Lines file has one object a
/// line, as for POST /count/{counter}. All rows must be for one site.
///
/// A file counts whole or not at all. Refused rows are named by their line, including those that are late, in the
/// future or in conflict. After any failure, correct what is named and run the same command again.
///
/// The server remembers each day's rows of a file until that day is purged, so it knows the file however it has been
/// saved or sorted since. If its rows have an at or an id, sending it again counts nothing twice. If they have neither,
/// it is refused, because they could be a new day's rows.
///
/// A file that has grown, or that has a whole day of an earlier file, is refused unless the repeated rows have ids. An
/// edited file is refused if it still has one of the four rows that are sampled from each day. To change a row that has
/// counted, send a correction with a negative n.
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
    /// The site [default: the one that the file names, or else the key's]
    #[arg(long)]
    site: Option<String>,
    /// How to read a date such as 01/02/2026, where the file does not show it
    #[arg(long)]
    date_order: Option<DateOrder>,
    /// A column, or a field of JSON Lines, to leave out; may be repeated
    ///
    /// Any other unknown column is refused. A column without a header has a name such as "column 3".
    #[arg(long, value_name = "COLUMN")]
    ignore: Vec<String>,
    /// Count rows that are refused as possible repeats of an earlier file's
    #[arg(long)]
    again: bool,
    /// Leave out the rows that repeat an earlier file's, and count the rest
    #[arg(long, conflicts_with = "again")]
    only_new: bool,
    /// Check the file, and count nothing
    #[arg(long)]
    dry_run: bool,
    /// Count each row by itself as it comes, from a pipe that stays open
    #[arg(long, conflicts_with_all = ["again", "only_new", "dry_run"])]
    stream: bool,
    /// How long to go on trying while the server is away or busy
    #[arg(long, default_value_t = 60)]
    retry_seconds: u32,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let retry_for = Duration::from_secs(args.retry_seconds.into());
    let mut client = Client::new(&args.url, &args.counter, args.site.clone(), &args.key, retry_for)?;
    let schema = Schema::new(&args.file, client.labels().await?, args.ignore.clone());
    let name = source::name(&args.file);
    if args.stream {
        return stream::send(&client, Input::streaming(&args.file, &schema, args.date_order).context(name)?).await;
    }
    let input = Input::prescanned(&args.file, &schema, args.date_order).context(name)?;
    client.site = client.site.or(input.site.clone());
    upload::send(&client, input, &args).await
}

/// Formats outcomes as in `2 counted, 1 refused`. Outcomes with no rows are left out, except the first.
fn summary(outcomes: &[(u64, &str)]) -> String {
    let shown = outcomes.iter().enumerate().filter(|(index, (rows, _))| *index == 0 || *rows > 0);
    shown.map(|(_, (rows, outcome))| format!("{} {outcome}", HumanCount(*rows))).collect::<Vec<_>>().join(", ")
}
