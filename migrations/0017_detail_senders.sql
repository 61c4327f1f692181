-- Who sent the rows whose visitor was named without a key. A reader without a key sees each sender's rows apart.
ALTER TABLE detail
    ADD senders bytea,
    -- Whether the chunk may have such rows, and does not say which.
    ADD has_unknown_senders boolean NOT NULL DEFAULT true;
ALTER TABLE detail ALTER senders SET STORAGE EXTERNAL;
