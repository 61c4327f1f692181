-- Who sent the rows whose visitor was named without a key. A reader without a key sees each sender's rows apart.
ALTER TABLE detail
    ADD senders bytea,
    -- Earlier chunks, and those of an earlier backup, may have such rows and do not say which.
    ADD has_unknown_senders boolean NOT NULL DEFAULT true;
ALTER TABLE detail ALTER senders SET STORAGE EXTERNAL;
