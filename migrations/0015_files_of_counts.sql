-- The parts of a file of counts, which wait here until the file is counted in one transaction.
CREATE TABLE upload_parts (
    upload    uuid NOT NULL,
    site      integer NOT NULL,
    part      integer NOT NULL,
    content   bytea NOT NULL,
    stored_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (site, upload, part)
);

-- What became of a file, for a sender whose reply was lost.
CREATE TABLE upload_answers (
    upload    uuid NOT NULL,
    site      integer NOT NULL,
    answer    jsonb NOT NULL,
    stored_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (site, upload)
);

-- Series 9 has a digest of each day of each file that was counted.
CREATE INDEX counted_files ON tallies (site, key) WHERE series = 9;
