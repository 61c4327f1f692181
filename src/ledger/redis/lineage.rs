//! A site's lineage as Redis has it. `recovery.rs` says what the steps are for.

use uuid::Uuid;

use super::{LINEAGE, SiteRedis, unreadable};
use crate::error::Result;
use crate::ledger::{Mark, NO_SITE, SiteId};
use crate::time::Zone;

pub struct LineageState {
    /// Whether Redis takes writes for the site.
    pub is_open: bool,
    /// The site's lineage, with the number of the last generation that has been saved and unlinked.
    pub last_unlinked: Option<Mark>,
    /// The name of the site's set of retry ids, which a recovery chooses.
    pub id_set: Option<String>,
    /// Whether the next recovery must keep the set, because Postgres has none of its ids.
    pub is_id_set_pinned: bool,
}

/// The state with which a site is opened.
pub struct Opening<'a> {
    pub lineage: Uuid,
    pub id_set: &'a str,
    pub fence: i64,
    pub zone: Zone,
}

impl LineageState {
    pub fn open_lineage(&self) -> Option<Uuid> {
        self.last_unlinked.filter(|_| self.is_open).map(|last_unlinked| last_unlinked.id)
    }

    fn parse(reply: (bool, Option<String>, i64, Option<String>, bool)) -> Result<Self> {
        let (is_open, lineage, sequence, id_set, is_id_set_pinned) = reply;
        let id = lineage.as_deref().map(Uuid::try_parse).transpose().map_err(|_| unreadable("lineage"))?;
        Ok(Self { is_open, last_unlinked: id.map(|id| Mark { id, sequence }), id_set, is_id_set_pinned })
    }
}

impl SiteRedis<'_> {
    pub async fn lineage(self) -> Result<LineageState> {
        LineageState::parse(self.run(&LINEAGE, "look").await?)
    }

    /// Refuses all writes, until [`open`](Self::open) is called with the same token.
    pub async fn close(self, token: Uuid) -> Result<()> {
        self.run(&LINEAGE, ("close", name(token))).await
    }

    /// Closes the site and raises its fence. Only a later recovery can open it.
    pub async fn close_for_restore(self, fence: i64) -> Result<()> {
        self.run(&LINEAGE, ("close_for_restore", fence)).await
    }

    /// Gives `false` if Redis has restarted, been emptied or been closed by another caller since
    /// [`close`](Self::close).
    pub async fn open(self, token: Uuid, Opening { lineage, id_set, fence, zone }: Opening<'_>) -> Result<bool> {
        self.run(&LINEAGE, ("open", name(token), name(lineage), id_set, fence, zone.name())).await
    }

    /// Makes Redis refuse every batch that is already on its way. A writer that is still waiting then sends its batch
    /// again.
    pub async fn raise_fence(self, fence: i64) -> Result<()> {
        self.run(&LINEAGE, ("fence", fence)).await
    }

    /// Closes the site for good.
    pub async fn retire(self, successor: Option<SiteId>) -> Result<()> {
        self.run(&LINEAGE, ("retire", successor.unwrap_or(NO_SITE))).await
    }

    /// For each writer, the number of its last batch in this lineage, or 0.
    pub async fn marks(self, lineage: Uuid, writers: &[Uuid]) -> Result<Vec<i64>> {
        let mut sequences = Vec::new();
        for writers in writers.chunks(1000) {
            let writers: Vec<String> = writers.iter().copied().map(name).collect();
            sequences.extend(self.run::<Vec<i64>>(&LINEAGE, ("marks", name(lineage), writers)).await?);
        }
        Ok(sequences)
    }
}

/// A lineage's or a writer's id as Redis's keys spell it.
pub(super) fn name(id: Uuid) -> String {
    id.simple().to_string()
}
