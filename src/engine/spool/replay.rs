use std::fs::{self, File};
use std::io::{self, BufReader};
use std::path::Path;
use std::time::Duration;

use anyhow::Context;

use super::entry::{self, Entry};
use super::frame::{self, Frame};
use super::{blocking, catch_up};
use crate::engine::live::Purpose;
use crate::engine::{Engine, stored};
use crate::error::Result;
use crate::stores::renewing;

const INTERVAL: Duration = Duration::from_secs(1);
/// Events replayed under one hold of the site's lock.
const CHUNK_EVENTS: usize = 2000;

struct Reader {
    file: BufReader<File>,
    version: u8,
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
        let mut events = 0;
        loop {
            let entries;
            (entries, reader) = blocking(move || Ok((reader.next_chunk()?, reader))).await?;
            if entries.is_empty() {
                break;
            }
            events += entries.iter().map(|entry| entry.batch.events.len()).sum::<usize>();
            self.postgres.while_up(self.replay_chunk(entries)).await?;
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
    async fn replay_chunk(&self, mut entries: Vec<Entry>) -> Result<()> {
        let (id, mark) = (entries[0].batch.site, entries[0].batch.mark);
        if catch_up::has_doubtful_views(&entries) {
            // Postgres is about to be asked which articles exist, so it must have those that only Redis has.
            self.save(id).await?;
        }
        let (mut no_saves, site) = self.hold_still(id).await?;
        let Some(site) = site else { return Ok(()) };
        let saved = stored::marks(&mut no_saves, id, [mark]).await?;
        entries.retain(|entry| !saved.covers(entry.batch.mark));
        catch_up::with_changes(&mut no_saves, site, &self.pseudonym_key, &mut entries).await?;
        renewing(&mut no_saves, async {
            for entry in &mut entries {
                self.apply(&mut entry.batch, site.zone, Purpose::Replay).await?;
            }
            Ok(())
        })
        .await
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
        let version = frame::read_header(&mut file)?;
        Ok(Some(Self { file, version, damaged: false }))
    }

    fn next_chunk(&mut self) -> io::Result<Vec<Entry>> {
        let (mut entries, mut events) = (Vec::new(), 0);
        while events < CHUNK_EVENTS {
            match entry::read(&mut self.file, self.version)? {
                Frame::Whole(entry) => {
                    events += entry.batch.events.len();
                    entries.push(entry);
                }
                Frame::Damaged => self.damaged = true,
                Frame::End => break,
            }
        }
        Ok(entries)
    }
}
