-- One row: the time as elapsed time confirms it, in milliseconds. See src/stores/confirmed_time.rs.
CREATE TABLE clock (
    singleton          boolean PRIMARY KEY DEFAULT true CHECK (singleton),
    uptime             bigint NOT NULL DEFAULT 0, -- for how long any server has run
    confirmed_offset   bigint NOT NULL,           -- the Unix time, less the uptime
    -- The same, as the clock has had it since this uptime, while the two disagree.
    unconfirmed_offset bigint,
    unconfirmed_since  bigint
);

-- This name's part of its article's base. Null if the merge did not keep the bases apart.
ALTER TABLE aliases ADD base_views bigint, ADD base_pv bigint;

-- The id of the admin key that a first start printed.
ALTER TABLE installation ADD printed_key text;

-- The rest is what a restore of an older backup must not undo: see src/server/restore.rs.

CREATE TABLE revoked_keys (
    id text PRIMARY KEY
);
-- A trigger, since keys also go with their site.
CREATE FUNCTION note_revoked_key() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO revoked_keys VALUES (OLD.id) ON CONFLICT DO NOTHING;
    RETURN NULL;
END $$;
CREATE TRIGGER note_revoked_key AFTER DELETE ON keys FOR EACH ROW EXECUTE FUNCTION note_revoked_key();

-- Rows of `erasures` that have outlived their site's id, or a restore.
CREATE TABLE past_erasures (
    site      text NOT NULL, -- its name
    series    smallint NOT NULL,
    erased_at bigint NOT NULL,
    labels    jsonb NOT NULL
);

-- Goes up whenever a setting takes access away.
ALTER TABLE sites ADD access_version integer NOT NULL DEFAULT 0;

-- A site's last settings, which a restore that brings the site back must not widen.
CREATE TABLE deleted_sites (
    name           text PRIMARY KEY,
    access_version integer NOT NULL,
    settings       jsonb NOT NULL
);
-- A site that is made anew under that name goes on from its version.
CREATE FUNCTION follow_deleted_sites() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_OP = 'DELETE' THEN
        INSERT INTO deleted_sites VALUES (OLD.name, OLD.access_version, OLD.settings)
        ON CONFLICT (name) DO UPDATE SET access_version = excluded.access_version, settings = excluded.settings;
        RETURN OLD;
    END IF;
    NEW.access_version := coalesce((SELECT access_version + 1 FROM deleted_sites WHERE name = NEW.name), 0);
    RETURN NEW;
END $$;
CREATE TRIGGER follow_deleted_sites BEFORE INSERT OR DELETE ON sites
    FOR EACH ROW EXECUTE FUNCTION follow_deleted_sites();
