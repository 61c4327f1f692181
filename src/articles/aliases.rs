//! The other names that merges have given to articles.
//!
//! Redis and the spool keep a view under the name that it was sent with. It is put under its article
//! when it is saved or read, so no replica has to hear of a merge.

use foldhash::HashMap;
use sqlx::PgConnection;

use crate::error::Result;
use crate::ledger::SiteId;

/// Of some names, those that are another article's.
pub struct Aliases(pub HashMap<String, String>);

/// An article with all of its names.
#[derive(PartialEq, sqlx::FromRow)]
pub struct ArticleNames {
    pub article: String,
    /// In order.
    pub aliases: Vec<String>,
}

impl Aliases {
    pub async fn among(connection: &mut PgConnection, site: SiteId, names: &[&str]) -> Result<Self> {
        if names.is_empty() {
            return Ok(Self(HashMap::default()));
        }
        let query = sqlx::query_as("SELECT name, article FROM aliases WHERE site = $1 AND name = ANY($2)");
        Ok(Self(query.bind(site).bind(names).fetch_all(connection).await?.into_iter().collect()))
    }

    /// The article, if this is one of its other names.
    pub fn owner_of(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn article_of<'a>(&'a self, name: &'a str) -> &'a str {
        self.owner_of(name).unwrap_or(name)
    }
}

impl ArticleNames {
    /// The article that each name stands for, in their order.
    pub async fn read_all(connection: &mut PgConnection, site: SiteId, names: &[&str]) -> Result<Vec<Self>> {
        let query = sqlx::query_as(
            "SELECT own.article, ARRAY(SELECT name FROM aliases WHERE site = $1 AND article = own.article
                                       ORDER BY name) AS aliases
             FROM unnest($2::text[]) WITH ORDINALITY wanted (typed, position),
             LATERAL (SELECT coalesce((SELECT article FROM aliases WHERE site = $1 AND name = typed), typed)
                      OFFSET 0) own (article)
             ORDER BY position",
        );
        Ok(query.bind(site).bind(names).fetch_all(connection).await?)
    }
}
