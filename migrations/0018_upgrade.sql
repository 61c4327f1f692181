-- Converts the rows of releases 0.1.0 and 0.2.0, as far as SQL can. src/upgrade/ does the rest.

-- Release 0.2.0 kept some settings in a second column. A site without `detail_days` was made by 0.1.0, which
-- promised that no rows are kept.
UPDATE sites SET settings = '{"detail_days": 0}' || settings || later_settings;
ALTER TABLE sites DROP later_settings;

-- Release 0.2.0 hashed a key twice if it had `sites` or `labels`, and otherwise once. A hash cannot be undone, so
-- now every key is hashed twice.
UPDATE keys SET digest = sha256(digest)
WHERE id NOT IN (SELECT key FROM key_details WHERE has_sites OR labels IS NOT NULL);

-- Neither release noted which admin key it printed. It made that key with the installation, and gave it no name.
UPDATE installation SET printed_key = keys.id FROM keys JOIN key_details ON key = keys.id
WHERE admin_key_made AND name IS NULL AND keys.created_at < installation.created_at + interval '1 minute'
      AND ARRAY[keys.id] = ARRAY(SELECT id FROM keys WHERE scope = 'admin');

-- The confirmed time starts from the last job that ran.
INSERT INTO clock (confirmed_offset)
SELECT 1000 * extract(epoch FROM started_at) FROM job_runs WHERE status = 'ok' ORDER BY id DESC LIMIT 1;

-- Which articles have been deleted and when, so that views which were then in a spool do not bring them back.
CREATE TABLE deleted_articles (
    site    integer NOT NULL,
    fence   bigint NOT NULL,
    article text NOT NULL
);
CREATE INDEX deleted_articles_by_fence ON deleted_articles (site, fence);
INSERT INTO deleted_articles SELECT site, purged_at, article FROM purges WHERE article IS NOT NULL;
DELETE FROM purges WHERE article IS NOT NULL;
ALTER TABLE purges DROP article;

CREATE OR REPLACE FUNCTION fence_of(id integer) RETURNS bigint LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN greatest(0, (SELECT fence FROM lineages WHERE site = id), (SELECT max(purged_at) FROM purges WHERE site = id),
                    (SELECT max(erased_at) FROM erasures WHERE site = id),
                    (SELECT max(fence) FROM deleted_articles WHERE site = id));
END $$;

-- What is left for src/upgrade/. While `is_upgrading`, servers answer no reads. A new database has no rows yet, and
-- so nothing to upgrade.
ALTER TABLE installation ADD is_upgrading boolean NOT NULL DEFAULT false;
UPDATE installation SET is_upgrading = true;
CREATE TABLE sites_to_upgrade (
    site integer PRIMARY KEY
);
INSERT INTO sites_to_upgrade SELECT id FROM sites;
