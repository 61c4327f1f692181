//! Keeps hitmeter's tables from roles that anyone can act as.
//!
//! Supabase grants every new table to `anon` and `authenticated`, and serves both over HTTP. Grants
//! to other roles are the operator's own, and so are other tables in the schema.

use sqlx::{AssertSqlSafe, PgConnection};

use super::{migrations, names_of};

/// `public` is every role.
const PUBLIC_ROLES: [&str; 3] = ["public", "anon", "authenticated"];

/// What a public role may read or change, by a grant of its own or through another role.
#[derive(sqlx::FromRow)]
pub struct PublicGrant {
    pub role: String,
    /// Tables and sequences, as a list for SQL.
    pub relations: String,
    /// The relations on which hitmeter's role can revoke grants.
    owned_relations: Option<String>,
}

/// Runs at every start, since a restore applies the default grants again.
pub async fn revoke_public_grants(connection: &mut PgConnection) -> sqlx::Result<()> {
    let before = public_grants(connection).await?;
    if before.is_empty() {
        return Ok(());
    }
    for grant in &before {
        if let Some(relations) = &grant.owned_relations {
            let revoke = format!("REVOKE ALL ON {relations} FROM {} CASCADE", grant.role);
            sqlx::raw_sql(AssertSqlSafe(revoke)).execute(&mut *connection).await?;
        }
    }
    let after = public_grants(connection).await?;
    for PublicGrant { role, .. } in &before {
        if after.iter().any(|grant| grant.role == *role) {
            tracing::warn!(role, "hitmeter's tables are open to this role: `hitmeter doctor` says what to change");
        } else {
            tracing::warn!(role, "took hitmeter's tables, which hold its secret, away from this role");
        }
    }
    Ok(())
}

pub async fn public_grants(connection: &mut PgConnection) -> sqlx::Result<Vec<PublicGrant>> {
    sqlx::query_as(
        "WITH tables AS (SELECT to_regclass(name)::oid AS oid FROM unnest($1::text[]) name),
              dependents AS (SELECT objid FROM pg_depend JOIN tables ON refobjid = tables.oid
                             WHERE classid = 'pg_class'::regclass AND refclassid = 'pg_class'::regclass),
              relations AS MATERIALIZED (
                  SELECT oid, oid::regclass::text AS name, relkind, relowner FROM pg_class
                  WHERE oid IN (TABLE tables) OR relkind = 'S' AND oid IN (TABLE dependents)),
              public_roles AS MATERIALIZED (
                  SELECT role FROM unnest($2::text[]) role
                  WHERE role = 'public' OR role IN (SELECT rolname FROM pg_roles WHERE rolname <> current_user))
         SELECT role, string_agg(name, ', ' ORDER BY name) AS relations,
                string_agg(name, ', ') FILTER (WHERE pg_has_role(relowner, 'USAGE')) AS owned_relations
         FROM relations, public_roles
         WHERE CASE relkind
                   WHEN 'S' THEN has_sequence_privilege(role, oid, 'USAGE, SELECT, UPDATE')
                   ELSE has_table_privilege(role, oid, 'DELETE, TRUNCATE, TRIGGER')
                        OR has_any_column_privilege(role, oid, 'SELECT, INSERT, UPDATE, REFERENCES')
               END
         GROUP BY role ORDER BY role",
    )
    .bind(relation_names())
    .bind(PUBLIC_ROLES)
    .fetch_all(connection)
    .await
}

fn relation_names() -> Vec<String> {
    let mut names = names_of("TABLE|VIEW|SEQUENCE");
    names.push(migrations().table_name.to_string());
    names
}
