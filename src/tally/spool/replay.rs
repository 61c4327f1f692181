use std::fs::{self, File};
use std::io::{self, BufReader};
use std::path::Path;
use std::time::Duration;

use anyhow::Context;

use super::blocking;
use super::record::{self, Record};
use crate::error::Result;
use crate::stores::Lock;
use crate::tally::batch::Batch;
use crate::tally::writer::Admitted;
use crate::tally::{Engine, stored};

const INTERVAL: Duration = Duration::from_secs(1);
/// Events replayed under one hold of the site's lock.
const CHUNK_EVENTS: usize = 2000;

struct Reader {
    file: BufReader<File>,
    damaged: bool,
}

impl Engine {
    /// Replays segments as they are closed or found. It is safe to stop at any point: a segment is
    /// then read again from its start, and marks tell which batches are in.
    pub async fn replay_spool(&self) {
        let mut last_failure = None;
        loop {
            let mut failure = None;
            for path in self.spool.segments().unwrap_or_default() {
                let replayed = self.replay_segment(&path).await;
                failure = replayed.err().map(|error| format!("{error:#}")).or(failure);
            }
            if let Some(error) = failure.as_ref().filter(|_| failure != last_failure) {
                tracing::warn!(error, "the spool cannot be replayed yet");
            }
            last_failure = failure;
            let _ = tokio::time::timeout(INTERVAL, self.spool.closed_segment.notified()).await;
        }
    }

    async fn replay_segment(&self, path: &Path) -> anyhow::Result<()> {
        let Some(mut reader) = Reader::open(path).with_context(|| path.display().to_string())? else { return Ok(()) };
        let (mut admitted, mut events) = (Admitted::default(), 0);
        loop {
            let batches;
            (batches, reader) = blocking(move || Ok((reader.next_chunk()?, reader))).await?;
            if batches.is_empty() {
                break;
            }
            events += batches.iter().map(|batch| batch.events.len()).sum::<usize>();
            self.postgres.while_up(self.replay_chunk(batches, &mut admitted)).await?;
        }
        if reader.damaged {
            let kept = path.with_extension("damaged");
            tracing::error!(file = %kept.display(), "part of a spool file is damaged; the rest was replayed");
            fs::rename(path, kept)?;
        } else {
            fs::remove_file(path)?;
        }
        self.spool.segments()?;
        tracing::info!(events, "replayed a spool file");
        Ok(())
    }

    /// A batch is already in if either store has its mark. The lock keeps a save from moving the
    /// mark between the two looks.
    async fn replay_chunk(&self, batches: Vec<Batch>, admitted: &mut Admitted) -> Result<()> {
        let (site, mark) = (batches[0].site, batches[0].mark);
        let mut no_saves = self.postgres.locked(Lock::Site(site)).await?;
        let exists = sqlx::query_scalar("SELECT EXISTS (SELECT FROM sites WHERE id = $1)").bind(site);
        if !exists.fetch_one(&mut *no_saves).await? {
            return Ok(());
        }
        let saved = stored::marks(&mut no_saves, site, [mark]).await?;
        for mut batch in batches.into_iter().filter(|batch| !saved.covers(batch.mark)) {
            self.apply(&mut batch, admitted).await?;
        }
        Ok(())
    }
}

impl Reader {
    /// `None` while another holds the segment, or if it has just been replayed.
    fn open(path: &Path) -> io::Result<Option<Self>> {
        let file = match File::open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            file => file?,
        };
        if file.try_lock().is_err() || !path.exists() {
            return Ok(None);
        }
        let mut file = BufReader::new(file);
        record::read_header(&mut file)?;
        Ok(Some(Self { file, damaged: false }))
    }

    fn next_chunk(&mut self) -> io::Result<Vec<Batch>> {
        let (mut batches, mut events) = (Vec::new(), 0);
        while events < CHUNK_EVENTS {
            match record::read::<Batch>(&mut self.file)? {
                Record::Whole(batch) => {
                    events += batch.events.len();
                    batches.push(batch);
                }
                Record::Damaged => self.damaged = true,
                Record::End => break,
            }
        }
        Ok(batches)
    }
}
