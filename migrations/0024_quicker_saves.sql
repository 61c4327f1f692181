-- A BEFORE trigger locks each row that is updated, even when its condition is false. An AFTER trigger costs only the
-- condition. Until it runs, a row holds at most 2^51 and one addend, which fits.
DROP TRIGGER close_tally ON tallies;
CREATE OR REPLACE FUNCTION close_tally() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE tallies SET key = rtrim(key, '0123456789abcdef') || replace(gen_random_uuid()::text, '-', '')
    WHERE (site, series, step, bucket, key) = (NEW.site, NEW.series, NEW.step, NEW.bucket, NEW.key);
    RETURN NEW;
END $$;
CREATE TRIGGER close_tally AFTER INSERT OR UPDATE OF count ON tallies FOR EACH ROW
    WHEN (NEW.count NOT BETWEEN -2251799813685248 AND 2251799813685248 AND NEW.series >= 100)
    EXECUTE FUNCTION close_tally();

-- Lets a start find the changes that have no time yet, without a look at each site.
CREATE INDEX pending_changes ON articles (site) WHERE changed_at = 9223372036854775807;

-- Every start reads the settings of all sites, and most of that time went into turning jsonb into text.
ALTER TABLE sites ALTER settings TYPE json;
ALTER TABLE deleted_sites ALTER settings TYPE json;
