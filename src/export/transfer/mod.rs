//! A site's saved rows, out of Postgres and into another site.

mod moving_in;
mod moving_out;

pub use self::moving_in::{MovingIn, Occupancy, begin_moving_in, occupancy_of};
pub use self::moving_out::{saved_article_totals, saved_tallies, stored_rows};

/// A table whose rows move as they are, but for their `site`. Exports hold them under these names, so
/// a later release goes on reading each. New columns go at the end, and are null in an older export.
pub struct StoredTable {
    pub name: &'static str,
    pub columns: &'static [(&'static str, DatumKind)],
    /// SQL to follow the condition on the site.
    selection: &'static str,
    /// SQL for a row that even an empty site can have.
    on_conflict: &'static str,
}

#[derive(Clone, Copy)]
pub enum DatumKind {
    Integer,
    Text,
    Bytes,
}

pub enum Datum {
    Null,
    Integer(i64),
    Text(String),
    Bytes(Vec<u8>),
}

/// Points are estimated again, and detail moves row by row. Marks, purges and erasures concern only
/// the old site's Redis and spools.
pub const STORED_TABLES: [StoredTable; 5] = {
    use DatumKind::{Bytes, Integer, Text};
    [
        StoredTable {
            // The visitors of the last minutes stay behind. They are `series::RECENT`, whose id never changes.
            selection: "AND series <> 3 ORDER BY series, step, bucket, key",
            // Its intake may have noted a bot.
            on_conflict: "ON CONFLICT (site, series, step, bucket, key) DO UPDATE SET count = tallies.count + excluded.count",
            ..StoredTable::plain(
                "tallies",
                &[
                    ("series", Integer),
                    ("step", Integer),
                    ("bucket", Integer),
                    ("key", Text),
                    ("count", Integer),
                    ("visitors", Bytes),
                    ("addresses", Bytes),
                ],
            )
        },
        StoredTable::plain(
            "articles",
            &[
                ("article", Text),
                ("base_views", Integer),
                ("base_pv", Integer),
                ("folded_before", Integer),
                ("folded_views", Integer),
                ("folded_pv", Integer),
                ("saved_views", Integer),
                ("saved_pv", Integer),
                ("changed_at", Integer),
            ],
        ),
        StoredTable::plain(
            "aliases",
            &[("name", Text), ("article", Text), ("base_views", Integer), ("base_pv", Integer)],
        ),
        StoredTable::plain("imports", &[("fingerprint", Bytes), ("lines", Integer), ("digest", Bytes)]),
        StoredTable::plain(
            "imported_rows",
            &[("hour", Integer), ("ids", Bytes), ("key_tag", Integer), ("outlines", Bytes)],
        ),
    ]
};

impl StoredTable {
    const fn plain(name: &'static str, columns: &'static [(&'static str, DatumKind)]) -> Self {
        Self { name, columns, selection: "", on_conflict: "" }
    }
}

impl DatumKind {
    fn in_sql(self) -> &'static str {
        match self {
            Self::Integer => "bigint",
            Self::Text => "text",
            Self::Bytes => "bytea",
        }
    }
}

impl Datum {
    pub fn integer(&self) -> Option<i64> {
        if let Self::Integer(number) = self { Some(*number) } else { None }
    }

    pub fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub fn bytes(&self) -> Option<&[u8]> {
        match self {
            Self::Text(text) => Some(text.as_bytes()),
            Self::Bytes(bytes) => Some(bytes),
            Self::Null | Self::Integer(_) => None,
        }
    }

    /// Roughly the memory that it takes.
    pub fn size(&self) -> usize {
        size_of::<Self>() + self.bytes().map_or(0, <[u8]>::len)
    }
}
