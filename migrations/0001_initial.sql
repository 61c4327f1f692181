-- One row: what every replica of this installation shares.
CREATE TABLE installation (
    singleton        boolean PRIMARY KEY DEFAULT true CHECK (singleton),
    id               text NOT NULL,  -- part of every Redis key
    secret           bytea NOT NULL, -- keys the hashes of visitors and retry ids
    created_at       timestamptz NOT NULL,
    admin_key_made   boolean NOT NULL DEFAULT false,
    minute_retention jsonb NOT NULL,
    catalog_version  uuid NOT NULL DEFAULT gen_random_uuid()
);

CREATE TABLE sites (
    name     text PRIMARY KEY,
    id       integer GENERATED ALWAYS AS IDENTITY UNIQUE, -- never reused; renewed by a full purge
    settings jsonb NOT NULL
);

-- Ids of deleted or purged sites, whose data is still being swept from both stores.
CREATE TABLE retired_sites (
    id         integer PRIMARY KEY,
    retired_at timestamptz NOT NULL
);

CREATE TABLE keys (
    id         text PRIMARY KEY,
    digest     bytea NOT NULL,
    site       text REFERENCES sites ON DELETE CASCADE,
    scope      text NOT NULL,
    created_at timestamptz NOT NULL
);

-- The two built-in counters have a row only once they have been changed.
CREATE TABLE counters (
    site       text NOT NULL REFERENCES sites ON DELETE CASCADE,
    name       text NOT NULL,
    definition jsonb NOT NULL,
    PRIMARY KEY (site, name)
);

-- Replicas poll catalog_version, which unlike LISTEN works through a connection pooler.
CREATE FUNCTION renew_catalog_version() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE installation SET catalog_version = gen_random_uuid();
    RETURN NULL;
END $$;
CREATE TRIGGER renew_catalog_version AFTER INSERT OR UPDATE OR DELETE ON sites
    EXECUTE FUNCTION renew_catalog_version();
CREATE TRIGGER renew_catalog_version AFTER INSERT OR UPDATE OR DELETE ON keys
    EXECUTE FUNCTION renew_catalog_version();
CREATE TRIGGER renew_catalog_version AFTER INSERT OR UPDATE OR DELETE ON counters
    EXECUTE FUNCTION renew_catalog_version();

-- Every figure. The codes of `series` are in src/tally/series.rs, those of `step` in src/time/step.rs.
CREATE TABLE tallies (
    bucket    bigint NOT NULL, -- its start, in Unix seconds
    count     bigint NOT NULL,
    site      integer NOT NULL,
    series    smallint NOT NULL,
    step      smallint NOT NULL,
    key       text COLLATE "C" NOT NULL,
    visitors  bytea,
    addresses bytea,
    PRIMARY KEY (site, series, step, bucket, key)
) WITH (
    -- Checkpoints rewrite the same few rows all day, so dead ones are counted, not their share.
    autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 5000,
    toast.autovacuum_vacuum_scale_factor = 0.01, toast.autovacuum_vacuum_threshold = 2000
);
-- Sketches are packed already.
ALTER TABLE tallies ALTER visitors SET STORAGE EXTERNAL, ALTER addresses SET STORAGE EXTERNAL;
CREATE INDEX article_days ON tallies (site, key, bucket) WHERE series = 5 AND step = 5;

-- The hours and days of traffic, as estimated from their tallies in the same transaction.
CREATE TABLE points (
    bucket bigint NOT NULL,
    pv     bigint NOT NULL,
    uv     bigint NOT NULL,
    ip     bigint NOT NULL,
    new_uv bigint NOT NULL,
    new_ip bigint NOT NULL,
    site   integer NOT NULL,
    step   smallint NOT NULL,
    PRIMARY KEY (site, step, bucket)
);

-- How far each lineage of generations, and each writer's batches, have been saved. Never pruned.
CREATE TABLE marks (
    site     integer NOT NULL,
    id       uuid NOT NULL,
    sequence bigint NOT NULL,
    PRIMARY KEY (site, id)
);

CREATE TABLE articles (
    site          integer NOT NULL,
    article       text COLLATE "C" NOT NULL,
    base_views    bigint NOT NULL DEFAULT 0,
    base_pv       bigint NOT NULL DEFAULT 0,
    -- The sums of the article's days before folded_before.
    folded_before bigint NOT NULL DEFAULT 0,
    folded_views  bigint NOT NULL DEFAULT 0,
    folded_pv     bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (site, article)
);

-- How much of each access log has been counted.
CREATE TABLE imports (
    site        integer NOT NULL,
    fingerprint bytea NOT NULL,
    lines       bigint NOT NULL,
    digest      bytea NOT NULL,
    PRIMARY KEY (site, fingerprint)
);

CREATE TABLE job_runs (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    job         text NOT NULL,
    started_at  timestamptz NOT NULL,
    duration_ms bigint NOT NULL DEFAULT 0,
    status      text NOT NULL CHECK (status IN ('running', 'ok', 'failed')),
    remark      text NOT NULL DEFAULT ''
);
CREATE INDEX job_runs_by_start ON job_runs (job, started_at);
