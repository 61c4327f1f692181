-- No sum of counts may overflow its row, since a count that was queued cannot be refused later. So a
-- counter's row that reaches 2^51 is closed: its key gets a random end after the last label, and what
-- follows starts a new row. A roll-up adds at most a day of minutes at a time, which then fits too.
CREATE FUNCTION close_tally() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.key := rtrim(NEW.key, '0123456789abcdef') || replace(gen_random_uuid()::text, '-', '');
    RETURN NEW;
END $$;
CREATE TRIGGER close_tally BEFORE INSERT OR UPDATE ON tallies FOR EACH ROW
    WHEN (NEW.count NOT BETWEEN -2251799813685248 AND 2251799813685248 AND NEW.series >= 100)
    EXECUTE FUNCTION close_tally();
