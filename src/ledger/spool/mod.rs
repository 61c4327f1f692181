//! The spool is a replica's write-ahead log. Every batch is synced to it before its answer, and stays until Postgres
//! has its mark. If Redis was away or has lost a batch, the batch is replayed from here.
//!
//! The spool is a series of files, called segments, which hold a frame for each batch. All sites append to one segment,
//! so that their batches share a sync.

mod capacity;
mod folder;
pub mod frame;
mod import;
mod later_changes;
mod payload;
mod reader;
mod replay;
mod segment;
pub mod stored;
mod syncing;
mod truncation;

use std::io;
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use tokio::sync::Notify;

pub use self::capacity::SizeLimit;
use self::folder::Folder;
pub use self::import::SpoolImport;
use self::payload::Stream;
use self::segment::Segment;
pub use self::syncing::Appended;
use self::syncing::{SegmentFile, Syncer};
use super::log_entry::EntryHeader;
use super::{Batch, Mark, SiteId};
use crate::error::{Error, Result};

/// A segment is deleted whole, so this is how finely the spool shrinks.
const SEGMENT_BYTES: u64 = 8 << 20;

/// A busy segment is filled with zeros ahead of its frames. A sync then has neither a new size nor new blocks to
/// record, and takes half the time.
static PADDING: [u8; 256 << 10] = [0; _];
/// A segment counts as busy from this size on. A frame of this size would gain nothing from padding.
const BUSY_BYTES: u64 = 64 << 10;

pub struct Spool {
    pub folder: PathBuf,
    /// The most bytes that all segments may take.
    pub limit: u64,
    installation: String,
    state: Mutex<State>,
    syncer: Syncer,
    has_backlog: Notify,
    may_be_truncated: Notify,
}

#[derive(Default)]
struct State {
    /// This replica's own folder, then the folders that it has taken over from stopped replicas. A process that is no
    /// server has none.
    folders: Vec<Folder>,
    /// Ordered so that each writer's frames come oldest first.
    segments: Vec<Segment>,
    /// The file of the last segment, while it takes frames.
    active: Option<SegmentFile>,
    /// The size of all segments.
    bytes: u64,
    /// The sites that wait for a replay, each with roughly the bytes that Redis may lack.
    waiting: HashMap<SiteId, u64>,
}

impl Spool {
    pub fn new(data_dir: &Path, limit: u64, installation: &str) -> Self {
        Self {
            folder: data_dir.join("spool"),
            limit,
            installation: installation.to_owned(),
            state: Mutex::default(),
            syncer: Syncer::default(),
            has_backlog: Notify::new(),
            may_be_truncated: Notify::new(),
        }
    }

    /// Makes this process a replica. It takes the name and the files of a replica that has stopped in this data folder,
    /// or else a new name.
    pub fn prepare(&self) -> io::Result<()> {
        self.check_folder()?;
        self.take_over()?;
        if self.state.lock().folders.is_empty() {
            let own = Folder::create(&self.folder, &self.installation)?;
            self.state.lock().folders.push(own);
        }
        tracing::info!(replica = self.replica(), "this replica is named");
        Ok(())
    }

    /// Makes the folder, and shows that it can be written.
    pub fn check_folder(&self) -> io::Result<()> {
        folder::make(&self.folder)?;
        tempfile::tempfile_in(&self.folder).map(drop)
    }

    /// Takes over what stopped replicas have left in the data folder.
    fn take_over(&self) -> io::Result<()> {
        for folder in Folder::lock_unused(&self.folder, &self.installation)? {
            let segments = folder.segments()?.into_iter().map(Segment::read).collect::<io::Result<_>>()?;
            let mut state = self.state.lock();
            state.folders.push(folder);
            state.adopt(segments);
        }
        Ok(())
    }

    /// Lets another process take the replica's place.
    pub fn release(&self) {
        *self.state.lock() = State::default();
    }

    /// This replica's name, which is empty in a process that is no server.
    pub fn replica(&self) -> String {
        self.state.lock().folders.first().map(|own| own.replica.clone()).unwrap_or_default()
    }

    /// This replica's name, and the names of those that it has taken over.
    fn replicas(&self) -> Vec<String> {
        self.state.lock().folders.iter().map(|folder| folder.replica.clone()).collect()
    }

    /// The bytes that wait for Redis.
    pub fn waiting_bytes(&self) -> u64 {
        self.state.lock().waiting.values().sum()
    }

    pub fn used_bytes(&self) -> u64 {
        self.state.lock().bytes
    }

    /// Whether the site waits for a replay from this spool.
    pub(super) fn is_waiting(&self, site: SiteId) -> bool {
        self.state.lock().waiting.contains_key(&site)
    }

    /// Files and folders that will never be replayed: damaged ones, and those of another database.
    pub fn orphans(&self) -> io::Result<Vec<PathBuf>> {
        folder::orphans(&self.folder, &self.installation)
    }

    /// Writes a frame, which outlives this process from now on, and starts its sync. Writing only fills the page
    /// cache, which takes less time than handing the frame to another thread would.
    pub(super) fn append(&self, header: EntryHeader, batch: &Batch, limit: SizeLimit) -> Result<Appended> {
        let frame = payload::encode(header, batch).map_err(Error::internal)?;
        let mut state = self.state.lock();
        let (before, length) = (state.bytes, frame.len() as u64);
        if limit == SizeLimit::Enforced && before + length + frame::HEADER.len() as u64 > self.limit {
            return Err(capacity::full_spool());
        }
        let segment_bytes = SEGMENT_BYTES.min(self.limit / 8);
        let written = state.write(&frame, batch, segment_bytes);
        let file = written.map_err(|error| capacity::unwritable(&self.folder, &error))?;
        if length < BUSY_BYTES && state.bytes < self.limit / 2 {
            state.pad(&file, segment_bytes);
        }
        if header.is_queued() {
            *state.waiting.entry(batch.site).or_default() += length;
        }
        if before < self.save_threshold() && state.bytes >= self.save_threshold() {
            self.wake_truncation();
        }
        drop(state);
        Ok(self.syncer.sync(file))
    }

    /// Makes the site wait for a replay. Adding 1 to its bytes tells a replay that is already running to leave the
    /// site in `waiting`.
    pub(super) fn expect_replay(&self, site: SiteId) {
        *self.state.lock().waiting.entry(site).or_default() += 1;
        self.wake_replay();
    }

    pub(super) fn expect_replay_of_all(&self) {
        self.sites().into_iter().for_each(|site| self.expect_replay(site));
    }

    pub(super) fn wake_replay(&self) {
        self.has_backlog.notify_one();
    }

    pub(super) fn wake_truncation(&self) {
        self.may_be_truncated.notify_one();
    }

    /// The sites of which the spool holds anything that is not known to be saved.
    fn sites(&self) -> HashSet<SiteId> {
        self.streams().into_keys().map(|stream| stream.site).collect()
    }

    /// Every stream in the spool, with the number of its last batch.
    fn streams(&self) -> HashMap<Stream, i64> {
        let state = self.state.lock();
        state.segments.iter().flat_map(|segment| &segment.spans).map(|(stream, span)| (*stream, span.last)).collect()
    }

    /// The marks of the last batches of a site's writers.
    fn last_marks(&self, site: SiteId) -> Vec<Mark> {
        let state = self.state.lock();
        let spans = state.segments.iter().flat_map(|segment| &segment.spans).filter(|(stream, _)| stream.site == site);
        let last: HashMap<_, _> = spans.map(|(stream, span)| (stream.writer, span.last)).collect();
        last.into_iter().map(|(id, sequence)| Mark { id, sequence }).collect()
    }
}

impl State {
    /// Adds segments that another process wrote. Redis may lack any of their batches, so all of them wait for a replay.
    fn adopt(&mut self, segments: Vec<Segment>) {
        self.active = None;
        for segment in segments {
            for (stream, span) in &segment.spans {
                *self.waiting.entry(stream.site).or_default() += span.bytes;
            }
            self.bytes += segment.file_size();
            self.segments.push(segment);
        }
    }

    fn write(&mut self, frame: &[u8], batch: &Batch, segment_bytes: u64) -> io::Result<SegmentFile> {
        let has_room = self.segments.last().is_some_and(|last| last.bytes < segment_bytes);
        let file = match self.active.take().filter(|file| has_room && !file.has_failed()) {
            Some(file) => file,
            None => self.begin_segment()?,
        };
        let segment = self.segments.last_mut().expect("the active file has a segment");
        // After a failure the file takes no more, so a part of a frame can only come last.
        file.write_at(frame, segment.bytes)?;
        self.bytes += (frame.len() as u64).saturating_sub(segment.padding);
        segment.add(Stream { site: batch.site, writer: batch.mark.id }, batch.mark.sequence, frame.len() as u64);
        Ok(self.active.insert(file).clone())
    }

    /// Pads the active segment if it is busy and has no padding left.
    fn pad(&mut self, file: &SegmentFile, segment_bytes: u64) {
        let Some(segment) = self.segments.last_mut().filter(|last| last.padding == 0 && last.bytes >= BUSY_BYTES)
        else {
            return;
        };
        let zeros = &PADDING[..PADDING.len().min(segment_bytes.saturating_sub(segment.bytes) as usize)];
        // On a disk that has no room for it, frames may still fit.
        if file.write_at(zeros, segment.bytes).is_ok() {
            segment.padding = zeros.len() as u64;
            self.bytes += segment.padding;
        }
    }

    fn begin_segment(&mut self) -> io::Result<SegmentFile> {
        let own = self.folders.first_mut().ok_or_else(|| io::Error::other("this process is no replica"))?;
        own.recreate_if_deleted()?;
        let path = own.next_path();
        let file = SegmentFile::create(&path)?;
        self.segments.push(Segment::new(path));
        self.bytes += frame::HEADER.len() as u64;
        file.write_at(frame::HEADER, 0).map(|()| file)
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> io::Result<T> + Send + 'static) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}
