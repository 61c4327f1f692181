-- A random token for each day of a site, which is renewed whenever that day's traffic, articles or top lists change.
-- What a replica has read of some days stays valid while their tokens do. The tokens are part of a backup, so this holds
-- across a restore. Hours, roll-ups and points need none, as they change only together with their days.
CREATE TABLE day_versions (
    day     bigint NOT NULL, -- as in `tallies.bucket`
    site    integer NOT NULL,
    version uuid NOT NULL DEFAULT gen_random_uuid(),
    PRIMARY KEY (site, day)
);

-- 1 is traffic, 5 is articles, 6 marks imported days, and top lists are from 10 to 99.
CREATE FUNCTION is_versioned(series smallint, step smallint) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT series < 100 AND step = 5 AND (series >= 10 OR series IN (1, 5, 6))
$$;

INSERT INTO day_versions (site, day) SELECT DISTINCT site, bucket FROM tallies WHERE is_versioned(series, step);

CREATE FUNCTION renew_day_versions() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO day_versions (site, day) SELECT DISTINCT site, bucket FROM changed WHERE is_versioned(series, step)
    ON CONFLICT (site, day) DO UPDATE SET version = DEFAULT;
    RETURN NULL;
END $$;
CREATE TRIGGER renew_inserted_days AFTER INSERT ON tallies REFERENCING NEW TABLE AS changed
    EXECUTE FUNCTION renew_day_versions();
CREATE TRIGGER renew_updated_days AFTER UPDATE ON tallies REFERENCING NEW TABLE AS changed
    EXECUTE FUNCTION renew_day_versions();
CREATE TRIGGER renew_vacated_days AFTER UPDATE ON tallies REFERENCING OLD TABLE AS changed
    EXECUTE FUNCTION renew_day_versions();
CREATE TRIGGER renew_deleted_days AFTER DELETE ON tallies REFERENCING OLD TABLE AS changed
    EXECUTE FUNCTION renew_day_versions();
