-- What a site takes over from the one whose export it has imported.
ALTER TABLE sites
    ADD pseudonym_salt integer,                   -- null for its own id
    ADD minutes_from   bigint NOT NULL DEFAULT 0; -- Unix seconds; the export had no earlier minutes
