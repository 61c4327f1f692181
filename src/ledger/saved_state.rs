//! What a snapshot must know of Postgres before it reads any tally. One statement reads all of it, because round trips
//! are most of the time of a read that the cache can answer.

use sqlx::PgConnection;
use uuid::Uuid;

use super::{Marks, SiteId};
use crate::error::{Error, Result};
use crate::time::{DAY, Range, Zone, parse_zone};

/// Versions are read this far around a range, so that they also serve the ranges next to it.
const MARGIN: i64 = 5 * DAY;

pub(super) struct SavedState {
    /// `None` once the site's id is retired.
    pub zone: Option<Zone>,
    pub marks: Marks,
    pub versions: DayVersions,
}

/// The versions of the days that are stored under some starts.
pub(super) struct DayVersions {
    starts: Range,
    days: Vec<i64>,
    versions: Vec<Uuid>,
}

#[derive(sqlx::FromRow)]
struct Row {
    zone: Option<String>,
    lineages: Vec<Uuid>,
    saved: Vec<i64>,
    days: Vec<i64>,
    versions: Vec<Uuid>,
}

impl SavedState {
    /// Reads the marks of `lineages`, and the versions of the days around `starts`.
    pub async fn read(
        connection: &mut PgConnection,
        site: SiteId,
        lineages: &[Uuid],
        starts: Option<Range>,
    ) -> Result<Self> {
        let around = |starts: Range| Range { from: starts.from - MARGIN, to: starts.to + MARGIN };
        let starts = starts.map_or(Range { from: 0, to: 0 }, around);
        // The subqueries hide the parameters' values, for which Postgres would plan the statement anew each time.
        let query = sqlx::query_as(
            "SELECT (SELECT settings ->> 'timezone' FROM sites WHERE id = $1) AS zone, *
             FROM (SELECT coalesce(array_agg(id), '{}') AS lineages, coalesce(array_agg(sequence), '{}') AS saved
                   FROM marks WHERE site = $1 AND id = ANY((SELECT $2)::uuid[])) m,
                  (SELECT coalesce(array_agg(day), '{}') AS days, coalesce(array_agg(version), '{}') AS versions
                   FROM day_versions WHERE site = $1 AND day >= (SELECT $3) AND day < (SELECT $4)) v",
        );
        let Row { zone, lineages, saved, days, versions } =
            query.bind(site).bind(lineages).bind(starts.from).bind(starts.to).fetch_one(connection).await?;
        Ok(Self {
            zone: zone.as_deref().map(parse_zone).transpose().map_err(Error::internal)?,
            marks: lineages.into_iter().zip(saved).collect(),
            versions: DayVersions { starts, days, versions },
        })
    }
}

impl DayVersions {
    /// The versions of the days that are stored under these starts. They are read first if any may be missing.
    pub async fn within(
        &mut self,
        connection: &mut PgConnection,
        site: SiteId,
        starts: Range,
    ) -> Result<impl Iterator<Item = &Uuid>> {
        if starts.from < self.starts.from || starts.to > self.starts.to {
            *self = SavedState::read(connection, site, &[], Some(starts)).await?.versions;
        }
        Ok(self
            .days
            .iter()
            .zip(&self.versions)
            .filter(move |(day, _)| starts.contains(**day))
            .map(|(_, version)| version))
    }
}
