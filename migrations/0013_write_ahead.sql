-- The first four tables describe the running installation, so no backup has them and no restore empties them.

CREATE TABLE lineages (
    site       integer PRIMARY KEY,
    -- The one lineage of generations into which Redis may count. Earlier ones are ended in `marks`.
    lineage    uuid,
    -- Rises with every removal of data, and orders removals against the batches in spools.
    fence      bigint NOT NULL DEFAULT 0,
    is_retired boolean NOT NULL DEFAULT false,
    -- The id under which a wholly purged site goes on.
    successor  integer
);
CREATE INDEX predecessors ON lineages (successor) WHERE successor IS NOT NULL;

-- The replicas whose spools may hold something that Postgres lacks.
CREATE TABLE replicas (
    name    text PRIMARY KEY,
    run     uuid NOT NULL, -- new at each start
    host    text NOT NULL,
    folder  text NOT NULL,
    seen_at timestamptz NOT NULL DEFAULT now()
);

-- A replica may have answered events of the site that neither store has. Reads wait until it has replayed them.
CREATE TABLE backlogs (
    site    integer NOT NULL,
    replica text NOT NULL REFERENCES replicas ON DELETE CASCADE,
    -- Renewed whenever there is more to replay, so that a replay clears only the row that it began with.
    token   uuid NOT NULL DEFAULT gen_random_uuid(),
    PRIMARY KEY (site, replica)
);

-- The last runs of replicas that have stopped or been forgotten. What those left in Redis must not register them again.
CREATE TABLE ended_runs (
    run uuid PRIMARY KEY
);

-- The retry ids of callers with a key, from which Redis is filled again after it has lost them.
CREATE TABLE retry_ids (
    content    bigint NOT NULL,      -- a keyed hash
    expires    bigint NOT NULL,      -- Unix seconds, by the replica's clock
    kept_until timestamptz NOT NULL, -- by the clock of Postgres
    site       integer NOT NULL,
    hash       bytea NOT NULL,
    PRIMARY KEY (site, hash)
);

-- A restore spares what was answered between these Unix microseconds: from its start until it had closed the site.
ALTER TABLE purges ADD spared_from bigint, ADD spared_to bigint;

-- A hybrid logical clock: the time in Unix microseconds, unless that would not be after the last value.
CREATE FUNCTION next_tick(last bigint) RETURNS bigint LANGUAGE sql AS $$
    SELECT greatest(last + 1, (extract(epoch FROM clock_timestamp()) * 1000000)::bigint)
$$;

-- The removals count too, since a backup brings them without `lineages`.
CREATE FUNCTION fence_of(id integer) RETURNS bigint LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN greatest(0, (SELECT fence FROM lineages WHERE site = id), (SELECT max(purged_at) FROM purges WHERE site = id),
                    (SELECT max(erased_at) FROM erasures WHERE site = id));
END $$;

-- What a spool holds under a site's old id goes to the new one, less what came before the purge.
CREATE FUNCTION retire_site_id() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    tick bigint := next_tick(fence_of(OLD.id));
BEGIN
    INSERT INTO lineages (site) VALUES (OLD.id) ON CONFLICT DO NOTHING;
    UPDATE lineages SET is_retired = true, successor = NEW.id WHERE OLD.id IN (site, successor);
    IF NEW.id IS NOT NULL THEN
        INSERT INTO lineages (site, fence) VALUES (NEW.id, tick)
        ON CONFLICT (site) DO UPDATE SET fence = tick, is_retired = false, successor = NULL;
        INSERT INTO purges VALUES (NEW.id, tick, -1e18, 1e18);
        INSERT INTO marks SELECT NEW.id, id, sequence FROM marks WHERE site = OLD.id ON CONFLICT DO NOTHING;
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER retire_renewed_id AFTER UPDATE OF id ON sites
    FOR EACH ROW WHEN (OLD.id <> NEW.id) EXECUTE FUNCTION retire_site_id();
CREATE TRIGGER retire_deleted_id AFTER DELETE ON sites FOR EACH ROW EXECUTE FUNCTION retire_site_id();

-- Orders the changes that replicas pass on through Redis.
ALTER TABLE installation ADD catalog_tick bigint NOT NULL DEFAULT 0;
CREATE OR REPLACE FUNCTION renew_catalog_version() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE installation SET catalog_version = gen_random_uuid(), catalog_tick = next_tick(catalog_tick);
    RETURN NULL;
END $$;
