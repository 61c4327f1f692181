-- What has been purged and when, so that events which were then in a spool do not bring it back.
CREATE TABLE purges (
    site      integer NOT NULL,
    purged_at bigint NOT NULL, -- Unix microseconds
    days_from bigint NOT NULL, -- Unix seconds
    days_to   bigint NOT NULL,
    article   text             -- null for all that the days held
);
CREATE INDEX purges_by_time ON purges (site, purged_at);

-- A restored backup winds a sequence back, while Redis and the spools still hold events under the ids
-- that it gave out since. So ids are drawn at random, from above those that the sequence gave.
CREATE FUNCTION new_site_id() RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
    drawn integer;
BEGIN
    LOOP
        drawn := 100000000 + floor(random() * 2000000000);
        IF NOT EXISTS (SELECT FROM sites WHERE id = drawn UNION ALL SELECT FROM retired_sites WHERE id = drawn) THEN
            RETURN drawn;
        END IF;
    END LOOP;
END $$;
ALTER TABLE sites ALTER id DROP IDENTITY;
ALTER TABLE sites ALTER id SET DEFAULT new_site_id();
